import json
import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import ridgeflow as rf
from ridgeflow.cli.app import app
from ridgeflow.runtime.model_bundle import MODEL_FILES, SHIPPED_DIRECTORY, load_bundle
from ridgeflow.training import pipeline
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.job import SHIPPED_WEIGHTS_DIRECTORY, TrainingOptions, get_file_names
from ridgeflow.types.errors import InputError


def run_train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)


def test_two_steps_of_every_recipe_give_a_bundle_that_identifies(prints_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("ridgeflow.training.job._QUANTIZATION_BATCH_COUNT", 2)
    result = run_train(prints_directory, tmp_path / "work", "--start", "shipped", "--steps", 2)
    assert result.exit_code == 0, result.output
    directory = load_bundle(tmp_path / "work" / "models").directory
    for name in MODEL_FILES:
        assert (directory / name).read_bytes() != (SHIPPED_DIRECTORY / name).read_bytes(), name
    assert {path.name for path in (tmp_path / "work" / "weights").iterdir()} == {
        path.name for path in SHIPPED_WEIGHTS_DIRECTORY.iterdir()
    }
    monkeypatch.setenv("RIDGEFLOW_MODELS", str(directory))
    probe, mate, impostor = (
        rf.extract(rf.read_image(prints_directory / f"synthetic-0-{stem}.png"))
        for stem in ("0002_1", "0002_2", "0003_2")
    )
    assert rf.compare(probe, mate).score > 40 > rf.compare(probe, impostor).score


@pytest.fixture
def recipe_calls(monkeypatch):
    """Replaces each recipe by one that writes its options, and lists the names of those that ran."""
    calls = []

    def write_options(job):
        calls.append(job.name)
        for name in (*get_file_names(job.name), f"{job.name}.npz"):
            (job.output_directory / name).write_text(repr((job.options, job.corpus.digest)))

    monkeypatch.setattr(pipeline, "RECIPES", dict.fromkeys(pipeline.RECIPES, write_options))
    return calls


def train_models(prints_directory, work_directory, models, **options):
    corpus = Corpus(prints_directory, work_directory, print)
    return load_bundle(pipeline.train_bundle(corpus, work_directory, models, TrainingOptions(**options), print))


def test_every_model_file_has_a_recipe_after_those_of_its_dependencies():
    order = list(pipeline.RECIPES)
    for model_file in MODEL_FILES.values():
        for dependency in model_file.dependencies:
            assert order.index(MODEL_FILES[dependency].model) < order.index(model_file.model)
    assert set(order) == {model_file.model for model_file in MODEL_FILES.values()}


@pytest.mark.parametrize(
    ("model", "dependants"),
    [
        ("dictionary", []),
        ("flow", ["fast-flow", "fast-ridges", "calibration"]),
        ("ridges", ["fast-ridges", "calibration"]),
        ("descriptor", ["calibration", "embedding", "codebook"]),
        ("pose", ["embedding"]),
    ],
)
def test_one_model_is_trained_with_its_dependants(prints_directory, tmp_path, recipe_calls, model, dependants):
    train_models(prints_directory, tmp_path, [model])
    assert recipe_calls == [model, *dependants]


@pytest.mark.parametrize(
    "change", [{"learning_rate": 0.002}, {"step_count": 3}, {"seed": 1}, {"start_directory": SHIPPED_WEIGHTS_DIRECTORY}]
)
def test_a_result_is_reused_only_with_the_same_options(prints_directory, tmp_path, recipe_calls, change):
    first = train_models(prints_directory, tmp_path, ["embedding"])
    assert train_models(prints_directory, tmp_path, ["embedding"], **change).digest != first.digest
    assert train_models(prints_directory, tmp_path, ["embedding"]).digest == first.digest
    assert recipe_calls == ["embedding", "embedding"]


def test_other_pixels_under_the_same_name_train_anew(prints_directory, tmp_path, recipe_calls):
    directory = shutil.copytree(prints_directory, tmp_path / "prints")
    first = train_models(directory, tmp_path / "work", ["embedding"])
    image = rf.read_image(path := directory / "synthetic-0-0000_1.png")
    rf.write_image(replace(image, pixels=image.pixels[1:], source=None), path)
    assert train_models(directory, tmp_path / "work", ["embedding"]).digest != first.digest


def test_a_failed_recipe_leaves_the_earlier_bundle_unchanged(prints_directory, tmp_path, recipe_calls):
    first = train_models(prints_directory, tmp_path, ["ridges"])

    def fail(job):
        raise InputError("too few pairs")

    pipeline.RECIPES["calibration"] = fail
    with pytest.raises(InputError, match="too few pairs"):
        train_models(prints_directory, tmp_path, ["ridges"], seed=1)
    assert load_bundle(tmp_path / "models") == first


def test_a_directory_without_a_manifest_is_completed_and_recalibrated(prints_directory, tmp_path, recipe_calls):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "ridges.onnx").write_bytes(b"the user's own network")
    bundle = train_models(prints_directory, tmp_path, ["calibration"])
    assert (bundle.directory / "ridges.onnx").read_bytes() == b"the user's own network"
    assert json.loads((bundle.directory / "manifest.json").read_bytes())["files"].keys() == MODEL_FILES.keys()


def test_an_unreadable_print_is_reported_and_the_rest_are_used(prints_directory, tmp_path, recipe_calls):
    directory = shutil.copytree(prints_directory, tmp_path / "prints")
    (directory / "synthetic-0-0000_1.png").write_bytes(b"not an image")
    result = run_train(directory, tmp_path / "work", "--model", "embedding")
    assert (result.exit_code, recipe_calls) == (1, ["embedding"])
    assert "synthetic-0-0000_1.png" in result.stderr
    assert (tmp_path / "work").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("option", [("--model", "x"), ("--start", "x"), ("--steps", 0), ("--rate", "nan")])
def test_a_wrong_option_is_a_usage_error_and_writes_nothing(prints_directory, tmp_path, option):
    assert run_train(prints_directory, tmp_path / "work", *option).exit_code == 2
    assert not (tmp_path / "work").exists()
