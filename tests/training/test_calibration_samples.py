from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ridgeflow.matching.prescreen import prescreen_records
from ridgeflow.matching.prescreen_record import encode_record
from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.synthesis.finger_photographs import simulate_photograph
from ridgeflow.synthesis.marks import Source
from ridgeflow.training.data.calibration_samples import load_calibration_samples
from ridgeflow.training.data.comparisons import PAIR_SETS, run_comparisons
from ridgeflow.training.data.prints import TrainingPrint, list_prints
from ridgeflow.training.recipes.calibration import fit_prescreen_scale


def test_a_photograph_file_gives_one_sample_of_that_kind(labelled_scan, tmp_path):
    pixels = simulate_photograph(np.random.default_rng(0), Source(labelled_scan.image.pixels, labelled_scan.mask))
    Image.fromarray(pixels).save(tmp_path / "finger.png")
    print_ = TrainingPrint(tmp_path / "finger.png", "photographs", "a", 1, None, "")
    assert [sample.kind for sample in load_calibration_samples([print_], [], tmp_path)] == ["photograph"]


def test_rendered_photographs_are_compared_with_scans_and_with_each_other(prints_directory, tmp_path):
    samples = load_calibration_samples(list_prints(prints_directory)[:6], [], tmp_path)
    comparisons = run_comparisons([sample for sample in samples if sample.kind in ("print", "photograph")], seed=0)
    names = {PAIR_SETS[index].name for rows in comparisons.values() for index in rows.pair_sets}
    assert names >= {"photograph and whole", "two photographs"}


@pytest.mark.parametrize("fingers", [("set-001_01", "set-001_02"), ("sd4-0274", "minex-011_02")], ids=["name", "alias"])
def test_a_mirror_image_is_an_impostor_of_the_other_fingers_of_its_person_only(prints_directory, tmp_path, fingers):
    prints = list({print_.finger: print_ for print_ in reversed(list_prints(prints_directory))}.values())[:2]
    prints = [replace(print_, finger=finger) for print_, finger in zip(prints, fingers, strict=True)]
    samples = [sample for sample in load_calibration_samples(prints, [], tmp_path) if sample.kind == "print"]
    (rows,) = run_comparisons(samples, seed=0).values()
    assert rows.is_same_person.all() and not rows.is_mated.any()
    assert sorted(sum(samples[index].is_mirrored for index in pair) for pair in rows.samples) == [0, 1]


def test_the_prescreen_scale_is_fitted_to_prescreen_scores(prints_directory, tmp_path):
    samples = load_calibration_samples([], list_prints(prints_directory)[:6], tmp_path)
    samples = [sample._replace(kind="print") for sample in samples]
    rows = run_comparisons(samples, seed=0)["scan"]
    scale = fit_prescreen_scale(np.random.default_rng(0), samples, rows, "scan")
    scores = [
        prescreen_records(samples[probe].template, encode_record(samples[reference].template), [0])[0]
        for probe, reference in rows.samples[~rows.is_mated]
    ]
    assert len(scores) < 100  # so the 99th percentile is the maximum
    assert max(scores) / load_calibration("scan").prescreen_scale * scale == pytest.approx(1, rel=1e-5)


def test_references_are_compared_only_with_the_other_prints(prints_directory, tmp_path):
    prints = list({print_.finger: print_ for print_ in list_prints(prints_directory)}.values())
    samples = load_calibration_samples(prints[:1], prints[1:4], tmp_path)
    is_reference = np.array([sample.origin in prints[1:4] for sample in samples])
    assert is_reference.tolist() == [sample.kind == "reference" for sample in samples]
    pairs = np.concatenate([rows.samples for rows in run_comparisons(samples, seed=0).values()])
    assert is_reference[pairs].sum(axis=1).max() == 1
