"""The orientation field that guides the enhancement: the flow network's, another estimator's or the user's."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.baselines.jiang2006.features import estimate_segmented_flow
from ridgeflow.baselines.jiang2006.ridge_period import estimate_local_period
from ridgeflow.extraction.parameters import ExtractionParameters
from ridgeflow.flow.estimators import FLOW_ESTIMATORS, FlowInputs
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.errors import InputError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage

if TYPE_CHECKING:
    from ridgeflow.flow.dictionary import DictionaryOrPath

JIANG_METHOD = "gradient"  # this flow method also selects that paper's foreground, ridge period and reference point
_MAX_GRID_PADDING = 32  # pixels at 500 dpi by which the flow network's grid may overhang an image


def estimate_orientation_field(
    crop: Crop,
    prediction: FlowPrediction,
    user_flow: FlowField | ArrayLike | None,
    method: str,
    dictionary: DictionaryOrPath | None,
    parameters: ExtractionParameters,
) -> FlowField:
    """Return `user_flow` or, without one, the flow of `method`, completed from `prediction`.

    Parameters
    ----------
    crop : Crop
    prediction : FlowPrediction
        The prediction for `crop`.
    user_flow : FlowField, array_like or None
        The argument `flow` of `extract`, in the pixels of `crop.image`.
    method : str
        A key of `FLOW_ESTIMATORS`.
    dictionary : Dictionary, path or None
    parameters : ExtractionParameters

    Returns
    -------
    FlowField
        On the grid of `prediction.flow`, with a ridge period and a foreground.
    """
    if user_flow is not None:
        flow = crop.map_flow_from_image(parse_user_flow(user_flow, crop.image), prediction.flow)
    elif method == JIANG_METHOD:
        flow = estimate_segmented_flow(crop.pixels, crop.mask)
        flow = replace(flow, period=estimate_local_period(crop.pixels, flow))
    else:
        estimator = FLOW_ESTIMATORS[method]
        flow = estimator.estimate(FlowInputs(crop, prediction, dictionary, parameters=parameters))
        if estimator.is_learned:
            return flow
    return _complete_flow(flow, prediction.flow, crop.mask is not None, parameters.external_flow_strength)


def parse_user_flow(flow: FlowField | ArrayLike, image: FingerImage) -> FlowField:
    """Validate `flow`. An array holds radians for each pixel, or for square blocks that tile the image."""
    height, width = image.pixels.shape
    if not isinstance(flow, FlowField):
        try:
            angles = np.asarray(flow)
        except ValueError as error:
            raise InputError(f"{image.name}: the flow's rows must be of one length") from error
        if angles.ndim != 2 or angles.dtype.kind not in "fiu" or not np.isfinite(angles).any():
            raise InputError(f"{image.name}: the flow must be a FlowField or a two-dimensional array of radians")
        max_angle = np.abs(angles[np.isfinite(angles)]).max()
        if max_angle > 2 * np.pi + 1e-3:
            rule = "the flow must be in radians, at most 2*pi, with NaN where it is unknown"
            raise InputError(f"{image.name}: {rule}; got {max_angle:g}")
        flow = FlowField.from_angles(angles, max(1, round(max(height / angles.shape[0], width / angles.shape[1]))))
    flow_height, flow_width = (cell_count * flow.step for cell_count in flow.angles.shape)
    if max(abs(flow_height - height), abs(flow_width - width)) > max(_MAX_GRID_PADDING / image.scale, flow.step):
        flow_size = f"{flow_width:.0f} x {flow_height:.0f}"
        raise InputError(f"{image.name}: the flow covers {flow_size} pixels but the image is {width} x {height}")
    return flow


def _complete_flow(flow: FlowField, predicted: FlowField, has_mask: bool, min_strength: float) -> FlowField:
    """Resample `flow` to the grid of `predicted`, which supplies the angles, period and foreground that it lacks."""
    flow = flow.resample_grid(predicted.step, predicted.angles.shape)
    agreement = np.cos(2 * subtract_angles(flow.angles, predicted.angles, np.pi))
    strength = np.where(flow.region, np.maximum(predicted.strength * agreement, min_strength), predicted.strength)
    return FlowField(
        np.where(flow.region, flow.angles, predicted.angles),
        predicted.step,
        strength.astype(np.float32),
        predicted.region if has_mask or flow.region.all() else flow.region,
        predicted.period if flow.period is None else flow.period,
    )
