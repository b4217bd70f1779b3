"""256-bit descriptors of each minutia's neighbours, for templates without a ridge map (after Cappelli 2010).

A bit is set if a neighbour lies in one of 32 spatial bins and points in one of 8 directions, both relative to the
minutia. The bins grow with distance, as skin deformation does.
"""

import numpy as np

from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import LANE_COUNT, get_negative_mask, load_vector, popcount
from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import MAX_MINUTIAE

GEOMETRIC_DESCRIPTOR_WORDS = 4  # of 64 bits
_BLOCK_SIZE = 2 * LANE_COUNT  # minutiae whose proximity flags fill one 64-bit word
_PADDED_COUNT = MAX_MINUTIAE + -MAX_MINUTIAE % _BLOCK_SIZE
POSITION_BUFFER_SIZE = 2 * _PADDED_COUNT

_RINGS = ((22.0, 6, 17.0), (50.0, 11, 20.0), (83.0, 15, 24.0))  # ring radius, bin count, bin radius; pixels
# Rows: each bin's x, y and radius.
_BINS = np.array(
    [
        (radius * np.cos(2 * np.pi * index / count), radius * np.sin(2 * np.pi * index / count), bin_radius)
        for radius, count, bin_radius in _RINGS
        for index in range(count)
    ],
    np.float32,
).T.copy()
_MAX_DISTANCE = _RINGS[-1][0] + _RINGS[-1][2]
_OUT_OF_RANGE = 1e6  # pixels; the position of padding and of unreliable minutiae


def compute_geometric_descriptors(minutiae: Array) -> Array:
    """Describe each minutia by its neighbours.

    Parameters
    ----------
    minutiae : ndarray of float32, shape (n, 4)
        x and y in pixels at 500 dpi, angle in radians, and reliability.

    Returns
    -------
    ndarray of uint64, shape (n * GEOMETRIC_DESCRIPTOR_WORDS,)
    """
    descriptors = np.empty(len(minutiae) * 2 * GEOMETRIC_DESCRIPTOR_WORDS, np.uint32)
    fill_geometric_descriptors(minutiae, np.empty(POSITION_BUFFER_SIZE, np.float32), descriptors)
    return descriptors.view("<u8")


@exact_kernel
def fill_geometric_descriptors(minutiae: Array, positions: Array, descriptors: Array) -> None:
    """Write one ``uint32`` bin mask for each minutia and direction. `positions` is a scratch buffer."""
    count, max_reliability = len(minutiae), np.float32(0)
    for index in range(count):
        max_reliability = max(max_reliability, minutiae[index, 3])
    min_reliability = max_reliability * np.float32(PARAMETERS.min_neighbour_reliability)
    for index in range(count + -count % _BLOCK_SIZE):
        is_neighbour = index < count and minutiae[index, 3] >= min_reliability
        positions[index], positions[_PADDED_COUNT + index] = (
            (minutiae[index, 0], minutiae[index, 1]) if is_neighbour else (_OUT_OF_RANGE, _OUT_OF_RANGE)
        )
    for index in range(8 * count):
        descriptors[index] = 0
    for centre in range(count):
        x, y, angle = minutiae[centre, 0], minutiae[centre, 1], minutiae[centre, 2]
        cos, sin = np.cos(angle), -np.sin(angle)
        for start in range(0, count, _BLOCK_SIZE):
            in_range = np.int64(0)
            for half in range(2):
                xs = load_vector(positions, start // LANE_COUNT + half) - x
                ys = load_vector(positions, (_PADDED_COUNT + start) // LANE_COUNT + half) - y
                in_range |= np.int64(get_negative_mask(xs * xs + ys * ys - _MAX_DISTANCE**2)) << LANE_COUNT * half
            in_range &= ~(np.int64(0 <= centre - start < _BLOCK_SIZE) << (centre & _BLOCK_SIZE - 1))
            while in_range:
                neighbour = np.uint64(start + popcount(~in_range & in_range - 1))  # the lowest set bit
                in_range &= in_range - 1
                dx, dy = minutiae[neighbour, 0] - x, minutiae[neighbour, 1] - y
                along = load_vector(_BINS, 0) - (dx * cos + dy * sin)
                across = load_vector(_BINS, 1) - (dy * cos - dx * sin)
                radii = load_vector(_BINS, 2)
                bin_mask = get_negative_mask(along * along + across * across - radii * radii)
                sector = int((minutiae[neighbour, 2] - angle) * (4 / np.pi) + 16.5)
                descriptors[np.uint64(8 * centre + (sector & 7))] |= bin_mask  # the two nearest directions
                descriptors[np.uint64(8 * centre + (sector + 1 & 7))] |= bin_mask
