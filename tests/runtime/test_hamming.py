import numpy as np
import pytest
from llvmlite import binding, ir

from ridgeflow.runtime import hamming
from ridgeflow.runtime.hamming import (
    BLOCK_SIZE,
    BYTE_SHUFFLES,
    find_nearest_in_block,
    store_block_distances,
    transpose_descriptors,
)


def measure_blocks(blocks, low, high, distances, nearest):
    for block in range(len(blocks)):
        store_block_distances(blocks, block, low, high, distances, block * BLOCK_SIZE)
        nearest[block] = find_nearest_in_block(blocks, block, low, high)


@pytest.mark.parametrize("has_shuffle", [True, False])
def test_distances_equal_popcounts_and_the_first_nearest_wins(monkeypatch, has_shuffle):
    import numba

    if not has_shuffle:
        monkeypatch.setattr(hamming, "_select_byte_shuffle", lambda: None)
    compiled = numba.njit(measure_blocks)
    descriptors = np.random.default_rng(0).integers(0, 1 << 64, (150, 2), np.uint64)
    descriptors[70] = descriptors[80]
    padded = descriptors[np.minimum(np.arange(192), 149)]
    for query in (descriptors[80], ~descriptors[3], descriptors[149], np.zeros(2, np.uint64)):
        distances, nearest = np.empty(192, np.uint8), np.empty(3, np.int64)
        compiled(transpose_descriptors(descriptors), *query, distances, nearest)
        expected = np.unpackbits((padded ^ query).view(np.uint8), axis=1).sum(axis=1).astype(int).reshape(3, -1)
        assert distances.tolist() == expected.ravel().tolist()
        assert nearest.tolist() == (expected.min(axis=1) << 16 | expected.argmin(axis=1)).tolist()


@pytest.mark.parametrize(
    ("triple", "cpu", "feature", "instruction", "register"),
    [
        ("x86_64-linux-gnu", "haswell", "+avx2", "vpshufb", "ymm"),
        ("x86_64-linux-gnu", "skylake-avx512", "+avx512bw", "vpshufb", "zmm"),
        ("aarch64-linux-gnu", "generic", "+neon", "tbl", ".16b"),
    ],
)
def test_each_instruction_set_gets_one_shuffle_for_a_vector(triple, cpu, feature, instruction, register):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        machine = binding.Target.from_triple(triple).create_target_machine(cpu, feature)
    except RuntimeError:
        pytest.skip(f"llvmlite was built without {triple}")
    module, word, shuffle = ir.Module(), ir.IntType(64), BYTE_SHUFFLES[feature]
    result_type = ir.VectorType(ir.IntType(8), BLOCK_SIZE)
    function = ir.Function(module, ir.FunctionType(result_type, [ir.IntType(8).as_pointer(), word, word, word]), "f")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(hamming.emit_distances(builder, shuffle, *function.args))
    lines = machine.emit_assembly(binding.parse_assembly(str(module))).splitlines()
    shuffle_count = sum(line.split()[:1] == [instruction] and register in line for line in lines)
    assert shuffle_count == hamming.PLANE_COUNT * BLOCK_SIZE // shuffle.lane_count
