import threading
import time
from dataclasses import replace

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.evaluation import Dataset, Evaluator, System, measure_verification, read_dataset, runner
from ridgeflow.synthesis.datasets import write_finger, write_index


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Two fingers, two impressions each, with their true flow."""
    directory = tmp_path_factory.mktemp("prints")
    write_index(directory, [row for index in range(2) for row in write_finger(directory, directory, 0, index, 2, True)])
    return read_dataset(directory)


@pytest.fixture(scope="module")
def first_sample(dataset):
    return Dataset("first", dataset.samples[:1])


@pytest.fixture(scope="module")
def evaluator():
    return Evaluator()


def build_horizontal_flow(image, mask):
    return np.zeros(image.pixels.shape)


def test_default_scores_are_those_of_compare(evaluator, dataset):
    table = evaluator.compute_scores(dataset)
    templates = {sample.path.name: rf.extract(sample.read_image()) for sample in dataset.samples}
    pairs = [(table.names[probe], table.names[reference]) for probe, reference in np.c_[table.probes, table.references]]
    assert table.scores.tolist() == [rf.compare(*map(templates.get, pair)).score for pair in pairs]
    assert table.is_mated.tolist() == [True, False, False, True]


@pytest.mark.parametrize("stage", ["flow", "enhancement", "minutiae"])
def test_replaced_stage_determines_the_template(evaluator, first_sample, stage):
    image, rows = first_sample.samples[0].read_image(), [(200, 200, 0), (250, 230, 1), (220, 280, 2)]
    flow, flipped = rf.estimate_flow(image, "gradient"), image.pixels[::-1]
    result, expected = {
        "flow": lambda: (flow, rf.extract(image, flow=flow)),
        "enhancement": lambda: (flipped, rf.extract(replace(image, pixels=flipped))),
        "minutiae": lambda: (rows, rf.extract(image, minutiae=rows)),
    }[stage]()
    (template,) = evaluator.extract_templates(first_sample, System("mine", **{stage: lambda image, mask: result}))
    assert template.to_bytes() == expected.to_bytes() != evaluator.extract_templates(first_sample)[0].to_bytes()


def test_replaced_matcher_reuses_the_default_templates(evaluator, dataset, monkeypatch):
    baseline = evaluator.compute_scores(dataset)
    monkeypatch.setattr(runner, "extract", None)
    inverted = evaluator.compute_scores(dataset, System("inverted", matcher=lambda *pair: -rf.compare(*pair).score))
    assert inverted.scores.tolist() == (-baseline.scores).tolist()
    assert measure_verification(inverted, baseline)["EER"].value == 1


def test_foreign_system_gets_its_own_templates_and_is_never_called_concurrently(dataset, monkeypatch):
    monkeypatch.setenv("RIDGEFLOW_THREADS", "4")
    lock = threading.Lock()

    def extract_name(image, mask):
        assert lock.acquire(blocking=False)
        time.sleep(0.01)
        lock.release()
        return np.array([int(image.name[-7]), 0])  # an array has no truth value

    system = System("names", extractor=extract_name, matcher=lambda probe, reference: probe[0] == reference[0])
    assert Evaluator().compute_scores(dataset, system).scores.tolist() == [1, 0, 0, 1]


def test_stage_gets_the_mask_in_the_pixels_of_the_image(first_sample, tmp_path):
    expected = np.zeros(first_sample.samples[0].read_image().pixels.shape, bool)
    expected[100:300, 200:400] = True
    rf.write_image(rf.FingerImage(expected * np.uint8(255)), tmp_path / "mask.png")
    masked = Dataset("masked", (replace(first_sample.samples[0], mask=tmp_path / "mask.png", dpi=1000),))
    system = System("mask", extractor=lambda image, mask: [mask], matcher=max)
    assert np.array_equal(Evaluator().extract_templates(masked, system)[0][0], expected)
    assert Evaluator().extract_templates(masked, system, use_masks=False) == [[None]]


def test_reported_failure_is_a_miss_and_a_bug_propagates(dataset, caplog):
    evaluator = Evaluator()
    system = System("mine", extractor=lambda image, mask: None if "0001_2" in image.name else 1, matcher=max)
    assert evaluator.compute_scores(dataset, system).scores.tolist() == [1, 1, -np.inf, -np.inf]
    assert len(evaluator.failures) == 1 and evaluator.failures[0] in caplog.text
    with pytest.raises(ZeroDivisionError):
        evaluator.compute_scores(dataset, System("bug", flow=lambda image, mask: 1 / 0))


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ({"flow": "gradient"}, "flow must be callable"),
        ({"flow": max, "extractor": max}, "flow would be ignored"),
        ({"flow": max, "method": "stft"}, "method='stft' would be ignored"),
        ({"flow": lambda image, mask: np.full((32, 32), 90)}, "must be in radians"),
        ({"enhancement": lambda image, mask: image.pixels[1:]}, "must keep the shape"),
        ({"extractor": lambda image, mask: b"x"}, "must return a Template"),
        ({"extractor": lambda image, mask: 1, "matcher": lambda *pair: [1, 2]}, "must return a number"),
    ],
)
def test_invalid_stage_is_named(dataset, stages, cause):
    with pytest.raises(rf.InputError, match=cause):
        Evaluator().compute_scores(dataset, System("mine", **stages))


def test_disk_cache_follows_the_content_and_survives_corruption(dataset, templates, tmp_path, monkeypatch):
    calls, path = [], tmp_path / "print.png"
    monkeypatch.setattr(runner, "extract", lambda *arguments, **options: calls.append(1) or templates[0][0])

    def count_extractions(system=None, **changes):
        calls.clear()
        copied = Dataset("copy", (replace(dataset.samples[0], path=path, **changes),))
        (template,) = Evaluator(tmp_path / "cache").extract_templates(copied, system)
        assert template.to_bytes() == templates[0][0].to_bytes()
        return len(calls)

    path.write_bytes(dataset.samples[0].path.read_bytes())
    assert [count_extractions(), count_extractions(), count_extractions(dpi=600)] == [1, 0, 1]
    assert count_extractions(System(method="stft")) == 1
    path.write_bytes(dataset.samples[1].path.read_bytes())
    assert count_extractions() == 1
    for entry in (tmp_path / "cache").iterdir():
        assert entry.stat().st_mode & 0o077 == 0
        entry.write_bytes(entry.read_bytes()[:-9])
    assert [count_extractions(), count_extractions()] == [1, 0]
    systems = [System("mine", extractor=runner.extract, version=version) for version in (None, None, "1", "1", "2")]
    assert list(map(count_extractions, systems)) == [1, 1, 1, 0, 1]


def test_flow_error_of_a_function_and_its_paired_difference(evaluator, dataset):
    horizontal, gradient = System("horizontal", flow=build_horizontal_flow), System(method="gradient")
    errors = []
    for sample in dataset.samples:
        degrees = sample.read_true_flow(sample.read_image())
        errors.append(np.sqrt(np.mean(np.minimum(degrees, 180 - degrees)[degrees >= 0] ** 2)))
    assert evaluator.measure_flow(dataset, horizontal)["all"].value == pytest.approx(np.mean(errors), abs=1e-3)
    expected = np.mean(errors) - evaluator.measure_flow(dataset, gradient)["all"].value
    assert evaluator.measure_flow(dataset, horizontal, gradient)["all"].value == pytest.approx(expected, abs=1e-3)
