"""Simulated colour photographs of a fingertip, rendered from its scan."""

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.degradation import apply_creases
from ridgeflow.synthesis.marks import Source, estimate_ink
from ridgeflow.synthesis.noise import sample_blob_mask, sample_log_uniform, sample_smooth_noise, sample_white_noise
from ridgeflow.synthesis.warp import sample_warp
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels

_SKIN_SHAPE = 640, 512  # pixels at 500 dpi of the unrolled skin
_FRAME_SHAPE = 640, 448  # pixels at 500 dpi of the photograph
_SKIN_COLOURS = np.array([(232, 165, 150), (200, 120, 115), (150, 95, 75)], np.float32)  # RGB, light to dark


def simulate_photograph(rng: Generator, source: Source) -> Pixels:
    """Render `source` as the relief of a fingertip, which is mirrored relative to a scan.

    The curvature, the roll about the finger's axis, the light, the focus and the noise are random.

    Parameters
    ----------
    rng : Generator
    source : Source
        An upright print.

    Returns
    -------
    uint8 array, shape (height, width, 3)
        RGB, at 550 to 750 dpi, with the fingertip pointing along a random axis.
    """
    skin_x, skin_y, depth, is_skin = _sample_geometry(rng)
    relief = cv2.remap(_sample_relief(rng, source), skin_x, skin_y, cv2.INTER_LINEAR)
    light = rng.uniform(0.3, 1.5) * np.exp(2j * np.pi * rng.random())
    slope_x, slope_y = (cv2.Sobel(relief, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    # Valleys are in shadow, and oblique light adds the slope, which shifts the apparent ridges.
    detail = relief + float(light.real) * slope_x + float(light.imag) * slope_y
    defocus = np.maximum(1 - depth, sample_blob_mask(rng, _FRAME_SHAPE, 200, rng.uniform(0.5, 1.5)))
    detail += defocus * (cv2.GaussianBlur(detail, (0, 0), rng.uniform(1.5, 3)) - detail)
    detail += sample_smooth_noise(rng, _FRAME_SHAPE, rng.uniform(2, 4)) * sample_log_uniform(rng, 0.05, 0.2)
    shading = (0.65 + 0.35 * depth) * (1 + 0.04 * sample_smooth_noise(rng, _FRAME_SHAPE, 150))
    intensity = shading * (1 + sample_log_uniform(rng, 0.08, 0.25) * detail)
    skin_colour = (rng.dirichlet(np.ones(len(_SKIN_COLOURS))) @ _SKIN_COLOURS).astype(np.float32)
    background = (rng.uniform(40, 200) * rng.uniform((0.85, 1, 0.9), (1, 1.1, 1.15))).astype(np.float32)
    colours = np.where(is_skin[..., None], intensity[..., None] * skin_colour, background)
    colours += sample_white_noise(rng, _FRAME_SHAPE)[..., None] * rng.uniform(0.5, 2.5)
    zoom = rng.uniform(1.1, 1.5)
    pixels = cv2.resize(colours.clip(0, 255).astype(np.uint8), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(np.rot90(pixels, int(rng.integers(4))), np.uint8)


def _sample_geometry(rng: Generator) -> tuple[Floats, Floats, Floats, Mask]:
    """Project a cylinder with a rounded end.

    Returns
    -------
    skin_x, skin_y, depth, is_skin : arrays of `_FRAME_SHAPE`
        The position on the unrolled skin, the cosine between the surface normal and the view, and the silhouette.
    """
    half_width, curvature_ratio = rng.uniform(145, 185), rng.uniform(1.05, 1.5)
    radius, tip_y = curvature_ratio * half_width, half_width + rng.uniform(20, 60)
    y, x = np.indices(_FRAME_SHAPE, np.float32)
    x -= _FRAME_SHAPE[1] / 2
    y -= tip_y
    x *= 1 + rng.normal(0, 1.5e-4) * y  # perspective
    distal = np.minimum(y, 0)
    sine = np.hypot(x, distal) / radius

    def compute_arc_length(offsets: Array) -> Array:
        return np.asarray(radius * np.arcsin(np.clip(offsets / radius, -1, 1)))

    skin_x = compute_arc_length(x) + (_SKIN_SHAPE[1] / 2 + rng.normal(0, 25))
    skin_y = y - distal + compute_arc_length(distal) + (_SKIN_SHAPE[0] / 2 - rng.uniform(20, 80))
    return skin_x, skin_y, np.sqrt(np.clip(1 - sine**2, 0, 1)), sine < 1 / curvature_ratio


def _sample_relief(rng: Generator, source: Source) -> Floats:
    """Return the mirrored height of the skin, from -0.5 to 0.5; 0 where `source` has no ridges."""
    centre_y, centre_x = np.argwhere(source.region[::4, ::4]).mean(axis=0) * 4
    warp = sample_warp(rng, _SKIN_SHAPE, (centre_x, centre_y), rng.normal(0, 0.1), mirrored=True)
    ink = apply_creases(rng, estimate_ink(rng, source, warp), rng.uniform(0, 0.4))
    detail = cv2.GaussianBlur(ink, (0, 0), 0.8) - cv2.blur(ink, (21, 21))
    return np.asarray(detail.clip(-0.5, 0.5) * warp.transform_mask(source.region), np.float32)
