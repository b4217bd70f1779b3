"""Greedy minutia pairing under a deformation model that each new pair refines."""

import numpy as np

from ridgeflow.matching.deformation_model import (
    BASIS_SIZE,
    RIGID,
    evaluate_basis,
    predict_variance,
    transform_point,
    update_state,
)
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import Feature
from ridgeflow.types.ridge_map import sample_cell_weight

# The rows of the table that `transpose_minutiae` returns.
_X, _Y, _UNIT_X, _UNIT_Y, _RELIABILITY = range(5)

_POSITION_VARIANCE = PARAMETERS.minutia_position_sigma**2
_DIRECTION_VARIANCE = PARAMETERS.minutia_direction_sigma**2
_SQUARED_DENSITY_RADIUS = np.float32(PARAMETERS.density_radius**2)
_DENSITY_VERSINE = np.float32(1 - np.cos(PARAMETERS.density_angle))
_TIP_DISTANCE = 12.0  # pixels to a second point, which carries a minutia's direction through the transform
_MAX_KEY = 1 << 62  # keys are `value << 16 | index`, so that the search for the minimum vectorizes
_MAX_COST = np.float32(30)  # nats; the likelihood is negligible beyond it
_RELIABILITY_SCALE = np.float32(1024)  # of the fixed-point sum
_PAIRED_COST = 1e3  # nats; keeps a reference minutia from being paired twice


@exact_kernel
def transpose_minutiae(minutiae: Array) -> Array:
    """Convert rows of x, y, angle and reliability to a (5, n) table with a unit vector for the angle."""
    table = np.empty((5, len(minutiae)), np.float32)
    for i in range(len(minutiae)):
        table[_X, i], table[_Y, i], table[_RELIABILITY, i] = minutiae[i, 0], minutiae[i, 1], minutiae[i, 3]
        table[_UNIT_X, i], table[_UNIT_Y, i] = np.cos(minutiae[i, 2]), -np.sin(minutiae[i, 2])
    return table


@exact_kernel
def evaluate_minutia_bases(probe: Array, width: float, height: float) -> Array:
    """Return the deformation basis at each minutia of the table `probe` and at its tip, shape (n, 2, BASIS_SIZE)."""
    bases = np.empty((probe.shape[1], 2, BASIS_SIZE), np.float32)
    for i in range(probe.shape[1]):
        for end in range(2):
            x = probe[_X, i] + probe[_UNIT_X, i] * end * _TIP_DISTANCE
            y = probe[_Y, i] + probe[_UNIT_Y, i] * end * _TIP_DISTANCE
            evaluate_basis(x, y, width, height, bases[i, end])
    return bases


