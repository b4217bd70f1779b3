"""The four distances between orientation vectors, exactly as published (Jiang 2006, section III).

Each takes `uint8` arrays of shape `(..., ELEMENT_COUNT)` that broadcast, compares the elements that are valid in both,
and returns floats of shape `(...)`. A pair without common elements gets the maximum distance. These are the reference
implementations; a gallery is ranked with `distance_scan`.
"""

import numpy as np

from ridgeflow.baselines.jiang2006.orientation_vector import INVALID_ELEMENT, ORIENTATION_LEVELS
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.arrays import Array, Floats, Pixels

# The signed angle in radians, by the difference of two levels modulo `ORIENTATION_LEVELS`.
_LEVEL_DIFFERENCES = subtract_angles(np.arange(ORIENTATION_LEVELS) * (np.pi / ORIENTATION_LEVELS), 0, np.pi)  # eq. 8


def euclidean_distance(a: Pixels, b: Pixels) -> Floats:
    """Return the root mean square angle between the elements, in radians (eq. 6)."""
    return np.asarray(np.sqrt(_compute_mean_term(a, b, _LEVEL_DIFFERENCES**2, (np.pi / 2) ** 2)))


def manhattan_distance(a: Pixels, b: Pixels) -> Floats:
    """Return the mean absolute angle between the elements, in radians (eq. 7)."""
    return _compute_mean_term(a, b, np.abs(_LEVEL_DIFFERENCES), np.pi / 2)


def inconsistency_distance(a: Pixels, b: Pixels) -> Floats:
    """Return from 0, if all elements differ by one angle, to 1, if the differences are uniform (eq. 10)."""
    return weighted_distance(a, b, np.ones(a.shape[-1]))


def weighted_distance(a: Pixels, b: Pixels, weights: Floats) -> Floats:
    """Return the inconsistency with one of `weights` for each element (eq. 14 and 16)."""
    resultant = _compute_mean_term(a, b, np.exp(2j * _LEVEL_DIFFERENCES), 0, weights)
    return np.asarray(np.maximum(1 - np.abs(resultant), 0))


def _compute_mean_term(a: Pixels, b: Pixels, terms: Array, default: float, weights: Floats | float = 1.0) -> Array:
    """Return the weighted mean of `terms[a - b]` over the elements that are valid in both, or `default` without any."""
    valid_weights = np.multiply(weights, (a != INVALID_ELEMENT) & (b != INVALID_ELEMENT), dtype=float)
    values = terms.take(np.subtract(a, b, dtype=np.intp), mode="wrap")
    total = valid_weights.sum(axis=-1)
    return np.where(total > 0, np.einsum("...k,...k", values, valid_weights) / np.where(total > 0, total, 1), default)
