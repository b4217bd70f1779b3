import cv2
import numpy as np
import pytest

from ridgeflow.extraction.ridge_network import predict_ridges
from ridgeflow.flow.network import predict_flow
from ridgeflow.preprocessing.contrast import normalize_contrast


@pytest.fixture(scope="module")
def amplitudes(labelled_scan):
    """The mean absolute ridge output at the centre of a smudge of noise, and in the clear ridges above it."""
    pixels, smudge = labelled_scan.image.pixels.copy(), np.s_[200:340, 180:320]
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(70, 40, (140, 140)), (0, 0), 1.5)
    pixels[smudge] = noise.clip(0, 255)
    normalized = normalize_contrast(pixels)
    ridges = predict_ridges(normalized, predict_flow(normalized, labelled_scan.mask).flow).ridges
    return np.abs(ridges[smudge][35:-35, 35:-35]).mean(), np.abs(ridges[140:190, 200:300]).mean()


def test_no_ridges_are_drawn_in_a_smudge(amplitudes):
    smudge_amplitude, clear_amplitude = amplitudes
    assert clear_amplitude > 0.5
    assert smudge_amplitude < 0.05


def test_a_print_gives_the_same_ridges_anywhere_on_a_blank_page(labelled_scan):
    def enhance(top, left):
        padding = (top, 128 - top), (left, 128 - left)
        normalized = normalize_contrast(np.pad(labelled_scan.image.pixels, padding, "edge"))
        flow = predict_flow(normalized, np.pad(labelled_scan.mask, padding)).flow
        height, width = labelled_scan.mask.shape
        return predict_ridges(normalized, flow).ridges[top : top + height, left : left + width][labelled_scan.mask]

    assert np.corrcoef(enhance(32, 96), enhance(72, 8))[0, 1] > 0.98
