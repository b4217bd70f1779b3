from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.flow.dictionary import PUBLISHED_8, PUBLISHED_10, DictionarySettings, build_dictionary, dictionary_flow
from ridgeflow.flow.dictionary.estimate import select_patch_sizes
from ridgeflow.flow.dictionary.votes import compute_peak_votes
from ridgeflow.types.errors import InputError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.masks import downsample_mask

DEFAULT = DictionarySettings()


@pytest.mark.parametrize(
    ("chosen", "limit"),
    [
        (DEFAULT, 3),
        (replace(DEFAULT, context=False), 4),
        (replace(DEFAULT, diversity_rule=False), 4),
        (PUBLISHED_10, 8),
        (PUBLISHED_8, 8),
    ],
)
def test_ridges_are_followed_across_a_smudge(ridge_patterns, chosen, limit):
    (ridges, angles), mask, smudge = (
        ridge_patterns.draw_arcs(192, 420),
        ridge_patterns.draw_disc(192, 192, 150),
        ridge_patterns.draw_disc(170, 170, 40),
    )
    images = [ridge_patterns.render_image(30 * ridges * (mask & ~smudge), seed=seed) for seed in range(6)]
    flow, *_ = flows = [dictionary_flow(image, mask, settings=chosen) for image in images]
    assert ridge_patterns.measure_error(flow, angles, mask) < limit
    assert ridge_patterns.measure_error(flow, angles, smudge) < 2 * limit
    assert np.array_equal(flow.region, downsample_mask(mask, 16))
    strength = np.mean([flow.strength for flow in flows], axis=0)  # in one image, noise may peak along the flow
    assert strength[10, 10] < 0.4 < strength[16, 14]


@settings(derandomize=True, deadline=None, max_examples=5)
@given(rotation=st.floats(0, 2 * np.pi), period=st.floats(7, 12))
def test_a_latent_may_have_any_rotation(ridge_patterns, rotation, period):
    ridges, angles = ridge_patterns.draw_arcs(192 + 170 * np.cos(rotation), 192 + 170 * np.sin(rotation), period)
    mask = ridge_patterns.draw_disc(192, 192, 130)
    assert (
        ridge_patterns.measure_error(
            dictionary_flow(ridge_patterns.render_image(20 * ridges * mask, 25), mask), angles, mask
        )
        < 4
    )


@pytest.mark.parametrize("contrast", [4, 8, 12])
def test_a_background_far_stronger_than_the_latent_is_suppressed(ridge_patterns, contrast):
    (ridges, angles), mask = ridge_patterns.draw_arcs(192, 420), ridge_patterns.draw_disc(192, 192, 110)
    pixels = ridge_patterns.render_image(contrast * ridges * mask + 40 * ridge_patterns.draw_stripes(1.4)[0])
    assert ridge_patterns.measure_error(dictionary_flow(pixels, mask), angles, mask) < 5
    assert (
        ridge_patterns.measure_error(
            dictionary_flow(pixels, mask, settings=replace(DEFAULT, suppress_surface=False)), angles, mask
        )
        > 30
    )


@pytest.mark.parametrize(("noise", "curved"), [(0, False), (0, True), (5, False), (20, True)])
@pytest.mark.parametrize("radius", [40, 110, 150, 999])
def test_ridges_that_continue_past_the_mask_are_not_suppressed(ridge_patterns, noise, radius, curved):
    ridges, angles = ridge_patterns.draw_arcs(300, 900) if curved else ridge_patterns.draw_stripes(0.5)
    mask = ridge_patterns.draw_disc(192, 192, radius)
    assert (
        ridge_patterns.measure_error(
            dictionary_flow(ridge_patterns.render_image(50 * ridges, noise), mask), angles, mask
        )
        < 4
    )


@pytest.mark.parametrize("other_centre", [(192, -150), (560, 192), (420, 480)])
def test_overlapping_flows_are_assigned_to_their_own_latents(ridge_patterns, other_centre):
    """With the first centre the two flows run side by side down the middle of the overlap, and cross there."""
    (first, first_angles), (second, second_angles) = (
        ridge_patterns.draw_arcs(192, 450),
        ridge_patterns.draw_arcs(*other_centre),
    )
    left, right = ridge_patterns.draw_disc(150, 192, 135), ridge_patterns.draw_disc(234, 192, 135)
    pixels = ridge_patterns.render_image(20 * first * left + 35 * second * right)
    assert ridge_patterns.measure_error(dictionary_flow(pixels, left, right), first_angles, left & right) < 6
    assert ridge_patterns.measure_error(dictionary_flow(pixels, right, left), second_angles, left & right) < 6
    peaks_alone = dictionary_flow(pixels, left, settings=PUBLISHED_10)
    assert ridge_patterns.measure_error(peaks_alone, first_angles, left & right) > 12


def test_a_completely_overlapped_latent_keeps_its_flow(ridge_patterns):
    (ridges, angles), mask, other = (
        ridge_patterns.draw_arcs(192, 450),
        ridge_patterns.draw_disc(192, 192, 90),
        ridge_patterns.draw_disc(192, 192, 180),
    )
    pixels = ridge_patterns.render_image(20 * ridges * mask + 35 * ridge_patterns.draw_arcs(600, 192)[0] * other)
    assert ridge_patterns.measure_error(dictionary_flow(pixels, mask, other), angles, mask) < 6


