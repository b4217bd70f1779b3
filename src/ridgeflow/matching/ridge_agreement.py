"""Agreement of two ridge maps under a fitted deformation.

Between mates the difference in ridge phase varies slowly. Wherever one print has a ridge or a minutia that the other
lacks, it runs through a full cycle. Its local coherence therefore tests flow, ridge counts and minutiae at once, also
where no minutia was detected, and it does not depend on polarity.
"""

from typing import NamedTuple

import numpy as np

from ridgeflow.matching.deformation_model import BASIS_SIZE, evaluate_basis, transform_point
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import FEATURE_COUNT, Feature
from ridgeflow.types.ridge_map import (
    ANGLE_TABLE_SIZE,
    CELL_SIZE,
    CLARITY_WEIGHTS,
    FLOW_LEVELS,
    PERIOD_LEVELS,
    PHASE_LEVELS,
    UNIT_VECTORS,
    get_cell_clarity,
    get_cell_flow,
    get_cell_period,
    get_cell_phase,
    sample_ridge,
)

_TAP_OFFSETS = (1, 1, 2)  # cells; three-tap box filters in sequence give windows of 3, 5 and 9 cells
_PADDING = max(_TAP_OFFSETS)
_NODE_SPACING = 4  # cells between the positions that are transformed exactly; the rest are interpolated
_COHERENCE_SCALE = np.float32(2**14)  # of the fixed-point sums; a ridge map has fewer than 2**16 cells
_FIRST_COHERENCE_FEATURE = int(Feature.PHASE_COHERENCE_3)
# The planes of the phase difference: its cosine, and its sine times the ridge normal, which is invariant to the
# normal's sign. Then the weight that is smoothed with them, the unsmoothed weight, and a scratch plane.
_PLANE_COUNT = 6
_COS, _SIN_X, _SIN_Y, _SMOOTHED_WEIGHT, _WEIGHT, _SCRATCH = range(_PLANE_COUNT)

