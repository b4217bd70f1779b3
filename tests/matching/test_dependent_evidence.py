from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeflow as rf
from ridgeflow.matching.compare import compare_all
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.matching.regularity import find_regular_minutiae
from ridgeflow.synthesis import contamination
from ridgeflow.synthesis.contamination import add_minutia_row

seeded = settings(derandomize=True, deadline=None, max_examples=15)
MAX_IMPOSTOR_SCORE, MIN_MATE_SCORE = 40, 60


def generate_minutiae(seed, count=40, low=60, high=400):
    return rf.Minutiae.from_arrays(*np.random.default_rng(seed).uniform((low, low, 0), (high, high, 7), (count, 3)).T)


def join_minutiae(*parts):
    return rf.Template(rf.Minutiae(np.concatenate([part.records for part in parts])), (700, 700))


def paste_patch(image, source):
    pixels = image.pixels.copy()
    pixels[90:290, 100:330] = source.pixels[90:290, 100:330]
    return rf.extract(replace(image, pixels=pixels, source=None))


def test_a_patch_that_two_fingers_share_is_no_evidence(scans):
    first, second = (paste_patch(scans[finger][0], scans[2][0]) for finger in range(2))
    match, reverse_match = rf.compare(first, second), rf.compare(second, first)
    assert match.score < MAX_IMPOSTOR_SCORE
    assert (match.score, match.pairs) == (reverse_match.score, [pair[::-1] for pair in reverse_match.pairs])


def test_copies_of_one_image_match(scans, templates):
    image, template = scans[0][0], templates[0][0]
    noisy = np.clip(image.pixels + np.random.default_rng(0).normal(0, 12, image.pixels.shape), 0, 255).astype(np.uint8)
    half = np.indices(image.pixels.shape)[1] < image.pixels.shape[1] // 2
    copies = template, rf.extract(replace(image, pixels=noisy, source=None)), rf.extract(image, mask=half)
    assert min(rf.compare(template, copy).score for copy in copies) > MIN_MATE_SCORE


@seeded
@given(st.integers(0, 10**6))
def test_minutiae_that_are_identical_in_place_are_no_evidence(seed):
    shared = generate_minutiae(seed, 18, 400, 560)
    first, second = (join_minutiae(generate_minutiae([seed, finger]), shared) for finger in (1, 2))
    assert rf.compare(first, second).score < MAX_IMPOSTOR_SCORE


@seeded
@given(st.integers(0, 10**6))
def test_two_subsets_of_one_template_match(seed):
    minutiae = generate_minutiae(seed, 60)
    assert rf.compare(join_minutiae(minutiae[:45]), join_minutiae(minutiae[15:])).score > MIN_MATE_SCORE


@seeded
@given(st.integers(0, 10**6), st.integers(12, 30), st.floats(9, 18), st.sampled_from([10, 40]))
def test_a_row_of_minutiae_is_no_evidence_and_hides_no_mate(seed, count, spacing, y):
    probe = join_minutiae(add_minutia_row(generate_minutiae([seed, 1]), count, y, spacing))
    mate = join_minutiae(add_minutia_row(generate_minutiae([seed, 1]).translate(30, 20), count, 10, spacing))
    impostor = join_minutiae(add_minutia_row(generate_minutiae([seed, 2]), count, 10, spacing))
    assert rf.compare(probe, impostor).score < MAX_IMPOSTOR_SCORE
    assert rf.compare(probe, mate).score > MIN_MATE_SCORE


def test_a_lattice_is_no_evidence():
    x, y = (axis.ravel() for axis in np.indices((5, 5)) * 35)
    lattice = rf.Minutiae.from_arrays(x, y, np.random.default_rng(0).uniform(0, 7, 25))
    first, second = (join_minutiae(generate_minutiae(n), lattice.translate(400, 350 + 50 * n)) for n in (1, 2))
    assert rf.compare(first, second).score < MAX_IMPOSTOR_SCORE


def test_a_surface_without_minutiae_is_no_evidence():
    y, x = np.indices((400, 400))
    pixels = (128 + 90 * np.sin(2 * np.pi * np.hypot(x - 200, y - 600) / 9)).astype(np.uint8)
    whole = np.ones((360, 360), bool)
    first, second = (rf.extract(rf.FingerImage(pixels[n : n + 360, n : n + 360]), False, whole) for n in (0, 30))
    assert rf.compare(first, second).score == 0


@pytest.mark.parametrize("shift", [0, 25])
@pytest.mark.parametrize("generate_surface", [contamination.generate_grain, contamination.generate_rings])
def test_a_surface_does_not_match_a_finger_on_that_surface(scans, generate_surface, shift):
    rng, shape = np.random.default_rng(1), (520, 760)
    surface = 0.5 * generate_surface(rng, (shape[0] + shift, shape[1]))
    finger = 0.9 * contamination.place_print(scans[0][0].pixels, shape, 300, 0)
    images = contamination.render_layers(rng, surface[shift:]), contamination.render_layers(rng, surface[:520], finger)
    first, second = (rf.extract(rf.FingerImage(pixels), False, np.ones(shape, bool)) for pixels in images)
    assert rf.compare(first, second).score < MAX_IMPOSTOR_SCORE


