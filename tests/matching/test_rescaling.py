from dataclasses import replace

import cv2
import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.rescaling import get_fallback_variants, get_rescaled_variants, rescale_towards


@pytest.mark.parametrize("factor", [0.72, 1.38])
def test_uncertain_resolution_is_retried_at_another_scale(scans, templates, factor, tmp_path):
    reliable = rf.extract(rf.FingerImage(cv2.resize(scans[1][1].pixels, None, fx=factor, fy=factor)))
    uncertain = rf.Template.from_bytes(replace(reliable, scale_unsure=True).to_bytes())
    mate = templates[1][0]
    assert not reliable.scale_unsure
    assert (
        rf.compare(uncertain, mate).score
        == rf.compare(mate, uncertain).score
        > max(60, rf.compare(reliable, mate).score)
    )
    with rf.Gallery(tmp_path / "people") as gallery:
        gallery.add_many((str(number), pair[0]) for number, pair in enumerate(templates))
        assert [candidate.subject for candidate in gallery.search(uncertain) if candidate.hit] == ["1"]


def test_large_scale_error_gets_two_steps_that_are_also_prescreened(scans, templates):
    mate = templates[1][0]
    fine, coarse = (period / mate.ridge_period for period in (7, 11.8))
    mate, probe = (
        rf.extract(rf.FingerImage(cv2.resize(image.pixels, None, fx=factor, fy=factor)))
        for image, factor in zip(scans[1], (fine, coarse), strict=True)
    )
    uncertain = replace(probe, scale_unsure=True)
    assert rescale_towards(uncertain, mate).dpi == pytest.approx(500 * PARAMETERS.scale_step**2)
    assert rescale_towards(uncertain, mate) in get_rescaled_variants(uncertain)
    assert rf.compare(uncertain, mate).score > 60


@pytest.mark.parametrize("rotation_count", [0, 1])
def test_stretch_of_fine_ridges_is_undone_by_the_matcher(scans, templates, rotation_count):
    factor = 7.2 / templates[1][0].ridge_period
    pixels = np.rot90(cv2.resize(scans[1][1].pixels, None, fx=factor, fy=factor), rotation_count)
    x_factor, y_factor = np.roll([1, 1.69], rotation_count)
    probe = rf.extract(rf.FingerImage(cv2.resize(pixels, None, fx=x_factor, fy=y_factor), dpi_known=False))
    original = rf.extract(rf.FingerImage(pixels))
    assert probe.rectified_minutiae is None
    variant = rescale_towards(probe, original)
    assert variant in get_rescaled_variants(probe)
    assert variant.minutiae == probe.minutiae
    match = rf.compare(variant, original)
    first, second = variant.get_working_minutiae()[match.indices[:, 0]], original.minutiae[match.indices[:, 1]]
    assert match.score > 100
    assert np.median(np.hypot(first.x - second.x, first.y - second.y)) < 3


@pytest.mark.parametrize("prefixes", ["ab", "ba"])
def test_the_stretched_print_is_rescaled_when_both_scales_are_uncertain(shared, prefixes):
    first, second = (rf.read_image(shared / f"prints/train/minex/{prefix}006_04.wsq") for prefix in prefixes)
    probe = rf.extract(rf.FingerImage(cv2.resize(first.pixels, None, fx=1, fy=1.8), dpi_known=False))
    mate = rf.extract(second)
    uncertain_mate = replace(mate, scale_unsure=True)
    assert rf.compare(probe, uncertain_mate).score == rf.compare(mate, probe).score > 80


@pytest.mark.parametrize(("finger", "x_factor", "y_factor"), [("034_10", 1.4, 1.4), ("006_02", 1, 1.8)])
def test_search_retries_a_real_tagged_print_with_fine_ridges(shared, templates, tmp_path, finger, x_factor, y_factor):
    mate, image = (rf.read_image(shared / f"prints/train/minex/{prefix}{finger}.wsq") for prefix in "ab")
    probe = rf.extract(rf.FingerImage(cv2.resize(image.pixels, None, fx=x_factor, fy=y_factor), dpi_tagged=True))
    with rf.Gallery(tmp_path / "people") as gallery:
        gallery.add_many([("mate", mate), ("impostor", templates[2][0])])
        assert not probe.scale_unsure
        assert [candidate.subject for candidate in gallery.search(probe) if candidate.hit] == ["mate"]


@pytest.mark.parametrize(
    ("kind", "period", "print_count", "variant_count"),
    [("scan", 9, 10, 0), ("scan", 10, 10, 1), ("scan", 10, 10**6, 0), ("scan", 11, 10**6, 1), ("mark", 11, 10, 0)],
)
def test_fallback_is_rarer_where_a_search_is_costly(templates, kind, period, print_count, variant_count):
    template = replace(templates[0][0], kind=kind, ridge_period=period)
    assert len(get_fallback_variants(template, print_count)) == variant_count
