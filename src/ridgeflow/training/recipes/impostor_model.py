"""Fitting the normalization of impostor strengths, and their distribution with its tail.

References
----------
Hosking and Wallis 1987, "Parameter and quantile estimation for the generalized Pareto distribution": the moments.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator

from ridgeflow.scoring.calibration import TAIL_LEVEL, ImpostorDistribution, Normalization
from ridgeflow.scoring.fusion import PATTERN_COVARIATE_COUNT
from ridgeflow.types.arrays import Array

TAIL_PAIR_COUNT = 20  # compared impostor pairs above the last measured level
TAIL_START_SCORE = 30.0  # points; the generalized Pareto distribution is fitted above it, if the data reaches so far
MIN_TAIL_RANGE = 10.0  # points from its start to the last measured level
BOOTSTRAP_REPLICATES, CONFIDENCE = 200, 0.95
# A Pareto tail flattens without end, but the impostor tail of true log odds has a scale of at most 1 nat. The fitted
# scale therefore grows to this many nats, or to the upper bound of the measured mean excess if that is more.
MAX_TAIL_SCALE = 1.5
MAX_GROUP_RATIO = 1.5  # of any group's false match rate to the promised one
MIN_GROUP_FRACTION, MIN_GROUP_PAIRS = 0.01, 200_000  # the rate of a group below both is that of a few fingers
_LOWER_QUANTILE, _UPPER_QUANTILE = 0.95, 0.999
_MAX_UPPER_DECREASE, _MAX_UPPER_INCREASE = 4.0, 4.0  # nats from the upper quantile of all pairs
_MAX_REGRESSION_PAIRS = 150_000
_MIN_TAIL_PAIRS = 100
_STRATUM_WEIGHTS = 4, 16, 64, 256  # the boundaries of the sampling strata; the lowest counts as densely sampled
_SMOOTHED_PAIR_COUNT = 50  # of each other stratum
_WEIGHT_DECAY = 2e-4
_TAIL_EXCESSES = np.geomspace(0.1, 1e4, 60)  # beyond the last measured level, in units of the mean excess


def compute_weighted_quantiles(values: Array, weights: Array, quantiles: Sequence[float] | Array) -> Array:
    """Return the `quantiles` of `values`, each of which counts `weights` times."""
    return np.asarray(np.quantile(values, quantiles, method="inverted_cdf", weights=weights))


def clip_pattern_covariates(covariates: Array, impostor_weights: Array, is_used: bool) -> Array:
    """Return `covariates` with the pattern covariates, its last columns, clipped to their median among impostors.

    `fit_normalization` adopts the limits, so a similar pattern lowers a score and a dissimilar one does not raise it.
    Unless `is_used`, the columns become 0 and have no effect. `impostor_weights` is 0 for a mated pair.
    """
    clipped = covariates.copy()
    for column in clipped.T[-PATTERN_COVARIATE_COUNT:]:
        np.minimum(column, compute_weighted_quantiles(column, impostor_weights, [0.5]) if is_used else 0, out=column)
    return clipped


def fit_normalization(rng: Generator, strengths: Array, covariates: Array, weights: Array) -> Normalization:
    """Regress two quantiles of the impostor `strengths` on quadratic forms of the `covariates`, whose first is 1."""
    limits = np.quantile(covariates, [0.001, 0.999], axis=0)
    low, high = compute_weighted_quantiles(strengths, weights, (_LOWER_QUANTILE, _UPPER_QUANTILE))
    # The strongest pairs determine the upper quantile, so they are half of the subsample.
    is_strong = strengths > np.sort(strengths)[-min(len(strengths), _MAX_REGRESSION_PAIRS // 2)]
    probabilities = np.where(is_strong, 1, np.minimum(weights / weights.sum() * _MAX_REGRESSION_PAIRS / 2, 1))
    rows = np.flatnonzero(rng.random(len(strengths)) < probabilities)
    covariates, row_weights = covariates[rows].clip(*limits), weights[rows] / probabilities[rows]

    constant = np.eye(covariates.shape[1])[0]
    mean, deviation = covariates[:, 1:].mean(axis=0), covariates[:, 1:].std(axis=0) + 1e-2
    standardization = np.vstack([constant, np.column_stack([-mean / deviation, np.diag(1 / deviation)])])
    inputs, targets, sample_weights, initial = (
        torch.tensor(values, dtype=torch.float32)
        for values in (
            covariates @ standardization.T,
            strengths[rows],
            row_weights / row_weights.sum(),
            np.multiply.outer([low, np.log(high - low + 0.1)], np.outer(constant, constant)),
        )
    )

    def compute_pinball_loss(residuals: torch.Tensor, quantile: float) -> torch.Tensor:
        losses = torch.maximum(quantile * residuals, (quantile - 1) * residuals)
        return (losses * sample_weights).sum() / (1 - quantile)

    def compute_loss(forms: torch.Tensor) -> torch.Tensor:
        location, log_scale = ((inputs @ forms) * inputs).sum(2)
        lower_loss = compute_pinball_loss(targets - location, _LOWER_QUANTILE)
        upper_loss = compute_pinball_loss(targets - location - log_scale.clamp(max=5).exp(), _UPPER_QUANTILE)
        return lower_loss + upper_loss + _WEIGHT_DECAY * ((forms - initial) ** 2).sum()

    location, log_scale = standardization.T @ minimize_loss(compute_loss, initial.numpy()) @ standardization
    return Normalization(limits, location, log_scale, high + np.array([-_MAX_UPPER_DECREASE, _MAX_UPPER_INCREASE]))


def _smooth_sampled_tails(rng: Generator, values: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Replace the highest values of each sparsely sampled stratum with draws from a tail that is fitted to them.

    Otherwise the far tail would depend on whether one pair that stands for hundreds was drawn. The logarithm of a
    stratum's survival function is taken to be linear in that of the densely sampled pairs.

    Returns
    -------
    rows : ndarray of int
        For each result, the index of the pair that it comes from.
    values, weights : ndarray
        The total weight of each pair is unchanged.
    """
    strata = np.searchsorted(_STRATUM_WEIGHTS, weights)
    order = np.argsort(-values)
    dense_rows = order[strata[order] == 0]
    levels, surprisals = values[dense_rows][::-1], -np.log(weights[dense_rows].cumsum())[::-1]
    is_kept, parts = np.ones(len(values), bool), []
    for stratum in range(1, len(_STRATUM_WEIGHTS) + 1):
        top_rows = order[strata[order] == stratum][: _SMOOTHED_PAIR_COUNT + 1]
        if min(len(top_rows), len(dense_rows)) <= _SMOOTHED_PAIR_COUNT:
            continue
        top_surprisals, top_rows = np.interp(values[top_rows], levels, surprisals), top_rows[:-1]
        start, scale = top_surprisals[-1], np.mean(top_surprisals[:-1] - top_surprisals[-1])
        counts = np.ceil(weights[top_rows]).astype(int)
        rows = top_rows.repeat(counts)
        draws = start - scale * np.log((rng.permutation(len(rows)) + 0.5) / len(rows))
        parts.append((rows, np.interp(draws, surprisals, levels), weights[rows] / counts.repeat(counts)))
        is_kept[top_rows] = False
    parts.append((np.flatnonzero(is_kept), values[is_kept], weights[is_kept]))
    rows, smoothed_values, smoothed_weights = map(np.concatenate, zip(*parts, strict=True))
    return rows, smoothed_values, smoothed_weights


