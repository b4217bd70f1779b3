"""Whether an image contains the ridge period that the flow network predicts for it.

At a wrong scale the network still predicts a flow and a typical period. Only at the right scale do the pixels
contain that frequency.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, TYPICAL_PERIOD, FlowPrediction
from ridgeflow.types.arrays import Array, Floats

# These define the statistics; the thresholds on them are in `PreprocessingParameters`.
_PATCH_SIZE = 32  # pixels: three or four ridges
_BORDER_CELLS = 2  # their patches would extend beyond the image
_MAX_PATCH_COUNT = 128
_PHASE_RAMP = 2 * np.pi * (np.arange(_PATCH_SIZE) - (_PATCH_SIZE - 1) / 2)
_TAPER = np.hanning(_PATCH_SIZE + 2)[1:-1] * 2 / (_PATCH_SIZE + 1)  # sums to 1
_ARCH_REGULARITY, _STRIPE_REGULARITY = 0.92, 0.97  # of a low arch, and of straight stripes
_RELIABILITY_EXPONENT = 24  # of the flow strength, so that a cell of strength 0.97 counts half
_NOISE_PURITY = 0.04  # the purity that a patch of noise or clutter can reach


class Periodicity(NamedTuple):
    """Statistics of the ridge pattern at one assumed resolution.

    Attributes
    ----------
    period : float
        The mean ridge period, in pixels at 500 dpi.
    purity : float
        The mean squared fraction of a patch's energy at the predicted frequency: about 0.25 for a clean print, and
        below 0.1 at a wrong scale.
    evidence : float
        The area of clear, curved ridges in squared periods, which is comparable between scales: about 180 for a clean
        print and 10 for a fair latent.
    reliable_cell_count : float
        The flow cells with a strength near 1. It peaks at the right scale even where heavy ink hides the frequency.
    reliable_period : float
        The mean ridge period of those cells, in pixels at 500 dpi.
    """

    period: float
    purity: float
    evidence: float
    reliable_cell_count: float = 0
    reliable_period: float = TYPICAL_PERIOD


def measure_periodicity(prediction: FlowPrediction) -> Periodicity:
    """Demodulate patches across the foreground at the predicted orientation and period.

    Parameters
    ----------
    prediction : FlowPrediction

    Returns
    -------
    Periodicity
    """
    flow = prediction.flow
    assert flow.period is not None
    interior = np.argwhere(flow.region[_BORDER_CELLS:-_BORDER_CELLS, _BORDER_CELLS:-_BORDER_CELLS]) + _BORDER_CELLS
    cell_count = len(interior)
    if not cell_count:
        return Periodicity(TYPICAL_PERIOD, 0, 0)
    cells = tuple(interior[np.linspace(0, cell_count - 1, min(cell_count, _MAX_PATCH_COUNT)).astype(int)].T)
    corners = tuple(index * FLOW_STEP + (FLOW_STEP - _PATCH_SIZE) // 2 for index in cells)
    patches = sliding_window_view(prediction.normalized.detail, (_PATCH_SIZE, _PATCH_SIZE))[corners]
    # An estimated dpi follows from these statistics, and float32 results would differ between CPUs.
    angles, periods, strengths = (plane[cells].astype(float) for plane in (flow.angles, flow.period, flow.strength))
    purities = (_measure_energy_fractions(patches, angles, periods) * strengths) ** 2
    harmonics = np.exp(1j * np.outer((2, 4), angles))

    weights = np.maximum(purities - _NOISE_PURITY, 1e-9)
    period = float(np.exp(np.average(np.log(periods), weights=weights)))
    area = weights.mean() * cell_count * (FLOW_STEP / period) ** 2
    evidence = area * max(0, _STRIPE_REGULARITY - _measure_regularity(harmonics, weights))

    reliabilities = strengths**_RELIABILITY_EXPONENT + 1e-20
    reliable_period = float(np.exp(np.average(np.log(periods), weights=np.cbrt(reliabilities))))
    regularity = _measure_regularity(harmonics, reliabilities)
    curvature_weight = np.interp(regularity, (_ARCH_REGULARITY, _STRIPE_REGULARITY), (1, 0))
    reliable_cell_count = reliabilities.mean() * cell_count * curvature_weight
    return Periodicity(period, float(purities.mean()), float(evidence), float(reliable_cell_count), reliable_period)


def _measure_energy_fractions(patches: Floats, angles: Floats, periods: Floats) -> Array:
    """Return the fraction of each patch's energy in the plane wave of its angle and period."""
    phases = (np.stack([np.sin(angles), np.cos(angles)]) / periods)[..., None] * _PHASE_RAMP
    basis_x, basis_y = np.stack([np.cos(phases), np.sin(phases)], axis=-1) * _TAPER[:, None]
    products = basis_y.transpose(0, 2, 1) @ patches @ basis_x
    power = (products[:, 0, 0] - products[:, 1, 1]) ** 2 + (products[:, 0, 1] + products[:, 1, 0]) ** 2
    return np.asarray(2 * power / (patches**2 @ _TAPER @ _TAPER + 0.01))


def _measure_regularity(harmonics: Array, weights: Floats) -> float:
    """Return about 1 for one orientation or two perpendicular ones, as in stripes, fabric and compression blocks."""
    return float(np.abs(harmonics @ weights).max() / weights.sum())
