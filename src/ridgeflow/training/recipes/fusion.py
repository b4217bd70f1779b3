"""The fusion of the matcher's features, and of the reranker's output. The calibration recipe fits both."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from ridgeflow.scoring.fusion import (
    ALIGNMENT_COVARIATE_COUNT,
    FusionNetwork,
    PooledAlignments,
    RerankFusion,
    compute_fusion_inputs,
    compute_linear_term,
)
from ridgeflow.training.data.comparisons import Comparisons
from ridgeflow.training.recipes.impostor_model import compute_weighted_quantiles, minimize_loss
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import FEATURE_COUNT, ComparisonMode, Feature

FOLD_COUNT, HIDDEN_UNITS = 4, 24
STEP_COUNT, BATCH_SIZE, LEARNING_RATE = 2000, 512, 0.01
IMPOSTORS_PER_MATE = 200  # the prior odds at which a strength is the log odds
_OUTPUT_SCALE = 4
_MISS_PROBABILITY = 0.02  # bounds the loss of a mate that cannot be found
_POOLING_BATCH_SIZE = 20_000
# Quantiles of the impostor strength: where reranking starts, where it is faded in, and where subsampling ends.
_RERANK_QUANTILES = 0.85, 0.97, 0.998
_RERANK_SAMPLING_RATES = 0.05, 0.15, 1  # of the impostors at those quantiles
_PATTERN_FEATURES = Feature.COARSE_FLOW_ERROR, Feature.FINE_FLOW_ERROR, Feature.PERIOD_ERROR
_SAME_PERSON_WEIGHT_FRACTION = 0.5  # of the total impostor weight, where the pattern is discounted
_MAX_SAME_PERSON_PAIRS = 2500  # a pair set with more of them gets no more total weight


class FusionOptions(NamedTuple):
    """The choices that differ between comparison modes.

    Attributes
    ----------
    pooling_temperature : float
        As in `FusionNetwork`.
    discounts_pattern : bool
        Whether similar flow and ridge period, which the fingers of one person share, are excluded as evidence. The
        fusion then ignores both and is trained against such fingers, and the normalization is conditioned on both.
    """

    pooling_temperature: float
    discounts_pattern: bool


# In dense mode the fingers of one person stay near the promised rate, and a latent has too little other evidence.
FUSION_OPTIONS: dict[ComparisonMode, FusionOptions] = {
    "scan": FusionOptions(pooling_temperature=3.0, discounts_pattern=True),
    "dense": FusionOptions(pooling_temperature=1.0, discounts_pattern=False),
    "geometry": FusionOptions(pooling_temperature=1.0, discounts_pattern=False),
}


def fit_fusion(
    rng: Generator, comparisons: Comparisons, options: FusionOptions
) -> tuple[FusionNetwork, PooledAlignments]:
    """Cross-fit by finger: each member of an ensemble is trained without the pairs of one fold.

    Returns
    -------
    FusionNetwork
        The mean of the members.
    PooledAlignments
        Each comparison as the member that did not see it rates it, so that the impostor tail is not understated.
    """
    folds = comparisons.fingers.min(axis=1) % FOLD_COUNT
    members = [_fit_member(rng, comparisons, folds != fold, options) for fold in range(FOLD_COUNT)]
    hidden, bias, output = (
        np.concatenate([getattr(member, name) for member in members], axis=-1) for name in ("hidden", "bias", "output")
    )
    offset = sum(member.offset for member in members) / FOLD_COUNT
    ensemble = FusionNetwork(hidden, bias, output / FOLD_COUNT, offset, options.pooling_temperature)
    return ensemble, pool_comparisons(members, folds, comparisons.features)


def pool_comparisons(networks: Sequence[FusionNetwork], choices: Array, features: Array) -> PooledAlignments:
    """Pool the alignments of each row of `features` with ``networks[choices[row]]``."""
    count = len(features)
    pooled = PooledAlignments(np.empty(count), np.empty((count, ALIGNMENT_COVARIATE_COUNT)), np.empty(count, int))
    for index, network in enumerate(networks):
        rows = np.flatnonzero(choices == index)
        for batch in np.array_split(rows, len(rows) // _POOLING_BATCH_SIZE + 1):
            for target, values in zip(pooled, network.pool_alignments(features[batch]), strict=True):
                target[batch] = values
    return pooled


def fit_rerank_fusion(
    rng: Generator, comparisons: Comparisons, strengths: Array, rerank_rows: Callable[[Array], Array]
) -> tuple[RerankFusion, Array, Array]:
    """Fit a logistic regression on the first-stage `strengths` and the reranker's log odds, above the threshold.

    Parameters
    ----------
    rng : Generator
    comparisons : Comparisons
    strengths : ndarray, shape (comparisons,)
    rerank_rows : callable
        Returns the reranker's log odds for an array of row indices. It is slow, so weak impostors are subsampled.

    Returns
    -------
    RerankFusion
    strengths : ndarray, shape (comparisons,)
        The combined ones.
    weight_factors : ndarray, shape (comparisons,)
        To apply to `comparisons.weights`: 0 for a row that the subsampling left out.
    """
    is_mated, weights = comparisons.is_mated, _compute_class_weights(comparisons)
    threshold, faded, certain = compute_weighted_quantiles(strengths[~is_mated], weights[~is_mated], _RERANK_QUANTILES)
    rates = np.exp(np.interp(strengths, (threshold, faded, certain), np.log(_RERANK_SAMPLING_RATES)))
    factors = np.where(~is_mated & (strengths > threshold), (rng.random(len(strengths)) < rates) / rates, 1)
    rows, log_odds = np.flatnonzero((strengths > threshold) & (factors > 0)), np.zeros(len(strengths))
    log_odds[rows] = rerank_rows(rows)

    inputs = torch.tensor(np.column_stack([strengths[rows], log_odds[rows], np.ones(len(rows))]), dtype=torch.float32)
    targets, row_weights = torch.tensor(is_mated[rows]), torch.tensor((weights * factors)[rows] / is_mated.sum())
    fitted = minimize_loss(
        lambda values: (_compute_losses(inputs @ values, targets) * row_weights).sum(), np.array([0.5, 0.5, 0])
    )
    strength_weight, rerank_weight, offset = np.maximum(fitted, [0, 0, -np.inf]).tolist()
    fusion = RerankFusion(float(threshold), max(float(faded - threshold), 1.0), strength_weight, rerank_weight, offset)
    return fusion, fusion.combine_strengths(strengths, log_odds), factors


def _compute_class_weights(comparisons: Comparisons) -> Array:
    weights, is_mated = comparisons.compute_balanced_weights(), comparisons.is_mated
    return np.where(is_mated, 1, weights * (IMPOSTORS_PER_MATE * is_mated.sum() / weights[~is_mated].sum()))


def _upweight_same_person_pairs(comparisons: Comparisons, weights: Array) -> Array:
    """Move `_SAME_PERSON_WEIGHT_FRACTION` of the impostors' total in `weights` to the other fingers of one person."""
    is_mated, is_related = comparisons.is_mated, comparisons.is_same_person & ~comparisons.is_mated
    counts = np.bincount(comparisons.pair_sets, is_related)
    related_weights = is_related / np.maximum(counts / _MAX_SAME_PERSON_PAIRS, 1)[comparisons.pair_sets]
    # With few such pairs the fraction shrinks, since the network would memorize them.
    total = max(related_weights.sum(), _MAX_SAME_PERSON_PAIRS)
    related_weights *= _SAME_PERSON_WEIGHT_FRACTION / total
    mixed = (1 - related_weights.sum()) * weights + related_weights * weights[~is_mated].sum()
    return np.where(is_mated, weights, mixed)


