from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.baselines.jiang2006.feature_table import compute_retrieval_vector
from ridgeflow.baselines.jiang2006.orientation_vector import ELEMENT_COUNT, OrientationVector
from ridgeflow.evaluation.datasets import Sample, read_dataset
from ridgeflow.evaluation.published_retrieval import PublishedRetrieval, compute_system_error_rates
from ridgeflow.evaluation.retrieval import RetrievalExperiment, sample_natural_distribution
from ridgeflow.evaluation.retrieval_metrics import compute_threshold_curve, find_threshold_misses, subtract_nearest
from ridgeflow.evaluation.retrieval_vectors import VectorExtractor
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.types.pose import Pose
from tests.gallery.synthetic_templates import RIDGE_MAP_SHAPE, add_ridge_map

FIRSTS = [Sample(Path(f"{n}a"), str(n)) for n in range(50)]
SECONDS = [Sample(Path(f"{n}b"), str(n), 2) for n in range(50)]


class StubRunner(EvaluationRunner):
    """Impressions so noisy that some mates are missed."""

    def __init__(self, unusable=()):
        super().__init__()
        self.unusable = unusable

    def _extract(self, sample, masks, method):
        if sample in self.unusable:
            raise rf.InputError("unusable")
        rng = np.random.default_rng([int(sample.finger), sample.impression])
        angles = np.random.default_rng([7, int(sample.finger), 7]).normal(0, 0.11, RIDGE_MAP_SHAPE)
        template = rf.Template(rf.Minutiae.from_arrays(*rng.uniform(0, 99, (3, 9))), (400, 400))
        return add_ridge_map(template, angles + rng.normal(0, 0.25, RIDGE_MAP_SHAPE))


def test_the_figures_are_those_of_a_real_gallery(tmp_path):
    runner = StubRunner()
    trial = RetrievalExperiment(VectorExtractor(runner), FIRSTS, SECONDS)
    with rf.Gallery(tmp_path) as gallery:
        gallery.add_many(zip([sample.finger for sample in FIRSTS], runner.extract_templates(FIRSTS), strict=True))
        probes = list(zip(SECONDS, runner.extract_templates(SECONDS), strict=True))
        for method, missed in (
            ("orientation", trial.estimate_miss_rate),
            ("clusters", trial.estimate_cluster_miss_rate),
        ):
            lost = [s.finger not in [r.subject for r in gallery.retrieve(t, 0.1, method)] for s, t in probes]
            assert 0 < missed(0.1).value == np.mean(lost) < 1
        ranks = [1 + [r.subject for r in gallery.retrieve(t, 1, "orientation")].index(s.finger) for s, t in probes]
    assert trial.estimate_incremental_penetration().value == pytest.approx(np.mean(ranks) / 50)


def test_a_print_that_fails_is_a_miss_on_every_curve():
    trial = RetrievalExperiment(
        VectorExtractor(StubRunner([FIRSTS[0], SECONDS[1]])), FIRSTS, [*SECONDS, replace(SECONDS[0], finger="99")]
    )
    assert (trial.gallery_size, len(trial.fingers)) == (49, 50)
    assert trial.estimate_miss_rate(1).value == trial.estimate_cluster_miss_rate(1).value == 0.04
    published = PublishedRetrieval(trial)
    assert published.estimate_miss_rate(1).value == published.estimate_cluster_miss_rate(1).value == 0.04
    for penetrations, misses in (published.compare_distances() | published.compare_thresholds()).values():
        assert (np.diff(penetrations) >= 0).all()
        assert (np.diff(misses) <= 0).all()
        assert misses[0] > misses[-1] >= 0.04


def test_threshold_is_the_highest_within_the_mean_penetration():
    table = np.array([[0.5, 0.6, 0.9, np.inf], [0.1, 0.45, 0.4, 0.3], [np.nan] * 4])
    is_mated = np.eye(3, 4, dtype=bool)
    penetrations, is_missed = find_threshold_misses(table, is_mated, np.array([0.3, 0.5, 1]))
    assert penetrations.tolist() == [2 / 8, 4 / 8, 7 / 8]
    assert is_missed.tolist() == [[True, True, True], [True, False, True], [False, False, True]]
    _, is_missed = find_threshold_misses(subtract_nearest(table), is_mated, np.array([0.5]))
    assert is_missed.tolist() == [[False, True, True]]
    assert compute_threshold_curve(subtract_nearest(table), is_mated)[0].min() == 2 / 8


