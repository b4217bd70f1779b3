"""Consolidation: evaluate the best-supported alignments in full, and measure the features of each."""

import numpy as np

from ridgeflow.matching.alignment import find_argmax, fit_alignment, score_alignment
from ridgeflow.matching.correspondences import PROBE_X, PROBE_Y, WEIGHT
from ridgeflow.matching.deformation_model import compute_deformation_energy
from ridgeflow.matching.minutia_pairing import (
    count_reference_overlap,
    evaluate_minutia_bases,
    pair_minutiae,
    transpose_minutiae,
)
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.ridge_agreement import measure_ridge_agreement
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import Feature
from ridgeflow.types.ridge_map import CELL_SIZE


@exact_kernel
def consolidate(
    table: Array,
    probe_minutiae: Array,
    probe_cells: Array,
    reference_minutiae: Array,
    reference_cells: Array,
    compare_ridges: bool,
    min_relative_support: float,
    states: Array,
    features: Array,
    pairs: Array,
) -> None:
    """Evaluate up to ``len(features)`` distinct alignments, in descending order of support.

    Parameters
    ----------
    table : ndarray of float32, shape (TABLE_ROWS, n)
        The correspondences.
    probe_minutiae, reference_minutiae : ndarray of float32, shape (minutiae, 4)
    probe_cells, reference_cells : ndarray of uint16, shape (rows, columns)
        The ridge maps.
    compare_ridges : bool
        Whether to measure ridge agreement.
    min_relative_support : float
        The fraction of the best support that a further alignment must exceed.
    states : ndarray of float32, shape (alignments, *STATE_SHAPE)
        Output: the fitted deformation models.
    features : ndarray of float32, shape (alignments, FEATURE_COUNT)
        Output, zero on entry.
    pairs : ndarray of int32, shape (alignments, probe minutiae)
        Output, -1 on entry: the index of the paired reference minutia.
    """
    width, height = float(probe_cells.shape[1] * CELL_SIZE), float(probe_cells.shape[0] * CELL_SIZE)
    probe, reference = transpose_minutiae(probe_minutiae), transpose_minutiae(reference_minutiae)
    bases = evaluate_minutia_bases(probe, width, height)
    votes, support = np.empty(table.shape[1], np.float32), np.empty(table.shape[1], np.float32)
    for k in range(table.shape[1]):
        support[k] = score_alignment(table, k, votes)
    for rank in range(len(features)):
        anchor, state, row = find_argmax(support), states[rank], features[rank]
        if support[anchor] <= (min_relative_support * features[0][Feature.SUPPORT] if rank else 0):
            return
        row[Feature.SUPPORT] = score_alignment(table, anchor, votes)
        votes[anchor] = table[WEIGHT, anchor] + 1e-3
        _suppress_duplicate_anchors(table, votes, support)
        origin_x, origin_y = _compute_centroid(table, votes)
        fit_alignment(table, anchor, votes, width, height, state)
        pair_minutiae(probe, bases, reference, reference_cells, origin_x, origin_y, state, row, pairs[rank])
        row[Feature.DEFORMATION_ENERGY] = compute_deformation_energy(state)
        count_reference_overlap(reference_minutiae, probe_cells, state, row)
        if compare_ridges:
            measure_ridge_agreement(probe_cells, reference_cells, state, row)


@exact_kernel
def _compute_centroid(table: Array, votes: Array) -> tuple[float, float]:
    """Return the mean probe position of the voters, which unlike the anchor's does not jump on a near tie."""
    x = y = total = 0.0
    for k in range(table.shape[1]):
        x, y, total = x + votes[k] * table[PROBE_X, k], y + votes[k] * table[PROBE_Y, k], total + votes[k]
    return x / total, y / total


@exact_kernel
def _suppress_duplicate_anchors(table: Array, votes: Array, support: Array) -> None:
    """Zero the support of the correspondences that voted for this alignment: as anchors they would repeat it."""
    for k in range(table.shape[1]):
        if votes[k] > PARAMETERS.duplicate_vote_fraction * table[WEIGHT, k]:
            support[k] = 0