def move_view(pixels, angle, shift, shape):
    matrix = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), angle, 1)
    matrix[:, 2] -= shift
    return cv2.warpAffine(pixels, matrix, shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("finger_count", [0, 1, 2])
def test_two_views_of_a_surface_with_forks_do_not_match(scans, finger_count):
    rng, shape = np.random.default_rng(2), (480, 760)
    surface = 0.5 * contamination.generate_knotted_grain(rng, (560, 840))
    views = []
    for index, (angle, shift) in enumerate([(0, 10), (7, 70)]):
        finger = 0.9 * contamination.place_print(scans[index][0].pixels, shape, 380, 0) * (index < finger_count)
        pixels = contamination.render_layers(rng, move_view(surface, angle, shift, shape), finger)
        views.append(rf.extract(rf.FingerImage(pixels), False, np.ones(shape, bool)))
    assert compare_all(views[0], views[1:], guard=False)[0].score > MIN_MATE_SCORE
    assert rf.compare(*views).score == rf.compare(*views[::-1]).score < MAX_IMPOSTOR_SCORE
    assert rf.compare(views[0], views[0]).score > MIN_MATE_SCORE


def test_a_moved_patch_that_two_fingers_share_is_no_evidence(scans):
    first_pixels, second_pixels = (scans[index][0].pixels[100:400, 100:400].copy() for index in range(2))
    second_pixels[:, :200] = move_view(first_pixels, 8, 20, (300, 200))
    first, second = (rf.extract(rf.FingerImage(pixels)) for pixels in (first_pixels, second_pixels))
    assert compare_all(first, [second], guard=False)[0].score > MAX_IMPOSTOR_SCORE
    assert rf.compare(first, second).score < MAX_IMPOSTOR_SCORE


def test_a_moved_copy_of_a_finger_keeps_its_score(scans, templates):
    image = scans[0][0]
    copy = rf.extract(replace(image, pixels=move_view(image.pixels, 12, 40, image.pixels.shape), source=None))
    unguarded_score = compare_all(templates[0][0], [copy], guard=False)[0].score
    assert rf.compare(templates[0][0], copy).score == unguarded_score > MIN_MATE_SCORE


@pytest.mark.parametrize("finger", range(3))
@pytest.mark.parametrize("part", [np.s_[:, :200], np.s_[:, -200:], np.s_[-200:], np.s_[-220:-20, 120:320]])
def test_a_crop_of_an_image_keeps_its_score_against_that_image(scans, templates, finger, part):
    crop, whole = rf.extract(rf.FingerImage(scans[finger][0].pixels[part])), templates[finger][0]
    assert rf.compare(crop, whole).score == compare_all(crop, [whole], guard=False)[0].score > MAX_IMPOSTOR_SCORE


def test_an_impression_that_is_deformed_in_part_keeps_all_its_pairs(scans, templates):
    image, template = scans[0][0], templates[0][0]
    y, x = np.indices(image.pixels.shape, np.float32)
    deformed = cv2.remap(image.pixels, x + 0.14 * np.maximum(y - y.mean(), 0), y, cv2.INTER_LINEAR, borderValue=255)
    match = rf.compare(template, rf.extract(replace(image, pixels=deformed, source=None)))
    assert len(match.pairs) > 0.6 * len(template.minutiae)


def test_the_minutiae_of_fingers_are_not_regular(templates):
    for minutiae in (prepare_template(template).minutiae for finger in templates for template in finger):
        find_regular_minutiae(minutiae, is_regular := np.zeros(len(minutiae), bool))
        assert is_regular.mean() < 0.2


@pytest.mark.parametrize("name", ["platen_residue", "small_sensor_impostor"])
def test_recorded_false_hits(shared, name):
    first, second = (rf.extract(rf.read_image(shared / f"formats/cases/{name}_{side}.png")) for side in "ab")
    assert rf.compare(first, second).score < MAX_IMPOSTOR_SCORE


def test_a_shared_patch_scores_alike_in_a_batch_with_more_minutiae(scans, templates):
    first, second = (scans[index][0].pixels[100:400, 100:400].copy() for index in range(2))
    second[:, :150] = first[:, :150]
    probe, reference = (rf.extract(rf.FingerImage(pixels)) for pixels in (first, second))
    fewer, more = sorted((probe, reference), key=lambda template: len(template.minutiae))
    assert len(fewer.minutiae) < len(more.minutiae)
    assert compare_all(more, [fewer, templates[2][0]])[0].score == rf.compare(more, fewer).score
