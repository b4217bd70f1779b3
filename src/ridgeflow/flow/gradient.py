"""Ridge flow from grey-level gradients, in two stages (Jiang 2006, section II-A)."""

from functools import cache

import cv2
import numpy as np

from ridgeflow.types.angles import halve_doubled_angle
from ridgeflow.types.arrays import Floats, Pixels
from ridgeflow.types.flow_field import FlowField

BLOCK = 9  # pixels a side, as in the paper
_WINDOW_SIZES = (3, 5, 7)  # blocks a side; the paper's q
_SUFFICIENT_ANISOTROPY = 0.7  # above it a window does not grow; chosen on the training prints
# The band-pass filter removes scanner lines, compression noise and smudges, whose gradients exceed those of faint
# ridges. Its gain is a Gaussian of the logarithm of the period. The values were chosen on the training prints.
_PASSBAND_PERIOD, _PASSBAND_SIGMA = 10.0, 0.3  # pixels; natural logarithm
_BANDPASS_KERNEL_SIZE = 41  # pixels
_NOISE_ENERGY = 4.0  # squared Sobel response to about one grey level of noise; makes blank paper isotropic


def estimate_gradient_flow(pixels: Pixels) -> FlowField:
    """Average the block orientations over a window that grows where they disagree.

    Parameters
    ----------
    pixels : uint8 array, shape (height, width)
        An image at 500 dpi.

    Returns
    -------
    FlowField
        On cells of `BLOCK` pixels. `strength` is the anisotropy, and `region` is the whole image.
    """
    block_vectors = compute_block_vectors(pixels)
    vectors = cv2.blur(block_vectors, (_WINDOW_SIZES[0], _WINDOW_SIZES[0]))
    anisotropy = np.hypot(vectors[..., 0], vectors[..., 1])
    for size in _WINDOW_SIZES[1:]:
        wider_vectors = cv2.blur(block_vectors, (size, size))
        wider_anisotropy = np.hypot(wider_vectors[..., 0], wider_vectors[..., 1])
        # A wider window raises the anisotropy in noise, but not at high curvature, which it would only blur.
        is_improved = (anisotropy < _SUFFICIENT_ANISOTROPY) & (wider_anisotropy > anisotropy)
        vectors[is_improved], anisotropy[is_improved] = wider_vectors[is_improved], wider_anisotropy[is_improved]
    angles = halve_doubled_angle(vectors[..., 0], vectors[..., 1])
    return FlowField(angles, BLOCK, anisotropy, np.ones(anisotropy.shape, bool))


def compute_block_vectors(pixels: Pixels) -> Floats:
    """Return the first stage, as [row, column, 2]: each block's doubled-angle vector, of length its anisotropy."""
    ridges = cv2.filter2D(pixels.astype(np.float32), cv2.CV_32F, _build_bandpass_kernel())
    gx, gy = cv2.Sobel(ridges, cv2.CV_32F, 1, 0), cv2.Sobel(ridges, cv2.CV_32F, 0, 1)
    xx, yy, xy = compute_block_means(gx * gx), compute_block_means(gy * gy), compute_block_means(gx * gy)
    return np.asarray(np.dstack([yy - xx, 2 * xy]) / (xx + yy + _NOISE_ENERGY)[..., None], np.float32)


def compute_block_means(plane: Floats) -> Floats:
    """Return the mean of a float32 image over each block. Partial blocks are padded by reflection."""
    height, width = plane.shape
    padded = cv2.copyMakeBorder(plane, 0, -height % BLOCK, 0, -width % BLOCK, cv2.BORDER_REFLECT)
    size = padded.shape[1] // BLOCK, padded.shape[0] // BLOCK
    return np.asarray(cv2.resize(padded, size, interpolation=cv2.INTER_AREA), np.float32)


@cache
def _build_bandpass_kernel() -> Floats:
    """Return the isotropic log-Gabor kernel, whose sum is 0."""
    frequencies = np.fft.fftfreq(_BANDPASS_KERNEL_SIZE)
    radii = np.maximum(np.hypot(frequencies, frequencies[:, None]), 1e-9)
    gains = np.exp(-0.5 * (np.log(radii * _PASSBAND_PERIOD) / _PASSBAND_SIGMA) ** 2)
    return np.fft.fftshift(np.fft.ifft2(gains).real).astype(np.float32)
