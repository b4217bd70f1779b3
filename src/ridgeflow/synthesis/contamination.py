"""Simulated content that the images of different fingers can share: residues, surfaces and sensor artefacts."""

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.noise import sample_smooth_noise
from ridgeflow.types.arrays import Floats, Pixels
from ridgeflow.types.minutiae import Minutiae

_PIXELS_PER_FORK = 5000  # a finger has a minutia in about 2,000 pixels


def place_print(pixels: Pixels, shape: tuple[int, int], left: int, top: int) -> Floats:
    """Return the ink of a print, from 0 to 1, with its corner at (`left`, `top`) in an empty frame of `shape`."""
    black, white = np.percentile(pixels, (2, 90))
    ink = np.zeros(shape, np.float32)
    target = ink[top:, left:][: pixels.shape[0], : pixels.shape[1]]
    target[:] = np.clip((white - pixels[: target.shape[0], : target.shape[1]]) / max(white - black, 1), 0, 1)
    return ink


def render_layers(rng: Generator, *inks: Floats) -> Pixels:
    """Return the image of layers that each absorb their fraction of the light, with the noise of a sensor."""
    intensity = 250 * np.prod([1 - ink for ink in inks], axis=0)
    return np.asarray(np.rint(intensity + rng.normal(0, 1, intensity.shape)).clip(0, 255), np.uint8)


def generate_grain(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of wood grain, from 0 to 1: warped stripes with the period of ridges."""
    y, x = np.indices(shape)
    angle = rng.uniform(0, np.pi)
    distance = x * np.cos(angle) + y * np.sin(angle) + 14 * sample_smooth_noise(rng, shape, 110)
    return np.asarray(0.5 + 0.5 * np.sin(2 * np.pi * distance / rng.uniform(8, 11)), np.float32)


def generate_guilloche(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of security printing, from 0 to 1: two families of wavy lines."""
    y, x = np.indices(shape)
    wave = rng.uniform(10, 25) * np.sin(2 * np.pi * x / rng.uniform(120, 260))
    period = rng.uniform(8, 11)
    lines = np.sin(2 * np.pi * (y + wave) / period) + 0.6 * np.sin(2 * np.pi * (y - wave) / (1.08 * period))
    return np.asarray(np.clip(0.5 + 0.5 * lines, 0, 1), np.float32)


def generate_knotted_grain(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of wood grain whose lines end and fork, as ridges do at minutiae."""
    y, x = np.indices(shape)
    angle = rng.uniform(0, np.pi)
    phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle) + 25 * sample_smooth_noise(rng, shape, 160)) / 9.5
    for fork_y, fork_x in rng.uniform(0, shape, (shape[0] * shape[1] // _PIXELS_PER_FORK, 2)):
        phase += rng.choice((-1, 1)) * np.arctan2(y - fork_y, x - fork_x)
    return np.asarray(0.5 + 0.5 * np.sin(phase), np.float32)


def generate_rings(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of a turned surface, from 0 to 1: concentric circles, which resemble a whorl."""
    y, x = np.indices(shape) - rng.uniform(0, shape)[:, None, None]
    radius = np.hypot(x, y) + 2 * sample_smooth_noise(rng, shape, 60)
    return np.asarray(0.5 + 0.5 * np.sin(2 * np.pi * radius / rng.uniform(8, 11)), np.float32)


def generate_weave(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of a ribbed fabric, from 0 to 1: uneven threads, crossed by fainter ones."""
    y, x = (axis + 4 * sample_smooth_noise(rng, shape, 70) for axis in np.indices(shape))
    threads = np.sin(2 * np.pi * x / rng.uniform(8, 11)) + 0.4 * np.sin(2 * np.pi * y / rng.uniform(8, 11))
    return np.asarray(np.clip(0.5 + 0.35 * threads + 0.1 * sample_smooth_noise(rng, shape, 6), 0, 1), np.float32)


def generate_brushed_metal(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Return the ink of a brushed surface, from 0 to 1: parallel streaks of random lengths, with false minutiae."""
    noise = rng.standard_normal(shape, np.float32)
    fine, coarse = (cv2.GaussianBlur(noise, (0, 0), sigmaX=16, sigmaY=sigma) for sigma in (1.6, 2.6))
    return np.asarray(np.clip(0.5 + 0.3 * (fine - coarse) / (fine - coarse).std(), 0, 1), np.float32)


def add_minutia_row(minutiae: Minutiae, count: int, y: float, spacing: float) -> Minutiae:
    """Return `minutiae` with a horizontal row of `count` false ones at `y`, as the edge of a scanner gives."""
    row = Minutiae.from_arrays(20 + spacing * np.arange(count), y, np.pi / 2)
    return Minutiae(np.concatenate([minutiae.records, row.records]))
