"""Contextual filtering: a Gabor filter steered by the local orientation and ridge period (Hong 1998)."""

from functools import cache

import numpy as np

from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import DOT_LENGTH, LANE_COUNT, copy_lanes, dot_int16
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.flow_field import FlowField

Sigmas = tuple[float, float]

_FILTER_SIZE = LANE_COUNT  # pixels a side
_ANGLE_COUNT = 32
_PERIODS = np.geomspace(5.5, 14.5, 9)  # pixels; includes the 9 of Feng 2013, section 5.2, to within 1%
_PERIOD_BOUNDARIES = np.sqrt(_PERIODS[1:] * _PERIODS[:-1]).astype(np.float32)
_CACHE_LINE_BYTES = 64
# Pixels and taps are int16 multiples of these. Integer sums are the same on every CPU.
_PIXEL_QUANTUM, _TAP_QUANTUM = 2.0**-10, 2.0**-19


def apply_gabor_filters(detail: Floats, flow: FlowField, first_sigmas: Sigmas, second_sigmas: Sigmas) -> Floats:
    """Filter an image with two Gabor envelopes, which in one pass cost little more than one.

    Parameters
    ----------
    detail : float array, shape (height, width)
        A zero-mean image at 500 dpi, from -1 to 1.
    flow : FlowField
        With a ridge period, on cells of 2 or 4 pixels that tile the image.
    first_sigmas, second_sigmas : tuple of float
        The standard deviations of each envelope along and across the ridges, in pixels; at least 3.

    Returns
    -------
    float32 array, shape (2, 2 * row_count, 2 * column_count)
        The responses at 2 x 2 points of each cell of `flow`, 0 outside its foreground. A sinusoid of the local
        orientation and period keeps its amplitude.
    """
    assert flow.period is not None
    angle_indices = np.rint(flow.angles * (_ANGLE_COUNT / np.pi)).astype(np.int32) % _ANGLE_COUNT
    period_indices = np.searchsorted(_PERIOD_BOUNDARIES, flow.period)
    filter_indices = np.where(flow.region, period_indices * _ANGLE_COUNT + angle_indices, -1).astype(np.int32)
    padded = np.pad(np.rint(detail * (1 / _PIXEL_QUANTUM)).astype(np.int16, order="C"), _FILTER_SIZE // 2)
    responses = np.zeros((2, 2 * filter_indices.shape[0], 2 * filter_indices.shape[1]), np.float32)
    strips = _allocate_aligned(2 * len(padded) * _FILTER_SIZE).reshape(2, -1)
    banks = _build_filter_bank(*first_sigmas), _build_filter_bank(*second_sigmas)
    _convolve_cells(padded, *banks, filter_indices, round(flow.step) // 2, strips, responses)
    responses *= _PIXEL_QUANTUM * _TAP_QUANTUM
    return responses


@cache
def _build_filter_bank(sigma_along: float, sigma_across: float) -> Array:
    """Return zero-mean filters, as [period * _ANGLE_COUNT + angle, pixel]."""
    y, x = np.indices((_FILTER_SIZE, _FILTER_SIZE)).reshape(2, -1) - _FILTER_SIZE // 2
    angles = (np.arange(_ANGLE_COUNT) * (np.pi / _ANGLE_COUNT))[:, None]
    along, across = x * np.cos(angles) - y * np.sin(angles), x * np.sin(angles) + y * np.cos(angles)
    envelope = np.exp(-((along / sigma_along) ** 2 + (across / sigma_across) ** 2) / 2)
    envelope[:, (x == -_FILTER_SIZE // 2) | (y == -_FILTER_SIZE // 2)] = 0  # keeps the filter symmetric
    carrier = np.cos(across * (2 * np.pi / _PERIODS)[:, None, None])
    filters = envelope * (carrier - (envelope * carrier).sum(-1, keepdims=True) / envelope.sum(-1, keepdims=True))
    bank = _allocate_aligned(filters.size).reshape(filters.shape)
    bank[:] = np.rint(filters / ((filters * carrier).sum(-1, keepdims=True) * _TAP_QUANTUM))
    return bank.reshape(-1, _FILTER_SIZE**2)


def _allocate_aligned(count: int) -> Array:
    """Return `count` int16 values that start on a cache line; loading a vector that spans two costs double."""
    buffer = np.empty(count + _CACHE_LINE_BYTES // 2, np.int16)
    return buffer[-buffer.ctypes.data % _CACHE_LINE_BYTES // 2 :][:count]


@exact_kernel
def _convolve_cells(
    padded: Array,
    first_bank: Array,
    second_bank: Array,
    filter_indices: Array,
    stride: int,
    strips: Array,
    responses: Array,
) -> None:
    """Copying a strip one filter wide makes each window contiguous, and each response one dot product."""
    for column in range(filter_indices.shape[1]):
        for side in range(2):
            x = (2 * column + side) * stride
            for y in range(padded.shape[0]):
                copy_lanes(padded, y * padded.shape[1] + x, strips, side * strips.shape[1] + y * _FILTER_SIZE)
        for row in range(filter_indices.shape[0]):
            if filter_indices[row, column] >= 0:
                start = filter_indices[row, column] * DOT_LENGTH
                for y in range(2 * row, 2 * row + 2):
                    for side in range(2):
                        window = side * strips.shape[1] + y * stride * _FILTER_SIZE
                        responses[0, y, 2 * column + side] = dot_int16(strips, window, first_bank, start)
                        responses[1, y, 2 * column + side] = dot_int16(strips, window, second_bank, start)
