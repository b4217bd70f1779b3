"""The scoring stages for a batch of prepared pairs: fusion, reranking and calibration."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ridgeflow.matching.dependent_evidence import is_surface_overlap
from ridgeflow.matching.matcher import get_normalization_covariates, match_batch
from ridgeflow.matching.prepared_template import PreparedTemplate
from ridgeflow.matching.rerank import rerank_alignment
from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import ComparisonMode, Feature

Reranker = Callable[[PreparedTemplate, PreparedTemplate, Array, Array], float]  # probe, reference, state, pairs
RERANKERS: dict[ComparisonMode, Reranker] = {"dense": rerank_alignment}


def score_batch(
    comparisons: Sequence[tuple[PreparedTemplate, PreparedTemplate]], mode: ComparisonMode, rerank: bool
) -> Iterator[tuple[float, float, bool, Array, Array]]:
    """Match and score pairs in canonical order.

    Yields
    ------
    score, paired_fraction, is_final
        As in `Match`.
    state, pairs : ndarray
        The deformation model and the minutia pairs of the strongest alignment.
    """
    states, pairs, features = match_batch(comparisons, mode)
    calibration, is_evaluated = load_calibration(mode), features[:, 0, Feature.SUPPORT] > 0
    strengths, alignment_covariates, best = calibration.fusion.pool_alignments(features)
    states, pairs, features = (values[np.arange(len(best)), best] for values in (states, pairs, features))

    is_final = np.ones(len(comparisons), bool)
    if rerank_fusion := calibration.rerank_fusion:
        is_selected = is_evaluated & (strengths > rerank_fusion.threshold)
        if rerank:
            log_odds = np.zeros(len(comparisons))
            for index in np.flatnonzero(is_selected).tolist():
                log_odds[index] = RERANKERS[mode](*comparisons[index], states[index], pairs[index])
            strengths = rerank_fusion.combine_strengths(strengths, log_odds)
        else:
            is_final = ~is_selected

    covariates = np.hstack([[get_normalization_covariates(*pair) for pair in comparisons], alignment_covariates])
    scores = np.where(
        is_evaluated & ~is_surface_overlap(features), calibration.compute_scores(strengths, covariates), 0.0
    )
    fractions = compute_paired_fractions(features)
    return zip(scores.tolist(), fractions.tolist(), is_final.tolist(), states, pairs, strict=True)


def compute_paired_fractions(features: Array) -> Array:
    """Return the paired fraction of the minutiae in the overlap, for the print that has fewer there."""
    counts = features[..., Feature.PROBE_MINUTIAE_IN_OVERLAP], features[..., Feature.REFERENCE_MINUTIAE_IN_OVERLAP]
    return np.asarray(np.minimum(features[..., Feature.PAIR_RELIABILITY] / (np.minimum(*counts) + 1), 1))
