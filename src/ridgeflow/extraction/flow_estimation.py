"""The ridge flow of an image, by any estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ridgeflow.extraction.hypotheses import fuse_hypotheses
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.flow.estimators import FLOW_ESTIMATORS, FlowInputs, resolve_flow_method
from ridgeflow.flow.network import predict_crop_flow
from ridgeflow.formats.images import ImageLike, to_finger_image
from ridgeflow.preprocessing.resampling import crop_and_resample
from ridgeflow.runtime.diagnostics import emit_warning
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage

if TYPE_CHECKING:
    from ridgeflow.flow.dictionary import DictionaryOrPath, DictionarySettings


def estimate_flow(
    image: ImageLike,
    method: str = "auto",
    mask: ArrayLike | FingerImage | None = None,
    other_mask: ArrayLike | FingerImage | None = None,
    *,
    dictionary: DictionaryOrPath | None = None,
    settings: DictionarySettings | None = None,
) -> FlowField:
    """Estimate the ridge flow of a print or latent.

    Parameters
    ----------
    image : FingerImage, path, array or Pillow image
    method : str
        One of `FLOW_METHODS`.
    mask : array_like or FingerImage, optional
        The foreground: an array or image of the size of `image`, or a polygon. By default it is segmented.
    other_mask : array_like or FingerImage, optional
        The foreground of an overlapping pattern.
    dictionary : Dictionary or path, optional
        Replaces the shipped dictionary, and turns `method="auto"` into "dictionary".
    settings : DictionarySettings, optional
        Replaces the settings of either dictionary method, with the same effect on "auto".

    Returns
    -------
    FlowField
        In the pixels of `image`.
    """
    image = to_finger_image(image)
    estimator = FLOW_ESTIMATORS[resolve_flow_method(method, dictionary or settings)]
    crop, prediction, _, warnings = crop_and_resample(image, predict_crop_flow, mask, other_mask)
    for warning in warnings:
        emit_warning(warning)
    if estimator.is_learned:
        prediction = prediction or predict_crop_flow(crop, DEFAULT_PARAMETERS)
        prediction = fuse_hypotheses(crop, prediction, DEFAULT_PARAMETERS)
    return crop.map_flow_to_image(estimator.estimate(FlowInputs(crop, prediction, dictionary, settings)))
