"""The public metrics against their definitions: FVC's indicators, and FPIR and FNIR of ISO/IEC 19795-1."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow import InputError
from ridgeflow.evaluation import ScoreTable, compute_curve, measure_identification, measure_verification
from ridgeflow.evaluation.intervals import sample_bootstrap_weights
from ridgeflow.evaluation.score_table import build_pair_scores, rank_mates
from ridgeflow.evaluation.verification_metrics import get_fnmr, interpolate_eer

seeded = settings(derandomize=True, deadline=None, max_examples=40)
score_lists = st.lists(st.integers(0, 12), min_size=1, max_size=30)


def build_table(mated, impostors, protocol=""):
    """Each pair has fingers of its own."""
    pair_count = len(mated) + len(impostors)
    fingers = [f"{index}{side * (index >= len(mated))}" for side in "ab" for index in range(pair_count)]
    names, indices = [f"print {index}" for index in range(2 * pair_count)], np.arange(pair_count)
    scores = np.array([*mated, *impostors], float)
    return ScoreTable(names, fingers, indices, indices + pair_count, scores, protocol=protocol)


def build_square_table(matrix, system=""):
    return ScoreTable.from_matrix(matrix, range(len(matrix)), range(len(matrix)), system)


def get_values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def draw_matrix(rng, finger_count, separation):
    return rng.normal(size=(finger_count, finger_count)) + separation * np.eye(finger_count)


def test_operating_points_of_a_hand_computed_case():
    # Of the impostors 1 to 1,000, ten reach 991, one reaches 1,000 and none reaches 1,001.
    mated = [990, 991, 991, 999, 1000, 1000, 1000, 1001, 1001, 1001]
    rates = get_values(measure_verification(build_table(mated, range(1, 1001))))
    assert (rates["FMR100"], rates["FMR1000"], rates["ZeroFMR"]) == (0.1, 0.4, 0.7)


def test_fvc_eer_is_a_midpoint_and_the_default_is_interpolated():
    # At threshold 5, FMR is 2/5 and FNMR 1/4; at 6, FMR is 1/5 and FNMR 1/4.
    mated, impostors = [3, 7, 8, 9], [1, 2, 4, 5, 6]
    assert measure_verification(build_table(mated, impostors, "fvc"))["EER"].value == pytest.approx(0.225)
    assert measure_verification(build_table(mated, impostors))["EER"].value == pytest.approx(0.25)


def test_fvc_counts_a_failed_impostor_pair_and_other_protocols_omit_it():
    for protocol, expected_fmr in ("fvc", 1 / 4), ("references", 1 / 2):
        rates = build_pair_scores(build_table([np.nan, 9], [1, 9, np.nan, np.nan], protocol)).rates
        index = rates.thresholds.tolist().index(9)
        assert (rates.false_positive[index], rates.false_negative[index]) == (expected_fmr, 0.5)


@seeded
@given(score_lists, score_lists)
def test_fvc_indicators_follow_their_definitions(mated, impostors):
    points = [
        (sum(score >= t for score in impostors) / len(impostors), sum(score < t for score in mated) / len(mated))
        for t in [*sorted({*mated, *impostors}), np.inf]
    ]
    fmr1, fnmr1 = [(fmr, fnmr) for fmr, fnmr in points if fnmr <= fmr][-1]
    fmr2, fnmr2 = next((fmr, fnmr) for fmr, fnmr in points if fnmr >= fmr)
    eer_low, eer_high = (fnmr1, fmr1) if fnmr1 + fmr1 <= fnmr2 + fmr2 else (fmr2, fnmr2)
    expected = {"EER": (eer_low + eer_high) / 2}
    for name, max_fmr in ("FMR100", 0.01), ("FMR1000", 0.001), ("ZeroFMR", 0):
        expected[name] = min(fnmr for fmr, fnmr in points if fmr <= max_fmr)
    estimates = measure_verification(build_table(mated, impostors, "fvc"))
    assert get_values(estimates) == pytest.approx(expected)
    assert all(0 <= low <= value <= high + 1e-12 <= 1 + 1e-9 for value, low, high in estimates.values())


@seeded
@given(score_lists, score_lists)
def test_det_curve_keeps_every_corner(mated, impostors):
    table = build_table(mated, impostors)
    curve, rates = compute_curve(table), build_pair_scores(table).rates
    assert curve.x.tolist() == [np.mean(np.array(impostors) >= threshold) for threshold in curve.thresholds]
    assert curve.y.tolist() == [np.mean(np.array(mated) < threshold) for threshold in curve.thresholds]
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(np.trapezoid(rates.false_negative, rates.false_positive))


@pytest.mark.parametrize("finger_count", [6, 100])  # the second has too many scores to keep each as a threshold
def test_bootstrap_replicates_equal_those_of_repeating_the_drawn_fingers(finger_count):
    matrix = draw_matrix(np.random.default_rng(0), finger_count, 2)
    replicates = build_pair_scores(build_square_table(matrix)).resample_rates(seed=5)
    for rates, weights in list(zip(replicates, sample_bootstrap_weights(finger_count, 5), strict=True))[::199]:
        drawn = np.repeat(sorted(range(finger_count), key=str), weights.astype(int))
        is_impostor = drawn[:, None] != drawn
        expected = build_pair_scores(build_table(matrix[drawn, drawn], matrix[np.ix_(drawn, drawn)][is_impostor])).rates
        assert interpolate_eer(rates) == pytest.approx(interpolate_eer(expected))
        assert get_fnmr(rates, 0.01) == pytest.approx(get_fnmr(expected, 0.01))


def test_identification_of_a_hand_computed_case():
    matrix = [
        [9, 2, 1, 3],  # a: rank 1
        [5, 4, 6, 5],  # b: 6 is its better reference, rank 1
        [7, 8, 1, 7],  # c: behind b, and tied with a, rank 3
        [np.nan] * 4,  # a: failed
        [4, 1, 1, 1],  # not enrolled
    ]
    table = ScoreTable.from_matrix(matrix, "abcax", "abbc")
    assert compute_curve(table, "cmc", top=3).y.tolist() == [0.5, 0.5, 0.75]
    penetration = compute_curve(table, "penetration")
    assert (penetration.x * 3).tolist() == [1, 2, 3] and penetration.y.tolist() == [0.5, 0.5, 0.25]
    # The best impostors of the four searches are 3, 5, 8 and 4, so only the mate at 9 passes without a false positive.
    rates = get_values(measure_identification(table, top=3))
    assert (rates["Rank-1"], rates["Rank-3"], rates["FNIR (FPIR 0.1)"]) == (0.5, 0.75, 0.75)
    for top, expected_fnir in (3, 0.25), (2, 0.5):
        fpir, fnir, thresholds = rank_mates(table, top).open_set_scores.rates
        assert (fpir[thresholds == 6].item(), fnir[thresholds == 6].item()) == (0.25, expected_fnir)


@seeded
@given(st.lists(st.integers(0, 9), min_size=24, max_size=24), st.integers(1, 4))
def test_open_set_rates_are_those_of_candidate_lists(values, top):
    matrix = np.reshape(values, (6, 4))  # the last two probes are not enrolled

    def search(probe, enrolled, threshold):
        ranked = sorted(enrolled, key=lambda finger: (-matrix[probe, finger], finger == probe))
        return [finger for finger in ranked[:top] if matrix[probe, finger] >= threshold]

    curve = compute_curve(ScoreTable.from_matrix(matrix, range(6), range(4)), "open-set", top)
    for fpir, fnir, threshold in zip(curve.x, curve.y, curve.thresholds, strict=True):
        assert fpir == np.mean([bool(search(probe, set(range(4)) - {probe}, threshold)) for probe in range(6)])
        assert fnir == np.mean([probe not in search(probe, range(4), threshold) for probe in range(4)])


def test_paired_interval_detects_a_difference_that_separate_intervals_do_not():
    matrix = draw_matrix(np.random.default_rng(1), 200, 2)
    baseline, better = build_square_table(matrix), build_square_table(matrix + 0.3 * np.eye(200))
    baseline_eer, better_eer = (measure_verification(table)["EER"] for table in (baseline, better))
    difference = measure_verification(better, baseline)["EER"]
    assert better_eer.high > baseline_eer.low
    assert difference.value == pytest.approx(better_eer.value - baseline_eer.value)
    assert difference.low < difference.value < difference.high < 0
    separate = [get_values(measure_identification(table)) for table in (better, baseline)]
    differences = measure_identification(better, baseline)
    assert get_values(differences) == pytest.approx(
        {name: separate[0][name] - separate[1][name] for name in differences}
    )
    assert differences["Rank-20"].low > 0


def test_paired_interval_covers_zero_for_two_equally_accurate_systems():
    rng, covered_count = np.random.default_rng(2), 0
    for _ in range(30):
        shared = draw_matrix(rng, 40, 2)
        first, second = (build_square_table(shared + rng.normal(size=shared.shape)) for _ in range(2))
        _, low, high = measure_verification(first, second)["EER"]
        covered_count += low <= 0 <= high
    assert covered_count >= 26


def test_pairing_ignores_the_order_of_rows_and_the_scale_of_scores():
    table = build_square_table(draw_matrix(np.random.default_rng(3), 30, 1))
    order = np.random.default_rng(4).permutation(len(table.scores))
    shuffled = ScoreTable(
        [f"/data/{name}.tif" for name in table.names[::-1]],
        [f"other {finger}" for finger in table.fingers[::-1]],
        59 - table.probes[order],
        59 - table.references[order],
        np.exp(table.scores[order]),
    )
    for measure in measure_verification, measure_identification:
        for difference in measure(shuffled, table).values():
            assert difference == pytest.approx((0, -0.1135, 0.1135), abs=1e-4)  # Wilson's bound for 0 of 30


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"names": list("abcdef")}, "only one has the print"),
        ({"fingers": list("012021")}, "disagree on which pairs are mates"),
        ({"protocol": "fvc"}, "only one has the protocol"),
        ({"probes": np.array([0, 0]), "references": np.array([3, 4]), "scores": np.ones(2)}, "2 and 9 pairs"),
    ],
)
def test_different_comparisons_are_not_paired(changes, cause):
    table = build_square_table(np.eye(3))
    with pytest.raises(InputError, match=cause):
        measure_verification(replace(table, **changes), table)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ScoreTable.from_matrix(np.eye(2), "abc", "ab"), r"shape \(3, 2\)"),
        (lambda: build_square_table([[np.inf, 0], [0, 1]]), "infinite"),
        (lambda: measure_verification(np.eye(2)), "must be a ScoreTable"),
        (lambda: measure_verification(ScoreTable.from_matrix(np.eye(2), "ab", "cd")), "needs a mated pair"),
        (lambda: measure_identification(build_table([1, 2], [0])), "every probe against every reference"),
        (lambda: measure_identification(build_square_table(np.eye(2)), top=0), "top must be"),
        (lambda: compute_curve(build_square_table(np.eye(2)), "roc"), "got 'roc'"),
    ],
)
def test_invalid_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
