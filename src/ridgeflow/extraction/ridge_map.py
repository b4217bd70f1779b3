"""Encoding the enhanced ridges as a ridge map: one orientation, period, phase and clarity for each cell."""

import numpy as np

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.precision import evaluate_in_float64
from ridgeflow.types.ridge_map import (
    ANGLE_TABLE_SIZE,
    CELL_SIZE,
    FLOW_LEVELS,
    PHASE_LEVELS,
    RIDGE_PERIODS,
    UNIT_VECTORS,
    encode_cells,
)

_OVERLAP = 2  # pixels by which a cell's window extends into its neighbours
_WINDOW_SIGMA = 3.6  # pixels
_WINDOW_OFFSETS = np.arange(CELL_SIZE + 2 * _OVERLAP) - _OVERLAP - (CELL_SIZE - 1) / 2
_WINDOW = np.exp(-(_WINDOW_OFFSETS**2) / (2 * _WINDOW_SIGMA**2)).astype(np.float32)


def encode_ridge_map(ridges: Floats, flow: FlowField, parameters: ExtractionParameters = DEFAULT_PARAMETERS) -> Array:
    """Demodulate each cell at its quantized orientation and period.

    Parameters
    ----------
    ridges : float32 array, shape (height, width)
        The enhanced image at 500 dpi, from -1 to 1.
    flow : FlowField
        With a ridge period. Cells outside its foreground are 0.
    parameters : ExtractionParameters

    Returns
    -------
    uint16 array, shape (height // CELL_SIZE, width // CELL_SIZE)
    """
    shape = ridges.shape[0] // CELL_SIZE, ridges.shape[1] // CELL_SIZE
    cell_flow = flow.resample_grid(CELL_SIZE, shape)
    assert cell_flow.period is not None
    flow_levels = np.rint(cell_flow.angles * (FLOW_LEVELS / np.pi)).astype(np.int32) % FLOW_LEVELS
    period_levels = np.searchsorted(np.sqrt(RIDGE_PERIODS[1:] * RIDGE_PERIODS[:-1]), cell_flow.period)
    phasors = np.zeros((2, *shape), np.float32)
    _demodulate_cells(np.pad(ridges, _OVERLAP), flow_levels, RIDGE_PERIODS[period_levels], cell_flow.region, phasors)
    phases = evaluate_in_float64(np.arctan2, phasors[1], phasors[0])
    phase_levels = np.rint(phases * (PHASE_LEVELS / (2 * np.pi))).astype(np.int32) % PHASE_LEVELS
    amplitudes = np.sqrt(np.square(phasors).sum(axis=0)) * 2 / _WINDOW.sum() ** 2
    clarity_levels = np.searchsorted(parameters.clarity_thresholds, amplitudes)
    return encode_cells(flow_levels, phase_levels, period_levels, clarity_levels)


@exact_kernel
def _demodulate_cells(ridges: Array, flow_levels: Array, periods: Array, foreground: Array, phasors: Array) -> None:
    """Add each cell's phasor, whose angle is the phase at the cell's centre, to `phasors`. The window is separable."""
    size = len(_WINDOW)
    real, imaginary = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(flow_levels.shape[0]):
        for column in range(flow_levels.shape[1]):
            if not foreground[row, column]:
                continue
            flow_index = flow_levels[row, column] * (ANGLE_TABLE_SIZE // 2 // FLOW_LEVELS)
            frequency_x = -UNIT_VECTORS[flow_index, 1] * ANGLE_TABLE_SIZE / periods[row, column]
            frequency_y = UNIT_VECTORS[flow_index, 0] * ANGLE_TABLE_SIZE / periods[row, column]
            for i in range(size):
                real[i] = imaginary[i] = 0
            for j in range(size):
                phase_index = int(frequency_y * (j - (size - 1) / 2)) & (ANGLE_TABLE_SIZE - 1)
                cos, sin = UNIT_VECTORS[phase_index, 0] * _WINDOW[j], UNIT_VECTORS[phase_index, 1] * _WINDOW[j]
                samples = ridges[row * CELL_SIZE + j, column * CELL_SIZE : column * CELL_SIZE + size]
                for i in range(size):
                    real[i] += samples[i] * cos
                    imaginary[i] += samples[i] * sin
            for i in range(size):
                phase_index = int(frequency_x * (i - (size - 1) / 2)) & (ANGLE_TABLE_SIZE - 1)
                cos, sin = UNIT_VECTORS[phase_index, 0] * _WINDOW[i], UNIT_VECTORS[phase_index, 1] * _WINDOW[i]
                phasors[0, row, column] += real[i] * cos - imaginary[i] * sin
                phasors[1, row, column] += real[i] * sin + imaginary[i] * cos
