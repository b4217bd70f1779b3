"""Separation of a scan from a much fainter layer, such as the residue of an earlier finger on the platen."""

from dataclasses import replace

import cv2
import numpy as np

from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, FlowPrediction
from ridgeflow.types.arrays import Array, Mask, Pixels
from ridgeflow.types.errors import NoRidgesError

_KERNEL_SIZE = (11, 11)  # pixels; about one ridge period
_MEDIAN_SIZE = 25  # pixels; removes ridges
_BACKGROUND_PERCENTILE = 85  # of the local brightness
_MIN_RIDGE_STRENGTH = 0.6  # flow strength of a cell that shows ridges
_DOMINANT_CELL_COUNT = 120  # flow cells; the strongest ridge area of this size stands for the dominant print
# Fractions of the dominant print's amplitude: below the first a layer is detected, and below the second it is erased.
_DETECTION_RATIO, _REMOVAL_RATIO = 0.18, 0.3
_EDGE_KERNEL = np.ones((11, 11), np.uint8)  # flow cells; faint ridges this near the dominant print are its own edge
_MIN_FAINT_CELL_COUNT = 80  # beyond that edge; a smaller layer is too small to match
# What remains must be a print, and not the lettering on the card of a faint one.
_MIN_PRINT_STRENGTH, _MIN_PRINT_CELL_COUNT = 0.85, 350  # flow strength; flow cells
_MIN_SCAN_CONTRAST = 2.0  # grey levels of mean absolute deviation; a finger on a sensor gives ten times as much


def remove_faint_layer(crop: Crop, prediction: FlowPrediction) -> Crop | None:
    """Flatten the ridges whose darkness and contrast are a small fraction of the dominant print's.

    Parameters
    ----------
    crop : Crop
        Of a scan with dark ridges. In a latent, the strongest ridges may be those of the surface.
    prediction : FlowPrediction
        For `crop`.

    Returns
    -------
    Crop or None
        None if the foreground holds no such layer.

    Raises
    ------
    NoRidgesError
        If even the strongest ridges are too faint for a finger on a sensor.
    """
    if min(crop.pixels.shape) < FLOW_STEP:
        return None
    mean = cv2.blur(crop.pixels, _KERNEL_SIZE)
    brightness, contrast = _average_cells(mean), _average_cells(cv2.absdiff(crop.pixels, mean))
    extent = np.s_[: mean.shape[0] // FLOW_STEP, : mean.shape[1] // FLOW_STEP]
    foreground, has_ridges = prediction.flow.region[extent], prediction.flow.strength[extent] > _MIN_RIDGE_STRENGTH
    if not foreground.any():
        return None
    if _get_dominant_level(contrast, foreground | has_ridges) < _MIN_SCAN_CONTRAST:
        raise NoRidgesError(
            f"{crop.image.name}: the ridges are as faint as a residue on the sensor; if this is a latent, say so"
        )
    amplitude = contrast + np.maximum(np.percentile(brightness, _BACKGROUND_PERCENTILE) - brightness, 0)
    ratios = amplitude / _get_dominant_level(amplitude, foreground | has_ridges)
    is_faint = ratios < _REMOVAL_RATIO
    if np.count_nonzero(~is_faint & (prediction.flow.strength[extent] > _MIN_PRINT_STRENGTH)) < _MIN_PRINT_CELL_COUNT:
        return None
    is_distant = cv2.dilate((~is_faint).view(np.uint8), _EDGE_KERNEL) == 0
    if np.count_nonzero((ratios < _DETECTION_RATIO) & is_distant & has_ridges & foreground) < _MIN_FAINT_CELL_COUNT:
        return None
    mask = cv2.resize(is_faint.view(np.uint8), mean.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return replace(crop, pixels=np.where(mask, cv2.medianBlur(crop.pixels, _MEDIAN_SIZE), crop.pixels))


def _average_cells(pixels: Pixels | Array) -> Array:
    """Return the mean over 3 x 3 flow cells around each one, in integer arithmetic."""
    sums = cv2.boxFilter(pixels, cv2.CV_32S, (3 * FLOW_STEP, 3 * FLOW_STEP), normalize=False)
    row_count, column_count = (side // FLOW_STEP for side in pixels.shape)
    centres = sums[FLOW_STEP // 2 :: FLOW_STEP, FLOW_STEP // 2 :: FLOW_STEP][:row_count, :column_count]
    return np.asarray(centres / (3 * FLOW_STEP) ** 2)


def _get_dominant_level(values: Array, is_candidate: Mask) -> float:
    ascending = np.sort(values[is_candidate])
    return float(ascending[-1 - min(_DOMINANT_CELL_COUNT, len(ascending) // 4)])