def test_only_shared_blocks_vote_for_a_second_peak(ridge_patterns):
    pixels = ridge_patterns.render_image(
        40 * ridge_patterns.draw_stripes(0)[0] + 25 * ridge_patterns.draw_stripes(np.pi / 2)[0]
    )
    blocks, shared = np.ones((24, 24), bool), np.indices((24, 24))[1] >= 12
    votes = compute_peak_votes(pixels, blocks, shared, np.pi / 12)[2:-2, 2:-2]
    assert votes[..., 0].all()
    assert np.array_equal(votes[..., 32], shared[2:-2, 2:-2])


@pytest.mark.parametrize(("chosen", "limit"), [(DEFAULT, 4), (PUBLISHED_10, 8)])
def test_a_given_flow_is_corrected_in_place_of_the_image(ridge_patterns, chosen, limit):
    random, angles, mask = (
        np.random.default_rng(0),
        ridge_patterns.draw_arcs(192, 420)[1],
        ridge_patterns.draw_disc(192, 192, 150),
    )
    spoiled = np.where(random.random((24, 24)) < 0.4, random.uniform(0, np.pi, (24, 24)), angles[8::16, 8::16])
    pixels = ridge_patterns.render_image(40 * ridge_patterns.draw_stripes(1.5)[0])
    flow = dictionary_flow(pixels, mask, settings=chosen, initial=FlowField.from_angles(spoiled, 16))
    assert ridge_patterns.measure_error(flow, angles, mask) < limit


@pytest.mark.parametrize("noise", [0, 30])
def test_an_image_without_ridges_has_little_strength(ridge_patterns, noise):
    flow = dictionary_flow(ridge_patterns.render_image(0, noise), ridge_patterns.draw_disc(192, 192, 150))
    assert flow.strength[flow.region].mean() < 0.1


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.integers(1, 130),
    st.integers(1, 130),
    st.sampled_from([0, 0.01, 0.5, 1]),
    st.sampled_from([None, "same", "inverse", "empty", "all", "speckled"]),
    st.sampled_from([DEFAULT, PUBLISHED_10, DictionarySettings(likelihood=False)]),
)
def test_any_image_and_masks_give_a_finite_flow(height, width, share, other, chosen):
    random = np.random.default_rng(height)
    mask = random.random((height, width)) < share
    mask[-1, -1] = True
    speckled = random.random(mask.shape) < 0.5
    other = {"same": mask, "inverse": ~mask, "empty": mask & False, "all": mask | True, "speckled": speckled}.get(other)
    flow = dictionary_flow(
        random.integers(0, 1 + 255 * (width % 2), mask.shape, np.uint8), mask, other, settings=chosen
    )
    assert flow.angles.shape == (-(-height // 16), -(-width // 16))
    assert ((flow.angles >= 0) & (flow.angles < np.pi)).all()
    assert ((flow.strength >= 0) & (flow.strength <= 1)).all()
    assert flow.region.any()


def test_a_small_dictionary_of_the_users_own_is_used(ridge_patterns):
    upright = build_dictionary([FlowField.from_angles(np.full((8, 8), np.pi / 2), 16)], [5])
    (ridges, angles), mask = ridge_patterns.draw_stripes(0), ridge_patterns.draw_disc(192, 192, 100)
    pixels = ridge_patterns.render_image(40 * ridges * mask)
    assert ridge_patterns.measure_error(dictionary_flow(pixels, mask, dictionary=upright), angles, mask) < 3
    flow = dictionary_flow(pixels, mask, dictionary=upright, settings=replace(PUBLISHED_10, patch_size=5))
    assert ridge_patterns.measure_error(flow, angles, mask) > 35
    with pytest.raises(InputError, match=r"\[5\] blocks, not of 10"):
        dictionary_flow(pixels, mask, dictionary=upright, settings=PUBLISHED_10)


@pytest.mark.parametrize(("blocks", "sizes"), [(1, [10, 8, 6]), (250, [14, 10, 8]), (900, [18, 14, 10])])
def test_patch_sizes_follow_the_size_of_the_mark(blocks, sizes):
    assert select_patch_sizes([6, 8, 10, 14, 18], blocks, 3) == sizes


def test_invalid_masks_are_refused(ridge_patterns):
    pixels, mask = ridge_patterns.render_image(0), ridge_patterns.draw_disc(192, 192, 50)
    for masks, cause in [
        ((mask & False,), "empty"),
        ((mask[1:],), "384 x 383 but"),
        ((mask, mask[1:]), "384 x 383 but"),
    ]:
        with pytest.raises(InputError, match=cause):
            dictionary_flow(pixels, *masks)


@pytest.mark.parametrize("options", [{"candidates": 0}, {"rounds": 1.5}, {"prior": np.nan}, {"patch_size": 2}])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DictionarySettings(**options)
