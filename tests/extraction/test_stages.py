import subprocess
import sys
from collections import Counter
from dataclasses import FrozenInstanceError, replace

import cv2
import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction import descriptors, embedding, pose, ridge_network
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.stages import analyse
from ridgeflow.flow import network
from ridgeflow.runtime.inference import run_network


@pytest.fixture
def network_runs(monkeypatch):
    """The number of runs of each network, by file name."""
    counts = Counter()

    def count_run(name, inputs):
        counts[name] += 1
        return run_network(name, inputs)

    for module in (network, ridge_network, descriptors, pose, embedding):
        monkeypatch.setattr(module, "run_network", count_run)
    return counts


@pytest.mark.parametrize("dpi_fields", [{}, {"dpi_tagged": True}, {"dpi_known": False}])
def test_each_network_runs_once_on_a_scan(scans, network_runs, dpi_fields):
    rf.extract(replace(scans[0][0], **dpi_fields))
    assert list(network_runs.values()) == [1] * 5


@pytest.mark.parametrize("latent", [True, None])
def test_networks_run_once_for_each_hypothesis_of_a_latent(simulated_latent, network_runs, latent):
    assert analyse(rf.FingerImage(simulated_latent.pixels), latent).is_latent
    assert network_runs == Counter({network.FAST_MODEL: int(not latent), network.MODEL: 3, ridge_network.MODEL: 3})


@pytest.mark.parametrize("latent", [True, False])
@pytest.mark.parametrize(("left", "has_other_mask"), [(120, False), (225, False), (120, True)])
def test_a_mask_inside_a_print_keeps_its_ridges(scans, latent, left, has_other_mask):
    image = scans[0][1]
    mask = np.zeros(image.pixels.shape, bool)
    mask[120:390, left : left + 160] = True
    other_mask = np.roll(mask, 110, axis=1) if has_other_mask else None
    masked, whole = analyse(image, latent, mask, other_mask).ridges[mask], analyse(image, latent).ridges[mask]
    assert np.abs(masked).mean() > 0.9 * np.abs(whole).mean()
    assert np.corrcoef(masked, whole)[0, 1] > 0.95


def test_warnings_are_returned_and_logged(scans, caplog):
    assert analyse(scans[1][0]).warnings == ()
    pixels = cv2.resize(scans[1][0].pixels, None, fx=2, fy=2)
    (warning,) = analyse(rf.FingerImage(pixels, name="large.png", dpi_known=False)).warnings
    assert warning.startswith("large.png: no dpi is stated")
    assert [(record.name, record.getMessage()) for record in caplog.records] == [("ridgeflow", warning)]


def test_parameters_reach_preprocessing_and_minutia_detection(scans):
    image = rf.FingerImage(np.pad(scans[0][0].pixels, ((600, 0), (0, 0)), constant_values=255))
    default = analyse(image)
    changed = analyse(image, parameters=replace(DEFAULT_PARAMETERS, max_minutiae=5, max_uncropped_area=1000))
    assert default.crop.top == 0 < changed.crop.top
    assert len(changed.minutiae) == 5 < len(default.minutiae)


def test_default_parameters_are_frozen():
    with pytest.raises(FrozenInstanceError):
        DEFAULT_PARAMETERS.max_minutiae = 5


def test_scan_with_few_minutiae_is_matched_densely_but_stays_a_scan(labelled_scan):
    template = rf.extract(labelled_scan.image, minutiae=labelled_scan.minutiae[:2])
    assert (template.kind, template.matching_mode) == ("scan", "dense")
    assert template.embedding is not None  # a latent has none


def test_import_allocates_no_large_block():
    program = """
import tracemalloc, cv2, numba, numpy
tracemalloc.start()
import ridgeflow.extraction.template_builder
current, peak = tracemalloc.get_traced_memory()
print(peak - current)
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 10 << 20
