"""Detecting and undoing a stretch along one axis, as a swipe sensor gives at the wrong speed."""

from dataclasses import replace
from functools import partial

import numpy as np

from ridgeflow.preprocessing.local_frequency import LocalFrequencies, measure_local_frequencies
from ridgeflow.preprocessing.parameters import PreprocessingParameters
from ridgeflow.types.arrays import Array
from ridgeflow.types.image import FingerImage, resample
from ridgeflow.types.rectification import Rectification, scale_points
from ridgeflow.types.ridge_map import RIDGE_PERIODS, get_cell_period, get_cell_weights, get_flow_vectors

_PATCH_COUNT, _MIN_PEAK_COUNT = 96, 20
_LOG_RATIOS = np.linspace(-1.1, 1.1, 45)
_RATIO_PRIOR_WEIGHT = 0.02  # on the absolute log ratio; parallel ridges fit any ratio
_VARIANCE_FLOOR = 0.01  # of the cosine of the doubled orientation, likewise


def find_stretched_axis(cells: Array, shape: tuple[int, ...], parameters: PreprocessingParameters) -> int | None:
    """Return the axis, 0 for x or 1 for y, along which both the image and the ridge period are unusually long.

    Parameters
    ----------
    cells : uint16 array
        The ridge map.
    shape : tuple of int
        The height and width of the image.
    parameters : PreprocessingParameters

    Returns
    -------
    int or None
        None for most ordinary scans. The others cannot be told from a moderate stretch without a mate.
    """
    axis = _find_long_axis(shape, parameters)
    if axis is None or not cells.any():
        return None
    cells = cells[cells > 0]
    weights = get_cell_weights(cells)
    cos2 = get_flow_vectors(cells).real / weights
    log_periods = np.log(RIDGE_PERIODS, dtype=float)[get_cell_period(cells)]
    (variance, covariance), _ = np.cov(cos2, log_periods, aweights=weights, ddof=0)
    log_ratio = 2 * covariance / (variance + _VARIANCE_FLOOR) - np.log(parameters.typical_period_ratio)
    return axis if (log_ratio if axis else -log_ratio) > np.log(parameters.min_screened_stretch) else None


def remove_stretch(image: FingerImage, parameters: PreprocessingParameters) -> Rectification | None:
    """Resample one axis of `image` so that the ridge periods along both have their typical ratio.

    The axis whose period is nearer to an adult's is kept.

    Parameters
    ----------
    image : FingerImage
    parameters : PreprocessingParameters

    Returns
    -------
    Rectification or None
        None unless the periods differ much, just one is too long for a finger, and the image is elongated along that
        axis. Some fingers have an unusual ratio, so a smaller stretch is left to `matching.rescaling`.
    """
    if (axis := _find_long_axis(image.pixels.shape, parameters)) is None:
        return None
    frequencies = measure_local_frequencies(image.get_working_pixels(), _PATCH_COUNT)
    if len(frequencies.weights) < _MIN_PEAK_COUNT:
        return None
    periods = np.array(_estimate_axis_periods(frequencies, parameters.typical_period_ratio))
    periods[1] /= parameters.typical_period_ratio
    min_period = max(parameters.min_stretched_period, parameters.min_stretch * periods[1 - axis])
    if periods[axis] < min_period or periods[1 - axis] > parameters.adult_periods[1]:
        return None
    kept_period = periods[np.abs(np.log(periods / parameters.adult_period)).argmin()]
    source_size = np.array(image.pixels.shape[::-1])
    width, height = np.rint(source_size * kept_period / periods).astype(int).tolist()
    pixels = resample(image.pixels, (height, width))
    map_to_source = partial(scale_points, *(source_size / (width, height)).tolist())
    return Rectification(replace(image, pixels=pixels, source=None, preview=None), map_to_source)


def _find_long_axis(shape: tuple[int, ...], parameters: PreprocessingParameters) -> int | None:
    height, width = shape
    return int(height > width) if max(shape) >= parameters.min_stretched_aspect_ratio * min(shape) else None


def _estimate_axis_periods(frequencies: LocalFrequencies, typical_ratio: float) -> tuple[float, float]:
    """Fit an axis-aligned ellipse to `frequencies`, by least absolute deviations of the log period.

    Returns
    -------
    period_x, period_y : float
        In pixels. Their ratio tends to `typical_ratio` (y over x) where the ridges have few orientations.
    """
    ratios = typical_ratio * np.exp(_LOG_RATIOS)
    log_periods = -np.log(np.hypot(frequencies.vectors[:, 0], ratios[:, None] * frequencies.vectors[:, 1]))
    medians = np.median(log_periods, axis=1)
    deviations = np.abs(log_periods - medians[:, None]) @ frequencies.weights / frequencies.weights.sum()
    best = np.argmin(deviations + _RATIO_PRIOR_WEIGHT * np.abs(_LOG_RATIOS))
    return float(np.exp(medians[best])), float(np.exp(medians[best]) * ratios[best])
