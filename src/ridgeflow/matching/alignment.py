"""Alignment hypotheses. Each correspondence, as an anchor, implies a rigid alignment, on which the others vote."""

from dataclasses import dataclass

import numpy as np

from ridgeflow.matching.correspondences import COS, PROBE_X, PROBE_Y, REFERENCE_X, REFERENCE_Y, SIN, WEIGHT
from ridgeflow.matching.deformation_model import (
    BASIS_SIZE,
    RIGID,
    evaluate_basis,
    initialize_state,
    predict_variance,
    transform_point,
    update_state,
)
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import LANE_COUNT, clip_to_unit, load_vector, store_vector, sum_lanes
from ridgeflow.types.arrays import Array

_MIN_COS = np.float32(np.cos(np.radians(PARAMETERS.rotation_tolerance)))
_SQUARED_POSITION_TOLERANCE = np.float32(PARAMETERS.position_tolerance**2)
_SQUARED_STRETCH_TOLERANCE = np.float32(PARAMETERS.stretch_tolerance**2)
_SQUARED_INDEPENDENCE_DISTANCE = PARAMETERS.independence_distance**2
_CORRESPONDENCE_VARIANCE = PARAMETERS.correspondence_sigma**2


@dataclass(frozen=True, eq=False)
class Alignment:
    """A fitted transform from probe to reference, in the coordinates of `PreparedTemplate`.

    Attributes
    ----------
    state : ndarray of float32
        The state of the deformation model.
    width, height : float
        The size of the probe's ridge map in pixels.
    """

    state: Array
    width: float
    height: float

    @property
    def rotation(self) -> float:
        """The rotation of the rigid part, in radians counter-clockwise on screen."""
        return float(np.arctan2(-self.state[RIGID, 1], self.state[RIGID, 0]))

    def transform_point(self, x: float, y: float) -> tuple[float, float]:
        """Return the reference position of the probe position (x, y)."""
        basis = np.empty(BASIS_SIZE, np.float32)
        evaluate_basis(float(x), float(y), self.width, self.height, basis)
        return transform_point(self.state, float(x), float(y), basis)


@exact_kernel
def score_alignment(table: Array, anchor: int, votes: Array) -> float:
    """Return the support of the alignment of column `anchor`: its weight plus the others' votes, stored in `votes`.

    Correspondences near the anchor count less, since their overlapping patches are not independent evidence.
    """
    anchor_cos, anchor_sin, support = table[COS, anchor], table[SIN, anchor], table[WEIGHT, anchor]
    stride = table.shape[1] // LANE_COUNT  # vectors in one row
    for block in range(stride):
        dx = load_vector(table, PROBE_X * stride + block) - table[PROBE_X, anchor]
        dy = load_vector(table, PROBE_Y * stride + block) - table[PROBE_Y, anchor]
        voter_cos, voter_sin = load_vector(table, COS * stride + block), load_vector(table, SIN * stride + block)
        cos, sin = (anchor_cos + voter_cos) * 0.5, (anchor_sin + voter_sin) * 0.5
        error_x = load_vector(table, REFERENCE_X * stride + block) - table[REFERENCE_X, anchor] - (dx * cos - dy * sin)
        error_y = load_vector(table, REFERENCE_Y * stride + block) - table[REFERENCE_Y, anchor] - (dx * sin + dy * cos)
        squared_distance = dx * dx + dy * dy
        squared_tolerance = _SQUARED_POSITION_TOLERANCE + _SQUARED_STRETCH_TOLERANCE * squared_distance
        position_fit = clip_to_unit(1.0 - (error_x * error_x + error_y * error_y) / squared_tolerance)
        rotation_fit = clip_to_unit((anchor_cos * voter_cos + anchor_sin * voter_sin - _MIN_COS) * (2 / (1 - _MIN_COS)))
        vote = load_vector(table, WEIGHT * stride + block) * position_fit * rotation_fit
        vote = vote * clip_to_unit(squared_distance * (1 / _SQUARED_INDEPENDENCE_DISTANCE))
        store_vector(votes, block, vote)
        support += sum_lanes(vote)
    return float(support)


@exact_kernel
def fit_alignment(table: Array, anchor: int, votes: Array, width: float, height: float, state: Array) -> None:
    """Fit the deformation model `state` to the correspondences in descending order of `votes`, which it zeroes.

    An update fades out with the vote and around the outlier threshold, so that noise cannot switch it on or off.
    """
    cos = sin = 1e-6
    for k in range(table.shape[1]):
        cos, sin = cos + votes[k] * table[COS, k], sin + votes[k] * table[SIN, k]
    norm = np.sqrt(cos * cos + sin * sin)
    x, y = float(table[PROBE_X, anchor]), float(table[PROBE_Y, anchor])
    initialize_state(state, x, y, table[REFERENCE_X, anchor], table[REFERENCE_Y, anchor], cos / norm, sin / norm)
    basis = np.empty(BASIS_SIZE, np.float32)
    k = anchor
    while votes[k] > 0:
        confidence, votes[k] = min(1.0, 2 * votes[k] / table[WEIGHT, k]), 0
        x, y = float(table[PROBE_X, k]), float(table[PROBE_Y, k])
        evaluate_basis(x, y, width, height, basis)
        x, y = transform_point(state, x, y, basis)
        residual_x, residual_y = table[REFERENCE_X, k] - x, table[REFERENCE_Y, k] - y
        precision = 1 / (predict_variance(state, basis) + _CORRESPONDENCE_VARIANCE)
        distance = (residual_x * residual_x + residual_y * residual_y) * precision
        confidence *= min(1.0, 1.5 - distance / PARAMETERS.outlier_threshold)
        if confidence > 0:
            update_state(state, residual_x, residual_y, precision * confidence)
        k = find_argmax(votes)


@exact_kernel
def find_argmax(values: Array) -> int:
    """Return the index of the first maximum. Unlike ``np.argmax`` it skips the NaN checks."""
    best = 0
    for index in range(len(values)):
        if values[index] > values[best]:
            best = index
    return best
