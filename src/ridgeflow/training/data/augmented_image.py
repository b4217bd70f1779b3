"""A training image with the warp that carries its labels, and the random choices that all augmentations share."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.noise import sample_log_uniform, sample_smooth_noise
from ridgeflow.synthesis.warp import Warp
from ridgeflow.training.data.labels import LabelledPrint
from ridgeflow.types.arrays import Floats, Mask, Pixels

MIN_CONTACT = 0.35  # of `sample_contact_area`, from which a pixel is foreground


@dataclass(frozen=True, eq=False)
class AugmentedImage:
    """`foreground` is the true contact area. `mask` and `other_mask` are simulated examiner's outlines, if any."""

    pixels: Pixels
    source: LabelledPrint
    warp: Warp
    foreground: Mask
    is_latent: bool = False
    light_on_dark: bool = False
    mask: Mask | None = None
    other_mask: Mask | None = None


def sample_rotation(rng: Generator) -> float:
    """Return radians. Examiners and scanners often give a print roughly upright."""
    return rng.normal(0, 0.4) if rng.random() < 0.4 else rng.uniform(-np.pi, np.pi)


def sample_scale(rng: Generator) -> float:
    """Return a factor near 1, or at times the error of a wrong resolution."""
    return sample_log_uniform(rng, 0.7, 1.42) if rng.random() < 0.15 else sample_log_uniform(rng, 0.9, 1.12)


def sample_contact_area(rng: Generator, warp: Warp, severity: float) -> Floats:
    """Return the pressure, 0 to 1: an oval along the finger around the pivot of `warp`, at times cut by an edge."""
    height, width = warp.shape
    y, x = np.ogrid[2 : height + 2 : 4, 2 : width + 2 : 4]
    offset = (x + 1j * y - warp.pivot) * np.exp(1j * (np.angle(warp.similarity) + rng.normal(0, 0.4)))
    radius, aspect = rng.uniform(105, 235) * (1 - 0.25 * severity), rng.uniform(0.68, 1)
    distance = np.hypot(offset.real / aspect, offset.imag * aspect) / radius
    if rng.random() < 0.3:
        across_edge = (offset * np.exp(2j * np.pi * rng.random())).real / radius - rng.uniform(0.1, 0.7)
        distance = np.maximum(distance, 1 + 3 * across_edge)
    distance += sample_smooth_noise(rng, distance.shape, rng.uniform(10, 35)) * rng.uniform(0.02, 0.15)
    contact = np.clip((1 - distance) * sample_log_uniform(rng, 2.5, 15) + 0.5, 0, 1).astype(np.float32)
    return np.asarray(cv2.resize(contact, (width, height)), np.float32)


def sample_outline(rng: Generator, foreground: Mask, probability: float) -> Mask | None:
    """Return an examiner's outline with `probability`: smoother than the contact area, and tighter or looser.

    At times it holds only a part of the print, whose ridges continue beyond it.
    """
    if rng.random() >= probability:
        return None
    outline = np.asarray(blur_mask(foreground, int(rng.integers(3, 45))) > rng.uniform(0.15, 0.7))
    if rng.random() < 0.75 or not outline.any():
        return outline
    rows, columns = np.nonzero(outline)
    index, (y, x) = rng.integers(len(rows)), np.ogrid[: outline.shape[0], : outline.shape[1]]
    offsets = np.abs(y - (rows[index] + rows.mean()) / 2), np.abs(x - (columns[index] + columns.mean()) / 2)
    exponent, radii = rng.choice((2, 8)), rng.uniform(55, 170, 2)  # an ellipse or nearly a rectangle
    return np.asarray(outline & ((offsets[0] / radii[0]) ** exponent + (offsets[1] / radii[1]) ** exponent < 1))


def blur_mask(mask: Mask, size: int) -> Floats:
    """Return the mean of `mask` in windows of `size` pixels a side."""
    return np.asarray(cv2.blur(mask.astype(np.float32), (size, size)), np.float32)
