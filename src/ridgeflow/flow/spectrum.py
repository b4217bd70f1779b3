"""Local Fourier analysis: the power around each block, by ridge frequency and orientation."""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ridgeflow.flow.blocks import BLOCK, LEVEL_ANGLES, LEVELS
from ridgeflow.types.arrays import Floats, Mask, Pixels

FREQUENCIES = np.linspace(1 / 15, 1 / 5.5, 10, dtype=np.float32)  # cycles per pixel: all human ridges at 500 dpi
_SHADING_SIGMA = 2.5  # pixels; with more, smudges give the spectral peak. Chosen on real training latents.
_BIN_WIDTH = 1 / 64  # cycles per pixel between the bins of the transform
_MAX_BIN = 12  # bins on each side of zero; covers the highest of `FREQUENCIES`
_BATCH_SIZE = 256  # blocks per matrix product, so that they stay in the processor's cache


def remove_shading(pixels: Pixels) -> Floats:
    """Return an image at 500 dpi minus its Gaussian low-pass, in grey levels."""
    grey = pixels.astype(np.float32)
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), _SHADING_SIGMA))


def compute_local_spectra(image: Floats, blocks: Mask, window: float) -> Floats:
    """Compute the polar power spectrum around each selected block.

    Parameters
    ----------
    image : float32 array, shape (height, width)
    blocks : bool array
        The blocks of `BLOCK` pixels to analyse.
    window : float
        The sigma of the Gaussian analysis window, in pixels.

    Returns
    -------
    float32 array, shape (block_count, len(FREQUENCIES), LEVELS)
        A level is the orientation of the ridges, not of their wave vector. A sinusoid of amplitude 2 peaks at 1.
    """
    basis_x, basis_y = _build_fourier_bases(window)
    size, polar_matrix = len(basis_x), _build_polar_matrix()
    margin = (size - BLOCK) // 2
    padded = cv2.copyMakeBorder(image, margin, size, margin, size, cv2.BORDER_CONSTANT, value=0)
    patches = sliding_window_view(padded, (size, size))[::BLOCK, ::BLOCK]
    rows, columns = np.nonzero(blocks)
    spectra = np.empty((len(rows), len(FREQUENCIES) * LEVELS), np.float32)
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        # Only a tenth of the frequencies can be ridges, so two small matrix products are faster than a full FFT.
        row_spectra = (patches[rows[batch], columns[batch]].reshape(-1, size) @ basis_x).view(np.complex64)
        coefficients = row_spectra.reshape(-1, size, _MAX_BIN + 1).transpose(0, 2, 1).reshape(-1, size) @ basis_y
        power = coefficients.real**2 + coefficients.imag**2
        spectra[batch] = power.reshape(-1, len(polar_matrix)) @ polar_matrix
    return spectra.reshape(-1, len(FREQUENCIES), LEVELS)


@cache
def _build_fourier_bases(sigma: float) -> tuple[Floats, Floats]:
    """Return windowed bases as [pixel, bin]: for x the bins from zero up, as real pairs, and for y all bins."""
    size = 2 * max(round(2.4 * sigma), BLOCK // 2)
    offsets = np.arange(size) - (size - 1) / 2
    taper = np.exp(-0.5 * (offsets / sigma) ** 2)
    phases = 2 * np.pi * _BIN_WIDTH * np.outer(offsets, np.arange(-_MAX_BIN, _MAX_BIN + 1))
    basis = (np.exp(-1j * phases) * (taper / taper.sum())[:, None]).astype(np.complex64)
    return np.ascontiguousarray(basis[:, _MAX_BIN:]).view(np.float32), basis


@cache
def _build_polar_matrix() -> Floats:
    """Return the matrix that interpolates a half plane of power, [x, y], at every frequency and level."""
    x = np.outer(FREQUENCIES, np.sin(LEVEL_ANGLES)).ravel() / _BIN_WIDTH
    y = np.outer(FREQUENCIES, np.cos(LEVEL_ANGLES)).ravel() / _BIN_WIDTH
    weights_x = np.maximum(1 - np.abs(np.arange(_MAX_BIN + 1)[:, None] - x), 0)
    weights_y = np.maximum(1 - np.abs(np.arange(-_MAX_BIN, _MAX_BIN + 1)[:, None] - y), 0)
    return np.asarray((weights_x[:, None] * weights_y).reshape(-1, len(x)), np.float32)
