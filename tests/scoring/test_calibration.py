import numpy as np
import pytest

from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.scoring.fusion import RerankFusion
from ridgeflow.types.match_features import COMPARISON_MODES, FEATURE_COUNT, Feature


@pytest.mark.parametrize("mode", COMPARISON_MODES)
def test_score_is_monotonic_and_bounded_for_any_covariates(mode):
    calibration, strengths = load_calibration(mode), np.linspace(-50, 100, 301)
    normalization = calibration.normalization
    highest = calibration.distribution.compute_scores(np.maximum(strengths - normalization.upper_quantile_limits[0], 1))
    for covariates in np.random.default_rng(0).uniform(-1, 9, (30, len(normalization.location))):
        scores = calibration.compute_scores(strengths, covariates)
        assert (np.diff(scores) >= 0).all()
        assert (scores >= 0).all() and (scores <= highest + 1e-9).all()
        assert scores[-1] > calibration.distribution.measured_limit


@pytest.mark.parametrize("mode", COMPARISON_MODES)
def test_pooling_ignores_unevaluated_and_repeated_alignments(mode):
    fusion, features = load_calibration(mode).fusion, np.zeros((3, 3, FEATURE_COUNT), np.float32)
    features[0, 0] = features[1, :] = np.random.default_rng(0).uniform(1, 9, FEATURE_COUNT)
    pooled = fusion.pool_alignments(features)
    assert pooled.strengths[:2] == pytest.approx(float(fusion.compute_strengths(features[0, 0])), abs=1e-4)
    assert np.isfinite(pooled.strengths).all()


def test_pooling_is_continuous_where_two_alignments_change_rank():
    features = np.tile(np.random.default_rng(0).uniform(1, 9, FEATURE_COUNT), (2001, 2, 1))
    features[:, 1, Feature.PROBE_MINUTIAE_IN_OVERLAP] += 3
    features[:, 1, Feature.SUPPORT] = np.linspace(0.1, 40, 2001)
    pooled = load_calibration("scan").fusion.pool_alignments(features)
    assert set(pooled.best) == {0, 1}
    assert np.abs(np.diff(pooled.covariates, axis=0)).max() < 0.02


def test_reranking_is_faded_in_above_the_threshold():
    fusion = RerankFusion(threshold=2, fade_width=2, strength_weight=0.5, rerank_weight=1, offset=1)
    assert fusion.combine_strengths(np.array([0, 2, 3, 4, 8]), np.full(5, 9)).tolist() == [0, 2, 7.25, 12, 14]
