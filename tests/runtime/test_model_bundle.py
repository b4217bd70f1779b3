import json
import shutil

import pytest

import ridgeflow as rf
from ridgeflow.matching.version import get_matcher_version
from ridgeflow.runtime.model_bundle import (
    MANIFEST_NAME,
    MODEL_FILES,
    SHIPPED_DIRECTORY,
    ModelBundleError,
    find_stale_files,
    get_model_path,
    load_bundle,
    register_files,
)


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(SHIPPED_DIRECTORY, tmp_path / "models")


def triple_scores(directory):
    modes = json.loads((directory / "calibration.json").read_bytes())
    for fields in modes.values():
        fields["distribution"]["scores"] = [3 * score for score in fields["distribution"]["scores"]]
    (directory / "calibration.json").write_text(json.dumps(modes), encoding="utf-8")


def test_shipped_bundle_is_consistent_and_lists_every_file():
    load_bundle(SHIPPED_DIRECTORY)
    assert {path.name for path in SHIPPED_DIRECTORY.iterdir()} == {MANIFEST_NAME, *MODEL_FILES}


def test_copy_of_a_bundle_has_the_same_matcher_version(directory, monkeypatch):
    shipped_version = get_matcher_version()
    monkeypatch.setenv("RIDGEFLOW_MODELS", str(directory))
    assert get_model_path("flow.onnx") == directory / "flow.onnx"
    assert get_matcher_version() == shipped_version


def test_missing_directory_is_refused_by_extraction_and_matching(tmp_path, monkeypatch, scans, templates):
    monkeypatch.setenv("RIDGEFLOW_MODELS", str(tmp_path / "mistyped"))
    for call in (lambda: rf.extract(scans[0][0]), lambda: rf.compare(*templates[0]), get_matcher_version):
        with pytest.raises(rf.RidgeflowError, match=r"mistyped: the model directory does not exist.*ridgeflow train"):
            call()


def test_edited_calibration_is_refused(directory, monkeypatch, templates):
    triple_scores(directory)
    monkeypatch.setenv("RIDGEFLOW_MODELS", str(directory))
    with pytest.raises(ModelBundleError, match=r"calibration.json does not have the SHA-256.*--model calibration"):
        rf.compare(*templates[0])


def test_new_calibration_changes_the_matcher_version_but_not_the_extractor(directory, monkeypatch, scans, templates):
    shipped_version, shipped_score = get_matcher_version(), rf.compare(*templates[0]).score
    triple_scores(directory)
    register_files(directory, "calibration.json")
    monkeypatch.setenv("RIDGEFLOW_MODELS", str(directory))
    assert rf.compare(*templates[0]).score > 2 * shipped_score
    assert get_matcher_version() != shipped_version
    assert rf.extract(scans[0][0]).extractor == templates[0][0].extractor


def test_new_network_is_refused_until_its_dependents_are_refitted(directory):
    (directory / "ridges.onnx").write_bytes(b"retrained")
    register_files(directory, "ridges.onnx")
    dependants = "fast-ridges.onnx", "calibration.json", "quality.json"
    assert find_stale_files(directory) == {name: ["ridges.onnx"] for name in dependants}
    with pytest.raises(ModelBundleError, match=r"fitted against another ridges.onnx") as error:
        load_bundle(directory)
    assert f"ridgeflow train PRINTS {directory.parent} --model fast-ridges" in str(error.value)
    register_files(directory, *dependants)
    assert load_bundle(directory).digest != load_bundle(SHIPPED_DIRECTORY).digest


@pytest.mark.parametrize("name", [MANIFEST_NAME, *MODEL_FILES])
def test_missing_file_is_named(directory, name):
    (directory / name).unlink()
    with pytest.raises(ModelBundleError, match=name):
        load_bundle(directory)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"version": 9}', '{"version": 1, "files": {"flow.onnx": 3}}'])
def test_malformed_manifest_is_refused(directory, text):
    (directory / MANIFEST_NAME).write_text(text, encoding="utf-8")
    with pytest.raises(ModelBundleError, match=r"manifest.json cannot be read"):
        load_bundle(directory)
