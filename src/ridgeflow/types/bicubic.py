"""Bicubic resizing with the same result on every CPU. OpenCV's differs by a grey level between instruction sets."""

import numpy as np

from ridgeflow.types.arrays import Array, Floats, Pixels

_KEYS_PARAMETER = -0.75  # the slope of the cubic kernel at a distance of one pixel, as in OpenCV
_STRIP_HEIGHT = 128  # output rows; bounds the size of the float32 buffers


def resize_bicubic(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Resize `pixels` to `shape` (height, width), replicating the border."""
    (rows, row_weights), (columns, column_weights) = map(_compute_taps, pixels.shape, shape)
    resized = np.empty(shape, np.uint8)
    for top in range(0, shape[0], _STRIP_HEIGHT):
        strip = slice(top, top + _STRIP_HEIGHT)
        transposed = _combine_rows(pixels, rows[:, strip], row_weights[:, strip]).T.copy()
        resized[strip] = np.rint(_combine_rows(transposed, columns, column_weights)).clip(0, 255).T
    return resized


def _compute_taps(source_size: int, target_size: int) -> tuple[Array, Floats]:
    """Return the source indices and the weights of each target position, both of shape (4, target_size)."""
    positions = (np.arange(target_size) + 0.5) * (source_size / target_size) - 0.5
    indices = np.floor(positions).astype(np.intp) + np.arange(-1, 3)[:, None]
    distances = np.abs(indices - positions)
    inner = ((_KEYS_PARAMETER + 2) * distances - (_KEYS_PARAMETER + 3)) * distances * distances + 1
    outer = _KEYS_PARAMETER * (((distances - 5) * distances + 8) * distances - 4)
    return indices.clip(0, source_size - 1), np.where(distances <= 1, inner, outer).astype(np.float32)


def _combine_rows(plane: Array, indices: Array, weights: Floats) -> Floats:
    return np.asarray((plane[indices] * weights[..., None]).sum(axis=0))
