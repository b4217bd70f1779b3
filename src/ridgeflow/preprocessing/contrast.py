"""Local contrast normalization, which gives the input of the networks and of the Gabor filters."""

from dataclasses import dataclass

import cv2
import numpy as np

from ridgeflow.types.arrays import Array, Floats, Pixels
from ridgeflow.types.precision import evaluate_in_float64

# The networks were trained on these values, so they are not parameters.
STRIDE = 4  # pixels per position of a network's input
PADDING_MULTIPLE = 32  # pixels per position of a network's coarsest level
_KERNEL_SIZE = (11, 11)  # pixels; about one ridge period, so that a pen stroke affects little beside it
_KERNEL_AREA = _KERNEL_SIZE[0] * _KERNEL_SIZE[1]  # at most 128, so that a sum of grey levels fits in int16
_CONTRAST_FLOOR = 1.0  # grey levels; prevents amplifying the noise of a blank background
_CLIP_LIMIT = 2.5  # mean absolute deviations
_LOG_CONTRAST_SCALE = 5


@dataclass(frozen=True, eq=False)
class NormalizedImage:
    """An image with its local mean and contrast separated out.

    Attributes
    ----------
    detail : float32 array, shape (height, width)
        From -1 (light) to 1 (dark), zero-padded to a multiple of 32 pixels.
    tone : float32 array, shape (2, height / 4, width / 4)
        The local brightness and the logarithm of the local contrast, scaled to about -1 to 1.
    """

    detail: Floats
    tone: Floats

    def exceeds_contrast(self, min_contrast: float, step: int) -> Array:
        """Return whether the mean absolute deviation exceeds `min_contrast` grey levels, every `step` pixels."""
        threshold = np.log(min_contrast + _CONTRAST_FLOOR) / _LOG_CONTRAST_SCALE
        return np.asarray(self.tone[1, :: step // STRIDE, :: step // STRIDE] > threshold)


def normalize_contrast(pixels: Pixels) -> NormalizedImage:
    """Subtract the local mean and divide by the local mean absolute deviation.

    Parameters
    ----------
    pixels : uint8 array, shape (height, width)
        An image at 500 dpi.

    Returns
    -------
    NormalizedImage
    """
    height, width = pixels.shape
    # Integer sums are the same on every CPU. Each box filter multiplies the unit by the kernel's area.
    sums = np.asarray(cv2.boxFilter(pixels, cv2.CV_16U, _KERNEL_SIZE, normalize=False)).view(np.int16)
    residual = sums - pixels * np.int16(_KERNEL_AREA)
    deviations = cv2.boxFilter(np.abs(residual).view(np.uint16), cv2.CV_32S, _KERNEL_SIZE, normalize=False)
    contrast = deviations.astype(np.float32)
    contrast += np.float32(_CONTRAST_FLOOR * _KERNEL_AREA**2)
    detail = np.zeros((height + -height % PADDING_MULTIPLE, width + -width % PADDING_MULTIPLE), np.float32)
    np.divide(residual * np.float32(_KERNEL_AREA / _CLIP_LIMIT), contrast, out=detail[:height, :width])
    tone = np.zeros((2, detail.shape[0] // STRIDE, detail.shape[1] // STRIDE), np.float32)
    centres = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
    row_count, column_count = sums[centres].shape
    tone[0, :row_count, :column_count] = sums[centres] / (128 * _KERNEL_AREA) - 1
    log_contrast = evaluate_in_float64(np.log, contrast[centres] / _KERNEL_AREA**2)
    tone[1, :row_count, :column_count] = log_contrast / _LOG_CONTRAST_SCALE
    return NormalizedImage(np.clip(detail, -1, 1, out=detail), tone)


def space_to_depth(plane: Array, block_size: int) -> Array:
    """Rearrange a (height, width) plane to (block_size ** 2, height / block_size, width / block_size)."""
    row_count, column_count = (side // block_size for side in plane.shape)
    blocks = plane.reshape(row_count, block_size, column_count, block_size).transpose(1, 3, 0, 2)
    return blocks.reshape(block_size * block_size, row_count, column_count)


def depth_to_space(channels: Array, block_size: int) -> Array:
    """Invert `space_to_depth`."""
    _, row_count, column_count = channels.shape
    plane = np.empty((row_count * block_size, column_count * block_size), channels.dtype)
    for index, channel in enumerate(channels):
        plane[index // block_size :: block_size, index % block_size :: block_size] = channel
    return plane
