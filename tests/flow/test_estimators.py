import cv2
import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.flow.dictionary import PUBLISHED_10, Dictionary
from ridgeflow.flow.dictionary.words import WordSet
from ridgeflow.flow.estimators import FLOW_ESTIMATORS
from ridgeflow.preprocessing.augmentation import ALL_TRANSFORMS
from ridgeflow.synthesis.marks import Source, simulate_mark
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.flow_methods import FLOW_METHODS


def compute_rmsd(flow, expected, mask):
    y, x = np.nonzero(mask[::4, ::4])
    return np.degrees(np.sqrt(np.mean(subtract_angles(flow.at(4 * x, 4 * y), expected.at(4 * x, 4 * y), np.pi) ** 2)))


@pytest.mark.parametrize("method", FLOW_METHODS)
def test_every_method_estimates_a_clean_print_without_a_mask(labelled_scan, method):
    assert compute_rmsd(rf.estimate_flow(labelled_scan.image, method), labelled_scan.flow, labelled_scan.mask) < (
        8 if method == "network" else 15
    )


@pytest.mark.parametrize("method", FLOW_METHODS)
def test_blank_and_tiny_images_give_finite_flow(method):
    for shape in ((100, 130), (9, 7)):
        blank = rf.FingerImage(np.full(shape, 200, np.uint8))
        for mask in (None, np.ones(shape, bool)):
            angles = rf.estimate_flow(blank, method, mask).at([0, 5], [0, 5])
            assert ((angles >= 0) & (angles < np.pi)).all()


def test_flow_is_in_input_pixels(labelled_scan):
    large = rf.FingerImage(cv2.resize(labelled_scan.image.pixels, None, fx=2, fy=2), dpi=1000)
    flow = rf.estimate_flow(large, "network")
    assert compute_rmsd(flow.rescale(0.5), labelled_scan.flow, labelled_scan.mask) < 8
    assert np.median(flow.period[flow.region]) == pytest.approx(
        2 * np.median(labelled_scan.flow.period[labelled_scan.flow.region]), 0.06
    )


@pytest.mark.parametrize("transform", ALL_TRANSFORMS)
def test_flow_is_equivariant_under_dihedral_transforms(labelled_scan, transform):
    flow = rf.estimate_flow(labelled_scan.image, "network")
    transformed = rf.estimate_flow(rf.FingerImage(transform.apply(labelled_scan.image.pixels)), "network")
    assert compute_rmsd(transformed, transform.apply_to_flow(flow), transform.apply(labelled_scan.mask)) < 2


def test_network_recovers_flow_and_foreground_of_a_latent(labelled_scan, simulated_latent):
    touch = simulated_latent.touches[0]
    image = rf.FingerImage(simulated_latent.pixels)
    assert (
        compute_rmsd(
            rf.estimate_flow(image, mask=touch.mask), touch.warp.transform_flow(labelled_scan.flow), touch.mask
        )
        < 12
    )
    region, expected = rf.estimate_flow(image).region, touch.mask[4::8, 4::8]
    assert (region & expected).sum() / (region | expected).sum() > 0.6


def test_masks_select_the_flow_of_overlapping_latents(labelled_scan):
    source = Source(labelled_scan.image.pixels, labelled_scan.mask)
    both = simulate_mark(np.random.default_rng(1), source, source, severity=0.2, shape=(480, 480))
    for target, other in (both.touches, both.touches[::-1]):
        flow = rf.estimate_flow(rf.FingerImage(both.pixels), mask=target.mask, other_mask=other.mask)
        overlap = target.mask & other.mask
        assert (
            compute_rmsd(flow, target.warp.transform_flow(labelled_scan.flow), overlap)
            < compute_rmsd(flow, other.warp.transform_flow(labelled_scan.flow), overlap) / 2
        )


def test_invalid_method_is_rejected(labelled_scan):
    with pytest.raises(rf.InputError, match="unknown flow method 'sobel'"):
        rf.estimate_flow(labelled_scan.image, "sobel")
    with pytest.raises(rf.InputError, match="no use"):
        rf.estimate_flow(labelled_scan.image, "stft", dictionary="words.npz")


def test_every_flow_method_has_an_estimator():
    assert tuple(FLOW_ESTIMATORS) == FLOW_METHODS


def test_published_dictionary_method_uses_the_published_settings_and_a_given_dictionary(labelled_scan):
    image, mask = labelled_scan.image, labelled_scan.mask
    published = rf.estimate_flow(image, "dictionary-published", mask).angles
    assert np.array_equal(published, rf.estimate_flow(image, mask=mask, settings=PUBLISHED_10).angles)
    assert not np.array_equal(published, rf.estimate_flow(image, "dictionary", mask).angles)
    horizontal = Dictionary({10: WordSet(np.zeros((1, 10, 10), np.uint8), np.ones(1, np.uint32))})
    assert not rf.estimate_flow(image, "dictionary-published", mask, dictionary=horizontal).angles.any()
