"""Top-k selection from an array of distances."""

import numpy as np

from ridgeflow.index.base import Neighbors
from ridgeflow.types.arrays import Array, Floats, Mask

_MIN_SAMPLED_LENGTH = 50_000  # rows; a shorter array is partitioned whole
_SAMPLE_STRIDE = 37  # rows


def select_neighbors(distances: Floats, depth: int, allowed: Mask) -> Neighbors:
    """Return every `allowed` row whose distance is negative, and the `depth` nearest of the other `allowed` rows."""
    allowed_count = int(np.count_nonzero(allowed))
    if 2 * allowed_count < len(allowed):
        candidates = np.flatnonzero(allowed)
        rows, nearest = select_neighbors(distances[candidates], depth, np.ones(allowed_count, bool))
        return Neighbors(candidates[rows], nearest)
    if allowed_count < len(allowed):
        distances = distances.copy()
        distances[~allowed] = np.inf
    rows = select_nearest(distances, min(depth + int(np.count_nonzero(distances < 0)), allowed_count))
    return Neighbors(rows, distances[rows])


def select_nearest(distances: Floats, count: int) -> Array:
    """Select the rows with the smallest distances, without sorting the others.

    Parameters
    ----------
    distances : float ndarray of shape (row_count,)
    count : int
        The maximum number of rows to return.

    Returns
    -------
    int64 ndarray of shape (min(count, row_count),)
        Row numbers in ascending order of distance, and of row for equal distances.
    """
    count = min(count, len(distances))
    if count <= 0:
        return np.empty(0, np.int64)
    is_long = len(distances) >= _MIN_SAMPLED_LENGTH
    rows = _select_by_sampled_bound(distances, count) if is_long else np.empty(0, np.int64)
    if len(rows) < count:
        rows = _select_up_to_rank(distances, distances, count - 1)
    return rows[np.argsort(distances[rows], kind="stable")[:count]].astype(np.int64)


def _select_by_sampled_bound(distances: Floats, count: int) -> Array:
    """Return a superset of the `count` nearest rows, unless the sample errs by more than four standard deviations."""
    sample, expected_rank = distances[::_SAMPLE_STRIDE], count / _SAMPLE_STRIDE
    rank = min(int(expected_rank + 4 * expected_rank**0.5) + 4, len(sample) - 1)
    return _select_up_to_rank(distances, sample, rank)


def _select_up_to_rank(distances: Floats, sample: Floats, rank: int) -> Array:
    """Return the rows whose distance is at most the value at index `rank` of the sorted `sample`."""
    return np.flatnonzero(distances <= np.partition(sample, rank)[rank])
