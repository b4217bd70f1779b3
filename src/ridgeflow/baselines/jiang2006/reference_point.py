"""The point and direction that align two impressions of a finger (Jiang 2006, section II-B)."""

from itertools import pairwise

import cv2
import numpy as np

from ridgeflow.types.angles import wrap_angle
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.pose import Pose

# Lengths are pixels at 500 dpi. All of these were chosen on the training prints.
GRID_STEP = 12  # the cell size of the search grid, whatever that of the flow
WINDOW_SIGMAS = (60, 40, 24)  # Gaussian windows, coarse to fine
PEAK_FRACTION = 0.7  # cells above this fraction of the best score give the sub-cell position
RADII = np.linspace(20, 150, 8)  # where a radial is compared with the ridges
RADIALS = np.exp(2j * np.pi * np.arange(32) / 32)
RADIAL_SOFTMAX_GAIN = 3  # how strongly the radials most parallel to the ridges outweigh the others
MIN_PEAK_SEPARATION = 80  # a peak further away than this is another candidate
COVERAGE_SIGMA = 40
DOWNWARD_ANGLE = 1.5 * np.pi

# The reliability is a product of linear ramps, each 0 at its first value and 1 from its second.
COVERAGE_RAMP = (0.6, 0.95)  # the fraction of a window of `COVERAGE_SIGMA` in the foreground
CURVATURE_RAMP = (0.0, 0.3)  # the coarse score: about 1 at a core, and 0.1 at the crown of a low arch
CORE_RATIO_RAMP = (0.3, 0.5)  # core response / (core + delta response); ridges also arch over a delta
STRENGTH_RAMP = (0.3, 0.7)  # the flow's mean strength over the print
PEAK_MARGIN_RAMP = (0.0, 0.6)  # the coarse score's relative margin over the next candidate's


def find_reference_point(flow: FlowField) -> Pose:
    """Find the point of minimum coherence whose ridges open downwards.

    That is a loop's core, a whorl's upper core, or an arch's crown.

    Parameters
    ----------
    flow : FlowField
        At 500 dpi, of a roughly upright print.

    Returns
    -------
    Pose
        With reliability 0 if there is no such point.
    """
    planes = _build_weighted_planes(flow)
    coarse_scores = _score_cells(planes, WINDOW_SIGMAS[0])
    if coarse_scores.max() <= 0:
        row_count, column_count = flow.angles.shape
        return Pose((column_count * flow.step - 1) / 2, (row_count * flow.step - 1) / 2, DOWNWARD_ANGLE, 0.0)
    # Cell centres as x + jy.
    cells = (
        (np.arange(coarse_scores.shape[1]) + 1j * np.arange(coarse_scores.shape[0])[:, None] + 0.5 + 0.5j) * GRID_STEP
        - 0.5
        - 0.5j
    )
    scores, best = coarse_scores, coarse_scores.argmax()
    distances = peak_distances = np.abs(cells - cells.flat[best])
    for search_radius, scale in pairwise(WINDOW_SIGMAS):
        finer_scores = _score_cells(planes, scale) * (peak_distances <= search_radius)
        if finer_scores.max() > 0:
            scores, best = finer_scores, finer_scores.argmax()
            peak_distances = np.abs(cells - cells.flat[best])
    peak = np.maximum(scores - PEAK_FRACTION * scores.flat[best], 0) * (peak_distances < 2.5 * GRID_STEP)
    point = complex((cells * peak).sum() / peak.sum())
    radial_vectors = _sample_radials(planes, point)
    reliability = _estimate_reliability(coarse_scores, planes, radial_vectors, distances, peak_distances)
    return Pose(point.real, point.imag, _estimate_direction(radial_vectors), reliability)


def _build_weighted_planes(flow: FlowField) -> Floats:
    """Return `[row, column, 4]` on the search grid: weighted doubled-angle vector, weight and foreground."""
    weight = flow.strength * flow.region
    planes = np.dstack([np.cos(2 * flow.angles) * weight, np.sin(2 * flow.angles) * weight, weight, flow.region])
    margin = int(GRID_STEP / flow.step) + 1  # so that the smallest flow still gives a cell
    padded = cv2.copyMakeBorder(planes.astype(np.float32), 0, margin, 0, margin, cv2.BORDER_CONSTANT)
    factor = flow.step / GRID_STEP
    interpolation = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(padded, None, fx=factor, fy=factor, interpolation=interpolation), np.float32)


