"""The mixture of training images: latents, other scans of a print, and images without a finger."""

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.backgrounds import generate_background, generate_clutter, generate_periodic_surface
from ridgeflow.synthesis.degradation import degrade_ridges, simulate_camera
from ridgeflow.synthesis.marks import estimate_ink, sample_contact_point, simulate_mark
from ridgeflow.synthesis.noise import sample_log_uniform, sample_smooth_noise, sample_white_noise
from ridgeflow.synthesis.warp import Warp, sample_warp
from ridgeflow.training.data.augmented_image import (
    MIN_CONTACT,
    AugmentedImage,
    blur_mask,
    sample_contact_area,
    sample_outline,
    sample_rotation,
    sample_scale,
)
from ridgeflow.training.data.labels import LabelledDataset, LabelledPrint
from ridgeflow.training.data.latent_augmentation import (
    add_overlays,
    augment_real_latent,
    sample_real_surface,
    simulate_developed_latent,
    simulate_procedural_latent,
)
from ridgeflow.types.arrays import Floats, Mask, Pixels

IMAGE_FRACTIONS = {"real": 0.05, "developed": 0.3, "procedural": 0.33, "background": 0.06, "scan": 0.26}


def sample_image(rng: Generator, dataset: LabelledDataset, size: int) -> AugmentedImage:
    """Return a random image of `size` pixels a side, of a kind in `IMAGE_FRACTIONS`."""
    kind = rng.choice(list(IMAGE_FRACTIONS), p=list(IMAGE_FRACTIONS.values()))
    if kind == "scan":
        return augment_as_scan(rng, dataset, dataset.sample_print(rng), size)
    if kind == "real" and dataset.latents:
        return augment_real_latent(rng, dataset, dataset.sample_latent(rng), size)
    source = dataset.sample_print(rng, prefer_confident=True)
    if kind == "background":
        warp, foreground = sample_warp(rng, (size, size), (0, 0)), np.zeros((size, size), bool)
        return AugmentedImage(sample_background_image(rng, dataset, size), source, warp, foreground, True)
    if kind == "procedural":
        overlapping = [dataset.sample_print(rng, prefer_confident=True)] if rng.random() < 0.25 else []
        return simulate_procedural_latent(rng, [source, *overlapping], size, rng.uniform(0.15, 1.05))
    return simulate_developed_latent(rng, dataset, source, size, rng.uniform(0.15, 1))


def augment_as_scan(rng: Generator, dataset: LabelledDataset, source: LabelledPrint, size: int) -> AugmentedImage:
    """Simulate another scan of `source`: warped, usually degraded, and at times at a low resolution or in 1 bit."""
    centre = rng.uniform(0.25, 0.75, 2) * source.pixels.shape[::-1]
    angle, scale, strain = sample_rotation(rng), sample_scale(rng), rng.uniform(0, 0.06)
    if rng.random() < 0.4:  # no interpolation, so that the sensor's own sharpness is seen too
        centre, angle, scale, strain = centre.round() + 0.5, rng.choice([0, 0, 0, 1, 2, 3]) * np.pi / 2, 1.0, 0.0
    warp = sample_warp(rng, (size, size), (centre[0], centre[1]), angle, scale, strain, rng.random() < 0.5)
    black_level, white_level = map(float, np.percentile(source.pixels[::7, ::7], (2, 95)))
    pixels, foreground = warp.transform_image(source.pixels, white_level), warp.transform_mask(source.region)
    if rng.random() < 0.62:
        ink = np.clip((white_level - pixels.astype(np.float32)) / max(white_level - black_level, 16), 0, 1)
        pixels, foreground = _degrade_scan(rng, dataset, warp, ink, foreground)
    choice = rng.random()
    if choice < 0.07:
        factor = rng.uniform(0.33, 0.7)
        coarse = cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)
    elif choice < 0.19 and foreground.any():
        is_white = pixels > np.percentile(pixels[foreground], rng.uniform(25, 95))
        pixels = cv2.GaussianBlur(is_white * np.uint8(255), (0, 0), rng.uniform(0.8, 1.6))
    is_reversed, mask = rng.random() < 0.04, sample_outline(rng, foreground, 0.15)
    return AugmentedImage(255 - pixels if is_reversed else pixels, source, warp, foreground, False, is_reversed, mask)


