import numpy as np
import pytest
from PIL import Image

from ridgeflow.evaluation.curves import Curve
from ridgeflow.types.errors import InputError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.visualization import overlays, plots


def make_canvas(side):
    return overlays.gray_to_rgb(np.full((side, side), 255, np.uint8))


def find_drawn_pixels(canvas):
    y, x = np.nonzero(canvas.min(axis=2) < 160)
    return x - 1j * y  # counter-clockwise, as on screen


@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_flow_line_has_the_flow_orientation(degrees):
    canvas = make_canvas(64)
    overlays.draw_flow(canvas, FlowField.from_angles([[np.radians(degrees)]], 64), scale=4)
    offsets = find_drawn_pixels(canvas) - (31.5 - 31.5j)
    assert abs(np.angle((offsets**2).sum() * np.exp(-2j * np.radians(degrees)))) < 0.1


@pytest.mark.parametrize("degrees", [0, 60, 200])
@pytest.mark.parametrize("kind", [1, 2])
def test_minutia_tail_has_the_minutia_direction(degrees, kind):
    canvas = make_canvas(60)
    overlays.draw_minutiae(canvas, Minutiae.of([(30, 30, np.radians(degrees), kind)]))
    tip = max(find_drawn_pixels(canvas) - (30 - 30j), key=abs)
    assert abs(np.angle(tip * np.exp(-1j * np.radians(degrees)))) < 0.12


def test_no_flow_is_drawn_on_the_background():
    canvas = make_canvas(64)
    overlays.draw_flow(canvas, FlowField.from_angles([[0, np.nan]] * 2, 32))
    assert 0 < find_drawn_pixels(canvas).real.max() < 34


def test_rgb_image_is_private_and_needs_a_known_extension(tmp_path):
    overlays.write_rgb_image(make_canvas(8), tmp_path / "a.PNG")
    assert (tmp_path / "a.PNG").stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match=r"a\.wsq"):
        overlays.write_rgb_image(make_canvas(8), tmp_path / "a.wsq")


def test_plots_accept_zero_error_rates_and_mathtext_characters(tmp_path):
    name = r"_$\broken$"
    plots.plot_curves(tmp_path / "det.png", [Curve("det", name, np.array([1.0, 0, 0]), np.array([0, 0, 1.0]))])
    plots.plot_cmc(tmp_path / "cmc.png", {name: {name: np.ones(20)}})
    for file in ("det.png", "cmc.png"):
        with Image.open(tmp_path / file) as canvas:
            assert (np.asarray(canvas)[..., :3] == overlays.BLUE).all(axis=2).sum() > 300
