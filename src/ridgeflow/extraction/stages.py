"""The stages from an image to its minutiae and ridge map, in order."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.extraction.hypotheses import fuse_hypotheses
from ridgeflow.extraction.layers import remove_faint_layer
from ridgeflow.extraction.minutiae import detect_minutiae
from ridgeflow.extraction.orientation_field import estimate_orientation_field
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.extraction.ridge_map import encode_ridge_map
from ridgeflow.extraction.ridge_network import FAST_MODEL, MODEL, predict_ridges
from ridgeflow.flow.cascade import predict_cascaded_flow
from ridgeflow.flow.estimators import resolve_flow_method
from ridgeflow.flow.network import extend_foreground, predict_crop_flow
from ridgeflow.preprocessing.bilevel import segment_saturated_print
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction, predicts_latent, upsample_foreground
from ridgeflow.preprocessing.polarity import is_light_on_dark
from ridgeflow.preprocessing.resampling import crop_and_resample
from ridgeflow.preprocessing.slap_segmentation import check_single_print
from ridgeflow.runtime.allocator import raise_mmap_threshold
from ridgeflow.runtime.diagnostics import emit_warning
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels
from ridgeflow.types.errors import check_type
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae

if TYPE_CHECKING:
    from ridgeflow.flow.dictionary import DictionaryOrPath


@dataclass(frozen=True, eq=False)
class Stages:
    """The intermediate results of `analyse`, all in the pixels of `crop`, at 500 dpi.

    Attributes
    ----------
    crop : Crop
        The analysed part of the image, with dark ridges. `crop.image.dpi` is the resolution that was used.
    scale_unsure : bool
        Whether that resolution may be off by more than the matcher's tolerance.
    is_latent : bool
    method : str
        The flow method.
    prediction : FlowPrediction
        The contrast-normalized image and the flow network's outputs.
    flow : FlowField
        The orientation field and ridge period that guided the enhancement.
    region : bool array, shape (height, width)
        The foreground mask.
    ridges : float32 array, shape (height, width)
        The enhanced image, from -1 (valley) through 0 (no information) to 1 (ridge).
    minutiae : Minutiae
    cells : uint16 array, shape (height // 12, width // 12)
        The ridge map; see `types.ridge_map`.
    warnings : tuple of str
        The problems found in the input. They also go to the logger ``ridgeflow``.
    is_inverted : bool
        Whether the ridges were detected to be light, and `crop` was inverted.
    """

    crop: Crop
    scale_unsure: bool
    is_latent: bool
    method: str
    prediction: FlowPrediction
    flow: FlowField
    region: Mask
    ridges: Floats
    minutiae: Minutiae
    cells: Array
    warnings: tuple[str, ...]
    is_inverted: bool = False

    @property
    def pixels(self) -> Pixels:
        """The pixels of `crop`."""
        return self.crop.pixels


def analyse(
    image: FingerImage,
    latent: bool | None = None,
    mask: ArrayLike | FingerImage | None = None,
    other_mask: ArrayLike | FingerImage | None = None,
    flow: FlowField | ArrayLike | None = None,
    method: str = "auto",
    dictionary: DictionaryOrPath | None = None,
    minutiae: Minutiae | None = None,
    *,
    ridges_are_dark: bool = False,
    parameters: ExtractionParameters = DEFAULT_PARAMETERS,
) -> Stages:
    """Run the stages up to the minutiae and the ridge map, and return every intermediate result.

    Parameters
    ----------
    image, latent, mask, other_mask, flow, method, dictionary, minutiae
        As in `extract`.
    ridges_are_dark : bool
        Skip the detection of the polarity.
    parameters : ExtractionParameters

    Returns
    -------
    Stages
    """
    check_type(latent, int | np.bool_ | None, "latent must be True, False or None")
    latent, method = None if latent is None else bool(latent), resolve_flow_method(method, dictionary)
    raise_mmap_threshold()

    # Cropping, resolution and the flow network, which runs again only where a later step changes its input.
    predictor = predict_crop_flow if latent else predict_cascaded_flow
    resampled = crop_and_resample(image, predictor, mask, other_mask, minutiae, parameters)
    crop, prediction, scale_unsure, warnings = resampled
    prediction = prediction or predictor(crop, parameters)

    # Polarity
    may_be_inverted = latent is not False and not ridges_are_dark
    is_inverted = may_be_inverted and bool(is_light_on_dark(crop.pixels, prediction.flow.region, parameters))
    if is_inverted:
        emit_warning(f"{image.name}: read as light ridges on a dark ground", logging.INFO)
        crop = replace(crop, pixels=255 - crop.pixels)
        prediction = predictor(crop, parameters)

    # Segmentation of a saturated bilevel image, classification as a scan or a latent, and removal of a residue
    fragments = segment_saturated_print(crop, prediction, parameters)
    if fragments is not None:
        crop = replace(crop, mask=fragments)
        warnings += (f"{image.name}: has only black and white, and much of it is blacked out; scan it in grey",)
        prediction = predictor(crop, parameters)
    is_doubtful = latent is None and prediction.latent_logit > parameters.min_doubtful_logit
    if latent is None:
        latent = fragments is not None or other_mask is not None or predicts_latent(prediction, parameters)
    if latent or is_doubtful:
        prediction = fuse_hypotheses(crop, prediction, parameters)
    is_plain_scan = not latent and crop.mask is None and minutiae is None
    if is_plain_scan and (dominant := remove_faint_layer(crop, prediction)):  # the hypotheses may have found the layer
        crop, prediction = dominant, predictor(dominant, parameters)
        prediction = fuse_hypotheses(crop, prediction, parameters) if is_doubtful else prediction
    warnings += check_single_print(crop, prediction, parameters)
    for warning in warnings:
        emit_warning(warning)

    # Orientation field, foreground mask, enhancement by the ridge network, minutiae and ridge map
    flow = estimate_orientation_field(crop, prediction, flow, method, dictionary, parameters)
    foreground = upsample_foreground(flow, crop.pixels.shape) if crop.mask is None else crop.mask
    guiding_flow = flow if crop.mask is None else extend_foreground(flow, prediction)
    enhanced = predict_ridges(
        prediction.normalized, guiding_flow, model=FAST_MODEL if prediction.is_clear_scan else MODEL
    )
    ridges = enhanced.ridges[: foreground.shape[0], : foreground.shape[1]] * foreground
    if minutiae is None:
        minutiae = detect_minutiae(enhanced, foreground, parameters)
    else:
        minutiae = crop.map_minutiae_from_image(minutiae)
    cells = encode_ridge_map(ridges, flow, parameters)
    return Stages(
        crop, scale_unsure, latent, method, prediction, flow, foreground, ridges, minutiae, cells, warnings, is_inverted
    )
