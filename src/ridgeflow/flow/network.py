"""The flow network: one U-Net that predicts orientation, ridge period, foreground and the latent class."""

from dataclasses import replace

import cv2
import numpy as np

from ridgeflow.preprocessing.augmentation import IDENTITY_ONLY, DihedralTransform, Transforms
from ridgeflow.preprocessing.contrast import STRIDE, NormalizedImage, normalize_contrast, space_to_depth
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, TYPICAL_PERIOD, FlowPrediction
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING, PreprocessingParameters
from ridgeflow.runtime.inference import run_network
from ridgeflow.types.angles import halve_doubled_angle
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.masks import dilate_mask, downsample_mask
from ridgeflow.types.precision import evaluate_in_float64

MODEL, FAST_MODEL = "flow.onnx", "fast-flow.onnx"
LOGIT_SCALE = 8.0  # logits are output divided by this, because all outputs share one 8-bit quantization scale
LOG_PERIOD, FOREGROUND_SCORE, LATENT_SCORE = 2, 3, 4  # output channels, after the cos and sin of the doubled angle


def predict_crop_flow(crop: Crop, parameters: PreprocessingParameters) -> FlowPrediction:
    """Normalize the contrast of `crop` and call `predict_flow` with its masks. This is a `FlowPredictor`."""
    return predict_flow(normalize_contrast(crop.pixels), crop.mask, crop.other_mask, parameters=parameters)


def predict_flow(
    normalized: NormalizedImage,
    mask: Mask | None = None,
    other_mask: Mask | None = None,
    transforms: Transforms = IDENTITY_ONLY,
    parameters: PreprocessingParameters = DEFAULT_PREPROCESSING,
    model: str = MODEL,
) -> FlowPrediction:
    """Run the flow network once for each transform and average its outputs.

    Parameters
    ----------
    normalized : NormalizedImage
    mask, other_mask : bool array of the shape of the unpadded image, or None
        The foreground, and that of an overlapping pattern. Without `mask`, the foreground is the connected component
        with the strongest flow.
    transforms : tuple of DihedralTransform
    parameters : PreprocessingParameters
    model : str
        `MODEL`, or `FAST_MODEL`, which takes no masks.

    Returns
    -------
    FlowPrediction
    """
    mask_planes = build_mask_planes(normalized, mask, other_mask)
    outputs = [run_flow_network(normalized, mask_planes, transform, model) for transform in transforms]
    return decode_flow(normalized, mask_planes, sum(outputs[1:], outputs[0]) / len(outputs), mask, parameters)


def run_flow_network(
    normalized: NormalizedImage, mask_planes: Array, transform: DihedralTransform, model: str = MODEL
) -> Array:
    """Return the outputs for the transformed image, mapped back, of shape (5, height / 8, width / 8)."""
    inputs = build_flow_inputs(transform.apply_to_image(normalized), transform.apply(mask_planes))
    outputs = transform.invert(run_network(model, inputs[None])[0])
    return np.stack([*transform.invert_orientation(*outputs[:LOG_PERIOD]), *outputs[LOG_PERIOD:]])


def decode_flow(
    normalized: NormalizedImage,
    mask_planes: Array,
    outputs: Array,
    mask: Mask | None,
    parameters: PreprocessingParameters,
) -> FlowPrediction:
    """Convert `outputs` of `run_flow_network` to a prediction. See `predict_flow` for the other parameters."""
    cos2, sin2, log_period, foreground_scores, latent_scores = outputs
    strength = np.minimum(np.sqrt(cos2 * cos2 + sin2 * sin2), 1)
    if mask is None:
        has_contrast = dilate_mask(normalized.exceeds_contrast(parameters.max_flat_contrast, FLOW_STEP), 5)
        foreground = _select_best_component((foreground_scores > 0) & has_contrast, strength)
        if latent_scores[foreground].sum() > 0:
            candidates = _threshold_adaptively(foreground_scores * LOGIT_SCALE, parameters.max_foreground_logit)
            foreground = _select_best_component(candidates & has_contrast, strength)
    else:
        cells = downsample_mask(mask, FLOW_STEP, 0)
        foreground = np.pad(cells, [(0, padded - side) for padded, side in zip(cos2.shape, cells.shape, strict=True)])
    period = TYPICAL_PERIOD * evaluate_in_float64(np.exp, log_period)
    flow = FlowField(halve_doubled_angle(cos2, sin2), FLOW_STEP, strength, foreground, period)
    latent_logit = float(LOGIT_SCALE * latent_scores[foreground].sum() / max(foreground.sum(), 1))
    return FlowPrediction(normalized, flow, latent_logit, mask_planes, outputs)


def extend_foreground(flow: FlowField, prediction: FlowPrediction) -> FlowField:
    """Return `flow` with its foreground extended by the adjacent cells in which `prediction` finds a finger.

    The ridge network takes ridges that continue beyond the foreground for a surface, so a partial mask needs this.
    """
    is_adjacent = dilate_mask(flow.region, 11) & (prediction.outputs[FOREGROUND_SCORE] > 0)
    return replace(flow, region=flow.region | is_adjacent)


def build_mask_planes(normalized: NormalizedImage, mask: Mask | None, other_mask: Mask | None) -> Array:
    """Return a plane like those of `normalized.tone` for each mask: 1 inside, -1 outside, all 0 for None."""
    planes = np.zeros_like(normalized.tone)
    for plane, source in zip(planes, (mask, other_mask), strict=True):
        if source is not None:
            samples = source[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
            plane[:] = -1
            plane[: samples.shape[0], : samples.shape[1]][samples] = 1
    return planes


def build_flow_inputs(normalized: NormalizedImage, mask_planes: Array) -> Array:
    """Return the network's input, of shape (20, height / 4, width / 4)."""
    return np.concatenate([space_to_depth(normalized.detail, STRIDE), normalized.tone, mask_planes])


def _threshold_adaptively(logits: Array, max_threshold: float) -> Mask:
    """A textured surface has slightly positive logits everywhere, so a latent must exceed the surface's level."""
    smoothed = evaluate_in_float64(lambda values: cv2.GaussianBlur(values, (0, 0), 1.5), logits)
    return np.asarray(smoothed > np.clip(np.percentile(smoothed, (30, 98)).mean(), 0, max_threshold))


def _select_best_component(cells: Mask, strength: Array) -> Mask:
    """Exclude a neighbouring finger. The dilation keeps a part that a crease or a pen stroke separates."""
    _, labels = cv2.connectedComponents(dilate_mask(cells, 4).view(np.uint8))
    return np.asarray(cells & (labels == np.bincount(labels.ravel(), (strength**2 * cells).ravel()).argmax()))