def test_published_retrieval_drops_a_mate_outside_the_bin_and_rejects_no_print():
    class StubExtractor(VectorExtractor):
        def extract_vectors(self, samples, use_masks):
            return [
                OrientationVector(
                    Pose(0, 0, 0, reliability=0),
                    np.random.default_rng(int(sample.finger)).integers(0, 255, ELEMENT_COUNT, np.uint8),
                    10.5 if sample == SECONDS[0] else 9.0,
                )
                for sample in samples
            ]

    published = PublishedRetrieval(RetrievalExperiment(StubExtractor(EvaluationRunner()), FIRSTS, SECONDS))
    assert published.estimate_miss_rate(0.02).value == published.estimate_miss_rate(1).value == 1 / 50
    assert published.estimate_incremental_penetration().value == pytest.approx(1 / 50)
    within, between = published.estimate_ridge_distance_variances()
    assert (within.value, between) == pytest.approx((0.75**2 / 50, np.var([9.75] + [9] * 49)))


def test_largest_gallery_size_gives_the_curve_of_the_whole_gallery():
    published = PublishedRetrieval(RetrievalExperiment(VectorExtractor(StubRunner()), FIRSTS, SECONDS))
    assert np.array_equal(published.compare_gallery_sizes(5)[50], published.compute_curve())


def test_gradient_vectors_need_no_network_and_equal_those_of_templates(scans, tmp_path, monkeypatch):
    images = {"scan": scans[0][0], "blank": rf.FingerImage(np.full((200, 200), 230, np.uint8))}
    for name, image in images.items():
        rf.write_image(image, tmp_path / f"{name}.png")
    stored = rf.Template.from_bytes(rf.extract(images["scan"], method="gradient").to_bytes())
    expected = compute_retrieval_vector(stored)
    monkeypatch.setattr("ridgeflow.runtime.inference._load_session", lambda _: pytest.fail("a network was run"))
    extractor = VectorExtractor(EvaluationRunner(), "gradient")
    actual, blank = extractor.extract_vectors([Sample(tmp_path / f"{name}.png", name) for name in images], False)
    assert np.array_equal(actual.elements, expected.elements)
    assert (*actual.reference, actual.ridge_distance) == pytest.approx((*expected.reference, expected.ridge_distance))
    assert blank is None
    assert ["no usable ridges" in message for message in extractor.runner.failures] == [True]
    with pytest.raises(pytest.fail.Exception, match="a network was run"):
        rf.extract(images["scan"])


def test_the_system_rates_of_the_paper():
    assert np.round(compute_system_error_rates(1, 0), 4).tolist() == [0.0952, 0.05]
    assert np.round(compute_system_error_rates(0.2, 0.0287), 4).tolist() == [0.0198, 0.0773]


def test_the_natural_mix_of_sd4_has_about_the_size_of_the_paper_s(tmp_path):
    rows = [f"{n}.png;{n};1;{('Arch', 't', 'L', 'R', 'whorl')[n % 5]}" for n in range(2000)]
    (tmp_path / "index.csv").write_text("\n".join(["file;finger;impression;Pattern", *rows]))
    kept = sample_natural_distribution(read_dataset(tmp_path).references)
    assert Counter(sample.pattern for sample in kept) == {"Arch": 44, "t": 34, "L": 400, "R": 375, "whorl": 330}


def test_what_cannot_be_measured_is_refused():
    for call, cause in (
        (lambda: RetrievalExperiment(VectorExtractor(StubRunner()), [], SECONDS), "no probe"),
        (lambda: RetrievalExperiment(VectorExtractor(StubRunner(FIRSTS)), FIRSTS, SECONDS), "no usable"),
        (
            lambda: RetrievalExperiment(VectorExtractor(StubRunner()), FIRSTS, SECONDS, cluster_count=51),
            "more clusters",
        ),
        (
            lambda: sample_natural_distribution([Sample(Path(name), name, pattern=name) for name in "AL"]),
            "none of T, R, W",
        ),
    ):
        with pytest.raises(rf.InputError, match=cause):
            call()
