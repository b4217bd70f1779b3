"""Fusion of an alignment's features into one strength, approximately the log odds that the prints are mates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import Feature

_MAX_IMPOSTOR_LOG_LIKELIHOOD_RATIO = 30.0  # nats; no impostor pair of the training set reached it
_OVERLAP_REGULARIZATION = 10  # cells added to the denominator of a fraction of the overlap
_PATTERN_FEATURES = [Feature.COARSE_FLOW_ERROR, Feature.PERIOD_ERROR]
PATTERN_COVARIATE_COUNT = len(_PATTERN_FEATURES)
ALIGNMENT_COVARIATE_COUNT = 2 + PATTERN_COVARIATE_COUNT


class PooledAlignments(NamedTuple):
    """The alignments of each comparison, reduced to one.

    Attributes
    ----------
    strengths : ndarray, shape (comparisons,)
    covariates : ndarray, shape (comparisons, ALIGNMENT_COVARIATE_COUNT)
        Inputs of normalization: the logarithms of the ridge area and of the minutia count in the overlap, and then the
        pattern covariates, which are the mean errors of the flow and of the ridge period.
    best : ndarray of int, shape (comparisons,)
        The index of the strongest alignment.
    """

    strengths: Array
    covariates: Array
    best: Array


@dataclass(frozen=True, eq=False)
class FusionNetwork:
    """A perceptron with one hidden layer. Its inputs describe agreement only, not print size or sensor.

    Attributes
    ----------
    hidden : ndarray, shape (inputs, units)
    bias, output : ndarray, shape (units,)
    offset : float
    pooling_temperature : float
        Of the softmax in `pool_alignments`, in nats.
    """

    hidden: Array
    bias: Array
    output: Array
    offset: float
    pooling_temperature: float

    def compute_strengths(self, features: Array) -> Array:
        """Map `features` of shape (..., FEATURE_COUNT) to strengths of shape (...)."""
        activations = np.tanh(compute_fusion_inputs(features) @ self.hidden + self.bias)
        return np.asarray(activations @ self.output + self.offset + compute_linear_term(features))

    def pool_alignments(self, features: Array) -> PooledAlignments:
        """Average over the alignments with softmax weights, so that nothing jumps when two of them change rank.

        `features` has the shape (comparisons, alignments, FEATURE_COUNT), with zeros where none was evaluated.
        """
        strengths = self.compute_strengths(features)
        logits = np.where(features[..., Feature.SUPPORT] > 0, strengths, -1e9) / self.pooling_temperature
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        minutiae = (
            features[..., Feature.PROBE_MINUTIAE_IN_OVERLAP] + features[..., Feature.REFERENCE_MINUTIAE_IN_OVERLAP]
        )
        overlaps = np.log(np.stack([features[..., Feature.RIDGE_OVERLAP] + 30, minutiae + 6], axis=-1))
        pattern_errors = _divide_by_overlap(features[..., _PATTERN_FEATURES], features)
        covariates = (weights[..., None] * np.concatenate([overlaps, pattern_errors], axis=-1)).sum(axis=1)
        return PooledAlignments((weights * strengths).sum(axis=1), covariates, logits.argmax(axis=1))


@dataclass(frozen=True)
class RerankFusion:
    """Combines a first-stage strength with the reranker's log odds, where the strength exceeds `threshold`.

    The combination is linear, with the two weights and `offset`. It is faded in over `fade_width` nats, so the result
    is continuous at the threshold.
    """

    threshold: float
    fade_width: float
    strength_weight: float
    rerank_weight: float
    offset: float

    def combine_strengths(self, strengths: Array, log_odds: Array) -> Array:
        """Return the final strengths. Any finite value of `log_odds` will do at or below the threshold."""
        fade = np.minimum(np.maximum((strengths - self.threshold) / self.fade_width, 0), 1)
        combined = self.strength_weight * strengths + self.rerank_weight * log_odds + self.offset
        return np.asarray(strengths + fade * (combined - strengths))


def compute_linear_term(features: Array) -> Array:
    """Return the fixed, piecewise linear part of the strength.

    The network's output is bounded, so this term is what extrapolates beyond the training data.
    """
    ratio = features[..., Feature.LOG_LIKELIHOOD_RATIO]
    ratio_term = np.maximum(0.15 * ratio, 0.4 * ratio - 0.25 * _MAX_IMPOSTOR_LOG_LIKELIHOOD_RATIO)
    return np.asarray(0.6 * features[..., Feature.SUPPORT] + ratio_term)


def compute_fusion_inputs(features: Array) -> Array:
    """Return the square-root compressed features, followed by the ridge features as fractions of the overlap."""
    fractions = _divide_by_overlap(features[..., Feature.RIDGE_OVERLAP + 1 :], features)
    return np.concatenate([features / np.sqrt(np.abs(features) + 4), fractions], axis=-1)


def _divide_by_overlap(sums: Array, features: Array) -> Array:
    return np.asarray(sums / (features[..., Feature.RIDGE_OVERLAP, None] + _OVERLAP_REGULARIZATION))
