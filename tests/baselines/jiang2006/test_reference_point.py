from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.baselines.jiang2006.distances import manhattan_distance
from ridgeflow.baselines.jiang2006.orientation_vector import (
    ELEMENT_POSITIONS,
    INVALID_ELEMENT,
    ORIENTATION_LEVELS,
    sample_aligned_elements,
)
from ridgeflow.baselines.jiang2006.reference_point import DOWNWARD_ANGLE, find_reference_point
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.flow_field import FlowField, get_cell_centres
from ridgeflow.types.pose import Pose


def make_zero_pole_model(cores, deltas):
    return lambda z: (sum(np.angle(z - core) for core in cores) - sum(np.angle(z - delta) for delta in deltas)) / 2


# Ridge angles at z = x + jy with y upwards. Each pattern's upper core, or its crown, is at 0.
PATTERNS = {
    "loop": make_zero_pole_model([0], [90 - 130j]),
    "tented arch": make_zero_pole_model([0], [-90j]),
    "whorl": make_zero_pole_model([0, -70j], [-140 - 150j, 140 - 150j]),
    "arch": lambda z: np.arctan(-z.real / 60 * np.exp(-(np.abs(z / 130) ** 2))),
}


def make_flow(name, x=256, y=240, rotation=0.0, step=8):
    xs, ys = get_cell_centres((512 // step, 512 // step), step)
    return FlowField.from_angles(PATTERNS[name]((xs - x + 1j * (y - ys)) * np.exp(-1j * rotation)) + rotation, step)


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("step", [1, 8, 9, 16])
def test_upper_core_or_crown_is_found_for_any_cell_size(name, step):
    point = find_reference_point(make_flow(name, step=step))
    assert np.hypot(point.x - 256, point.y - 240) < 10
    slant = np.arctan2(90, 130) if name == "loop" else 0  # a loop opens away from its delta
    assert point.angle == pytest.approx(DOWNWARD_ANGLE - slant, abs=0.1)
    assert point.reliability > 0.6


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(list(PATTERNS)), st.floats(170, 340), st.floats(170, 340), st.floats(-0.5, 0.5))
def test_point_and_vector_are_equivariant_to_translation_and_rotation(name, x, y, rotation):
    flows = make_flow(name), make_flow(name, x, y, rotation)
    upright, moved = map(find_reference_point, flows)
    assert np.hypot(moved.x - x, moved.y - y) < 16
    assert abs(subtract_angles(moved.angle, upright.angle + rotation)) < 0.08
    assert manhattan_distance(*map(sample_aligned_elements, flows, (upright, moved))) < 0.08


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("visible_cells", [np.s_[:24], np.s_[34:], np.s_[:, 32:]], ids=["tip", "base", "half"])
def test_missing_or_cropped_core_is_unreliable(name, visible_cells):
    flow = make_flow(name)
    region = np.zeros_like(flow.region)
    region[visible_cells] = True
    assert find_reference_point(replace(flow, region=region)).reliability < 0.4


def test_two_prints_side_by_side_and_noise_are_unreliable():
    angles = make_flow("loop").angles
    for grid in (np.hstack([angles, angles]), np.random.default_rng(0).uniform(0, np.pi, angles.shape)):
        assert find_reference_point(FlowField.from_angles(grid, 8)).reliability < 0.3


@pytest.mark.parametrize("angles", [np.full((40, 40), 1.0), np.full((40, 40), np.nan), np.zeros((1, 1))])
@pytest.mark.parametrize("step", [1, 8, 32])
def test_flow_without_curvature_has_zero_reliability(angles, step):
    point = find_reference_point(FlowField.from_angles(angles, step))
    assert np.isfinite(point).all()
    assert point.reliability < 0.01


def test_elements_are_relative_to_the_direction_and_invalid_in_the_background():
    flow = FlowField.from_angles(np.full((64, 64), np.radians(100)), 8)
    flow.region[:, :16] = False
    flow.strength[48:] = 0.1
    elements = sample_aligned_elements(flow, Pose(256, 100, DOWNWARD_ANGLE, 1))
    x, y = 256 + 27 * ELEMENT_POSITIONS.imag, 100 + 27 * ELEMENT_POSITIONS.real
    assert np.array_equal(
        elements, np.where((x > 128) & (y >= 0), round(10 / 180 * ORIENTATION_LEVELS), INVALID_ELEMENT)
    )
    lower = sample_aligned_elements(flow, Pose(256, 300, DOWNWARD_ANGLE, 1))
    assert np.array_equal(lower != INVALID_ELEMENT, (x > 128) & (y + 200 < 384))
