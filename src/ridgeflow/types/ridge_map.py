"""The bit layout of a ridge map: one 16-bit cell for each square of `CELL_SIZE` pixels.

====== ======= ======================================================================
Bits   Field   Meaning
====== ======= ======================================================================
0-5    flow    Ridge orientation in steps of pi / 64
6-9    phase   Ridge phase at the centre of the cell, in steps of 1 / 16 of a period
10-13  period  Index into `RIDGE_PERIODS`
14-15  clarity Index into `CLARITY_WEIGHTS`; 0 is background, and then the cell is 0
====== ======= ======================================================================

The field accessors take a cell or an array of cells, in Python and inside Numba kernels.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba.extending import register_jitable

from ridgeflow.types.arrays import Array
from ridgeflow.types.texture import CELL_SIZE as CELL_SIZE  # defined there, so that reading a template needs no Numba

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Cells = TypeVar("_Cells", int, Array)

FLOW_LEVELS, PHASE_LEVELS, PERIOD_LEVELS = 64, 16, 16
_PHASE_SHIFT, _PERIOD_SHIFT, _CLARITY_SHIFT = 6, 10, 14
RIDGE_PERIODS = np.geomspace(5.5, 14.0, PERIOD_LEVELS).astype(np.float32)  # pixels at 500 dpi
CLARITY_WEIGHTS = np.array([0, 0.3, 0.65, 1], np.float32)
_RIDGE_FREQUENCIES = 1 / RIDGE_PERIODS
_DOUBLED_ANGLE_VECTORS = np.exp(2j * np.pi * np.arange(FLOW_LEVELS) / FLOW_LEVELS).astype(np.complex64)

# A lookup table that replaces cos and sin in kernels: unit vectors (x, y), y down, over a full rotation.
ANGLE_TABLE_SIZE = 1024
UNIT_VECTORS = (
    np.exp(-2j * np.pi * np.arange(ANGLE_TABLE_SIZE) / ANGLE_TABLE_SIZE)
    .astype(np.complex64)
    .view(np.float32)
    .reshape(ANGLE_TABLE_SIZE, 2)
)


def _make_jitable(function: _Function) -> _Function:
    """Keep `function` a Python function, and let kernels call it with IEEE 754 arithmetic."""
    return cast(_Function, register_jitable(fastmath=False, error_model="numpy")(function))


@_make_jitable
def get_cell_flow(cell: _Cells) -> _Cells:
    """Return the orientation level, 0 to 63."""
    return cell & (FLOW_LEVELS - 1)


@_make_jitable
def get_cell_phase(cell: _Cells) -> _Cells:
    """Return the phase level, 0 to 15."""
    return cell >> _PHASE_SHIFT & (PHASE_LEVELS - 1)


@_make_jitable
def get_cell_period(cell: _Cells) -> _Cells:
    """Return the ridge period level, 0 to 15."""
    return cell >> _PERIOD_SHIFT & (PERIOD_LEVELS - 1)


@_make_jitable
def get_cell_clarity(cell: _Cells) -> _Cells:
    """Return the clarity level, 0 to 3."""
    return cell >> _CLARITY_SHIFT


def encode_cells(flow: Array, phase: Array, period: Array, clarity: Array) -> Array:
    """Pack four integer arrays of levels, of one shape, into `uint16` cells."""
    cells = flow | phase << _PHASE_SHIFT | period << _PERIOD_SHIFT | clarity << _CLARITY_SHIFT
    return np.where(clarity > 0, cells, 0).astype("<u2")


def decode_cells(cells: Array) -> tuple[Array, Array, Array, Array]:
    """Unpack cells into `intp` arrays of flow, phase, period and clarity levels."""
    cells = cells.astype(np.intp)
    return get_cell_flow(cells), get_cell_phase(cells), get_cell_period(cells), get_cell_clarity(cells)


def get_cell_weights(cells: Array) -> Array:
    """Return the clarity of each cell as a `float32` weight from 0 to 1."""
    return CLARITY_WEIGHTS.take(get_cell_clarity(cells))


def get_flow_vectors(cells: Array) -> Array:
    """Return the doubled-angle vector of each cell as a complex number whose magnitude is its clarity weight."""
    return np.asarray(_DOUBLED_ANGLE_VECTORS.take(get_cell_flow(cells)) * get_cell_weights(cells))


@_make_jitable
def sample_cell_weight(cells: Array, x: float, y: float) -> float:
    """Return the clarity weight at `x`, `y`, in pixels at 500 dpi from the corner of `cells`; 0 outside them."""
    if x < 0 or y < 0 or x >= cells.shape[1] * CELL_SIZE or y >= cells.shape[0] * CELL_SIZE:
        return 0.0
    return float(CLARITY_WEIGHTS[get_cell_clarity(cells[int(y * (1 / CELL_SIZE)), int(x * (1 / CELL_SIZE))])])


@_make_jitable
def sample_ridge(cells: Array, x: float, y: float) -> tuple[float, float, float, float, int]:
    """Evaluate the local ridge wave at a position.

    Parameters
    ----------
    cells : ndarray of uint16, shape (rows, columns)
    x, y : float
        Pixels at 500 dpi from the corner of `cells`. The position must lie inside them; it is not checked.

    Returns
    -------
    weight : float
        The clarity weight, 0 to 1.
    normal_x, normal_y : float
        The unit normal of the ridges.
    phase : float
        The phase along that normal, in periods.
    period_level : int
        An index into `RIDGE_PERIODS`.
    """
    row, column = int(y * (1 / CELL_SIZE)), int(x * (1 / CELL_SIZE))
    cell = int(cells[row, column])
    angle_index, period_level = get_cell_flow(cell) * (ANGLE_TABLE_SIZE // 2 // FLOW_LEVELS), get_cell_period(cell)
    normal_x, normal_y = -UNIT_VECTORS[angle_index, 1], UNIT_VECTORS[angle_index, 0]
    normal_offset = (x - (column + 0.5) * CELL_SIZE) * normal_x + (y - (row + 0.5) * CELL_SIZE) * normal_y
    phase = get_cell_phase(cell) * (1 / PHASE_LEVELS) + normal_offset * _RIDGE_FREQUENCIES[period_level]
    return CLARITY_WEIGHTS[get_cell_clarity(cell)], normal_x, normal_y, phase, period_level
