from dataclasses import replace

import cv2
import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction import stages
from ridgeflow.synthesis.contamination import place_print, render_layers

FRAME_SHAPE = 520, 820


def extract_layers(*inks, latent=None):
    return rf.extract(rf.FingerImage(render_layers(np.random.default_rng(0), *inks)), latent)


@pytest.mark.parametrize(("contrast", "left"), [(0.05, 0), (0.12, 0), (0.12, 200)])
def test_a_finger_beside_or_over_a_residue_matches_only_its_own_mate(scans, templates, contrast, left):
    residue = contrast * place_print(scans[1][0].pixels, FRAME_SHAPE, left, 0)
    probe = extract_layers(0.9 * place_print(scans[0][0].pixels, FRAME_SHAPE, 300, 0), residue)
    assert rf.compare(probe, templates[0][1]).score > 60
    assert rf.compare(probe, templates[1][1]).score < 40


def test_a_residue_alone_is_refused(scans):
    with pytest.raises(rf.NoRidgesError):
        extract_layers(0.02 * place_print(scans[1][0].pixels, FRAME_SHAPE, 100, 0), latent=False)


@pytest.fixture
def empty_first_pass(monkeypatch):
    """Only the hypotheses find a foreground."""
    predict_cascaded_flow = stages.predict_cascaded_flow

    def predict_no_foreground(crop, parameters):
        prediction = predict_cascaded_flow(crop, parameters)
        flow = replace(prediction.flow, region=np.zeros_like(prediction.flow.region))
        return replace(prediction, flow=flow, latent_logit=0.0)

    monkeypatch.setattr(stages, "predict_cascaded_flow", predict_no_foreground)


def test_a_residue_that_the_first_pass_misses_is_refused(scans, empty_first_pass):
    with pytest.raises(rf.NoRidgesError, match="residue"):
        extract_layers(0.02 * place_print(scans[1][0].pixels, FRAME_SHAPE, 100, 0))


def test_a_residue_that_the_first_pass_misses_is_erased_beside_a_finger(scans, templates, empty_first_pass):
    residue = 0.12 * place_print(scans[1][0].pixels, FRAME_SHAPE, 0, 0)
    probe = extract_layers(0.9 * place_print(scans[0][0].pixels, FRAME_SHAPE, 300, 0), residue)
    assert rf.compare(probe, templates[0][1]).score > 60
    assert rf.compare(probe, templates[1][1]).score < 40


def test_a_faint_print_beside_dark_lettering_is_kept(scans, templates):
    lettering = np.zeros(FRAME_SHAPE, np.uint8)
    cv2.putText(lettering, "LEFT THUMB", (120, 70), cv2.FONT_HERSHEY_SIMPLEX, 2.2, 1, 7)
    probe = extract_layers(0.12 * place_print(scans[0][0].pixels, FRAME_SHAPE, 100, 0), 0.95 * lettering, latent=False)
    assert rf.compare(probe, templates[0][1]).score > 60


def test_a_uniformly_faint_print_is_kept(scans, templates):
    probe = extract_layers(0.12 * place_print(scans[0][0].pixels, FRAME_SHAPE, 100, 0))
    assert rf.compare(probe, templates[0][1]).score > 60
