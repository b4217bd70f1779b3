"""`synth`, `inspect`, `enhance`, `dictionary build` and `evaluate`, on the sets that `synth` writes."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from ridgeflow.cli.main import main
from ridgeflow.evaluation.datasets import read_dataset
from ridgeflow.flow.dictionary import Dictionary


def get_exit_status(*arguments):
    with pytest.raises(SystemExit) as end:
        main([str(argument) for argument in arguments])
    return end.value.code


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synth")
    assert get_exit_status("synth", directory, "--fingers", 3, "--marks", 2, "--overlapped", 1) == 0
    return directory


@pytest.fixture
def blank_image_path(tmp_path):
    Image.new("L", (300, 200), 255).save(tmp_path / "blank.png", dpi=(500, 500))
    return tmp_path / "blank.png"


def test_synth_writes_mated_datasets_and_rejects_a_nonempty_directory(dataset_directory):
    prints, latents, overlapped = (
        read_dataset(dataset_directory / name) for name in ("prints", "latents", "overlapped")
    )
    assert (len(prints.references), len(prints.probes)) == (3, 3)
    assert [latent.grade for latent in latents.probes] == ["good", "bad"]
    first, second = overlapped.probes
    assert (first.mask, first.other_mask) == (second.other_mask, second.mask)
    assert {first.finger, second.finger} < {sample.finger for sample in prints.references}
    assert get_exit_status("synth", dataset_directory) == 2


def test_synth_simulates_latents_from_user_prints_and_reports_a_blank_image(
    dataset_directory, blank_image_path, tmp_path, capsys
):
    shutil.copy(read_dataset(dataset_directory / "prints").samples[0].path, tmp_path / "alice.png")
    assert get_exit_status("synth", tmp_path / "out", "--from", tmp_path, "--marks", 2, "--overlapped", 0) == 1
    assert "blank.png: too few ridges" in capsys.readouterr().err
    assert [latent.finger for latent in read_dataset(tmp_path / "out/latents").samples] == ["alice"]


def test_inspect_draws_the_stages_and_prints_the_quality(dataset_directory, tmp_path, capsys):
    assert (
        get_exit_status(
            "inspect", read_dataset(dataset_directory / "prints").samples[0].path, "-o", tmp_path / "a.png", "--json"
        )
        == 0
    )
    properties = json.loads(capsys.readouterr().out)
    assert properties["kind"] == "scan"
    assert properties["quality"] > 20
    assert properties["minutiae"] > 15
    assert "arch" in properties["pattern"]["possible"]
    assert properties["pattern"]["deltas"] == []
    with Image.open(tmp_path / "a.png") as sheet:
        assert sheet.width > 2000


@pytest.mark.parametrize("size", [(300, 200), (4, 3), (900, 1)])
def test_inspect_shows_why_a_blank_image_fails(tmp_path, capsys, size):
    Image.new("L", size, 255).save(tmp_path / "blank.png")
    assert get_exit_status("inspect", tmp_path / "blank.png", "-o", tmp_path / "a.png") == 1
    assert "blank.png: no usable ridges" in capsys.readouterr().err
    assert (tmp_path / "a.png").exists()


@pytest.mark.parametrize("command", [["inspect"], ["enhance"], ["dictionary", "build"]])
def test_input_is_never_overwritten(blank_image_path, command):
    before = blank_image_path.read_bytes()
    assert get_exit_status(*command, blank_image_path, "-o", blank_image_path) == 2
    assert blank_image_path.read_bytes() == before


@pytest.mark.parametrize("filter_name", ["network", "gabor"])
def test_enhance_keeps_the_ridges_in_the_mask_and_draws_the_flow(dataset_directory, tmp_path, filter_name):
    latent = read_dataset(dataset_directory / "latents").samples[0]
    options = "--mask", latent.mask, "--filter", filter_name, "--flow", tmp_path / "flow.png"
    assert get_exit_status("enhance", latent.path, "-o", tmp_path / "clean.png", *options) == 0
    clean, flow, mask = (
        np.asarray(Image.open(p)) for p in (tmp_path / "clean.png", tmp_path / "flow.png", latent.mask)
    )
    assert clean[mask == 0].min() == 255
    assert clean[mask > 0].std() > 30
    assert mask[np.ptp(flow, axis=2) > 100].mean() > 0.8 * 255


def test_dictionary_is_built_from_the_usable_prints(dataset_directory, blank_image_path, tmp_path):
    usable_path = read_dataset(dataset_directory / "prints").samples[0].path
    assert (
        get_exit_status(
            "dictionary", "build", usable_path, blank_image_path, "-o", tmp_path / "own.npz", "--patch-size", 6
        )
        == 1
    )
    assert Dictionary.load(tmp_path / "own.npz").sizes == [6]


def run_evaluation(capsys, tmp_path, *arguments):
    assert get_exit_status("evaluate", *arguments, "-o", tmp_path, "--json") == 0
    return json.loads(capsys.readouterr().out), {path.name for path in tmp_path.glob("*.png")}


def test_verification_and_identification_give_figures_and_plots(dataset_directory, tmp_path, capsys):
    tables, _ = run_evaluation(capsys, tmp_path, "verification", dataset_directory / "prints")
    assert tables["Verification"][0]["EER %"]["value"] == 0
    tables, plots = run_evaluation(capsys, tmp_path, "identification", dataset_directory / "prints")
    assert tables["Identification"][0]["Rank-1 %"]["value"] == 100
    assert plots == {"det.png", "tippett.png", "cmc.png", "missed-against-false-hits.png"}


def test_flow_gives_the_table_by_grade_and_ranks_with_the_given_flow(dataset_directory, tmp_path, capsys):
    tables, plots = run_evaluation(
        capsys, tmp_path, "flow", dataset_directory / "latents", dataset_directory / "prints", "--method", "dictionary"
    )
    errors, _, ranks = tables.values()
    assert list(errors[0]) == ["Method", "all", "good", "bad"]
    assert {"dictionary, no context term", "dictionary, no diversity rule"} < {row["Method"] for row in errors}
    assert len({row["all"]["value"] for row in errors}) > 4  # the variants do differ
    assert [row["Method"] for row in ranks] == ["dictionary", "given flow"]
    assert plots == {"cmc-latents.png"}


def test_identification_of_latents_without_mates_fails(dataset_directory, tmp_path, capsys):
    assert get_exit_status("evaluate", "identification", dataset_directory / "latents", "-o", tmp_path) == 1
    assert "--background" in capsys.readouterr().err
