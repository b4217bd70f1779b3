import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.evaluation.identification_metrics import IdentificationResults, SearchOutcome
from ridgeflow.evaluation.intervals import Estimate, compute_wilson_interval, estimate_mean, estimate_proportion
from ridgeflow.evaluation.markdown import convert_metrics_to_json, format_metric_table
from ridgeflow.evaluation.verification_metrics import (
    FAILED_SCORE,
    PairScores,
    estimate_eer,
    estimate_fmr,
    estimate_fnmr,
)


def build_pair_scores(matrix):
    """Rows are probes and columns references; mates lie on the diagonal."""
    first, second = np.indices(np.shape(matrix))
    return PairScores(np.ravel(matrix).astype(float), first.ravel(), second.ravel())


def test_wilson_gives_the_textbook_interval():
    assert compute_wilson_interval(0.5, 100) == pytest.approx((0.5, 0.4038, 0.5962), abs=1e-4)
    assert compute_wilson_interval(0, 10) == pytest.approx((0, 0, 0.2775), abs=1e-4)


def test_repeats_of_a_finger_do_not_narrow_an_interval():
    outcomes, fingers = [True] * 10 + [False] * 10, [str(n) for n in range(20)]
    repeated = estimate_proportion(outcomes * 50, fingers * 50)
    assert repeated.value == 0.5
    assert repeated.high - repeated.low > 0.35


def test_the_interval_of_a_mean_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(10, 2, 400)
    found = estimate_mean(values, [str(n) for n in range(400)])
    assert found.value == pytest.approx(values.mean())
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * 2 / 20, rel=0.15)


def test_two_normal_distributions_have_their_known_error_rates():
    rng, count = np.random.default_rng(0), 2000
    fingers = np.arange(count)
    scores = np.concatenate([rng.normal(22, 1, count), rng.normal(20, 1, 4 * count)])
    others = np.concatenate([(fingers + shift) % count for shift in range(5)])
    found = PairScores(scores, np.tile(fingers, 5), others)
    for estimate, truth in ((estimate_eer(found), 0.1587), (estimate_fmr(found), 0.5)):
        assert estimate.low < truth < estimate.high < estimate.low + 0.04
    assert estimate_fnmr(found, 0.0228).value == pytest.approx(0.5, abs=0.03)


def test_a_perfect_set_has_no_errors_but_an_interval():
    found = estimate_eer(build_pair_scores(np.eye(10) * 50))
    assert found.value == 0
    assert found.high > 0.2


def test_equal_scores_give_an_eer_of_one_half():
    assert estimate_eer(build_pair_scores(np.zeros((5, 5)))).value == 0.5
    assert estimate_fnmr(build_pair_scores(np.zeros((5, 5)))).value == 1


def test_a_failed_print_is_a_miss_and_does_not_lower_the_fmr():
    matrix = np.eye(10) * 50
    matrix[1, 2] = 20
    matrix[0] = FAILED_SCORE
    scores = build_pair_scores(matrix)
    assert estimate_eer(scores).value == estimate_fnmr(scores).value == pytest.approx(0.1)
    assert estimate_fmr(scores).value == pytest.approx(1 / 81)


def test_several_sets_are_averaged_or_pooled():
    clean, tied = build_pair_scores(np.eye(10) * 50), build_pair_scores(np.full((3, 3), 30))
    assert estimate_eer(clean, tied).value == 0.25
    assert estimate_fmr(clean, tied).value == pytest.approx(6 / 96)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 30), min_size=25, max_size=25))
def test_rates_are_those_of_counting(values):
    matrix = np.reshape(values, (5, 5))
    scores = build_pair_scores(matrix)
    matches, misses, thresholds = scores.rates
    assert thresholds.tolist() == [*sorted(set(values)), np.inf]
    assert matches == pytest.approx([(matrix[~np.eye(5, dtype=bool)] >= t).mean() for t in thresholds])
    assert misses == pytest.approx([(np.diag(matrix) < t).mean() for t in thresholds])


def test_failures_count_as_misses_and_unmated_probes_only_for_false_hits():
    searches = IdentificationResults(
        [
            SearchOutcome("a", True, True, 1, 80, True, 10, False),
            SearchOutcome("b", True, True, 3, 15, False, 30, False),
            SearchOutcome("failed", True),
            SearchOutcome("impostor", False, True, impostor_score=60, impostor_hit=True),
        ],
        gallery_size=100,
        top=3,
    )
    assert searches.compute_cmc() == pytest.approx([1 / 3, 1 / 3, 2 / 3])
    assert (
        searches.estimate_rank_rate(1).value
        == searches.estimate_hit_rate().value
        == searches.estimate_false_hit_rate().value
        == pytest.approx(1 / 3)
    )
    false_hits, missed, _ = searches.open_set_scores.rates  # at 10, 15, 30, 60, 80 and above
    assert false_hits * 3 == pytest.approx([3, 2, 2, 1, 0, 0])
    assert missed * 3 == pytest.approx([1, 1, 2, 2, 2, 3])


def test_a_table_escapes_names_and_shows_fractions_in_percent():
    row = {"Set": "a|b\x1b[2J", "EER %": Estimate(0.0123, 0.01, 0.02), "Rank": None}
    assert format_metric_table([row]).splitlines()[2] == r"| a\|b [2J | 1.23 (1.00 to 2.00) | -    |"
    assert convert_metrics_to_json(row)["EER %"] == pytest.approx({"value": 1.23, "low": 1, "high": 2})