def _compute_losses(logits: torch.Tensor, is_mated: torch.Tensor) -> torch.Tensor:
    return torch.where(is_mated, -torch.log(logits.sigmoid() + _MISS_PROBABILITY), nn.functional.softplus(logits))


def _fit_member(rng: Generator, comparisons: Comparisons, is_used: Array, options: FusionOptions) -> FusionNetwork:
    """Logistic regression on each comparison's best alignment."""
    features, is_mated = comparisons.features, comparisons.is_mated
    linear_terms = np.where(features[..., Feature.SUPPORT] > 0, compute_linear_term(features), np.float32(-1e3))
    weights, is_feature_used = _compute_class_weights(comparisons), np.ones(FEATURE_COUNT, np.float32)
    if options.discounts_pattern:
        weights = _upweight_same_person_pairs(comparisons, weights)
        is_feature_used[list(_PATTERN_FEATURES)] = 0
    is_input_used = compute_fusion_inputs(is_feature_used) > 0
    # Importance sampling: half of each batch is the strongest impostors and the weakest mates.
    best, weights = linear_terms.max(axis=1), weights * is_used
    hard_level, top_level = compute_weighted_quantiles(best[~is_mated], weights[~is_mated], (0.97, 0.9999))
    is_hard = np.where(is_mated, best < top_level + 3, best > hard_level)
    probabilities = sum(part / max(part.sum(), 1e-9) for part in (weights * is_hard, weights * ~is_hard))
    probabilities = np.asarray(probabilities) / np.sum(probabilities)
    batches = rng.choice(len(probabilities), (STEP_COUNT, BATCH_SIZE), p=probabilities)

    examples = compute_fusion_inputs(features[batches[:40].ravel(), 0])
    mean, scale = examples.mean(axis=0), is_input_used / (examples.std(axis=0) + 1e-3)
    hidden, output = nn.Linear(len(mean), HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, 1)
    nn.init.constant_(output.bias, -1.5)
    optimizer = torch.optim.AdamW([hidden.weight, output.weight], weight_decay=0.1)
    optimizer.add_param_group({"params": [hidden.bias, output.bias], "weight_decay": 0})
    mate_count = is_mated.sum()
    for step, rows in enumerate(batches):
        inputs = torch.tensor((compute_fusion_inputs(features[rows]) - mean) * scale)
        logits = (_OUTPUT_SCALE * output(hidden(inputs).tanh())[..., 0] + torch.tensor(linear_terms[rows])).amax(1)
        row_weights = torch.tensor(weights[rows] / (probabilities[rows] * mate_count))
        optimizer.zero_grad()
        (_compute_losses(logits, torch.tensor(is_mated[rows])) * row_weights).mean().backward()
        for group in optimizer.param_groups:
            group["lr"] = LEARNING_RATE * (1 - step / STEP_COUNT)
        optimizer.step()
    hidden_weights = hidden.weight.detach().numpy().T * scale[:, None]
    bias = hidden.bias.detach().numpy() - mean @ hidden_weights
    output_weights = _OUTPUT_SCALE * output.weight.detach().numpy()[0]
    offset = _OUTPUT_SCALE * output.bias.item()
    return FusionNetwork(hidden_weights, bias, output_weights, offset, options.pooling_temperature)
