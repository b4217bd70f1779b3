"""The ridge network: enhanced ridges and minutia maps, from the image and its Gabor filter responses."""

from dataclasses import dataclass
from types import EllipsisType

import cv2
import numpy as np

from ridgeflow.extraction.gabor import apply_gabor_filters
from ridgeflow.flow.network import LOGIT_SCALE
from ridgeflow.preprocessing.augmentation import IDENTITY_ONLY, DihedralTransform, Transforms
from ridgeflow.preprocessing.contrast import STRIDE, NormalizedImage, depth_to_space, space_to_depth
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, TYPICAL_PERIOD
from ridgeflow.runtime.inference import run_network
from ridgeflow.types.angles import halve_doubled_angle
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.masks import dilate_mask
from ridgeflow.types.precision import compute_cos_sin, evaluate_in_float64

MODEL, FAST_MODEL = "ridges.onnx", "fast-ridges.onnx"
# Pixels along and across the ridges. The short envelope preserves minutiae, and the long one bridges gaps.
_GABOR_SIGMAS = ((4.5, 4.0), (10.0, 5.5))
_INPUT_CHANNELS = 32  # the last two are zero, because a multiple of four runs faster
_ALIGNMENT = 16  # pixels to a position of the network's coarsest level
_FLOW_QUANTUM = 2.0**-16  # upsampling multiples of it by a factor of 2 is exact in float32, and so on every CPU
_GATE_RANGE = (0.4, 0.8)  # probabilities that the ridges are right, between which the outputs fade in


@dataclass(frozen=True, eq=False)
class RidgePrediction:
    """The outputs of the ridge network, for the padded image.

    Attributes
    ----------
    ridges : float32 array, shape (height, width)
        From -1 (valley) through 0 (no information) to 1 (ridge).
    heat_map : float32 array, shape (height / 4, width / 4)
        The probability of a minutia.
    directions : float32 array, shape (2, height / 4, width / 4)
        The cosine and sine of its direction.
    ending_logits : float32 array, shape (height / 4, width / 4)
        The log odds that it is a ridge ending.
    """

    ridges: Floats
    heat_map: Floats
    directions: Floats
    ending_logits: Floats


def predict_ridges(
    normalized: NormalizedImage, flow: FlowField, transforms: Transforms = IDENTITY_ONLY, model: str = MODEL
) -> RidgePrediction:
    """Run the ridge network on the box around the foreground, once for each transform, and average its outputs.

    Parameters
    ----------
    normalized : NormalizedImage
    flow : FlowField
        With a ridge period, on cells that tile `normalized`. Its foreground is dilated by one cell.
    transforms : tuple of DihedralTransform
    model : str
        `MODEL`, or `FAST_MODEL` for a clear scan.

    Returns
    -------
    RidgePrediction
    """
    foreground = dilate_foreground(flow)
    ridges, maps = np.zeros_like(normalized.detail), np.zeros((4, *normalized.tone.shape[1:]), np.float32)
    if foreground.any():
        cells, positions, pixels = (_find_bounding_box(foreground, step) for step in (FLOW_STEP, STRIDE, 1))
        assert flow.period is not None
        flow = FlowField(flow.angles[cells], flow.step, flow.strength[cells], foreground[cells], flow.period[cells])
        normalized = NormalizedImage(normalized.detail[pixels], normalized.tone[positions])
        for transform in transforms:
            _add_pass(model, normalized, flow, transform, 1 / len(transforms), ridges[pixels], maps[positions])
    return RidgePrediction(ridges, maps[0], maps[1:3], LOGIT_SCALE * maps[3])


def dilate_foreground(flow: FlowField) -> Mask:
    """Return the flow cells in which the network is given the flow and the filter responses."""
    return dilate_mask(flow.region, 3)


def _find_bounding_box(foreground: Mask, step: int) -> tuple[EllipsisType, slice, slice]:
    """Return the box around the flow cells `foreground` as an index into planes with `step` pixels to a position."""
    left, top, width, height = (side * FLOW_STEP for side in cv2.boundingRect(foreground.view(np.uint8)))
    rows, columns = (
        slice(start // _ALIGNMENT * _ALIGNMENT // step, -((start + size) // -_ALIGNMENT) * _ALIGNMENT // step)
        for start, size in ((top, height), (left, width))
    )
    return ..., rows, columns


def _add_pass(
    model: str,
    normalized: NormalizedImage,
    flow: FlowField,
    transform: DihedralTransform,
    weight: float,
    ridges: Array,
    maps: Array,
) -> None:
    """Run the network once, and add its outputs times `weight`. They fade where it predicts no ridge information."""
    inputs = build_ridge_inputs(transform.apply_to_image(normalized), transform.apply_to_flow(flow))
    outputs = run_network(model, inputs[None])[0]
    minutia_scores, cos, sin, ending_scores, information_scores = outputs[STRIDE**2 :]
    low, high = _GATE_RANGE
    gate = ((_compute_probability(information_scores) - low) / (high - low)).clip(0, 1) * np.float32(weight)
    ridges += transform.invert(depth_to_space(outputs[: STRIDE**2] * gate, STRIDE))
    maps[0] += transform.invert(_compute_probability(minutia_scores) * gate)
    maps[1:] += transform.invert(np.stack([*transform.invert_direction(cos, sin), ending_scores]) * np.float32(weight))


def _compute_probability(scores: Array) -> Array:
    return np.asarray(1 / (1 + evaluate_in_float64(np.exp, -LOGIT_SCALE * scores)))


def build_ridge_inputs(normalized: NormalizedImage, flow: FlowField) -> Array:
    """Assemble the network's input.

    Parameters
    ----------
    normalized : NormalizedImage
    flow : FlowField
        With a ridge period, on cells that tile `normalized`.

    Returns
    -------
    float32 array, shape (32, height / 4, width / 4)
        Channels 0-15 are the detail, 16-17 the tone, 18-25 the two Gabor responses, and 26-29 the doubled-angle
        vector, the log period and the strength of `flow`.
    """
    assert flow.period is not None
    size = normalized.tone.shape[:0:-1]
    log_period = evaluate_in_float64(np.log, flow.period / TYPICAL_PERIOD)
    coarse = np.array([*compute_cos_sin(2 * flow.angles), log_period, flow.strength], np.float32)
    flow_planes = np.stack([cv2.resize(plane, size) for plane in np.rint(coarse / _FLOW_QUANTUM) * _FLOW_QUANTUM])
    cos2, sin2, log_period, strength = flow_planes
    foreground = cv2.resize(flow.region.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
    period = TYPICAL_PERIOD * evaluate_in_float64(np.exp, log_period)
    upsampled = FlowField(halve_doubled_angle(cos2, sin2), STRIDE, strength, foreground, period)
    responses = apply_gabor_filters(normalized.detail, upsampled, *_GABOR_SIGMAS)
    flow_planes[:2] *= strength
    inputs = np.zeros((_INPUT_CHANNELS, *foreground.shape), np.float32)
    inputs[:16], inputs[16:18] = space_to_depth(normalized.detail, STRIDE), normalized.tone
    for channel, response in zip((18, 22), responses, strict=True):
        np.multiply(space_to_depth(response, STRIDE // 2), 2, out=inputs[channel : channel + 4])
    np.multiply(flow_planes, foreground, out=inputs[26:30])
    return inputs


def render_ridges(ridges: Floats) -> Pixels:
    """Convert ridges from -1 to 1 to grey levels: dark on white, and lighter where they are uncertain."""
    return np.asarray(255 - 255 * np.clip(ridges * 1.25, 0, 1)).astype(np.uint8)
