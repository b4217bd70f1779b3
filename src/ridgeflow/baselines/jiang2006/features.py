"""The feature extraction of Jiang 2006, section II, from pixels to the orientation vector. It runs no network."""

from dataclasses import replace

from ridgeflow.baselines.jiang2006.orientation_vector import OrientationVector, sample_aligned_elements
from ridgeflow.baselines.jiang2006.reference_point import find_reference_point
from ridgeflow.baselines.jiang2006.ridge_period import measure_local_periods
from ridgeflow.baselines.jiang2006.segmentation import segment_foreground
from ridgeflow.flow.gradient import BLOCK, estimate_gradient_flow
from ridgeflow.flow.ridge_period import compute_dominant_period
from ridgeflow.types.arrays import Mask, Pixels
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.masks import downsample_mask


def estimate_segmented_flow(pixels: Pixels, mask: Mask | None = None) -> FlowField:
    """Estimate the gradient flow and its foreground (section II-A).

    Parameters
    ----------
    pixels : uint8 ndarray of shape (height, width)
        Dark ridges on a light background, at 500 dpi.
    mask : bool ndarray of shape (height, width), optional
        Replaces the segmentation.

    Returns
    -------
    FlowField
        `strength` is the anisotropy.
    """
    flow = estimate_gradient_flow(pixels)
    return replace(flow, region=segment_foreground(pixels, flow) if mask is None else downsample_mask(mask, BLOCK, 0))


def extract_orientation_vector(pixels: Pixels, mask: Mask | None = None) -> OrientationVector:
    """Extract the retrieval features of a roughly upright print.

    Parameters
    ----------
    pixels, mask
        As in `estimate_segmented_flow`.

    Returns
    -------
    OrientationVector
        Without a foreground, every element is invalid, and the reliability and the ridge distance are 0.
    """
    flow = estimate_segmented_flow(pixels, mask)
    reference = find_reference_point(flow)
    ridge_distance = compute_dominant_period(measure_local_periods(pixels, flow))
    return OrientationVector(reference, sample_aligned_elements(flow, reference), ridge_distance)
