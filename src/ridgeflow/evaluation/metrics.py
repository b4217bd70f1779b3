"""The metrics and curves of a `ScoreTable`, and the paired differences between two systems."""

from functools import partial

import numpy as np

from ridgeflow.evaluation.curves import Curve, CurveKind
from ridgeflow.evaluation.identification_metrics import DEFAULT_MAX_RANK, OPEN_SET_FPIRS
from ridgeflow.evaluation.intervals import Estimate, build_difference_estimate, estimate_mean
from ridgeflow.evaluation.score_table import ScoreTable, align_prints, build_pair_scores, rank_mates
from ridgeflow.evaluation.verification_metrics import (
    OPERATING_POINTS,
    PairScores,
    estimate_differences,
    estimate_eer,
    estimate_fnmr,
    get_fnmr,
)
from ridgeflow.types.errors import InputError, check_type


def measure_verification(scores: ScoreTable, baseline: ScoreTable | None = None) -> dict[str, Estimate]:
    """Return the EER, FMR100, FMR1000 and ZeroFMR. With `baseline`, return their paired differences.

    Parameters
    ----------
    scores : ScoreTable
    baseline : ScoreTable, optional
        Another system's scores of the same pairs. Its rates are subtracted, so a negative value favours `scores`.

    Returns
    -------
    dict of str to Estimate
        Fractions, by the names above.
    """
    _check_tables(scores, baseline)
    if baseline is None:
        pairs = build_pair_scores(scores)
        return {"EER": estimate_eer(pairs), **estimate_operating_points(pairs)}
    pairs, baseline_pairs = build_pair_scores(align_prints(scores, baseline)), build_pair_scores(baseline)
    statistics = [pairs.compute_eer]
    statistics += [partial(get_fnmr, false_match_rate=rate) for rate in OPERATING_POINTS.values()]
    return dict(zip(("EER", *OPERATING_POINTS), estimate_differences(statistics, pairs, baseline_pairs), strict=True))


def estimate_operating_points(pairs: PairScores) -> dict[str, Estimate]:
    """Return the FNMR at each of `OPERATING_POINTS`."""
    return {name: estimate_fnmr(pairs, rate) for name, rate in OPERATING_POINTS.items()}


def measure_identification(
    scores: ScoreTable, baseline: ScoreTable | None = None, top: int = DEFAULT_MAX_RANK
) -> dict[str, Estimate]:
    """Return rank-1, rank-`top` and the open-set FNIR. With `baseline`, return their paired differences.

    Parameters
    ----------
    scores : ScoreTable
        Every probe against every reference.
    baseline : ScoreTable, optional
        Another system's scores of the same pairs. Its rates are subtracted.
    top : int
        The length of a candidate list.

    Returns
    -------
    dict of str to Estimate
        Fractions, by names such as "Rank-1" and "FNIR (FPIR 0.01)".
    """
    _check_tables(scores, baseline, top)
    if baseline is None:
        results = rank_mates(scores, top)
        return {f"Rank-{rank}": results.estimate_rank_rate(rank) for rank in (1, top)} | results.estimate_fnirs()
    aligned = align_prints(scores, baseline)
    if not np.array_equal(np.unique(aligned.probes), np.unique(baseline.probes)):
        raise InputError(f"{scores.system} and {baseline.system} cannot be paired: their probes are not the same")
    results, baseline_results = rank_mates(aligned, top), rank_mates(baseline, top)
    fingers, differences = [outcome.finger for outcome in results.mated], {}
    for rank in 1, top:
        gains = (results.mate_ranks <= rank).astype(int) - (baseline_results.mate_ranks <= rank)
        differences[f"Rank-{rank}"] = build_difference_estimate(estimate_mean(gains, fingers), len(fingers))
    statistics = [partial(get_fnmr, false_match_rate=rate) for rate in OPEN_SET_FPIRS.values()]
    fnirs = estimate_differences(statistics, results.open_set_scores, baseline_results.open_set_scores)
    return differences | dict(zip(OPEN_SET_FPIRS, fnirs, strict=True))


def compute_curve(scores: ScoreTable, kind: CurveKind = "det", top: int = DEFAULT_MAX_RANK) -> Curve:
    """Return the exact "det", "open-set", "cmc" or "penetration" curve.

    Parameters
    ----------
    scores : ScoreTable
        For all but "det", every probe against every reference.
    kind : str
    top : int
        The length of a candidate list, for "open-set" and "cmc".

    Returns
    -------
    Curve
        Named after the system.
    """
    _check_tables(scores, None, top)
    if kind == "det":
        return Curve(kind, scores.system, *build_pair_scores(scores).rates.remove_collinear_points())
    return rank_mates(scores, top).compute_curve(kind, scores.system)


def _check_tables(scores: object, baseline: object, top: int = DEFAULT_MAX_RANK) -> None:
    check_type(scores, ScoreTable, "scores must be a ScoreTable")
    check_type(baseline, ScoreTable | None, "baseline must be a ScoreTable")
    if not isinstance(top, int | np.integer) or top < 1:
        raise InputError(f"top must be a whole number from 1, got {top!r}")