def _score_cells(planes: Floats, scale: float) -> Floats:
    """Score each cell as the reference point, with a Gaussian window of standard deviation `scale` pixels.

    The score is incoherence times downward curl times the weight in the window. The curl excludes deltas and a whorl's
    lower core, which are equally incoherent.
    """
    sigma = scale / GRID_STEP
    size = 2 * round(3 * sigma) + 1
    blurred = np.asarray(cv2.GaussianBlur(planes, (size, size), sigma, borderType=cv2.BORDER_CONSTANT), np.float32)
    support = blurred[..., 2]
    cos2, sin2 = blurred[..., 0] / (support + 1e-3), blurred[..., 1] / (support + 1e-3)
    # Around a core that opens towards a, the doubled angle at bearing b is a + b. This curl is then -sin(a).
    downward_curl = -(cv2.Sobel(sin2, -1, 1, 0, ksize=1) + cv2.Sobel(cos2, -1, 0, 1, ksize=1)) * sigma
    incoherence = np.maximum(1 - np.sqrt(cos2 * cos2 + sin2 * sin2), 0)
    return np.asarray(incoherence * np.maximum(downward_curl - 1e-3, 0) * support * (planes[..., 3] > 0))


def _sample_radials(planes: Floats, point: complex) -> Array:
    """The mean doubled-angle vector on each of the `RADIALS` from `point`, as a complex number no longer than 1."""
    positions = (point + 0.5 + 0.5j + RADIALS.conj()[:, None] * RADII) / GRID_STEP - 0.5 - 0.5j
    samples = cv2.remap(planes, positions.real.astype(np.float32), positions.imag.astype(np.float32), cv2.INTER_LINEAR)
    cos2, sin2, weight, _ = np.asarray(samples, np.float32).mean(axis=1).T
    return np.asarray((cos2 + 1j * sin2) / (weight.max() + 1e-6))


def _estimate_direction(radial_vectors: Array) -> float:
    """The mean of the two radials, one on either side of the pattern's axis, that run most parallel to the ridges.

    In a loop the two meet. In an arch they follow its flanks, as in the paper; no test has to tell the cases apart.
    """
    parallel = (radial_vectors / RADIALS**2).real
    weighted_radials: Array = np.exp(RADIAL_SOFTMAX_GAIN * parallel) * RADIALS
    axis = np.exp(
        1j * np.angle(radial_vectors @ RADIALS.conj())
    )  # the way that the ridges open, which turns with the print
    for _ in range(2):
        bearings = RADIALS / axis
        forward_radials, side = weighted_radials * (1 + bearings.real), np.tanh(4 * bearings.imag)
        axis = np.exp(
            1j * np.angle(np.exp(1j * np.angle([forward_radials @ (1 + side), forward_radials @ (1 - side)])).sum())
        )
    return float(wrap_angle(np.angle(axis)))


def _estimate_reliability(
    coarse_scores: Floats, planes: Floats, radial_vectors: Array, coarse_peak_distances: Floats, point_distances: Floats
) -> float:
    """Return 0 to 1: low near the boundary or a delta, on straight ridges, in noise, or with a second peak."""
    weight, foreground = planes[..., 2], planes[..., 3]
    window = np.exp(-0.5 * (point_distances / COVERAGE_SIGMA) ** 2)
    coverage = (window * foreground).sum() / (2 * np.pi * (COVERAGE_SIGMA / GRID_STEP) ** 2)
    peak_margin = 1 - (coarse_scores * (coarse_peak_distances > MIN_PEAK_SEPARATION)).max() / coarse_scores.max()
    core, delta = abs(radial_vectors @ RADIALS.conj()), abs(radial_vectors @ RADIALS)
    criteria = (
        (core / (core + delta + 1e-6), CORE_RATIO_RAMP),
        (coverage, COVERAGE_RAMP),
        (coarse_scores.max(), CURVATURE_RAMP),
        (weight.sum() / foreground.sum(), STRENGTH_RAMP),
        (peak_margin, PEAK_MARGIN_RAMP),
    )
    return float(np.prod([np.interp(value, ramp, (0, 1)) for value, ramp in criteria]))
