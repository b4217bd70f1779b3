import numpy as np
import pytest
from PIL import Image

import ridgeflow as rf
from ridgeflow.preprocessing.bilevel import is_bilevel, is_dithered
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING


def test_is_bilevel_requires_exactly_two_levels(scans):
    pixels = np.where(scans[0][0].pixels > 127, 255, 0).astype(np.uint8)
    assert is_bilevel(pixels)
    pixels[1, 1] = 100
    assert not any(map(is_bilevel, (pixels, scans[0][0].pixels, pixels * 0)))


@pytest.mark.parametrize(("dither", "expected"), [(Image.Dither.NONE, False), (Image.Dither.FLOYDSTEINBERG, True)])
def test_dithering_is_distinguished_from_a_threshold(scans, dither, expected):
    pixels = np.asarray(Image.fromarray(scans[0][0].pixels).convert("1", dither=dither).convert("L"))
    assert is_dithered(pixels, DEFAULT_PREPROCESSING) == expected


def test_dithered_low_contrast_print_is_classified_as_a_scan(scans, templates, caplog):
    dithered = Image.fromarray(scans[1][1].pixels // 4 + 30).convert("1").convert("L")
    template = rf.extract(rf.FingerImage(np.asarray(dithered)))
    assert template.kind == "scan"
    assert rf.compare(template, templates[1][0]).score > 100
    assert "blacked out" not in caplog.text


@pytest.mark.parametrize(("latent", "kind"), [(None, "mark"), (False, "scan")])
def test_fragments_on_both_sides_of_a_saturated_area_are_used(scans, templates, caplog, latent, kind):
    pixels = np.where(scans[1][1].pixels > 127, 255, 0).astype(np.uint8)
    middle = pixels.shape[1] // 2
    pixels[:, middle - 110 : middle + 110] = 0
    template = rf.extract(rf.FingerImage(pixels, name="fax.tif"), latent)
    assert "fax.tif: has only black and white" in caplog.text
    assert template.kind == kind
    assert template.minutiae.x.min() < middle - 110 < middle + 110 < template.minutiae.x.max()
    assert rf.compare(template, templates[1][0]).score > 60
