from types import SimpleNamespace

import numpy as np
import pytest

from ridgeflow.evaluation.flow_metrics import compute_rmsd


@pytest.fixture(scope="session")
def ridge_patterns():
    """Drawn ridges on an image of 384 x 384 pixels, whose true flow is known."""
    y, x = np.indices((384, 384))

    def draw_arcs(centre_x, centre_y, period=9):
        ridges = np.cos(2 * np.pi * np.hypot(x - centre_x, y - centre_y) / period)
        return ridges, np.arctan2(x - centre_x, y - centre_y) % np.pi

    def draw_stripes(angle, period=9):
        return np.cos(2 * np.pi * (x * np.sin(angle) + y * np.cos(angle)) / period), np.full(x.shape, angle)

    def draw_disc(centre_x, centre_y, radius):
        return np.hypot(x - centre_x, y - centre_y) < radius

    def render_image(signal, noise=10, seed=0):
        return np.clip(128 + signal + np.random.default_rng(seed).normal(0, noise, x.shape), 0, 255).astype(np.uint8)

    def measure_error(flow, angles, mask):
        return compute_rmsd(flow, np.where(mask, np.degrees(angles), -1)[8::16, 8::16])

    return SimpleNamespace(
        draw_arcs=draw_arcs,
        draw_stripes=draw_stripes,
        draw_disc=draw_disc,
        render_image=render_image,
        measure_error=measure_error,
    )
