import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.baselines.jiang2006.ridge_period import TYPICAL_PERIOD, estimate_local_period, measure_local_periods
from ridgeflow.types.flow_field import FlowField

Y, X = np.indices((160, 320))


def make_straight_ridges(period, angle=np.pi / 2):
    pixels = 128 + 80 * np.cos(2 * np.pi * (X * np.sin(angle) + Y * np.cos(angle)) / period)
    return pixels.astype(np.uint8), FlowField.from_angles(np.full((20, 40), angle), 8)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(5.5, 15), st.floats(0, np.pi))
def test_period_of_straight_ridges(period, angle):
    assert estimate_local_period(*make_straight_ridges(period, angle))[6:-6, 6:-6] == pytest.approx(period, rel=0.03)


def test_period_is_local_and_gaps_are_interpolated():
    pixels, flow = make_straight_ridges(np.where(X < 160, 7, 12))
    pixels[56:104, 40:88] = 255
    period = estimate_local_period(pixels, flow)
    assert period[10, 8] == pytest.approx(7, abs=0.3)
    assert period[10, 32] == pytest.approx(12, abs=0.3)


def test_measured_periods_are_unsmoothed_and_invalid_in_a_gap():
    pixels, flow = make_straight_ridges(np.where(X < 160, 7, 12))
    pixels[48:112, 32:96] = 255
    measured = measure_local_periods(pixels, flow)
    assert measured.period[1, [8, 11]] == pytest.approx([7, 12], rel=0.03)
    assert measured.region[1, 2:-2].all()
    assert not measured.region[4:6, 3:5].any()


def test_shading_does_not_lengthen_the_period():
    pixels, flow = make_straight_ridges(8)
    shaded = (pixels / 4 + 100 + 40 * np.cos(2 * np.pi * X / 30)).astype(np.uint8)
    assert np.median(estimate_local_period(shaded, flow)) == pytest.approx(8, abs=0.2)


def test_blank_image_gets_the_typical_period():
    pixels, flow = make_straight_ridges(9)
    assert estimate_local_period(np.zeros_like(pixels), flow) == pytest.approx(TYPICAL_PERIOD)