def sample_background_image(rng: Generator, dataset: LabelledDataset, size: int) -> Pixels:
    """Return an image without a finger: a surface, often as periodic as ridges, or a platen with a faint residue."""
    shape, choice = (size, size), rng.random()
    if choice < 0.12:
        return simulate_mark(rng, severity=rng.random(), shape=shape).pixels
    if choice < 0.25:
        return simulate_camera(rng, generate_clutter(rng, shape, int(rng.integers(1, 4))), 0)
    if choice < 0.37:
        return simulate_camera(rng, add_overlays(rng, dataset, sample_real_surface(rng, dataset, size, 300)), 0)
    if choice < 0.47:
        platen = (1 - _sample_residue(rng, dataset, size) * sample_log_uniform(rng, 0.008, 0.03)) * rng.uniform(
            200, 255
        )
        return np.rint(platen + sample_white_noise(rng, shape) * rng.uniform(0, 1.5)).clip(0, 255).astype(np.uint8)
    if choice < 0.8:
        texture = generate_periodic_surface(rng, shape)
    else:
        texture = generate_background(rng, shape, 1) if choice < 0.95 else sample_white_noise(rng, shape)
    texture = (texture - texture.mean()) / (texture.std() + 0.01) * sample_log_uniform(rng, 0.04, 0.35)
    return simulate_camera(rng, rng.uniform(0.45, 0.8) + texture, rng.uniform(0, 0.5))


def _degrade_scan(
    rng: Generator, dataset: LabelledDataset, warp: Warp, ink: Floats, foreground: Mask
) -> tuple[Pixels, Mask]:
    """Simulate a dry, wet or scarred finger, a partial touch, and the residue of an earlier finger on the platen."""
    shape, severity, has_residue = warp.shape, rng.uniform(0, 0.75), rng.random() < 0.2
    if has_residue or rng.random() < 0.15:
        contact = sample_contact_area(rng, warp, 0.5)
        ink, foreground = ink * contact, foreground & (contact > MIN_CONTACT)
    ink += (degrade_ridges(rng, ink, severity) - ink) * blur_mask(foreground, 15)
    if has_residue:
        residue = _sample_residue(rng, dataset, len(ink)) * sample_log_uniform(rng, 0.03, 0.2)
        intensity = (1 - ink * rng.uniform(0.6, 1)) * (1 - residue)
    else:
        intensity = 1 - ink * (sample_log_uniform(rng, 0.15, 1) if rng.random() < 0.2 else rng.uniform(0.4, 1))
    intensity *= rng.uniform(0.6, 1.1) * (1 + sample_smooth_noise(rng, shape, 150) * rng.uniform(0, 0.1))
    if rng.random() < 0.25:
        intensity *= generate_clutter(rng, shape, 1)
    if rng.random() < 0.12:
        intensity *= 1 + generate_periodic_surface(rng, shape) * sample_log_uniform(rng, 0.03, 0.35)
    return simulate_camera(rng, intensity, severity * (0.1 if has_residue else 0.6)), foreground


def _sample_residue(rng: Generator, dataset: LabelledDataset, size: int) -> Floats:
    source = dataset.sample_print(rng, prefer_confident=True)
    warp = sample_warp(rng, (size, size), sample_contact_point(rng, source), rng.normal(0, 0.5))
    warp = warp.move_pivot(warp.pivot + complex(*rng.normal(0, size / 5, 2)))
    return estimate_ink(rng, source, warp) * blur_mask(warp.transform_mask(source.region), 15)
