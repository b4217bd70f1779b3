"""The result of the flow network, from which preprocessing locates, scales and classifies a print."""

from dataclasses import dataclass

import numpy as np

from ridgeflow.preprocessing.contrast import NormalizedImage
from ridgeflow.preprocessing.parameters import PreprocessingParameters
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.flow_field import FlowField

FLOW_STEP = 8  # pixels a side of a flow cell
TYPICAL_PERIOD = 9.0  # pixels; the networks encode a ridge period as the logarithm of its ratio to this


@dataclass(frozen=True, eq=False)
class FlowPrediction:
    """The input and the outputs of the flow network.

    Attributes
    ----------
    normalized : NormalizedImage
        The input, which the later stages share.
    flow : FlowField
        Orientation, ridge period and foreground, on cells of `FLOW_STEP` pixels that tile `normalized`.
    latent_logit : float
        The log odds that the foreground is a latent and not a scan.
    mask_planes : float32 array, shape (2, height / 4, width / 4)
        The masks as the network was given them.
    outputs : float32 array, shape (5, rows, columns)
        The network's outputs, from which the rest was decoded.
    is_clear_scan : bool
        Whether the fast flow network sufficed, so that the fast ridge network does too.
    """

    normalized: NormalizedImage
    flow: FlowField
    latent_logit: float
    mask_planes: Array
    outputs: Array
    is_clear_scan: bool = False


def predicts_latent(prediction: FlowPrediction, parameters: PreprocessingParameters) -> bool:
    """Return whether the network classifies the foreground as a latent."""
    return prediction.latent_logit > parameters.min_latent_logit


def find_clear_cells(prediction: FlowPrediction, parameters: PreprocessingParameters) -> Mask:
    """Return the flow cells that have clear ridges, whichever print they belong to."""
    # The strength alone is also high where the network interpolates across blank paper.
    has_contrast = prediction.normalized.exceeds_contrast(parameters.min_clear_contrast, FLOW_STEP)
    return np.asarray((prediction.flow.strength > parameters.min_clear_strength) & has_contrast)


def upsample_foreground(flow: FlowField, shape: tuple[int, ...]) -> Mask:
    """Return the foreground of `flow`, whose cells have `FLOW_STEP` pixels, as a pixel mask of `shape`."""
    return flow.region.repeat(FLOW_STEP, axis=0).repeat(FLOW_STEP, axis=1)[: shape[0], : shape[1]]
