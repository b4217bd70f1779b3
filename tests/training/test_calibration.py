from dataclasses import replace

import numpy as np
import pytest
import torch

from ridgeflow.training.data.comparisons import Comparisons
from ridgeflow.training.recipes import fusion
from ridgeflow.training.recipes.impostor_model import (
    MAX_GROUP_RATIO,
    clip_pattern_covariates,
    fit_generalized_pareto,
    fit_impostor_distribution,
    fit_normalization,
)
from ridgeflow.types.match_features import FEATURE_COUNT, Feature

PAIR_COUNT = 40_000


def sample_pareto(rng, shape, count):
    return (rng.random(count) ** -shape - 1) / shape


def fit_distribution(rng, values, groups):
    return fit_impostor_distribution(
        rng, values, np.ones(len(values)), rng.integers(2000, size=(len(values), 2)), groups
    )


def make_comparisons(rng, count):
    indices = rng.integers(200, size=(count, 2))
    features, is_mated = rng.uniform(1, 2, (count, 2, FEATURE_COUNT)).astype(np.float32), np.arange(count) % 10 == 0
    features[is_mated, :, Feature.PAIR_COUNT] += 3
    ones = np.ones(count)
    return Comparisons(indices, indices, np.zeros(count, int), is_mated, is_mated, ones, features, ones[:, None])


def test_the_pareto_fit_recovers_its_parameters():
    excesses = 2 * sample_pareto(np.random.default_rng(0), 0.1, PAIR_COUNT)
    assert fit_generalized_pareto(excesses, np.ones(PAIR_COUNT)) == pytest.approx((0.1, 2), abs=0.04)


@pytest.mark.parametrize(("shape", "scale"), [(1e-6, 1), (1e-6, 3), (0.05, 0.5)])
def test_scores_are_accurate_where_measured_and_conservative_beyond(shape, scale):
    rng = np.random.default_rng(0)
    distribution = fit_distribution(rng, scale * sample_pareto(rng, shape, PAIR_COUNT), np.zeros(PAIR_COUNT, int))
    true_scores = np.array([10, 20, 60, 90])
    scores = distribution.compute_scores(scale * (10 ** (shape * true_scores / 10) - 1) / shape)
    assert scores[:2] == pytest.approx(true_scores[:2], abs=1)
    assert (scores[2:] < true_scores[2:]).all() and (scores[2:] > 0.5 * true_scores[2:]).all()
    assert distribution.measured_limit == pytest.approx(10 * np.log10(PAIR_COUNT / 20), abs=3)


def test_one_heavily_weighted_outlier_does_not_determine_the_tail():
    rng = np.random.default_rng(0)
    weights = np.repeat([1, 300], [PAIR_COUNT - 1000, 1000])
    values = np.r_[rng.exponential(size=PAIR_COUNT - 1000), 0.4 * rng.exponential(size=1000)]
    fingers, groups = rng.integers(2000, size=(PAIR_COUNT, 2)), np.zeros(PAIR_COUNT, int)
    true_score = -10 * np.log10(np.average(np.exp([-7, -7 / 0.4]), weights=[PAIR_COUNT - 1000, 300_000]))
    for last_value in (0, 8):
        values[-1] = last_value
        distribution = fit_impostor_distribution(rng, values, weights, fingers, groups)
        assert distribution.pair_count == weights.sum()
        assert true_score - 3 < distribution.compute_scores(np.array(7)) < true_score + 1


def test_a_small_group_with_stronger_impostors_lowers_the_scores():
    rng, groups = np.random.default_rng(0), np.arange(PAIR_COUNT) % 5 == 0
    values = rng.exponential(size=PAIR_COUNT) + 2 * groups
    scores = fit_distribution(rng, values, groups.astype(int)).compute_scores(values)
    assert np.mean(scores[groups] >= 20) == pytest.approx(MAX_GROUP_RATIO * 0.01, rel=0.25)


