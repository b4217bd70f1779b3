"""Recognition of an image without a finger, in which the networks nevertheless find some ridges."""

import numpy as np

from ridgeflow.extraction.parameters import ExtractionParameters
from ridgeflow.extraction.stages import Stages
from ridgeflow.flow.network import FOREGROUND_SCORE, LOGIT_SCALE


def is_clutter(stages: Stages, parameters: ExtractionParameters) -> bool:
    """Return whether an automatic foreground is uncertain, and has no minutia or is part of a ridge-like surface."""
    if stages.crop.mask is not None:
        return False
    foreground = stages.flow.region
    logit = LOGIT_SCALE * stages.prediction.outputs[FOREGROUND_SCORE][foreground].mean(dtype=np.float64)
    if stages.minutiae.reliability.sum() < parameters.max_clutter_minutiae:
        return bool(logit < parameters.max_clutter_logit)
    strength = stages.prediction.flow.strength
    is_clear = strength[foreground].mean(dtype=np.float64) > parameters.max_surface_strength
    if is_clear or foreground.mean() > parameters.max_surface_foreground:  # a smooth or faint finger is uncertain too
        return False
    is_ridged = strength[~foreground] > parameters.min_surface_strength
    min_count = max(parameters.min_surface_fraction * len(is_ridged), parameters.min_surface_cells)
    return bool(logit < parameters.max_surface_logit and np.count_nonzero(is_ridged) > min_count)
