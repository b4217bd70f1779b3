"""Random smooth warps of a ridge map with its minutiae, which give new descriptors without an image."""

import numpy as np
from numpy.random import Generator

from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.ridge_map import (
    CELL_SIZE,
    FLOW_LEVELS,
    PERIOD_LEVELS,
    PHASE_LEVELS,
    RIDGE_PERIODS,
    decode_cells,
    encode_cells,
)

_LINEAR_SIGMA = 0.09  # of each element of the Jacobian at the centre
_QUADRATIC_SIGMA = 1.5e-4  # per pixel; the Jacobian changes by about 10% from the centre of a rolled print to its edge
_MAX_SIGMAS = 2  # larger coefficients could fold the print
_MARGIN_CELLS = 4
_NEWTON_STEPS = 4


def warp_ridge_map(rng: Generator, cells: Array, minutiae: Minutiae, mirror: bool) -> tuple[Array, Minutiae]:
    """Apply a random quadratic warp about the centre of `cells`.

    Parameters
    ----------
    rng : numpy.random.Generator
    cells : uint16 ndarray of shape (row_count, column_count)
    minutiae : Minutiae
        In pixels at 500 dpi from the corner of `cells`.
    mirror : bool
        Whether to also reverse the x axis.

    Returns
    -------
    cells : uint16 ndarray
        Larger by a margin on each side.
    minutiae : Minutiae
        Those that lie within the new `cells`, from their corner.
    """
    linear = np.eye(2) + _LINEAR_SIGMA * rng.normal(size=(2, 2)).clip(-_MAX_SIGMAS, _MAX_SIGMAS)
    linear[:, 0] *= -1 if mirror else 1
    quadratic = _QUADRATIC_SIGMA * rng.normal(size=(2, 2, 2)).clip(-_MAX_SIGMAS, _MAX_SIGMAS)
    quadratic = (quadratic + quadratic.swapaxes(1, 2)) * (500 / max(500, CELL_SIZE * max(cells.shape)) / 2)
    padded = np.pad(cells, _MARGIN_CELLS)
    size = np.array(padded.shape[::-1]) * CELL_SIZE

    def map_to_source(positions: Array) -> tuple[Array, Array]:
        """Return the source position and the Jacobian of each row (x, y) of `positions`."""
        offsets = positions - size / 2
        slopes = np.einsum("ijk,nk->nij", quadratic, offsets)
        return size / 2 + np.einsum("nij,nj->ni", linear + slopes, offsets), linear + 2 * slopes

    centres = (np.indices(padded.shape)[::-1].reshape(2, -1).T + 0.5) * CELL_SIZE
    warped_cells = _sample_cells(padded, *map_to_source(centres)).reshape(padded.shape)

    sources = np.column_stack([minutiae.x, minutiae.y]) + (0.5 + _MARGIN_CELLS * CELL_SIZE)
    positions = np.zeros_like(sources) + size / 2
    for _ in range(_NEWTON_STEPS):
        mapped, jacobians = map_to_source(positions)
        inverses = np.linalg.inv(jacobians)
        positions += np.einsum("nij,nj->ni", inverses, sources - mapped)
    dx, dy = np.einsum("nij,jn->in", inverses, [np.cos(minutiae.angle), -np.sin(minutiae.angle)])
    x, y = positions.T - 0.5
    warped_minutiae = Minutiae.from_arrays(x, y, np.arctan2(-dy, dx), minutiae.kind, minutiae.reliability)
    return warped_cells, warped_minutiae[((positions > 0) & (positions < size)).all(axis=1)]


def _sample_cells(cells: Array, sources: Array, jacobians: Array) -> Array:
    """Evaluate the ridge wave of `cells`, whose border is empty, at `sources`, and transform its wave vector."""
    indices = np.clip(sources // CELL_SIZE, 0, np.array(cells.shape[::-1]) - 1).astype(int)
    flow, phase, period, clarity = decode_cells(cells[indices[:, 1], indices[:, 0]])
    angles = flow * (np.pi / FLOW_LEVELS)
    waves = np.column_stack([np.sin(angles), np.cos(angles)]) / RIDGE_PERIODS[period][:, None]
    phases = phase + PHASE_LEVELS * np.einsum("ni,ni->n", waves, sources - (indices + 0.5) * CELL_SIZE)
    wave_x, wave_y = np.einsum("ni,nij->jn", waves, jacobians)
    # A half turn reverses the ridge normal, and so the phase.
    half_turns, flow = np.divmod(np.rint(np.arctan2(wave_x, wave_y) * (FLOW_LEVELS / np.pi)).astype(int), FLOW_LEVELS)
    phase = np.rint(np.where(half_turns % 2, -phases, phases)).astype(int) % PHASE_LEVELS
    levels = -np.log(np.hypot(wave_x, wave_y) * RIDGE_PERIODS[0]) / np.log(RIDGE_PERIODS[1] / RIDGE_PERIODS[0])
    return encode_cells(flow, phase, np.rint(levels).clip(0, PERIOD_LEVELS - 1).astype(int), clarity)