@exact_kernel
def pair_minutiae(
    probe: Array,
    bases: Array,
    reference: Array,
    reference_cells: Array,
    origin_x: float,
    origin_y: float,
    state: Array,
    features: Array,
    pairs: Array,
) -> None:
    """Pair the probe's minutiae outwards from an origin, the reliable ones first.

    Each one in the overlap adds the log likelihood ratio of what lies at its predicted position to `features`. If it
    is paired, it updates `state`, and its entry in `pairs` becomes the index of the reference minutia.
    """
    queue, penalties = np.empty(probe.shape[1], np.int64), np.zeros(reference.shape[1], np.float32)
    for i in range(len(queue)):
        squared_distance = (probe[_X, i] - origin_x) ** 2 + (probe[_Y, i] - origin_y) ** 2
        queue[i] = int(squared_distance / (probe[_RELIABILITY, i] + 0.1)) << 16 | i
    for _ in range(len(queue) if len(penalties) else 0):
        i = _pop_minimum(queue)
        x, y = transform_point(state, float(probe[_X, i]), float(probe[_Y, i]), bases[i, 0])
        clarity = max(
            sample_cell_weight(reference_cells, x - 4, y - 4), sample_cell_weight(reference_cells, x + 4, y + 4)
        )
        if clarity == 0:
            continue
        tip_x, tip_y = transform_point(
            state,
            probe[_X, i] + probe[_UNIT_X, i] * _TIP_DISTANCE,
            probe[_Y, i] + probe[_UNIT_Y, i] * _TIP_DISTANCE,
            bases[i, 1],
        )
        norm = np.sqrt((tip_x - x) ** 2 + (tip_y - y) ** 2) + 1e-6
        precision = 1 / (predict_variance(state, bases[i, 0]) + _POSITION_VARIANCE)

        # Find the reference minutia of least cost (negative log likelihood, in 1/64 nats), and count those nearby.
        predicted_x, predicted_y, position_weight = np.float32(x), np.float32(y), np.float32(precision / 2)
        unit_x, unit_y = np.float32((tip_x - x) / norm), np.float32((tip_y - y) / norm)
        best, neighbour_sum = np.int32(2**31 - 1), np.int32(0)  # only an integer sum vectorizes without reordering
        for j in range(len(penalties)):
            versine = np.float32(1) - unit_x * reference[_UNIT_X, j] - unit_y * reference[_UNIT_Y, j]
            dx, dy = reference[_X, j] - predicted_x, reference[_Y, j] - predicted_y
            cost = (dx * dx + dy * dy) * position_weight + versine * np.float32(1 / _DIRECTION_VARIANCE) + penalties[j]
            best = min(best, np.int32(np.int32(min(cost, _MAX_COST) * np.float32(64)) << 16 | j))
            is_near = (dx * dx + dy * dy < _SQUARED_DENSITY_RADIUS) & (versine < _DENSITY_VERSINE)
            neighbour_sum = np.int32(
                neighbour_sum + np.int32(reference[_RELIABILITY, j] * _RELIABILITY_SCALE) * is_near
            )
        j = int(best & 0xFFFF)

        # The likelihood ratio is a mixture: the minutia was either missed, or detected with Gaussian error.
        detection_rate = PARAMETERS.repeatability * probe[_RELIABILITY, i] * clarity
        detected = detection_rate * (0.3 + reference[_RELIABILITY, j]) * np.exp((best >> 16) / -64)
        detected *= precision
        density = PARAMETERS.impostor_density * max(0.7, (neighbour_sum / _RELIABILITY_SCALE + 1) / 3.2)
        detected /= density * (2 * np.pi) ** 1.5 * _DIRECTION_VARIANCE**0.5
        probability = detected / (1 - detection_rate + detected)
        features[Feature.LOG_LIKELIHOOD_RATIO] += np.log(1 - detection_rate + detected)
        features[Feature.PROBE_MINUTIAE_IN_OVERLAP] += probe[_RELIABILITY, i] * clarity
        # A pair fades in around the threshold, so that noise cannot switch its whole effect on or off.
        fade = min(1.0, probability / PARAMETERS.min_pair_probability - 0.5)
        if fade > 0:
            probability *= fade
            features[Feature.PAIR_COUNT] += probability
            reliability = np.sqrt(probe[_RELIABILITY, i] * reference[_RELIABILITY, j])
            features[Feature.PAIR_RELIABILITY] += probability * reliability
            update_state(state, reference[_X, j] - x, reference[_Y, j] - y, precision * probability)
        if fade > 0.5:
            pairs[i], penalties[j] = j, _PAIRED_COST


@exact_kernel
def count_reference_overlap(reference_minutiae: Array, probe_cells: Array, state: Array, features: Array) -> None:
    """Add the reference minutiae that the inverse of the rigid alignment maps onto the probe's ridges."""
    cos, sin = state[RIGID, 0], state[RIGID, 1]
    for j in range(len(reference_minutiae)):
        x, y = reference_minutiae[j, 0] - state[RIGID, 2], reference_minutiae[j, 1] - state[RIGID, 3]
        clarity = sample_cell_weight(probe_cells, float(x * cos + y * sin), float(y * cos - x * sin))
        features[Feature.REFERENCE_MINUTIAE_IN_OVERLAP] += reference_minutiae[j, 3] * clarity


@exact_kernel
def _pop_minimum(queue: Array) -> int:
    key = _MAX_KEY
    for index in range(len(queue)):
        key = min(key, queue[index])
    queue[key & 0xFFFF] = _MAX_KEY
    return key & 0xFFFF
