from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeflow as rf
from ridgeflow.gallery.mosaics import append_mosaics
from ridgeflow.gallery.search.alternatives import find_mirror_hint
from ridgeflow.matching.mirroring import mirror_template
from ridgeflow.matching.mosaic import MAX_IMPRESSIONS, build_mosaics
from ridgeflow.types.ridge_image import mirror_ridge_image, pack_samples


@pytest.fixture(scope="module")
def gallery(templates, tmp_path_factory):
    with rf.Gallery(tmp_path_factory.mktemp("alternatives") / "people") as gallery:
        gallery.add_many((str(index), pair[0]) for index, pair in enumerate(templates[:3]))
        yield gallery


def crop_impression(image, left, top):
    return rf.FingerImage(image.pixels[top : top + 160, left : left + 160])


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 1000))
def test_mirrored_ridge_image_equals_that_of_mirrored_samples(row_count, column_count, seed):
    samples = np.random.default_rng(seed).normal(size=(4 * row_count, 4 * column_count))
    assert np.array_equal(mirror_ridge_image(pack_samples(samples)), pack_samples(samples[:, ::-1]))


def test_mirrored_template_scores_like_the_mirrored_image(scans, templates):
    reversed_template = rf.extract(rf.FingerImage(scans[1][1].pixels[:, ::-1]))
    expected = rf.compare(*templates[1]).score
    assert rf.compare(mirror_template(reversed_template), templates[1][0]).score == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize(("finger", "step", "has_hint"), [(1, -1, True), (1, 1, False), (3, -1, False)])
def test_mirror_hint_is_given_only_for_a_reversed_mate(gallery, scans, finger, step, has_hint):
    probe = rf.extract(rf.FingerImage(scans[finger][1].pixels[:, ::step]))
    hint = find_mirror_hint(gallery.search_many, probe, gallery.search(probe), "probe.png")
    assert (hint is not None) == has_hint


def test_enlarged_print_with_a_trusted_dpi_hits_with_the_penalized_score(scans, templates, tmp_path):
    mate, probe = (
        rf.extract(rf.FingerImage(cv2.resize(image.pixels, None, fx=factor, fy=factor)))
        for image, factor in zip(scans[1], (0.82, 1.35), strict=True)
    )
    with rf.Gallery(tmp_path / "people") as gallery:
        gallery.add_many([("1", mate), ("2", templates[2][0])])
        best = gallery.search(probe)[0]
    assert not rf.compare(probe, mate).hit
    assert (best.subject, best.hit) == ("1", True)
    assert best.score == rf.compare(replace(probe, scale_unsure=True), mate).score


def test_mosaic_joins_overlapping_impressions_of_one_finger_only(scans):
    corners = [(130, 140), (210, 140), (130, 210), (210, 210)]
    impressions = [crop_impression(scans[1][0], *corner) for corner in corners]
    items = list(
        append_mosaics(("alice", image, 2) for image in [*impressions, crop_impression(scans[2][0], 170, 170)])
    )
    ((subject, mosaic, finger),) = items[5:]
    assert (subject, finger) == ("alice", 2)
    assert mosaic.image.pixels.shape == pytest.approx((230, 240), abs=8)
    probe = rf.extract(rf.FingerImage(scans[1][0].pixels[140:370, 130:370]))
    best_single = max(rf.compare(probe, rf.extract(image)).score for image in impressions)
    assert rf.compare(probe, rf.extract_record(mosaic)).score > best_single


def test_too_many_impressions_are_refused(scans):
    with pytest.raises(rf.InputError, match="at most 40"):
        build_mosaics([scans[0][0]] * (MAX_IMPRESSIONS + 1))