def test_normalization_removes_the_effect_of_a_covariate():
    rng = np.random.default_rng(0)
    covariates = np.column_stack([np.ones(PAIR_COUNT), rng.uniform(-1, 1, PAIR_COUNT)])
    strengths = rng.normal(size=PAIR_COUNT) + 2 * covariates[:, 1]
    values = fit_normalization(rng, strengths, covariates, np.ones(PAIR_COUNT)).normalize_strengths(
        strengths, covariates
    )
    for half in (covariates[:, 1] < 0, covariates[:, 1] >= 0):
        assert np.mean(values[half] > -1) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("is_used", [True, False])
def test_a_similar_pattern_lowers_the_normalized_strength_and_a_dissimilar_one_does_not_raise_it(is_used):
    rng, weights = np.random.default_rng(0), np.ones(PAIR_COUNT)
    covariates = np.column_stack([weights, rng.random((PAIR_COUNT, 2))])
    strengths = rng.normal(size=PAIR_COUNT) - 4 * covariates[:, 1]
    normalization = fit_normalization(rng, strengths, clip_pattern_covariates(covariates, weights, is_used), weights)
    queries = np.array([[1, flow_error, 0.5] for flow_error in (0.1, 0.55, 0.9)])
    similar, typical, dissimilar = normalization.normalize_strengths(np.full(3, 10), queries)
    assert dissimilar == typical
    assert typical - similar > 1 if is_used else similar == typical


@pytest.mark.parametrize("discounts_pattern", [True, False])
def test_discounting_excludes_the_pattern_and_devalues_what_one_person_shares(monkeypatch, discounts_pattern):
    monkeypatch.setattr(fusion, "STEP_COUNT", 200)
    monkeypatch.setattr(fusion, "FOLD_COUNT", 2)
    torch.manual_seed(0)
    comparisons = make_comparisons(rng := np.random.default_rng(0), 25_000)
    features, is_mated = comparisons.features, comparisons.is_mated
    is_related = np.arange(len(is_mated)) % 10 == 1
    features[is_related, :, Feature.PAIR_COUNT] += 3
    features[is_mated, :, Feature.PERIOD_ERROR] -= 1
    comparisons = replace(comparisons, is_same_person=is_mated | is_related, weights=np.where(is_related, 1e-6, 1))
    network, pooled = fusion.fit_fusion(rng, comparisons, fusion.FusionOptions(1.0, discounts_pattern))

    changed = features[is_mated]
    changed[..., Feature.PERIOD_ERROR] += 1
    is_invariant = np.array_equal(network.compute_strengths(changed), network.compute_strengths(features[is_mated]))
    assert is_invariant == discounts_pattern
    assert (np.median(pooled.strengths[is_related]) < -4) == discounts_pattern


def test_the_fusion_learns_the_feature_that_separates_mates(monkeypatch):
    monkeypatch.setattr(fusion, "STEP_COUNT", 100)
    monkeypatch.setattr(fusion, "FOLD_COUNT", 2)
    torch.manual_seed(0)
    comparisons = make_comparisons(rng := np.random.default_rng(0), 2000)
    network, cross_fitted = fusion.fit_fusion(rng, comparisons, fusion.FUSION_OPTIONS["dense"])
    for strengths in (cross_fitted.strengths, network.pool_alignments(comparisons.features).strengths):
        assert np.quantile(strengths[comparisons.is_mated], 0.01) > np.quantile(strengths[~comparisons.is_mated], 0.99)


def test_an_informative_reranker_gets_weight_and_the_subsampling_is_unbiased():
    comparisons = make_comparisons(rng := np.random.default_rng(0), 20_000)
    is_mated = comparisons.is_mated
    strengths, log_odds = rng.normal(size=(2, len(is_mated))) + np.outer([3, 5], is_mated)
    fitted, combined, factors = fusion.fit_rerank_fusion(rng, comparisons, strengths, log_odds.take)
    assert fitted.rerank_weight > 1
    assert (combined == strengths)[strengths <= fitted.threshold].all()
    assert factors[~is_mated & (strengths > fitted.threshold)].mean() == pytest.approx(1, abs=0.3)
