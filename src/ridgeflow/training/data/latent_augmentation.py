"""Training latents: real ones distorted, prints developed on real surfaces, and wholly procedural ones.

Intensities run from 0 (black) to 1. `severity` runs from 0 (nearly a scan) to 1 (barely visible).
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.backgrounds import generate_background, generate_clutter, generate_periodic_surface
from ridgeflow.synthesis.degradation import apply_blots, apply_creases, apply_smear, degrade_ridges, simulate_camera
from ridgeflow.synthesis.development import develop_with_ninhydrin, develop_with_powder
from ridgeflow.synthesis.marks import estimate_ink, sample_contact_point, simulate_fading, simulate_mark
from ridgeflow.synthesis.noise import sample_log_uniform, sample_smooth_noise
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
from ridgeflow.training.data.teacher import NO_RIDGE_LEVEL
from ridgeflow.types.arrays import Array, Floats

_TONAL_REVERSAL_PROBABILITY = 0.1


def augment_real_latent(rng: Generator, dataset: LabelledDataset, latent: LabelledPrint, size: int) -> AugmentedImage:
    """Warp a real latent and add clutter. Its surface continues beyond its borders."""
    assert latent.surface is not None
    warp = _sample_latent_warp(rng, latent, size, 50, sample_rotation(rng))
    inside = warp.transform_image(np.ones(latent.pixels.shape, np.uint8))
    weight = blur_mask(cv2.erode(inside, np.ones((9, 9), np.uint8)) > 0, 7)
    intensity: Floats = weight * warp.transform_image(latent.pixels) + (1 - weight) * warp.transform_tiled(
        latent.surface.pixels
    )
    intensity = add_overlays(rng, dataset, intensity * (rng.uniform(0.7, 1.1) / 255))
    return _photograph_latent(rng, intensity, latent, warp, warp.transform_mask(latent.region), rng.uniform(0, 0.4))


def simulate_developed_latent(
    rng: Generator, dataset: LabelledDataset, source: LabelledPrint, size: int, severity: float
) -> AugmentedImage:
    """Simulate a latent of `source`, developed with ninhydrin or powder, on the surface of a real latent."""
    angle, scale, strain = sample_rotation(rng), 1.04 * sample_scale(rng), rng.uniform(0.02, 0.08)
    warp = sample_warp(rng, (size, size), sample_contact_point(rng, source), angle, scale, strain, rng.random() < 0.5)
    warp = warp.move_pivot(warp.pivot + complex(*rng.uniform(-1, 1, 2)) * (20 + max(size - 300, 0) * 0.3))
    ink, printed = _develop_ridges(rng, source, warp, severity), blur_mask(warp.transform_mask(source.region), 11)
    compose = _replace_real_ridges if dataset.latents and rng.random() < 0.4 else _deposit_on_surface
    intensity, contact = compose(rng, dataset, warp, ink, printed, severity)
    intensity = add_overlays(rng, dataset, intensity)
    return _photograph_latent(rng, intensity, source, warp, contact > MIN_CONTACT, rng.uniform(0, 0.5) * severity)


def simulate_procedural_latent(
    rng: Generator, sources: Sequence[LabelledPrint], size: int, severity: float
) -> AugmentedImage:
    """Call `simulate_mark` for the first of `sources`, overlapped by the second if there is one."""
    is_overlapped, scale = len(sources) > 1, sample_scale(rng)
    severity *= 0.75 if is_overlapped else 1
    latent = simulate_mark(rng, *sources, severity=severity, shape=(size, size), scale=scale, may_mirror=True)
    contact = latent.touches[0]
    mask = sample_outline(rng, contact.mask, 1 if is_overlapped else 0.35)
    other_mask = sample_outline(rng, latent.touches[-1].mask, 0.85 * is_overlapped)
    return AugmentedImage(
        latent.pixels, sources[0], contact.warp, contact.mask, True, latent.light_on_dark, mask, other_mask
    )


def sample_real_surface(rng: Generator, dataset: LabelledDataset, size: int, offset_sigma: float) -> Floats:
    """Return a real latent without its ridges, about `offset_sigma` pixels off centre; procedural if there is none."""
    if not dataset.latents:
        return generate_background(rng, (size, size), 0.5)
    latent = dataset.sample_latent(rng)
    assert latent.surface is not None
    warp = _sample_latent_warp(rng, latent, size, offset_sigma, rng.uniform(0, 2 * np.pi))
    return np.asarray(warp.transform_tiled(latent.surface.pixels) * np.float32(1 / 255))


def add_overlays(rng: Generator, dataset: LabelledDataset, intensity: Floats) -> Floats:
    """At times multiply `intensity` by a second real surface, by a periodic one, and by dark or light clutter."""
    size = len(intensity)
    if rng.random() < 0.35:
        surface = sample_real_surface(rng, dataset, size, 300).clip(0)
        intensity = intensity * (surface / max(1.15 * float(surface.mean()), 0.1) + 0.02) ** rng.uniform(0.3, 1)
    if rng.random() < 0.1:
        intensity = intensity * (1 + generate_periodic_surface(rng, (size, size)) * sample_log_uniform(rng, 0.02, 0.15))
    if rng.random() < 0.4:
        clutter = generate_clutter(rng, (size, size), int(rng.integers(1, 3)))
        intensity = intensity * clutter if rng.random() < 0.85 else 1 - (1 - intensity) * clutter
    return intensity


def _sample_latent_warp(rng: Generator, latent: LabelledPrint, size: int, offset_sigma: float, angle: float) -> Warp:
    y, x = 8 * np.mean(np.nonzero(latent.region[::8, ::8]), axis=1) + rng.normal(0, offset_sigma, 2)
    scale, strain = sample_log_uniform(rng, 0.82, 1.2), rng.uniform(0, 0.09)
    return sample_warp(rng, (size, size), (x, y), angle, scale, strain, rng.random() < 0.5)


def _develop_ridges(rng: Generator, source: LabelledPrint, warp: Warp, severity: float) -> Floats:
    ink = estimate_ink(rng, source, warp)
    if rng.random() < 0.65:  # towards the labelled ridges, which lack the flaws of the source's own sensor
        ridges = warp.transform_image(source.ridges, NO_RIDGE_LEVEL) * np.float32(1 / 255)
        ink += (cv2.GaussianBlur(ridges, (0, 0), rng.uniform(0.6, 1.4)) - ink) * rng.uniform(0.5, 1)
    widening = sample_smooth_noise(rng, ink.shape, rng.uniform(50, 200)) * rng.uniform(0, 0.15)
    ink = np.clip((ink + widening + rng.uniform(-0.18, 0.22) - 0.5) * rng.uniform(1, 1.9) + 0.5, 0, 1)
    for apply_effect, probability in ((apply_smear, 0.35), (apply_creases, 0.25), (apply_blots, 0.25)):
        if rng.random() < probability:
            ink = apply_effect(rng, ink, severity).astype(np.float32)
    develop = (develop_with_ninhydrin, develop_with_powder, degrade_ridges)[rng.choice(3, p=(0.33, 0.52, 0.15))]
    return develop(rng, ink, severity)


def _replace_real_ridges(
    rng: Generator, dataset: LabelledDataset, warp: Warp, ink: Floats, printed: Floats, severity: float
) -> tuple[Floats, Floats]:
    """Give `ink` the outline, the shading and the ridge amplitude of a real latent. Return intensity and contact."""
    latent = dataset.sample_latent(rng)
    assert latent.surface is not None
    surface_warp = _sample_latent_warp(rng, latent, len(ink), 10, rng.uniform(0, 2 * np.pi)).move_pivot(warp.pivot)
    contact = blur_mask(surface_warp.transform_mask(latent.region), int(rng.integers(9, 45))) * printed
    detail = ink - cv2.GaussianBlur(ink, (0, 0), 6)
    detail /= np.sqrt((detail**2 * contact).sum() / (contact.sum() + 1)) + 0.02
    detail *= sample_log_uniform(rng, 0.9, 2.0) * (1.3 - 0.5 * severity)
    surface, amplitude = map(surface_warp.transform_tiled, latent.surface)
    return np.clip((surface - detail * contact * amplitude) / 255, 0, 1), contact


def _deposit_on_surface(
    rng: Generator, dataset: LabelledDataset, warp: Warp, ink: Floats, printed: Floats, severity: float
) -> tuple[Floats, Floats]:
    """Absorb light by the Beer-Lambert law within a random contact area. Return intensity and contact."""
    shape = warp.shape
    is_real = rng.random() < 0.8
    intensity = (
        sample_real_surface(rng, dataset, len(ink), 200) if is_real else generate_background(rng, shape, severity)
    )
    intensity += (rng.uniform(0.6, 0.95) - intensity) * rng.uniform(0, 0.6)
    contact = sample_contact_area(rng, warp, severity) * printed
    stain = rng.uniform(0, 0.6) * (rng.random() < 0.6)  # of the valleys too
    deposit = (ink * simulate_fading(rng, shape, 0.8 * severity) + stain) * contact
    if rng.random() < 0.15:  # a faint second touch
        other = dataset.sample_print(rng, prefer_confident=True)
        other_warp = sample_warp(rng, shape, sample_contact_point(rng, other), rng.uniform(0, 2 * np.pi))
        other_warp = other_warp.move_pivot(warp.pivot + rng.uniform(120, 330) * np.exp(2j * np.pi * rng.random()))
        other_contact = other_warp.transform_mask(other.region) * sample_contact_area(rng, other_warp, 1)
        deposit += estimate_ink(rng, other, other_warp) * other_contact * rng.uniform(0.1, 0.35)
    density = np.exp(sample_smooth_noise(rng, shape, rng.uniform(50, 160)) * rng.uniform(0.1, 0.6))
    density *= sample_log_uniform(rng, 0.4, 1.8) * (1 - 0.55 * severity)
    return intensity * np.exp(-deposit * density), contact


def _photograph_latent(
    rng: Generator, intensity: Floats, source: LabelledPrint, warp: Warp, foreground: Array, severity: float
) -> AugmentedImage:
    is_reversed = rng.random() < _TONAL_REVERSAL_PROBABILITY
    pixels = simulate_camera(rng, (1 - intensity if is_reversed else intensity).astype(np.float32), severity)
    return AugmentedImage(pixels, source, warp, foreground, True, is_reversed, sample_outline(rng, foreground, 0.4))
