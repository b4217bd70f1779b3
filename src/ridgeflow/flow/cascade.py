"""A cascade of two flow networks: a small one suffices for most scans, and takes a quarter of the time."""

import math
from dataclasses import replace

import numpy as np

from ridgeflow.flow.network import FAST_MODEL, FOREGROUND_SCORE, LOGIT_SCALE, predict_flow
from ridgeflow.flow.ridge_period import compute_dominant_period
from ridgeflow.preprocessing.contrast import normalize_contrast
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, FlowPrediction
from ridgeflow.preprocessing.parameters import PreprocessingParameters


def predict_cascaded_flow(crop: Crop, parameters: PreprocessingParameters) -> FlowPrediction:
    """Return the fast network's prediction for a clear scan, or else the full one's. This is a `FlowPredictor`."""
    normalized = normalize_contrast(crop.pixels)
    has_mask = crop.mask is not None or crop.other_mask is not None
    if not has_mask and math.prod(crop.pixels.shape) >= parameters.min_fast_area:
        prediction = predict_flow(normalized, parameters=parameters, model=FAST_MODEL)
        if _is_clear_scan(prediction, parameters):
            return replace(prediction, is_clear_scan=True)
    return predict_flow(normalized, crop.mask, crop.other_mask, parameters=parameters)


def _is_clear_scan(prediction: FlowPrediction, parameters: PreprocessingParameters) -> bool:
    """Return whether the print is large, with a strong flow, a common period, and a certain class and extent."""
    flow = prediction.flow
    cell_count = np.count_nonzero(flow.region)
    if cell_count * FLOW_STEP**2 < parameters.min_fast_area or prediction.latent_logit > parameters.max_fast_logit:
        return False
    is_uncertain = np.abs(prediction.outputs[FOREGROUND_SCORE]) * LOGIT_SCALE < parameters.certain_foreground_logit
    min_period, max_period = parameters.common_periods
    return bool(
        flow.strength[flow.region].mean(dtype=np.float64) > parameters.min_fast_strength
        and np.count_nonzero(is_uncertain) < parameters.max_fast_uncertainty * cell_count
        and min_period < compute_dominant_period(flow) < max_period
    )
