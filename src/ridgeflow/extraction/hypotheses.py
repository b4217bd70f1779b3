"""Several hypotheses of one latent, fused into one flow.

The flow network errs in the same way on every rotation of an image, so averaging over rotations gains little. Each
hypothesis instead shows it something new: another ridge period or polarity, and the ridges that the ridge network has
confirmed so far, from which the flow extends into poor areas.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ridgeflow.extraction.parameters import ExtractionParameters
from ridgeflow.extraction.ridge_network import predict_ridges
from ridgeflow.flow.network import LATENT_SCORE, LOG_PERIOD, decode_flow, run_flow_network
from ridgeflow.preprocessing.augmentation import ALL_TRANSFORMS, DihedralTransform
from ridgeflow.preprocessing.contrast import PADDING_MULTIPLE, STRIDE, NormalizedImage
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction
from ridgeflow.types.arrays import Array
from ridgeflow.types.precision import evaluate_in_float64


class Hypothesis(NamedTuple):
    """One further pass: the factor of the ridge period, the sign of the grey levels, and the orientation."""

    scale: float
    polarity: int
    transform: DihedralTransform


HYPOTHESES = (
    Hypothesis(0.85, 1, ALL_TRANSFORMS[7]),
    Hypothesis(1, -1, ALL_TRANSFORMS[1]),
    Hypothesis(1, 1, ALL_TRANSFORMS[6]),
)


def fuse_hypotheses(crop: Crop, prediction: FlowPrediction, parameters: ExtractionParameters) -> FlowPrediction:
    """Refine the orientation, the ridge period and the foreground of `prediction`, the first pass over `crop`.

    The latent class stays that of the first pass, since the added ridges make any image look more like a scan.
    """
    normalized, mask_planes = prediction.normalized, prediction.mask_planes
    for hypothesis in HYPOTHESES[: parameters.hypothesis_count]:
        ridges = predict_ridges(normalized, prediction.flow, (hypothesis.transform,)).ridges
        detail = (normalized.detail + parameters.feedback_gain * ridges).clip(-1, 1)
        outputs = _run_hypothesis(NormalizedImage(detail, normalized.tone), mask_planes, hypothesis)
        outputs = prediction.outputs + parameters.hypothesis_weight * (outputs - prediction.outputs)
        outputs[LATENT_SCORE] = prediction.outputs[LATENT_SCORE]
        prediction = decode_flow(normalized, mask_planes, outputs, crop.mask, parameters)
    return prediction


def _run_hypothesis(image: NormalizedImage, mask_planes: Array, hypothesis: Hypothesis) -> Array:
    """Return the flow network's outputs under `hypothesis`, on the grid and at the scale of `image`."""
    shape = np.array(image.detail.shape)
    scaled_shape = np.rint(shape * hypothesis.scale / PADDING_MULTIPLE).astype(int) * PADDING_MULTIPLE
    if scaled_shape.min() < 4 * PADDING_MULTIPLE:  # rounding would distort so small an image
        scaled_shape = shape
    brightness, contrast, *masks = _resize_planes(np.concatenate([image.tone, mask_planes]), scaled_shape // STRIDE)
    detail = _resize_planes(image.detail[None], scaled_shape, cv2.INTER_CUBIC)[0].clip(-1, 1)
    scaled = NormalizedImage(detail * hypothesis.polarity, np.stack([brightness * hypothesis.polarity, contrast]))
    outputs = run_flow_network(scaled, np.stack(masks), hypothesis.transform)
    outputs[LOG_PERIOD] -= evaluate_in_float64(np.log, scaled_shape.prod() / shape.prod()) / 2
    return _resize_planes(outputs, outputs.shape[1:] * shape // scaled_shape)


def _resize_planes(planes: Array, shape: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
    def resize_plane(plane: Array) -> Array:
        return cv2.resize(plane, shape[::-1].tolist(), interpolation=interpolation)

    if planes.shape[1:] == tuple(shape):
        return planes
    return np.stack([evaluate_in_float64(resize_plane, plane) for plane in planes])
