import numpy as np
import pytest
from PIL import Image

import ridgeflow as rf
from ridgeflow.evaluation.likelihood_ratio_metrics import (
    LabelledRatios,
    compute_cllr,
    estimate_cllr,
    estimate_misleading_rates,
)
from ridgeflow.matching import evidential_value
from ridgeflow.training.recipes.likelihood_ratio import fit_likelihood_ratio
from ridgeflow.visualization.tippett_plot import plot_tippett


def draw_comparisons(seed, count=30_000):
    """Normal scores of unit variance, whose mated mean is 1 for quality 10 and 3 for quality 40."""
    rng = np.random.default_rng(seed)
    is_mated, qualities = rng.random(count) < 0.3, rng.choice([10, 25, 40], count) + rng.random(count)
    means = (qualities.astype(int) + 5) / 15
    scores = rng.normal(means * is_mated)
    return scores, is_mated, qualities, (means * scores - means**2 / 2) / np.log(10)


def test_cllr_on_new_data_approaches_that_of_the_true_ratio(tmp_path):
    model = fit_likelihood_ratio(*draw_comparisons(0)[:3], "simulated scores")
    scores, is_mated, qualities, expected = draw_comparisons(1)
    ratios = model.compute_log10_ratios(scores, qualities)
    cllr = compute_cllr(ratios[is_mated], ratios[~is_mated])
    assert cllr == pytest.approx(compute_cllr(expected[is_mated], expected[~is_mated]), abs=0.01)
    assert model.compute_ratio(scores[0], qualities[0]).log10 == pytest.approx(ratios[0])
    assert model.compute_ratio(1, 10).log10 > 0 > model.compute_ratio(1, 41).log10
    fingers = np.arange(len(ratios)) % 100
    labelled = LabelledRatios(ratios[is_mated], ratios[~is_mated], fingers[is_mated], fingers[~is_mated])
    assert cllr - 0.03 < estimate_cllr(labelled).low < cllr < estimate_cllr(labelled).high < cllr + 0.03
    plot_tippett(tmp_path / "tippett.png", {"simulated": labelled})
    assert Image.open(tmp_path / "tippett.png").width > 300


@pytest.mark.parametrize("seed", range(5))
def test_ratio_is_monotonic_and_bounded_by_the_sample_size(seed):
    scores, is_mated, qualities, _ = draw_comparisons(seed, 400)
    model = fit_likelihood_ratio((scores + 50 * seed * is_mated).round(seed), is_mated, qualities, "simulated scores")
    for stratum in model.strata:
        low, high = (model.compute_ratio(score, stratum.min_quality) for score in (-1e6, 1e6))
        assert np.diff(stratum.log10_ratios).min() >= 0 and low.bounded and high.bounded
        assert 1 / (stratum.mated_count + 2) <= 10**low.log10 < 10**high.log10 <= stratum.non_mated_count + 2
        assert f"{stratum.mated_count} mated" in high.data and "simulated scores" in high.data
        assert "same source, the limit" in high.text


def test_weight_equals_repetition():
    scores, is_mated, qualities, _ = draw_comparisons(0, 2000)
    weights = np.where(~is_mated & (scores < 0), 3, 1)
    repeated = (values.repeat(weights) for values in (scores, is_mated, qualities))
    assert fit_likelihood_ratio(scores, is_mated, qualities, "", weights) == fit_likelihood_ratio(*repeated, "")


def test_too_few_comparisons_give_no_model():
    assert fit_likelihood_ratio(*draw_comparisons(0, 100)[:3], "") is None


def test_metrics_match_hand_computed_values():
    mated, non_mated = np.log10([3, 1 / 3]), np.log10([1 / 7])
    assert compute_cllr(mated, non_mated) == pytest.approx(((np.log2(4 / 3) + 2) / 2 + np.log2(8 / 7)) / 2)
    rates = estimate_misleading_rates(LabelledRatios(mated, non_mated, np.arange(2), np.arange(1)))
    assert [rate.value for rate in rates] == [0.5, 0]


def test_templates_get_the_ratio_of_their_mode_and_quality(templates, monkeypatch):
    model = fit_likelihood_ratio(*draw_comparisons(0, 3000)[:3], "simulated scores")
    monkeypatch.setattr(evidential_value, "load_likelihood_ratio_model", {"geometry": model}.get)
    probe, textured = templates[0]
    references = [rf.Template(textured.minutiae[:count], textured.shape) for count in (8, 60)]
    expected = [evidential_value.compute_likelihood_ratio(1, probe, reference).log10 for reference in references]
    ratios = evidential_value.compute_log10_ratios(
        np.ones(3), [probe, *references, textured], np.zeros(3, int), np.arange(1, 4)
    )
    assert ratios == pytest.approx([*expected, np.nan], nan_ok=True) and expected[0] > expected[1]
