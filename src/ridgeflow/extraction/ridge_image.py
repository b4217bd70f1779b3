"""Sampling a latent's contrast-normalized pixels as a ridge image, which the reranker compares with a candidate."""

import cv2
import numpy as np

from ridgeflow.types.arrays import Array, Floats, Mask
from ridgeflow.types.ridge_image import SAMPLE_SPACING, pack_samples
from ridgeflow.types.texture import CELL_SIZE

# The reranker was trained with these values.
_ANTI_ALIASING_FILTER = (np.sinc(np.arange(-7, 8) / SAMPLE_SPACING) * np.hanning(19)[2:-2]).astype(np.float32)
_ANTI_ALIASING_FILTER /= _ANTI_ALIASING_FILTER.sum()
_HIGH_PASS_SIGMA, _GAIN_SIGMA = 1.6, 3.0  # samples
_MIN_AMPLITUDE = 0.02  # keeps the noise of a blank surface from being amplified


def sample_ridge_image(detail: Floats, foreground: Mask) -> Array:
    """Keep the band of the ridge frequencies, normalize its local amplitude and quantize it.

    Parameters
    ----------
    detail : float32 array, at least of the shape of `foreground`
        `NormalizedImage.detail`.
    foreground : bool array, shape (height, width)

    Returns
    -------
    uint32 array, shape (height // CELL_SIZE, width // CELL_SIZE)
        See `types.ridge_image`.
    """
    height, width = (side - side % CELL_SIZE for side in foreground.shape)
    # In float64, the last bits that depend on the CPU are too small to change a quantized sample.
    filtered = cv2.sepFilter2D(detail.astype(np.float64), -1, _ANTI_ALIASING_FILTER, _ANTI_ALIASING_FILTER)
    samples = filtered[SAMPLE_SPACING // 2 : height : SAMPLE_SPACING, SAMPLE_SPACING // 2 : width : SAMPLE_SPACING]
    samples = samples - cv2.GaussianBlur(samples, (0, 0), _HIGH_PASS_SIGMA)
    amplitude = np.sqrt(cv2.GaussianBlur(samples * samples, (0, 0), _GAIN_SIGMA)) + _MIN_AMPLITUDE
    is_foreground = foreground[CELL_SIZE // 2 : height : CELL_SIZE, CELL_SIZE // 2 : width : CELL_SIZE]
    return np.asarray(pack_samples(samples / amplitude) * is_foreground, "<u4")
