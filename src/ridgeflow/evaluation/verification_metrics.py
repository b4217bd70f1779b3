"""Error rates of one-to-one comparisons.

References
----------
Maio, Maltoni, Cappelli, Wayman and Jain 2002, "FVC2000: Fingerprint Verification Competition".
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from ridgeflow.evaluation.curves import ErrorRates, compute_error_rates
from ridgeflow.evaluation.intervals import (
    Estimate,
    build_difference_estimate,
    compute_percentile_interval,
    compute_wilson_interval,
    merge_intervals,
    sample_bootstrap_weights,
)
from ridgeflow.evaluation.likelihood_ratio_metrics import LabelledRatios
from ridgeflow.runtime.jit import kernel
from ridgeflow.types.arrays import Array

FALSE_MATCH_RATE = 0.001  # where the FNMR is read
OPERATING_POINTS = {"FMR100": 0.01, "FMR1000": 0.001, "ZeroFMR": 0.0}  # FVC's names: the highest FMR of each
CALIBRATION_CHECK_SCORE = 20.0  # one impostor pair in 100 should reach it
FAILED_SCORE = -np.inf  # the score of a pair that could not be compared
WHOLE_GALLERY = -1  # as a reference's finger: the pair stands for a search, and only its probe is resampled
_MAX_BOOTSTRAP_THRESHOLDS = 8000  # bounds the bootstrap's memory, and moves an interval by less than 0.025 points
_REPLICATES_PER_BATCH = 250  # bounds the memory of the weights

Statistic = Callable[[ErrorRates], float]


class PairScores:
    """The scores of pairs, with the index of each side's finger.

    A mated pair with `FAILED_SCORE` is a false non-match at every threshold. An impostor pair with it is left out, so
    that failures never lower the false match rate, unless `keep_failed_impostors`. `log10_ratios` are the pairs'
    likelihood ratios, if they have any. `compute_eer` defines the equal error rate.
    """

    def __init__(
        self,
        scores: Array,
        probe_fingers: Array,
        reference_fingers: Array,
        log10_ratios: Array | None = None,
        *,
        keep_failed_impostors: bool = False,
        compute_eer: Statistic | None = None,
    ) -> None:
        is_mated = probe_fingers == reference_fingers
        is_impostor = ~is_mated & (keep_failed_impostors | (scores != FAILED_SCORE))
        self.finger_count = int(max(probe_fingers.max(), reference_fingers.max())) + 1
        self.mated_scores, self._mated_fingers = scores[is_mated], probe_fingers[is_mated].astype(np.int32)
        self.impostor_scores = scores[is_impostor]
        self._impostor_fingers = [side[is_impostor].astype(np.int32) for side in (probe_fingers, reference_fingers)]
        self.compute_eer = compute_eer or interpolate_eer
        self.likelihood_ratios = (
            None
            if log10_ratios is None
            else LabelledRatios(
                log10_ratios[is_mated], log10_ratios[is_impostor], self._mated_fingers, self._impostor_fingers[0]
            )
        )

    @cached_property
    def rates(self) -> ErrorRates:
        """The exact FMR and FNMR at every distinct score."""
        return compute_error_rates(self.mated_scores, self.impostor_scores)

    @cached_property
    def bootstrap_rates(self) -> list[ErrorRates]:
        """`resample_rates` with a seed of its own: two sets of scores that are averaged must not share replicates."""
        return self.resample_rates(int(np.searchsorted(self.rates.thresholds, self.impostor_scores[:1000]).sum()))

    def resample_rates(self, seed: int) -> list[ErrorRates]:
        """Return the rates of each bootstrap replicate by finger. One that lacks a kind of pair has the measured rates.

        A mated pair counts as often as its finger is drawn, and an impostor pair as the product for its two fingers.
        """
        thresholds = self._select_bootstrap_thresholds()
        sides = [
            (np.searchsorted(thresholds, self.impostor_scores, side="right"), *self._impostor_fingers),
            (
                np.searchsorted(thresholds, self.mated_scores, side="right"),
                self._mated_fingers,
                np.full_like(self._mated_fingers, WHOLE_GALLERY),
            ),
        ]
        replicates: list[ErrorRates] = []
        draws = (weights.astype(np.uint8) for weights in sample_bootstrap_weights(self.finger_count, seed))
        while batch := list(islice(draws, _REPLICATES_PER_BATCH)):
            weights = np.ones((self.finger_count + 1, len(batch)), np.uint8)  # the last row is WHOLE_GALLERY's
            weights[:-1] = np.transpose(batch)
            counts = np.zeros((2, len(thresholds), len(batch)), np.uint32)
            for (bins, first_fingers, second_fingers), side_counts in zip(sides, counts, strict=True):
                _accumulate_pair_weights(bins, first_fingers, second_fingers, weights, side_counts)
            replicates += [
                ErrorRates((impostors[-1] - impostors) / impostors[-1], mated / mated[-1], thresholds)
                if impostors[-1] and mated[-1]
                else self.rates
                for impostors, mated in counts.cumsum(axis=1).transpose(2, 0, 1)
            ]
        return replicates

    def _select_bootstrap_thresholds(self) -> Array:
        """Of many thresholds, keep each mated score and the next higher score: between those the curve is straight."""
        thresholds = self.rates.thresholds
        if len(thresholds) <= _MAX_BOOTSTRAP_THRESHOLDS:
            return thresholds
        levels = np.sort(self.mated_scores)[:: 1 + 2 * len(self.mated_scores) // _MAX_BOOTSTRAP_THRESHOLDS]
        indices = np.searchsorted(thresholds, [*levels, CALIBRATION_CHECK_SCORE])
        last_index = len(thresholds) - 1
        return np.asarray(thresholds[np.unique([0, *indices, *np.minimum(indices + 1, last_index), last_index])])


@kernel
def _accumulate_pair_weights(
    bins: Array, first_fingers: Array, second_fingers: Array, weights: Array, counts: Array
) -> None:
    """Add each pair's weight to ``counts[bin, replicate]``. `weights` is indexed ``[finger, replicate]``."""
    for pair in range(len(bins)):
        row, first, second = counts[bins[pair]], weights[first_fingers[pair]], weights[second_fingers[pair]]
        for replicate in range(len(row)):
            row[replicate] += np.uint32(first[replicate]) * np.uint32(second[replicate])


