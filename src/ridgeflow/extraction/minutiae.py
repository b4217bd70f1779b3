"""Minutia detection: the local maxima of the ridge network's heat map."""

import cv2
import numpy as np

from ridgeflow.extraction.parameters import ExtractionParameters
from ridgeflow.extraction.ridge_network import RidgePrediction
from ridgeflow.preprocessing.contrast import STRIDE
from ridgeflow.types.arrays import Mask
from ridgeflow.types.minutiae import BIFURCATION, ENDING, Minutiae
from ridgeflow.types.precision import evaluate_in_float64

_NEIGHBOUR_OFFSETS = np.indices((3, 3)).reshape(2, -1) - 1


def detect_minutiae(prediction: RidgePrediction, foreground: Mask, parameters: ExtractionParameters) -> Minutiae:
    """Locate the peaks of the heat map to a fraction of a pixel, and suppress non-maxima.

    Parameters
    ----------
    prediction : RidgePrediction
    foreground : bool array, shape (height, width)
        Minutiae outside it are dropped.
    parameters : ExtractionParameters

    Returns
    -------
    Minutiae
        In pixels at 500 dpi, the most reliable first.
    """
    heat_map = cv2.copyMakeBorder(prediction.heat_map, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    smoothed = evaluate_in_float64(lambda values: cv2.GaussianBlur(values, (3, 3), 0), heat_map)
    is_maximum = smoothed >= cv2.dilate(smoothed, np.ones((3, 3), np.uint8))
    peak_rows, peak_columns = np.nonzero((is_maximum & (smoothed > parameters.min_peak_probability))[1:-1, 1:-1])

    rows, columns = peak_rows[:, None] + _NEIGHBOUR_OFFSETS[0], peak_columns[:, None] + _NEIGHBOUR_OFFSETS[1]
    probabilities = heat_map[rows + 1, columns + 1]
    # Squaring removes most of the bias towards the centre of a neighbourhood that truncates the peak.
    weights = probabilities**2 / (probabilities**2).sum(axis=1, keepdims=True)
    x, y = (((weights * indices).sum(axis=1) + 0.5) * STRIDE - 0.5 for indices in (columns, rows))
    rows, columns = rows.clip(0, heat_map.shape[0] - 3), columns.clip(0, heat_map.shape[1] - 3)
    cos, sin = (prediction.directions[:, rows, columns] * weights).sum(axis=2, dtype=np.float64)
    direction_confidence = np.minimum(np.hypot(cos, sin) + 0.15, 1)
    reliability = np.minimum(probabilities.sum(axis=1) / parameters.saturated_peak_mass * direction_confidence, 1)

    height, width = foreground.shape
    is_valid = (reliability >= parameters.min_minutia_reliability) & (x <= width - 1) & (y <= height - 1)
    is_valid &= foreground[y.astype(int).clip(0, height - 1), x.astype(int).clip(0, width - 1)]
    ranked = np.flatnonzero(is_valid)[np.argsort(-reliability[is_valid], kind="stable")[: 2 * parameters.max_minutiae]]
    squared_distances = (x[ranked] - x[ranked, None]) ** 2 + (y[ranked] - y[ranked, None]) ** 2
    is_suppressed = np.tril(squared_distances < parameters.suppression_radius**2, -1).any(axis=1)
    kept = ranked[~is_suppressed][: parameters.max_minutiae]
    kinds = np.where(prediction.ending_logits[peak_rows, peak_columns] > 0, ENDING, BIFURCATION)
    return Minutiae.from_arrays(x[kept], y[kept], np.arctan2(sin, cos)[kept], kinds[kept], reliability[kept])
