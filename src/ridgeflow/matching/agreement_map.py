"""The reranker's input: how two aligned prints agree in each cell of the probe.

Two phasors measure the ridges. One is the phase difference of the two ridge maps. The other demodulates the probe's own
pixels with the reference's ridges, so it finds a mate's ridges also where the probe's enhancement failed. Between mates
both vary slowly. A phasor is stored as its cosine, and its sine times the ridge normal, which does not depend on the
sign of that normal.
"""

from enum import IntEnum

import numpy as np

from ridgeflow.matching.deformation_model import BASIS_SIZE, RIGID, evaluate_basis, transform_point
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.ridge_image import SAMPLE_BITS, SAMPLE_SPACING, SAMPLE_VALUES, SAMPLES_PER_SIDE
from ridgeflow.types.ridge_map import ANGLE_TABLE_SIZE, CELL_SIZE, UNIT_VECTORS, sample_cell_weight, sample_ridge

_PERIOD_ERROR_RANGE = 6  # ridge period levels
_INVERSION_STEPS = 3  # fixed-point iterations; the deformation is a small part of the transform


class Channel(IntEnum):
    """The planes of an agreement map. Errors and phasors are weighted by clarity."""

    PROBE_CLARITY = 0
    REFERENCE_CLARITY = 1
    OVERLAP = 2  # the validity mask
    FLOW_ERROR = 3
    PERIOD_ERROR = 4
    RIDGE_MAP_PHASOR = 5  # three planes
    PIXEL_PHASOR = 8  # three planes
    PIXEL_SELF_AGREEMENT = 11  # the correlation of the probe's pixels with its own ridge map
    PROBE_MINUTIAE = 12
    REFERENCE_MINUTIAE = 13
    PAIRED_MINUTIAE = 14
    PROBE_FOREGROUND = 15


CHANNEL_COUNT = Channel.PROBE_FOREGROUND + 1


