import cv2
import numpy as np
import pytest
from PIL import Image

import ridgeflow as rf
from ridgeflow.extraction.records import map_to_file_coordinates
from ridgeflow.preprocessing.photographs import rectify_photograph

SKIN, RADIUS = np.array([205, 140, 125]), 170


def render_fingers(images, background=(120, 125, 130), quadrant=0):
    """Simulate a photograph: each scan is mirrored and wrapped around a shaded cylinder with a rounded end."""
    y, x = np.mgrid[:900, : 400 * len(images) + 200].astype(np.float32)
    photograph = np.full((*x.shape, 3), background, np.float32)
    for index, image in enumerate(images):
        offset = x - (300 + 400 * index)
        is_skin = np.hypot(offset, np.minimum(y - 280, 0)) < RADIUS
        angle = np.arcsin(np.clip(offset / (1.2 * RADIUS), -1, 1))
        ridges = cv2.remap(image.pixels, 256 - 1.2 * RADIUS * angle, y - 90, cv2.INTER_LINEAR, borderValue=128)
        photograph[is_skin] = (SKIN * ((0.6 + 0.4 * np.cos(angle)) * (1 - ridges / 2000))[..., None])[is_skin]
    return Image.fromarray(np.rot90(cv2.resize(photograph, None, fx=1.4, fy=1.4), quadrant).astype(np.uint8))


def save_and_read(photograph, path):
    photograph.save(path, quality=92)
    return rf.read_image(path)


@pytest.mark.parametrize(("background", "quadrant"), [((120, 125, 130), 0), ((170, 125, 70), 1)])
def test_photograph_matches_its_scan_with_minutiae_in_its_own_pixels(scans, templates, tmp_path, background, quadrant):
    image = save_and_read(render_fingers([scans[1][1]], background, quadrant), tmp_path / "finger.jpg")
    template = rf.Template.from_bytes(rf.extract(image).to_bytes())
    assert rf.compare(template, templates[1][0]).score > 60 > 2 * rf.compare(template, templates[2][0]).score
    assert template.shape == image.pixels.shape
    (single,) = rf.single_prints([rf.PrintRecord("finger", image)])
    mapped = [map_to_file_coordinates(single, minutia)[:2] for minutia in rf.extract_record(single).minutiae]
    assert np.allclose(mapped, [minutia[:2] for minutia in template.minutiae], atol=0.1)
    lateral = template.minutiae.y if quadrant else template.minutiae.x
    assert np.abs(lateral - 420).max() < 1.4 * RADIUS


def test_each_fingertip_of_a_photograph_is_enrolled(scans, templates, tmp_path):
    image = save_and_read(render_fingers([scans[0][1], scans[1][1]]), tmp_path / "hand.jpg")
    with rf.Gallery(tmp_path / "people") as gallery:
        gallery.add("alice", image)
        assert [gallery.search(pair[0])[0].hit for pair in templates[:3]] == [True, True, False]


@pytest.mark.parametrize("ink", [(60, 30, 20), (150, 60, 150), (170, 40, 50)])
def test_coloured_ink_is_not_a_photograph(scans, tmp_path, ink):
    coverage = 1 - scans[1][0].pixels[..., None] / 255
    pixels = (coverage * ink + (1 - coverage) * (240, 238, 235)).astype(np.uint8)
    assert rectify_photograph(save_and_read(Image.fromarray(pixels), tmp_path / "ink.jpg")) == []


@pytest.mark.parametrize("name", ["10727_03-photo1", "14493_08-photo1"])
def test_real_photograph_matches_its_scan(shared, name):
    directory = shared / "prints/train/photos"
    photograph, scan = (rf.extract(directory / file) for file in (f"{name}.jpg", f"{name[:8]}-scan.png"))
    assert rf.compare(photograph, scan).score > 50


@pytest.mark.parametrize(("x_factor", "y_factor"), [(1, 1.8), (2, 1)])
def test_stretch_is_removed_and_minutiae_stay_in_the_input_pixels(scans, templates, caplog, x_factor, y_factor):
    pixels = cv2.resize(scans[1][1].pixels, None, fx=x_factor, fy=y_factor)
    template = rf.extract(rf.FingerImage(pixels, dpi_known=False))
    assert "stretched along one axis" in caplog.text
    assert rf.compare(template, templates[1][0]).score > 60
    pairs = rf.compare(template, templates[1][1]).pairs
    assert np.median([np.hypot(a.x / x_factor - b.x, a.y / y_factor - b.y) for a, b in pairs]) < 3


def test_a_given_dpi_holds_for_both_axes(scans):
    pixels = cv2.resize(scans[1][1].pixels, None, fx=1, fy=1.8)
    assert rf.extract(rf.FingerImage(pixels, 500)).rectified_minutiae is None


def test_ordinary_scans_are_not_rectified(templates):
    assert all(template.rectified_minutiae is None for pair in templates for template in pair)


@pytest.mark.parametrize("shape", [(512, 512), (512, 320)])
def test_scan_with_an_unusual_period_ratio_keeps_its_geometry(scans, templates, shape):
    pixels = cv2.resize(scans[1][1].pixels, None, fx=0.85, fy=1.35)[: shape[0], : shape[1]]
    template = rf.extract(rf.FingerImage(pixels, dpi_known=False))
    assert template.minutiae == rf.extract(rf.FingerImage(pixels, 500)).minutiae


@pytest.mark.parametrize("name", ["swipe_stretched", "dpi_700_tagged_500"])
def test_real_print_of_a_wrong_shape_or_scale_matches(shared, name):
    probe, mate = (rf.extract(shared / "formats/cases" / file) for file in (f"{name}.png", "mate.wsq"))
    assert rf.compare(probe, mate).score >= 50


def test_print_without_minutiae_causes_a_warning(caplog):
    y, x = np.mgrid[:300, :260]
    rf.extract(rf.FingerImage((128 + 100 * np.cos(np.hypot(x - 130, y - 420) * 2 * np.pi / 9)).astype(np.uint8)))
    assert "can hardly be found" in caplog.text