def fit_impostor_distribution(
    rng: Generator, values: Array, weights: Array, fingers: Array, groups: Array
) -> ImpostorDistribution:
    """Bound the survival function of `values` from above: empirically, and beyond the data by a Pareto tail.

    Parameters
    ----------
    rng : Generator
    values, weights : ndarray, shape (pairs,)
        The statistic of each compared impostor pair, and the number of pairs that it stands for.
    fingers : ndarray of int, shape (pairs, 2)
        The bootstrap resamples these, since the pairs of one finger are not independent.
    groups : ndarray of int, shape (pairs,)
        Scores are lowered until none of these has more than `MAX_GROUP_RATIO` times the promised rate.
    """
    last_level = np.sort(values)[-TAIL_PAIR_COUNT - 1]
    rows, values, weights = _smooth_sampled_tails(rng, values, weights)
    fingers, groups = fingers[rows], groups[rows]
    last_score = -10 * np.log10(weights[values > last_level].sum() / weights.sum())
    nominal_scores = np.r_[0.01, 0.1, 0.5, np.arange(1, last_score - 1)]
    levels = np.unique(np.r_[compute_weighted_quantiles(values, weights, 1 - 10 ** (-nominal_scores / 10)), last_level])
    levels = levels[levels <= last_level]
    bins = np.searchsorted(levels, values)
    start_score = max(min(TAIL_START_SCORE, last_score - MIN_TAIL_RANGE), 1)
    (start,) = compute_weighted_quantiles(values, weights, [1 - 10 ** (-start_score / 10)])
    if np.count_nonzero(values > TAIL_LEVEL) >= _MIN_TAIL_PAIRS:
        start = max(start, TAIL_LEVEL)
    in_tail = np.flatnonzero(values > start)
    excesses = values[in_tail] - start
    tail_steps = _TAIL_EXCESSES * np.average(excesses, weights=weights[in_tail])

    def compute_survival(row_weights: Array) -> Array:
        counts = np.bincount(bins, row_weights, len(levels) + 1)
        return np.asarray(counts[::-1].cumsum()[::-1][1:] / max(counts.sum(), 1e-9))

    survivals, tail_scores, shapes, mean_excesses = [], [], [], []
    finger_count = int(fingers.max()) + 1
    for _ in range(BOOTSTRAP_REPLICATES):
        draws = np.bincount(rng.integers(finger_count, size=finger_count), minlength=finger_count)
        replicate = weights * draws[fingers[:, 0]] * draws[fingers[:, 1]]
        shape, scale = fit_generalized_pareto(excesses, replicate[in_tail] + 1e-6)
        # The excesses over a higher level have the same shape, and this scale.
        tail_scores.append(np.log10(1 + shape * tail_steps / (scale + shape * (last_level - start))) * 10 / shape)
        survivals.append(compute_survival(replicate))
        shapes.append(shape)
        mean_excesses.append(scale / (1 - shape))
    scores = -10 * np.log10(np.quantile(survivals, CONFIDENCE, axis=0).clip(1e-12, 1))

    penalties = np.zeros(len(levels))
    for group in np.flatnonzero(
        np.bincount(groups, weights) >= min(MIN_GROUP_FRACTION * weights.sum(), MIN_GROUP_PAIRS)
    ):
        is_member = groups == group
        is_measured = compute_survival(is_member * 1.0) * is_member.sum() >= 2 * TAIL_PAIR_COUNT
        group_scores = -10 * np.log10(compute_survival(weights * is_member).clip(1e-12) / MAX_GROUP_RATIO)
        if is_measured.any():  # its excess is assumed to persist where it has too few pairs to measure it
            measured_levels = np.minimum(np.arange(len(levels)), np.count_nonzero(is_measured) - 1)
            penalties = np.maximum(penalties, (scores - group_scores)[measured_levels])
    scores = np.minimum.accumulate((scores - penalties)[::-1])[::-1].clip(0)
    min_slope = 10 / np.log(10) / max(MAX_TAIL_SCALE, float(np.quantile(mean_excesses, CONFIDENCE)))
    increments = np.diff(np.quantile(tail_scores, 1 - CONFIDENCE, axis=0), prepend=0)
    increments = np.maximum(increments, min_slope * np.diff(tail_steps, prepend=0))
    return ImpostorDistribution(
        levels=np.r_[levels, last_level + tail_steps],
        scores=np.r_[scores, scores[-1] + increments.cumsum()],
        measured_limit=float(scores[-1]),
        pair_count=round(weights.sum()),
        tail_shape=float(np.quantile(shapes, CONFIDENCE)),
    )


def fit_generalized_pareto(excesses: Array, weights: Array) -> tuple[float, float]:
    """Return the shape and the scale, by the method of moments.

    The shape is at least that of an exponential tail. A negative one would claim a value that no impostor can reach.
    """
    mean = np.average(excesses, weights=weights)
    variance = np.average((excesses - mean) ** 2, weights=weights)
    shape = max((1 - mean**2 / (variance + 1e-12)) / 2, 1e-6)
    return float(shape), float(mean * (1 - shape))


def minimize_loss(compute_loss: Callable[[torch.Tensor], torch.Tensor], initial: Array) -> Array:
    """Return the parameters that minimize `compute_loss`, found by L-BFGS from `initial`."""
    values = torch.tensor(initial, dtype=torch.float32, requires_grad=True)
    optimizer = torch.optim.LBFGS([values], max_iter=150, line_search_fn="strong_wolfe")

    def evaluate_loss() -> torch.Tensor:
        optimizer.zero_grad()
        loss = compute_loss(values)
        loss.backward()
        return loss

    optimizer.step(evaluate_loss)
    return np.asarray(values.detach().numpy(), float)
