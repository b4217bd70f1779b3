from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeflow as rf
from ridgeflow.extraction.clutter import is_clutter
from ridgeflow.extraction.gabor import apply_gabor_filters
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.ridge_map import encode_ridge_map
from ridgeflow.extraction.stages import analyse
from ridgeflow.synthesis.contamination import generate_knotted_grain, render_layers
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.ridge_map import CELL_SIZE, sample_ridge

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def compute_recall(expected, detected):
    """Return the fraction of `expected` with a minutia of `detected` within 8 pixels and 0.5 radians."""
    is_near = np.hypot(expected.x[:, None] - detected.x, expected.y[:, None] - detected.y) < 8
    return (is_near & (np.abs(subtract_angles(expected.angle[:, None], detected.angle)) < 0.5)).any(axis=1).mean()


def select_reliable_minutiae(template):
    return template.minutiae[template.minutiae.reliability > 0.5]


def make_ridges(angle, period, size=96):
    y, x = np.indices((size, size))
    return np.cos((x * np.sin(angle) + y * np.cos(angle)) * 2 * np.pi / period + 1).astype(np.float32)


def make_uniform_flow(angle, period, step, size=96):
    ones = np.ones((size // step, size // step), np.float32)
    return rf.FlowField(ones * angle, step, ones, ones > 0, ones * period)


@seeded
@given(st.floats(0, 3.14), st.floats(6.5, 13))
def test_gabor_filter_passes_ridges_along_the_flow_and_rejects_those_across(angle, period):
    ridges = make_ridges(angle, period)
    filtered = apply_gabor_filters(
        ridges + make_ridges(angle + np.pi / 2, period), make_uniform_flow(angle, period, 2), (4, 4), (10, 5)
    )
    assert np.abs(filtered - ridges)[:, 20:-20, 20:-20].max() < 0.25


@seeded
@given(st.floats(0, 3.14), st.floats(6.5, 13), st.integers(CELL_SIZE, 83), st.integers(CELL_SIZE, 83))
def test_ridge_map_reconstructs_the_ridges(angle, period, x, y):
    ridges = make_ridges(angle, period)
    weight, _, _, phase, _ = sample_ridge(
        encode_ridge_map(ridges, make_uniform_flow(angle, period, 8)), x + 0.5, y + 0.5
    )
    assert weight == 1
    assert np.cos(2 * np.pi * phase) == pytest.approx(ridges[y, x], abs=0.5)


def test_minutiae_have_high_recall_and_precision(labelled_scan):
    template = rf.extract(labelled_scan.image)
    assert template.kind == "scan"
    assert compute_recall(labelled_scan.minutiae, template.minutiae) > 0.8
    assert compute_recall(select_reliable_minutiae(template), labelled_scan.minutiae) > 0.85


def test_minutiae_are_equivariant_under_rotation(labelled_scan):
    before = select_reliable_minutiae(rf.extract(labelled_scan.image))
    after = rf.extract(rf.FingerImage(np.rot90(labelled_scan.image.pixels))).minutiae
    assert compute_recall(rf.Minutiae.from_arrays(before.y, 511 - before.x, before.angle + np.pi / 2), after) > 0.9


@pytest.mark.parametrize("dpi", [380, 1000])
def test_minutiae_are_in_input_pixels(labelled_scan, dpi):
    scale = dpi / 500
    resized = rf.FingerImage(cv2.resize(labelled_scan.image.pixels, None, fx=scale, fy=scale), dpi)
    assert (
        compute_recall(
            select_reliable_minutiae(rf.extract(labelled_scan.image)), rf.extract(resized).minutiae.rescale(1 / scale)
        )
        > 0.85
    )


def test_lines_writing_and_creases_give_no_minutiae(labelled_scan):
    card = np.pad(labelled_scan.image.pixels, 80, constant_values=int(labelled_scan.image.pixels[0, 0]))
    cv2.line(card, (0, 250), (671, 270), 30, 3)
    cv2.line(card, (180, 480), (500, 420), int(card[0, 0]), 4)
    cv2.rectangle(card, (10, 10), (661, 661), 30, 5)
    cv2.putText(card, "3. R. MIDDLE", (40, 645), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 30, 3)
    detected = select_reliable_minutiae(rf.extract(rf.FingerImage(card)))
    assert (
        compute_recall(
            rf.Minutiae.from_arrays(detected.x - 80, detected.y - 80, detected.angle), labelled_scan.minutiae
        )
        > 0.85
    )


def make_non_print(kind):
    page = np.full((400, 400), 230, np.uint8)
    if kind == "noise":
        return np.random.default_rng(0).integers(0, 256, page.shape, np.uint8)
    if kind == "stripes":
        return (128 + 100 * make_ridges(0.7, 9, 400)).astype(np.uint8)
    if kind == "black":
        return np.zeros_like(page)
    if kind == "text":
        for y in range(20, 400, 22):
            cv2.putText(page, "The quick brown fox jumps over the lazy dog", (5, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 20)
    return page[:5, :3] if kind == "tiny" else page


@pytest.mark.parametrize("latent", [None, True])
@pytest.mark.parametrize("kind", ["blank", "black", "noise", "stripes", "text", "tiny"])
def test_image_without_ridges_raises_no_ridges_error(kind, latent):
    with pytest.raises(rf.NoRidgesError, match=r"page\.png: no usable ridges"):
        rf.extract(rf.FingerImage(make_non_print(kind), name="page.png"), latent)


@pytest.mark.parametrize("seed", range(6))
def test_a_bare_surface_with_forks_is_refused(seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(rf.NoRidgesError):
        rf.extract(rf.FingerImage(render_layers(rng, 0.5 * generate_knotted_grain(rng, (400, 400)))))


def test_an_uncertain_foreground_is_refused_only_if_most_ridges_lie_outside_it(scans):
    stages = analyse(rf.FingerImage(scans[0][0].pixels[60:444, 60:444]))
    weak_flow = replace(stages.flow, strength=np.full_like(stages.flow.strength, 0.8))
    prediction = replace(stages.prediction, flow=weak_flow, outputs=np.zeros_like(stages.prediction.outputs))

    def is_refused(fraction):
        foreground = np.zeros_like(stages.flow.region)
        foreground[: round(fraction * len(foreground))] = True
        uncertain = replace(stages, prediction=prediction, flow=replace(stages.flow, region=foreground))
        return is_clutter(uncertain, DEFAULT_PARAMETERS)

    assert (is_refused(0.3), is_refused(0.7)) == (True, False)


def test_latent_is_classified_and_has_lower_quality(simulated_latent, templates):
    template = rf.extract(rf.FingerImage(simulated_latent.pixels))
    assert template.kind == "mark"
    assert 0 <= template.quality < min(scan.quality for scan, _ in templates) <= 100


def test_mask_confines_the_minutiae(labelled_scan):
    template = rf.extract(labelled_scan.image, mask=[(100, 100), (300, 100), (300, 400), (100, 400)])
    assert len(template.minutiae) > 10
    assert template.minutiae.x.min() >= 99 and template.minutiae.x.max() <= 301


def test_user_minutiae_replace_the_detected_ones(labelled_scan, templates):
    template = rf.extract(labelled_scan.image, minutiae=[m[:3] for m in labelled_scan.minutiae[:30]])
    assert np.array_equal(template.minutiae.x, labelled_scan.minutiae.x[:30])
    assert rf.compare(template, templates[0][0]).score > 60
    with pytest.raises(rf.InputError, match="outside"):
        rf.extract(labelled_scan.image, minutiae=[(900, 10, 0)])


@pytest.mark.parametrize("filter", ["network", "gabor"])
def test_user_flow_selects_one_of_two_overlapping_prints(labelled_scan, filter):
    crossed = rf.FingerImage(np.minimum(labelled_scan.image.pixels, np.rot90(labelled_scan.image.pixels)))
    enhanced = rf.enhance(crossed, flow=labelled_scan.flow, mask=labelled_scan.mask, filter=filter).pixels
    target, other = (
        np.corrcoef(enhanced[labelled_scan.mask], r[labelled_scan.mask])[0, 1]
        for r in (labelled_scan.ridges, np.rot90(labelled_scan.ridges))
    )
    assert target > 0.55 > 0.35 > other


def test_flow_in_degrees_or_of_another_size_is_rejected(labelled_scan):
    with pytest.raises(rf.InputError, match="radians"):
        rf.extract(labelled_scan.image, flow=np.degrees(labelled_scan.flow.angles))
    with pytest.raises(rf.InputError, match="covers"):
        rf.extract(labelled_scan.image, flow=labelled_scan.flow.rescale(0.5))


@pytest.mark.parametrize("method", ["gradient", "stft", "fomfe", "dictionary"])
def test_published_flow_methods_give_matching_templates(labelled_scan, templates, method):
    assert rf.compare(rf.extract(labelled_scan.image, method=method), templates[0][0]).score > 60
