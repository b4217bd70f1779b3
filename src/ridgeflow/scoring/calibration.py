"""Calibration from fused strength to score: -10 log10 of the fraction of impostors that are at least as strong."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ridgeflow.runtime.model_bundle import get_model_path
from ridgeflow.scoring.fusion import FusionNetwork, RerankFusion
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import COMPARISON_MODES, ComparisonMode

MODEL_FILE = "calibration.json"
TAIL_LEVEL = 1.0  # the normalized strength from which its unit is one nat


@dataclass(frozen=True, eq=False)
class ImpostorDistribution:
    """The survival function of a statistic among impostor pairs, on the score scale.

    Attributes
    ----------
    levels, scores : ndarray, shape (n,)
        Values of the statistic in ascending order, and the score of each: measured quantiles, followed by the upper
        confidence bound of a generalized Pareto tail.
    measured_limit : float
        The highest score that 20 impostor pairs exceeded. Higher scores are extrapolated.
    pair_count : int
        The impostor pairs behind the distribution.
    tail_shape : float
        The upper confidence bound of the tail's shape parameter; 0 is an exponential tail.
    """

    levels: Array
    scores: Array
    measured_limit: float
    pair_count: int
    tail_shape: float

    def compute_scores(self, values: Array) -> Array:
        """Return the score of each value of the statistic."""
        return np.asarray(np.interp(values, self.levels, self.scores))


@dataclass(frozen=True, eq=False)
class Normalization:
    """Makes strengths comparable between pairs that differ in size, clarity, overlap and similarity of pattern.

    Two quantiles of the impostor strength are predicted from the covariates, and are mapped to -1 and 0. Above the
    upper one the strength is only shifted: as log odds it already has one scale there, and a mixture of scales would
    make the tail heavier. That holds from `TAIL_LEVEL` on.

    Attributes
    ----------
    covariate_limits : ndarray, shape (2, covariates)
        The minimum and maximum in training; covariates are clipped to them.
    location, log_scale : ndarray, shape (covariates, covariates)
        Quadratic forms in the covariates: the lower quantile, and the logarithm of its distance to the upper one.
    upper_quantile_limits : ndarray, shape (2,)
        Bounds the shift, since the prediction is unreliable for prints unlike any in training.
    """

    covariate_limits: Array
    location: Array
    log_scale: Array
    upper_quantile_limits: Array

    def predict_quantiles(self, covariates: Array) -> tuple[Array, Array]:
        """Return the lower and the upper quantile. A pair's result does not depend on the batch that it is in."""
        clipped = np.minimum(np.maximum(covariates, self.covariate_limits[0]), self.covariate_limits[1])
        products = clipped[..., None] * clipped[..., None, :]
        lower, log_scale = ((products * form).sum(axis=(-2, -1)) for form in (self.location, self.log_scale))
        upper = np.minimum(lower + np.exp(log_scale), self.upper_quantile_limits[1])
        return np.minimum(lower, upper - 1), upper

    def normalize_strengths(self, strengths: Array, covariates: Array) -> Array:
        """Map `strengths` of shape (...), given `covariates` of shape (..., covariates)."""
        lower, upper = self.predict_quantiles(covariates)
        shift = np.maximum(upper, self.upper_quantile_limits[0])
        scales = np.where(strengths < upper, upper - lower, (shift - upper) / TAIL_LEVEL + 1)
        values = np.where(strengths - shift > TAIL_LEVEL, strengths - shift, (strengths - upper) / scales)
        return np.asarray(values)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The score model of one comparison mode.

    Attributes
    ----------
    fusion : FusionNetwork
    rerank_fusion : RerankFusion or None
        None in a mode without a reranker.
    normalization : Normalization
    distribution : ImpostorDistribution
        Of the normalized strength.
    prescreen_scale : float
        The factor that makes prescreen scores comparable between modes.
    """

    fusion: FusionNetwork
    rerank_fusion: RerankFusion | None
    normalization: Normalization
    distribution: ImpostorDistribution
    prescreen_scale: float

    def compute_scores(self, strengths: Array, covariates: Array) -> Array:
        """Return calibrated scores for `strengths` of shape (...) and `covariates` of shape (..., covariates)."""
        return self.distribution.compute_scores(self.normalization.normalize_strengths(strengths, covariates))


def load_calibration(mode: ComparisonMode) -> Calibration:
    """Return the active model bundle's calibration for `mode`. The file is read once."""
    return _read_calibrations(get_model_path(MODEL_FILE))[mode]


def get_common_measured_limit() -> float:
    """Return the score up to which the calibrations of all modes are measured."""
    return min(load_calibration(mode).distribution.measured_limit for mode in COMPARISON_MODES)


@cache
def _read_calibrations(path: Path) -> dict[str, Calibration]:
    modes = json.loads(path.read_bytes())
    return {
        mode: Calibration(
            fusion=FusionNetwork(**_convert_lists(fields["fusion"])),
            rerank_fusion=fields["rerank_fusion"] and RerankFusion(**fields["rerank_fusion"]),
            normalization=Normalization(**_convert_lists(fields["normalization"])),
            distribution=ImpostorDistribution(**_convert_lists(fields["distribution"])),
            prescreen_scale=fields["prescreen_scale"],
        )
        for mode, fields in modes.items()
    }


def _convert_lists(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in fields.items()}