_TANGENTS = UNIT_VECTORS[np.arange(FLOW_LEVELS) * (ANGLE_TABLE_SIZE // 2 // FLOW_LEVELS)]
_NORMALS = np.column_stack([-_TANGENTS[:, 1], _TANGENTS[:, 0]])  # by flow level
_COMPLEX_NORMALS = _NORMALS[:, 0] + 1j * _NORMALS[:, 1].astype(float)
_PHASES = (np.arange(PHASE_LEVELS) / PHASE_LEVELS).astype(np.float32)  # cycles, by phase level
# By the difference of two period levels, offset by PERIOD_LEVELS - 1.
_PERIOD_ERRORS = np.minimum(np.abs(np.arange(1 - PERIOD_LEVELS, PERIOD_LEVELS, dtype=np.float32)) / 4, 1)


class PhaseDifferences(NamedTuple):
    """The phase difference of two ridge maps. Each array has the shape of the probe's.

    Attributes
    ----------
    weights : ndarray
        The product of both prints' clarity weights.
    cosines, sines : ndarray
        Of the probe's phase minus the reference's, times `weights`.
    normals : ndarray of complex
        The probe's unit ridge normals, along which the phases increase.
    """

    weights: Array
    cosines: Array
    sines: Array
    normals: Array


@exact_kernel
def measure_ridge_agreement(probe_cells: Array, reference_cells: Array, state: Array, features: Array) -> None:
    """Write the ridge features, from `Feature.RIDGE_OVERLAP` on, for the deformation model `state`."""
    planes = _build_planes(probe_cells, reference_cells, state, features)
    _measure_phase_coherence(planes, probe_cells.shape[1] + _PADDING, features)


def compute_phase_differences(probe_cells: Array, reference_cells: Array, state: Array) -> PhaseDifferences:
    """Compare the ridge phases at each probe cell under the deformation model `state`."""
    planes = _build_planes(probe_cells, reference_cells, state, np.zeros(FEATURE_COUNT, np.float32))
    row_count, column_count = probe_cells.shape
    planes = planes.reshape(_PLANE_COUNT, -1, column_count + _PADDING)[:, _PADDING:][:, :row_count, :column_count]
    normals = _COMPLEX_NORMALS.take(get_cell_flow(probe_cells))
    sines = -(planes[_SIN_X] * normals.real + planes[_SIN_Y] * normals.imag)  # y of `UNIT_VECTORS` points down
    return PhaseDifferences(planes[_WEIGHT], planes[_COS], sines, normals)


@exact_kernel
def _build_planes(probe_cells: Array, reference_cells: Array, state: Array, features: Array) -> Array:
    """Return the flat, padded planes of the phase difference. `features` is an output, as in `_compare_cells`."""
    row_count, column_count = probe_cells.shape
    planes = np.zeros((_PLANE_COUNT, (row_count + 2 * _PADDING) * (column_count + _PADDING)), np.float32)
    _compare_cells(probe_cells, reference_cells, _transform_nodes(state, row_count, column_count), planes, features)
    return planes


@exact_kernel
def _transform_nodes(state: Array, row_count: int, column_count: int) -> Array:
    """Return the reference position of the centre of every `_NODE_SPACING`-th probe cell, shape (rows, columns, 2)."""
    nodes = np.empty((row_count // _NODE_SPACING + 2, column_count // _NODE_SPACING + 2, 2), np.float32)
    basis = np.empty(BASIS_SIZE, np.float32)
    for row in range(nodes.shape[0]):
        for column in range(nodes.shape[1]):
            x, y = (column * _NODE_SPACING + 0.5) * CELL_SIZE, (row * _NODE_SPACING + 0.5) * CELL_SIZE
            evaluate_basis(x, y, float(column_count * CELL_SIZE), float(row_count * CELL_SIZE), basis)
            nodes[row, column, 0], nodes[row, column, 1] = transform_point(state, x, y, basis)
    return nodes


@exact_kernel
def _compare_cells(probe_cells: Array, reference_cells: Array, nodes: Array, planes: Array, features: Array) -> None:
    """Sum the overlap and the flow and period errors into `features`, and write the phase difference to `planes`."""
    row_count, column_count = probe_cells.shape
    stride = column_count + _PADDING
    height, width = np.float32(reference_cells.shape[0] * CELL_SIZE), np.float32(reference_cells.shape[1] * CELL_SIZE)
    zero, one = np.float32(0), np.float32(1)
    overlap = coarse_flow_error = fine_flow_error = period_error = zero
    for row in range(row_count):
        top, v = row // _NODE_SPACING, np.float32(row % _NODE_SPACING / _NODE_SPACING)
        for left in range(nodes.shape[1] - 1):
            # Bilinear interpolation at (u, v) between four nodes; `right` and `down` are the Jacobian's columns.
            down_x = nodes[top + 1, left, 0] - nodes[top, left, 0]
            down_y = nodes[top + 1, left, 1] - nodes[top, left, 1]
            start_x, start_y = nodes[top, left, 0] + v * down_x, nodes[top, left, 1] + v * down_y
            right_x = nodes[top, left + 1, 0] * (one - v) + nodes[top + 1, left + 1, 0] * v - start_x
            right_y = nodes[top, left + 1, 1] * (one - v) + nodes[top + 1, left + 1, 1] * v - start_y
            for step in range(min(_NODE_SPACING, column_count - left * _NODE_SPACING)):
                column, u = np.uint64(left * _NODE_SPACING + step), np.float32(step) * np.float32(1 / _NODE_SPACING)
                cell, x, y = probe_cells[row, column], start_x + right_x * u, start_y + right_y * u
                if not (cell and zero <= x < width and zero <= y < height):
                    continue
                normal_x, normal_y = _NORMALS[get_cell_flow(cell), 0], _NORMALS[get_cell_flow(cell), 1]
                phase = _PHASES[get_cell_phase(cell)]
                reference_weight, reference_normal_x, reference_normal_y, reference_phase, reference_period = (
                    sample_ridge(reference_cells, float(x), float(y))
                )
                weight = CLARITY_WEIGHTS[get_cell_clarity(cell)] * reference_weight
                mapped_x, mapped_y = normal_x * down_y - normal_y * right_y, normal_y * right_x - normal_x * down_x
                dot = mapped_x * reference_normal_x + mapped_y * reference_normal_y
                squared_sine = one - dot * dot / (mapped_x * mapped_x + mapped_y * mapped_y + np.float32(1e-3))
                period_index = np.uint64(get_cell_period(cell) - reference_period + (PERIOD_LEVELS - 1))
                overlap += weight
                coarse_flow_error += weight * min(one, squared_sine * np.float32(4))
                fine_flow_error += weight * min(one, squared_sine * np.float32(30))
                period_error += weight * _PERIOD_ERRORS[period_index]
                phase_difference = phase - (reference_phase if dot > 0 else -reference_phase)
                angle = int(phase_difference * ANGLE_TABLE_SIZE) & (ANGLE_TABLE_SIZE - 1)
                index, sine = np.uint64((row + _PADDING) * stride) + column, weight * UNIT_VECTORS[angle, 1]
                planes[_COS, index], planes[_SIN_X, index] = weight * UNIT_VECTORS[angle, 0], sine * normal_x
                planes[_SIN_Y, index] = sine * normal_y
                planes[_SMOOTHED_WEIGHT, index], planes[_WEIGHT, index] = weight, weight
    features[Feature.RIDGE_OVERLAP], features[Feature.PERIOD_ERROR] = overlap, period_error
    features[Feature.COARSE_FLOW_ERROR], features[Feature.FINE_FLOW_ERROR] = coarse_flow_error, fine_flow_error


@exact_kernel
def _measure_phase_coherence(planes: Array, stride: int, features: Array) -> None:
    """Smooth `planes` in place, and write the weighted sums of the coherence and its cube for each window size."""
    for window in range(len(_TAP_OFFSETS)):
        for plane in range(_SMOOTHED_WEIGHT + 1):
            _apply_box_filter(planes[plane], planes[_SCRATCH], _TAP_OFFSETS[window])
            _apply_box_filter(planes[_SCRATCH], planes[plane], _TAP_OFFSETS[window] * stride)
        total = cubed_total = np.int32(0)  # only an integer sum vectorizes without reordering
        for index in range(planes.shape[1]):
            squared_norm = planes[_COS, index] ** 2 + planes[_SIN_X, index] ** 2 + planes[_SIN_Y, index] ** 2
            coherence = squared_norm / (planes[_SMOOTHED_WEIGHT, index] + np.float32(0.1)) ** 2
            weighted = planes[_WEIGHT, index] * coherence * _COHERENCE_SCALE
            total = np.int32(total + np.int32(weighted))
            cubed_total = np.int32(cubed_total + np.int32(weighted * coherence * coherence))
        column = _FIRST_COHERENCE_FEATURE + 2 * window
        features[column], features[column + 1] = total / _COHERENCE_SCALE, cubed_total / _COHERENCE_SCALE


@exact_kernel
def _apply_box_filter(source: Array, target: Array, offset: int) -> None:
    """Average each element with those `offset` before and after it. The ends of `target` are left unchanged."""
    before, centre, after = source[: -2 * offset], source[offset:-offset], source[2 * offset :]
    output = target[offset:-offset]
    for index in range(len(output)):
        output[index] = (before[index] + centre[index] + after[index]) * np.float32(1 / 3)
