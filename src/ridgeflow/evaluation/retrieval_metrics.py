"""Miss rates against penetration, from a table of distances with a row for each probe and a column for each print.

An infinite distance is never retrieved, and a row of NaN is a probe that could not be extracted. `is_mated` has the
table's shape.
"""

import numpy as np

from ridgeflow.index.depth_policy import get_retrieval_count
from ridgeflow.types.arrays import Array, Floats, Mask

Curve = tuple[Floats, Floats]  # penetrations and miss rates

PENETRATIONS = np.linspace(0.01, 0.5, 99)


def compute_mate_ranks(table: Floats, is_mated: Mask) -> Floats:
    """Return the rank of each probe's nearest mate, after every tied impostor; infinite if it is never retrieved."""
    mate_distances = _get_mate_distances(table, is_mated)
    return np.where(mate_distances < np.inf, 1 + ((table <= mate_distances[:, None]) & ~is_mated).sum(axis=1), np.inf)


def compute_rank_curve(table: Floats, is_mated: Mask) -> Curve:
    """Retrieve the same number of prints for every probe: the fixed order."""
    ranks = compute_mate_ranks(table, is_mated)
    counts = [get_retrieval_count(penetration, table.shape[1]) for penetration in PENETRATIONS]
    return PENETRATIONS, np.array([(ranks > count).mean() for count in counts])


def compute_threshold_curve(table: Floats, is_mated: Mask) -> Curve:
    """Retrieve with one threshold for all probes at each of `PENETRATIONS`; see `find_threshold_misses`."""
    penetrations, is_missed = find_threshold_misses(table, is_mated, PENETRATIONS)
    # Eq. 18 retrieves at least one print, so a line from a penetration of 0 would show rates that no threshold gives.
    is_kept = (penetrations > 0) | ~penetrations.any()
    return penetrations[is_kept], is_missed[is_kept].mean(axis=1)


def find_threshold_misses(table: Floats, is_mated: Mask, penetrations: Floats) -> tuple[Floats, Mask]:
    """Apply, for each of `penetrations`, the highest threshold whose mean penetration does not exceed it.

    Returns
    -------
    penetrations : float ndarray
        Those that the thresholds give, as a mean over the extracted probes.
    is_missed : bool ndarray of shape (len(penetrations), probe_count)
    """
    ordered = np.append(np.sort(table[~np.isnan(table)]), np.inf)
    pair_count = len(ordered) - 1
    thresholds = ordered[[get_retrieval_count(penetration, pair_count) for penetration in penetrations]]  # exclusive
    is_missed = _get_mate_distances(table, is_mated) >= thresholds[:, None]
    return np.searchsorted(ordered, thresholds) / max(pair_count, 1), is_missed


def subtract_nearest(table: Floats) -> Floats:
    """Subtract each row's minimum, so that a threshold on the result is c of Jiang 2006, eq. 18."""
    nearest = table.min(axis=1, keepdims=True)
    return np.asarray(table - np.where(np.isfinite(nearest), nearest, 0))


def _get_mate_distances(table: Floats, is_mated: Mask) -> Array:
    return np.asarray(table.min(axis=1, where=is_mated & ~np.isnan(table), initial=np.inf))
