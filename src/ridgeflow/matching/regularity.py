"""Minutiae in rows and lattices. A scanner's edge or a printed surface gives them, and skin does not."""

import numpy as np

from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array

_BIN_SIZE = 2.0  # pixels; votes are summed over three bins along each axis
_WINDOW_SIZE = 3 * _BIN_SIZE
_LINE_ANGLES = np.arange(240) * np.pi / 240
_LINE_NORMALS = (np.column_stack([np.cos(_LINE_ANGLES), np.sin(_LINE_ANGLES)]) / _BIN_SIZE).astype(np.float32)
_MAX_DISPLACEMENT_BINS = 100
_MIN_EXTENT = 100.0  # pixels; keeps the expected density finite for a single row
_CHANCE_FACTOR = 3.0  # times the expected number of votes; covers the Poisson noise and the clustering near a core


@exact_kernel
def find_regular_minutiae(minutiae: Array, is_regular: Array) -> None:
    """Set `is_regular` for the minutiae on a straight line or at a repeated displacement, far beyond chance.

    Parameters
    ----------
    minutiae : ndarray of float32, shape (n, 4)
        Those of a `PreparedTemplate`; n is at least 1.
    is_regular : ndarray of bool, shape (n,)
        Output, False on entry.
    """
    left = right = minutiae[0, 0]
    top = bottom = minutiae[0, 1]
    for i in range(len(minutiae)):
        left, right = min(left, minutiae[i, 0]), max(right, minutiae[i, 0])
        top, bottom = min(top, minutiae[i, 1]), max(bottom, minutiae[i, 1])
    extent = max(_MIN_EXTENT, float(right - left), float(bottom - top))
    expected = len(minutiae) * _WINDOW_SIZE / extent  # minutiae on any line
    _mark_rows(minutiae, left, top, extent, PARAMETERS.min_row_minutiae + _CHANCE_FACTOR * expected, is_regular)
    min_votes = PARAMETERS.min_repeated_displacements + 2 * _CHANCE_FACTOR * expected**2
    _mark_repeats(minutiae, min_votes, is_regular)


@exact_kernel
def _mark_rows(minutiae: Array, left: float, top: float, extent: float, min_votes: float, is_regular: Array) -> None:
    """A Hough transform, one angle at a time."""
    offset = int(2 * extent / _BIN_SIZE) + 2
    votes, bins = np.zeros(2 * offset + 1, np.int32), np.empty(len(minutiae), np.int64)
    for angle in range(len(_LINE_NORMALS)):
        cos, sin = _LINE_NORMALS[angle, 0], _LINE_NORMALS[angle, 1]
        for i in range(len(minutiae)):
            bins[i] = int((minutiae[i, 0] - left) * cos + (minutiae[i, 1] - top) * sin + offset)
            votes[bins[i]] += 1
        for i in range(len(minutiae)):
            is_regular[i] |= votes[bins[i] - 1] + votes[bins[i]] + votes[bins[i] + 1] >= min_votes
        for i in range(len(minutiae)):
            votes[bins[i]] = 0


@exact_kernel
def _mark_repeats(minutiae: Array, min_votes: float, is_regular: Array) -> None:
    """The autocorrelation of the positions: one pass counts the displacements, and a second reads the counts."""
    centre = _MAX_DISPLACEMENT_BINS + 1
    votes = np.zeros((2 * centre + 1, 2 * centre + 1), np.int16)
    for is_reading in range(2):
        for i in range(len(minutiae)):
            for j in range(i):
                dx, dy = (minutiae[j, 0] - minutiae[i, 0]) / _BIN_SIZE, (minutiae[j, 1] - minutiae[i, 1]) / _BIN_SIZE
                if max(abs(dx), abs(dy)) >= _MAX_DISPLACEMENT_BINS:
                    continue
                row, column = int(centre + 0.5 + dy), int(centre + 0.5 + dx)
                if is_reading:
                    total = 0
                    for other_row in range(row - 1, row + 2):
                        total += votes[other_row, column - 1] + votes[other_row, column] + votes[other_row, column + 1]
                    if total >= min_votes:
                        is_regular[i] = is_regular[j] = True
                else:
                    votes[row, column] += 1
                    votes[2 * centre - row, 2 * centre - column] += 1
