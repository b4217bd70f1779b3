"""Bilevel images, made by thresholding or dithering. The networks were trained on greyscale ridges."""

import cv2
import numpy as np

from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction, upsample_foreground
from ridgeflow.preprocessing.parameters import PreprocessingParameters
from ridgeflow.types.arrays import Mask, Pixels

_SAMPLE_SIZE = 64  # rows and columns that are tested first, which rejects a greyscale image quickly
_ROW_STEP = 3  # between the rows whose runs are counted


def is_bilevel(pixels: Pixels) -> bool:
    """Return whether `pixels` has exactly two grey levels."""
    sample = pixels[:: len(pixels) // _SAMPLE_SIZE + 1, :: pixels.shape[1] // _SAMPLE_SIZE + 1]
    return _count_levels(sample) <= 2 and _count_levels(pixels) == 2


def is_dithered(pixels: Pixels, parameters: PreprocessingParameters) -> bool:
    """Return whether the bilevel `pixels` have many runs of one pixel, which a threshold seldom leaves."""
    transitions = pixels[::_ROW_STEP, 1:] != pixels[::_ROW_STEP, :-1]
    single_pixel_count = np.count_nonzero(transitions[:, 1:] & transitions[:, :-1])
    return bool(single_pixel_count > parameters.min_dithered_run_fraction * np.count_nonzero(transitions))


def smooth_bilevel(pixels: Pixels, parameters: PreprocessingParameters) -> Pixels:
    """Blur a bilevel image at 500 dpi into greyscale ridges. One that was resampled counts as dithered."""
    is_thresholded = is_bilevel(pixels) and not is_dithered(pixels, parameters)
    sigma = parameters.threshold_blur_sigma if is_thresholded else parameters.dithering_blur_sigma
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.uint8)


def segment_saturated_print(crop: Crop, prediction: FlowPrediction, parameters: PreprocessingParameters) -> Mask | None:
    """Find the ridge fragments of a print that thresholding has turned mostly black.

    The fragments lie far apart, and the predicted foreground is only one connected component of them.

    Parameters
    ----------
    crop : Crop
    prediction : FlowPrediction
        The prediction for `crop`.
    parameters : PreprocessingParameters

    Returns
    -------
    bool array of the shape of `crop.pixels`, or None
        None if the image is not bilevel, has a mask or is not mostly black.
    """
    if crop.mask is not None or not is_bilevel(crop.image.pixels):
        return None
    pixels, tolerance = crop.pixels, parameters.saturation_tolerance
    is_black, is_white = pixels <= int(pixels.min()) + tolerance, pixels >= int(pixels.max()) - tolerance
    edge_density = cv2.GaussianBlur((~(is_black | is_white)).astype(np.float32), (0, 0), parameters.edge_density_sigma)
    has_edges = edge_density > parameters.min_edge_density
    _, labels = cv2.connectedComponents((is_black | has_edges).view(np.uint8))
    is_inked = labels == np.bincount(labels.ravel(), is_black.ravel()).argmax()
    fragments = np.asarray(is_inked & has_edges)
    foreground_area = np.count_nonzero(upsample_foreground(prediction.flow, pixels.shape))
    is_saturated = np.count_nonzero(is_inked & ~has_edges) > parameters.max_saturated_ratio * foreground_area
    return fragments if is_saturated and fragments.any() else None


def _count_levels(pixels: Pixels) -> int:
    return int(np.count_nonzero(cv2.calcHist([pixels], [0], None, [256], [0, 256])))