@exact_kernel
def fill_ridge_channels(cells: Array, ridge_image: Array, reference_cells: Array, state: Array, planes: Array) -> None:
    """Write all channels but those of the minutiae.

    Parameters
    ----------
    cells, ridge_image : ndarray of uint16 and of uint32, shape (rows, columns)
        The probe's.
    reference_cells : ndarray of uint16
    state : ndarray of float32
        The deformation model.
    planes : ndarray of float32, shape (CHANNEL_COUNT, rows, columns)
        Output, zero on entry.
    """
    basis = np.empty(BASIS_SIZE, np.float32)
    cos, sin = state[RIGID, 0], state[RIGID, 1]
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            samples, output = np.int64(ridge_image[row, column]), planes[:, row, column]
            if samples == 0 and cells[row, column] == 0:
                continue
            x, y = (column + 0.5) * CELL_SIZE, (row + 0.5) * CELL_SIZE
            clarity, normal_x, normal_y, phase, period = sample_ridge(cells, x, y)
            output[Channel.PROBE_CLARITY], output[Channel.PROBE_FOREGROUND] = clarity, 1
            target_x, target_y = _map_point(state, cells, x, y, basis)
            if sample_cell_weight(reference_cells, target_x, target_y) == 0:
                continue
            other_clarity, other_x, other_y, other_phase, other_period = sample_ridge(
                reference_cells, target_x, target_y
            )
            dot = (other_x * cos + other_y * sin) * normal_x + (other_y * cos - other_x * sin) * normal_y
            weight = clarity * other_clarity
            output[Channel.REFERENCE_CLARITY], output[Channel.OVERLAP] = other_clarity, 1
            output[Channel.FLOW_ERROR] = weight * np.sqrt(max(0.0, 1 - dot * dot))
            output[Channel.PERIOD_ERROR] = weight * min(1.0, max(-1.0, (other_period - period) / _PERIOD_ERROR_RANGE))
            difference = phase - (other_phase if dot > 0 else -other_phase)
            _add_phasor(output[Channel.RIDGE_MAP_PHASOR.value :], weight, difference, normal_x, normal_y)
            for index in range(SAMPLES_PER_SIDE**2 if samples else 0):
                dx = (index % SAMPLES_PER_SIDE + 0.5) * SAMPLE_SPACING - CELL_SIZE / 2
                dy = (index // SAMPLES_PER_SIDE + 0.5) * SAMPLE_SPACING - CELL_SIZE / 2
                value = SAMPLE_VALUES[samples >> SAMPLE_BITS * index & 3] / SAMPLES_PER_SIDE**2
                if clarity > 0:
                    own_phase = sample_ridge(cells, x + dx, y + dy)[3]
                    output[Channel.PIXEL_SELF_AGREEMENT] += value * UNIT_VECTORS[_get_angle_index(own_phase), 0]
                sample_x, sample_y = target_x + dx * cos - dy * sin, target_y + dx * sin + dy * cos
                if sample_cell_weight(reference_cells, sample_x, sample_y) > 0:
                    other_clarity, other_x, other_y, other_phase, _ = sample_ridge(reference_cells, sample_x, sample_y)
                    value *= min(1.0, 2 * other_clarity)
                    _add_phasor(output[Channel.PIXEL_PHASOR.value :], value, other_phase, other_x, other_y)


@exact_kernel
def fill_minutia_channels(
    cells: Array, minutiae: Array, reference_minutiae: Array, pairs: Array, state: Array, planes: Array
) -> None:
    """Add the reliability of the probe's, the reference's and the paired minutiae to `planes`, in the probe's frame."""
    for i in range(len(minutiae)):
        x, y, reliability = float(minutiae[i, 0]), float(minutiae[i, 1]), float(minutiae[i, 3])
        _add_bilinear(planes[Channel.PROBE_MINUTIAE], x, y, reliability)
        if pairs[i] >= 0:
            _add_bilinear(planes[Channel.PAIRED_MINUTIAE], x, y, np.sqrt(reliability * reference_minutiae[pairs[i], 3]))
    basis = np.empty(BASIS_SIZE, np.float32)
    cos, sin = state[RIGID, 0], state[RIGID, 1]
    for j in range(len(reference_minutiae)):
        x, y = cells.shape[1] * CELL_SIZE / 2, cells.shape[0] * CELL_SIZE / 2
        for _ in range(_INVERSION_STEPS):
            target_x, target_y = _map_point(state, cells, x, y, basis)
            dx, dy = reference_minutiae[j, 0] - target_x, reference_minutiae[j, 1] - target_y
            x, y = x + dx * cos + dy * sin, y + dy * cos - dx * sin
        _add_bilinear(planes[Channel.REFERENCE_MINUTIAE], x, y, float(reference_minutiae[j, 3]))


@exact_kernel
def _map_point(state: Array, cells: Array, x: float, y: float, basis: Array) -> tuple[float, float]:
    evaluate_basis(x, y, float(cells.shape[1] * CELL_SIZE), float(cells.shape[0] * CELL_SIZE), basis)
    return transform_point(state, x, y, basis)


@exact_kernel
def _get_angle_index(phase: float) -> int:
    return int(phase * ANGLE_TABLE_SIZE) & (ANGLE_TABLE_SIZE - 1)


@exact_kernel
def _add_phasor(output: Array, amplitude: float, phase: float, normal_x: float, normal_y: float) -> None:
    index = _get_angle_index(phase)
    output[0] += amplitude * UNIT_VECTORS[index, 0]
    output[1] += amplitude * UNIT_VECTORS[index, 1] * normal_x
    output[2] += amplitude * UNIT_VECTORS[index, 1] * normal_y


@exact_kernel
def _add_bilinear(plane: Array, x: float, y: float, value: float) -> None:
    u, v = x / CELL_SIZE - 0.5, y / CELL_SIZE - 0.5
    if 0 <= u < plane.shape[1] - 1 and 0 <= v < plane.shape[0] - 1:
        for row in range(int(v), int(v) + 2):
            for column in range(int(u), int(u) + 2):
                plane[row, column] += value * (1 - abs(v - row)) * (1 - abs(u - column))