def interpolate_eer(rates: ErrorRates) -> float:
    """Return the rate at which the polyline through `rates` crosses FMR = FNMR."""
    return float(np.interp(0, rates.false_negative - rates.false_positive, rates.false_negative))


def compute_fvc_eer(rates: ErrorRates) -> float:
    """Return FVC's EER: of the two thresholds around the crossing, the lower mean of FMR and FNMR."""
    fmr, fnmr, _ = rates
    neighbours = np.flatnonzero(fnmr <= fmr)[-1], np.flatnonzero(fnmr >= fmr)[0]
    return float(min(fmr[index] + fnmr[index] for index in neighbours) / 2)


def get_fnmr(rates: ErrorRates, false_match_rate: float) -> float:
    """Return the lowest FNMR of any threshold whose FMR is at most `false_match_rate`."""
    return float(rates.false_negative[np.argmax(rates.false_positive <= false_match_rate)])


def estimate_eer(*score_sets: PairScores) -> Estimate:
    """Return the equal error rate; for several sets of scores, its mean."""
    values = [_evaluate_statistic(scores.compute_eer, scores) for scores in score_sets]
    return _build_estimate(np.mean(values, axis=0), sum(len(scores.mated_scores) for scores in score_sets))


def estimate_fnmr(scores: PairScores, false_match_rate: float = FALSE_MATCH_RATE) -> Estimate:
    """Return `get_fnmr` with its interval."""
    values = _evaluate_statistic(partial(get_fnmr, false_match_rate=false_match_rate), scores)
    return _build_estimate(values, len(scores.mated_scores))


def estimate_fmr(*score_sets: PairScores) -> Estimate:
    """Return the fraction of impostor pairs that reach `CALIBRATION_CHECK_SCORE`, pooled over the sets of scores."""

    def get_fmr(rates: ErrorRates) -> float:
        return float(rates.false_positive[np.searchsorted(rates.thresholds, CALIBRATION_CHECK_SCORE)])

    counts = [len(scores.impostor_scores) for scores in score_sets]
    values = [_evaluate_statistic(get_fmr, scores) for scores in score_sets]
    return _build_estimate(np.average(values, axis=0, weights=counts), sum(counts))


def estimate_differences(statistics: Sequence[Statistic], scores: PairScores, baseline: PairScores) -> list[Estimate]:
    """Return each statistic of `scores` minus that of `baseline`. Both draw the same fingers in each replicate."""

    def evaluate_statistics(side: PairScores) -> Array:
        all_rates = side.rates, *side.resample_rates(seed=0)
        return np.array([[statistic(rates) for rates in all_rates] for statistic in statistics])

    differences = evaluate_statistics(scores) - evaluate_statistics(baseline)
    return [
        build_difference_estimate(compute_percentile_interval(values[0], values[1:]), len(scores.mated_scores))
        for values in differences
    ]


def _evaluate_statistic(statistic: Statistic, scores: PairScores) -> Array:
    return np.array([statistic(rates) for rates in (scores.rates, *scores.bootstrap_rates)])


def _build_estimate(values: Array, trial_count: int) -> Estimate:
    """`values` is the measured rate followed by its bootstrap replicates."""
    return merge_intervals(
        compute_percentile_interval(values[0], values[1:]), compute_wilson_interval(float(values[0]), trial_count)
    )
