"""A quality from 0 to 100 that predicts how well a print will match another impression of its finger."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from ridgeflow.extraction.parameters import ExtractionParameters
from ridgeflow.runtime.model_bundle import get_model_path
from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.ridge_map import get_cell_weights, get_flow_vectors

MODEL = "quality.json"


def compute_clear_area(cells: Array) -> float:
    """Return the number of cells of a ridge map, each weighted by its clarity."""
    return float(get_cell_weights(cells).sum())


def is_usable(cells: Array, parameters: ExtractionParameters) -> bool:
    """Return whether a ridge map has enough ridges, and curved ones: straight stripes match any other stripes."""
    area = compute_clear_area(cells)
    max_coherence = np.cos(2 * np.radians(parameters.min_orientation_spread_degrees))
    return bool(area >= parameters.min_clear_area and abs(get_flow_vectors(cells).sum()) < area * max_coherence)


def needs_dense_matching(cells: Array, minutiae: Minutiae, parameters: ExtractionParameters) -> bool:
    """Return whether a print is too small or too poor to be aligned by the descriptors of its minutiae alone."""
    is_unclear = compute_clear_area(cells) < parameters.min_sparse_clarity * np.count_nonzero(cells)
    return bool(is_unclear or minutiae.reliability.sum() < parameters.min_sparse_minutiae)


def compute_quality_features(cells: Array, minutiae: Minutiae) -> Array:
    """Return the five regressors: a constant, then the amount and the mean reliability of ridges and of minutiae."""
    area, reliability = compute_clear_area(cells), minutiae.reliability.astype(np.float64)
    reliable_count = float((reliability**3).sum())
    ridge_features = np.log(area + 10), area / (np.count_nonzero(cells) + 10)
    minutia_features = np.log(reliable_count + 1), reliable_count / (reliability.sum() + 2)
    return np.array([1, *ridge_features, *minutia_features])


def estimate_quality(cells: Array, minutiae: Minutiae) -> int:
    """Apply the linear quality model, and convert its output to a percentile.

    Parameters
    ----------
    cells : uint16 array
        The ridge map.
    minutiae : Minutiae

    Returns
    -------
    int
        The percentage of training prints and latents that are expected to match their mates less well.
    """
    weights, quantiles = _load_model(get_model_path(MODEL))
    predicted_score = compute_quality_features(cells, minutiae) @ weights
    return round(float(np.interp(predicted_score, quantiles, np.linspace(0, 100, len(quantiles)))))


@cache
def _load_model(path: Path) -> tuple[Array, Array]:
    model = json.loads(path.read_bytes())
    return np.array(model["weights"]), np.array(model["percentiles"])
