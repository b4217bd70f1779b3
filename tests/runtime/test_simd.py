import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ridgeflow.runtime.jit import exact_kernel, kernel
from ridgeflow.runtime.simd import (
    DOT_LENGTH,
    LANE_COUNT,
    clip_to_unit,
    copy_lanes,
    dot_int16,
    get_negative_mask,
    load_vector,
    popcount,
    prefetch,
    store_vector,
    sum_lanes,
)

seeded = settings(derandomize=True, deadline=None, max_examples=30)


@kernel
def apply_operations(inputs, scalar, outputs):
    a, b = load_vector(inputs, 0), load_vector(inputs, 1)
    results = (a + b, a - b, a * b, a / b, a + scalar, scalar - a, scalar * a, a / scalar, scalar / b, clip_to_unit(a))
    for index in range(len(results)):
        store_vector(outputs, index, results[index])
    return sum_lanes(a), get_negative_mask(a)


@exact_kernel
def sum_products(inputs):
    return sum_lanes(load_vector(inputs, 0) * load_vector(inputs, 1) + load_vector(inputs, 2))


@exact_kernel
def copy_and_multiply(values, start, target):
    copy_lanes(values, start, target, 1)
    return dot_int16(values, start, values, 3)


@seeded
@given(st.integers(0, 1000))
def test_exact_kernel_neither_fuses_nor_reorders_operations(seed):
    inputs = np.random.default_rng(seed).normal(size=(3, LANE_COUNT)).astype(np.float32)
    expected = inputs[0] * inputs[1] + inputs[2]
    while len(expected) > 1:
        expected = np.add(*np.split(expected, 2))
    assert sum_products(inputs) == expected[0]


@seeded
@given(st.integers(0, 40))
def test_integer_operations_equal_numpy(start):
    values = np.random.default_rng(start).integers(-1000, 1000, DOT_LENGTH + 40, np.int16)
    target = np.zeros(LANE_COUNT + 2, np.int16)
    expected = values[start:][:DOT_LENGTH].astype(int) @ values[3:][:DOT_LENGTH]
    assert copy_and_multiply(values, start, target) == expected
    assert target.tolist() == [0, *values[start:][:LANE_COUNT], 0]


@kernel
def count_bits(words, counts):
    for index in range(len(words)):
        prefetch(words, index + 1_000_000)
        counts[index] = popcount(words[index])


@seeded
@given(st.integers(0, 1000), st.floats(0.1, 10), st.integers(0, 7))
def test_vector_operations_equal_numpy(seed, scalar, misalignment):
    buffer = np.random.default_rng(seed).normal(size=2 * LANE_COUNT + misalignment).astype(np.float32)
    a, b = inputs = buffer[misalignment:].reshape(2, LANE_COUNT)
    a[:3] = 0.0, -0.0, 1.0
    outputs = np.full((11, LANE_COUNT), 7, np.float32)
    total, mask = apply_operations(inputs, scalar, outputs)
    expected = [a + b, a - b, a * b, a / b, a + scalar, scalar - a, scalar * a, a / scalar, scalar / b, a.clip(0, 1)]
    assert outputs[:-1] == pytest.approx(np.array(expected), rel=1e-5)
    assert (outputs[-1] == 7).all()
    assert total == pytest.approx(a.sum(), abs=1e-4)
    assert mask == np.packbits(a < 0, bitorder="little").view("<u4")[0]


@seeded
@given(arrays(np.uint64, st.integers(0, 70)))
def test_popcount_equals_numpy_and_prefetch_may_be_out_of_bounds(words):
    counts = np.empty(len(words), np.int64)
    count_bits(words, counts)
    assert counts.tolist() == np.bitwise_count(words).tolist()
