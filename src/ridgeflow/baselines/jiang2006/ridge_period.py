"""The local ridge period (Jiang 2006, section II-C)."""

from dataclasses import replace

import cv2
import numpy as np

from ridgeflow.types.arrays import Floats, Pixels
from ridgeflow.types.flow_field import FlowField, get_cell_centres

TYPICAL_PERIOD = 9.5  # pixels; an adult's at 500 dpi, for an image in which none can be measured
CANDIDATE_PERIODS = np.geomspace(5, 16, 60)  # pixels; the candidates, 2% apart
SIGNATURE_SPACING = 16  # pixels between signatures; the period changes slowly
NORMAL_OFFSETS = np.arange(-20, 21, dtype=np.float32)  # pixels; a signature spans about four ridges
TANGENT_OFFSETS = np.arange(-8, 9, 4, dtype=np.float32)  # pixels; averaging along the ridges hides pores
# The purity is the fraction of a signature's energy at its peak frequency. The limits come from the training prints.
MIN_VALID_PURITY = 0.2  # for the mean over a print, which varies least if noisy areas are included
MIN_LOCAL_PURITY = 0.6  # for the period of a single cell
SMOOTHING_SIGMA = 1.0  # signatures
BATCH_SIZE = 4096  # signatures at a time: bounds the memory, and OpenCV's remap takes under 32,767 rows


def measure_local_periods(pixels: Pixels, flow: FlowField) -> FlowField:
    """Measure the ridge period from grey-level signatures across the ridges, without smoothing.

    Parameters
    ----------
    pixels : uint8 ndarray of shape (height, width)
        At 500 dpi.
    flow : FlowField

    Returns
    -------
    FlowField
        On cells of `SIGNATURE_SPACING` pixels. `strength` is the purity, and `region` the cells with a valid `period`.
    """
    shape = (-(-pixels.shape[0] // SIGNATURE_SPACING), -(-pixels.shape[1] // SIGNATURE_SPACING))
    coarse_flow = flow.resample_grid(SIGNATURE_SPACING, shape)
    x, y = get_cell_centres(shape, SIGNATURE_SPACING)
    period, purity = np.zeros((2, *shape), np.float32)
    cells = np.flatnonzero(coarse_flow.region)
    for start in range(0, len(cells), BATCH_SIZE):
        batch = cells[start : start + BATCH_SIZE]
        signatures = _sample_signatures(pixels, x.flat[batch], y.flat[batch], coarse_flow.angles.flat[batch])
        period.flat[batch], purity.flat[batch] = _find_spectral_peaks(signatures)
    return replace(coarse_flow, strength=purity, region=purity > MIN_VALID_PURITY, period=period)


def estimate_local_period(pixels: Pixels, flow: FlowField) -> Floats:
    """Smooth `measure_local_periods` for enhancement, which needs a period in every cell.

    Parameters
    ----------
    pixels : uint8 ndarray of shape (height, width)
        At 500 dpi.
    flow : FlowField

    Returns
    -------
    float32 ndarray of the shape of `flow.angles`
        In pixels. Background cells and those without a clear spectral peak are interpolated from their neighbours.
    """
    measured = measure_local_periods(pixels, flow)
    assert measured.period is not None
    filled = _interpolate_gaps(measured.period, np.maximum(measured.strength - MIN_LOCAL_PURITY, 0))
    return measured.sample(filled, *get_cell_centres(flow.angles.shape, flow.step)).astype(np.float32)


def _sample_signatures(pixels: Pixels, x: Floats, y: Floats, angles: Floats) -> Floats:
    """Sample the grey levels on a line across the ridges at each position, as `[position, offset]`."""
    cos, sin = np.cos(angles, dtype=np.float32)[:, None], np.sin(angles, dtype=np.float32)[:, None]
    line_x, line_y = x[:, None] + NORMAL_OFFSETS * sin, y[:, None] + NORMAL_OFFSETS * cos
    total = np.zeros(line_x.shape, np.float32)
    for shift in TANGENT_OFFSETS:
        total += cv2.remap(
            pixels, line_x + shift * cos, line_y - shift * sin, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    return total


def _find_spectral_peaks(signatures: Floats) -> tuple[Floats, Floats]:
    """Return each signature's period and its fraction of the energy; 0 for a peak at an end of the range."""
    window = np.hanning(len(NORMAL_OFFSETS) + 2)[1:-1]
    window /= window.sum()
    slopes = np.gradient(signatures, axis=1)  # or smudges and creases would pull the peak to long periods
    centred = slopes - (slopes @ window)[:, None]
    power = np.abs((centred * window) @ np.exp(2j * np.pi * NORMAL_OFFSETS[:, None] / CANDIDATE_PERIODS)) ** 2
    peak = power.argmax(axis=1)
    purity = 2 * power.max(axis=1) / (centred**2 @ window + len(TANGENT_OFFSETS) ** 2)  # plus a grey level of noise
    return CANDIDATE_PERIODS[peak], purity * ((peak > 0) & (peak < len(CANDIDATE_PERIODS) - 1))


def _interpolate_gaps(period: Floats, weight: Floats) -> Floats:
    """Return a weighted local mean, which falls back on larger scales where there is little weight."""
    if not weight.any():
        return np.full_like(period, TYPICAL_PERIOD)
    filled = np.full_like(period, np.average(period, weights=weight))
    prior_weight = 0.01  # of the mean at the previous, larger scale
    for sigma in (3 * SMOOTHING_SIGMA, SMOOTHING_SIGMA):
        total, support = (cv2.GaussianBlur(plane, (0, 0), sigma) for plane in (period * weight, weight))
        filled = (total + prior_weight * filled) / (support + prior_weight)
    return filled
