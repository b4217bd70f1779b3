"""Foreground masks: from a user's image or polygon to a boolean array at 500 dpi."""

from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.arrays import Mask
from ridgeflow.types.errors import InputError
from ridgeflow.types.image import FingerImage, resample

_MAX_VERTEX_COORDINATE = 1 << 20  # pixels; far outside any image, and within the range of int32


def fill_polygon(vertices: ArrayLike, shape: tuple[int, ...]) -> Mask:
    """Rasterize a polygon.

    Parameters
    ----------
    vertices : array_like, shape (n, 2)
        Positions x, y in pixels. They are rounded, and may lie outside the image.
    shape : (int, int)
        The height and width of the result.

    Returns
    -------
    ndarray of bool
        True inside the polygon and on its edges.
    """
    import cv2  # deferred for start-up time

    mask = np.zeros(shape, np.uint8)
    clipped = np.clip(vertices, -_MAX_VERTEX_COORDINATE, _MAX_VERTEX_COORDINATE)
    cv2.fillPoly(mask, [clipped.round().astype(np.int32)], (1,))
    return mask.view(np.bool_)


def build_working_mask(
    mask: ArrayLike | FingerImage | None, image: FingerImage, may_be_empty: bool = False
) -> Mask | None:
    """Convert a user's mask of `image` to the working resolution.

    Parameters
    ----------
    mask : array_like, FingerImage or None
        An array or image of the same size as `image`, which is foreground where it exceeds half its maximum; or a
        polygon of three or more vertices x, y.
    image : FingerImage
    may_be_empty : bool
        Whether to accept a mask without foreground.

    Returns
    -------
    ndarray of bool, shape ``image.working_shape``, or None if `mask` is None
    """
    if mask is None:
        return None
    if isinstance(mask, str | PathLike):
        raise InputError(f"{image.name}: the mask {mask!s} is a path; read it with read_mask first")
    try:
        values = np.asarray_chkfinite(mask.pixels if isinstance(mask, FingerImage) else mask, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{image.name}: the mask must be an array of finite numbers or booleans") from error
    if values.ndim < 2 or 0 in values.shape[2:]:
        raise InputError(f"{image.name}: the mask must be an image or a polygon, not an array of shape {values.shape}")
    height, width = image.pixels.shape
    if values.shape[:2] == (height, width):
        levels = values.reshape(height, width, -1)[..., :3].max(axis=2)
        foreground = levels > levels.max() / 2
    elif values.ndim == 2 and values.shape[1] == 2 and len(values) >= 3:
        foreground = fill_polygon(values, (height, width))
    else:
        size = " x ".join(map(str, values.shape[1::-1]))
        raise InputError(f"{image.name}: the mask is {size} but the image is {width} x {height}")
    working_mask = resample(foreground * np.uint8(255), image.working_shape) > 127
    if not (may_be_empty or working_mask.any()):
        raise InputError(f"{image.name}: the mask is empty")
    return working_mask


def downsample_mask(mask: Mask, step: int, min_coverage: float = 0.5) -> Mask:
    """Return the cells of `step` x `step` pixels whose fraction of foreground in `mask` exceeds `min_coverage`."""
    import cv2  # deferred for start-up time

    height, width = mask.shape
    padded = np.pad(mask, ((0, -height % step), (0, -width % step)), "edge").astype(np.float32)
    size = padded.shape[1] // step, padded.shape[0] // step
    return np.asarray(cv2.resize(padded, size, interpolation=cv2.INTER_AREA) > min_coverage)


def dilate_mask(mask: Mask, size: int) -> Mask:
    """Dilate `mask` with a square of `size` elements a side."""
    import cv2  # deferred for start-up time

    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((size, size), np.uint8)) > 0)
