"""Point correspondences: each reference point with the probe point whose descriptor is most similar.

A correspondence table is a ``float32`` array of shape (TABLE_ROWS, n), with n a multiple of `simd.LANE_COUNT`.
"""

from typing import NamedTuple

import numpy as np

from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.hamming import BLOCK_SIZE, find_nearest_in_block, transpose_descriptors
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import popcount
from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import MAX_MINUTIAE
from ridgeflow.types.ridge_map import ANGLE_TABLE_SIZE, UNIT_VECTORS
from ridgeflow.types.texture import DESCRIPTOR_WORDS

# The rows of a table: both positions, the rotation from probe to reference, and the weight (0 for an unused column).
TABLE_ROWS = 7
PROBE_X, PROBE_Y, REFERENCE_X, REFERENCE_Y, COS, SIN, WEIGHT = range(TABLE_ROWS)

MAX_POINTS = 2 * MAX_MINUTIAE  # of a reference: its minutiae and grid points
_SIMILARITY_LEVELS = 64
_UNROLL = 16  # reference points in one iteration of the vectorized loop
# The workspace has a row for each descriptor word, so that one vector instruction reads a word of many points.
_BEST_ROW, _HISTOGRAM_ROW = 4, 5
WORKSPACE_SHAPE = 6, MAX_POINTS + _UNROLL


class DescribedPoints(NamedTuple):
    """Oriented points with binary descriptors.

    Attributes
    ----------
    points : ndarray of float32, shape (n, 4)
        x and y in pixels at 500 dpi, angle in radians, and reliability.
    descriptors : ndarray of uint64, shape (n * words,)
    """

    points: Array
    descriptors: Array


def transpose_learned_descriptors(probe: DescribedPoints) -> Array:
    """Return the learned descriptors of `probe` as blocks for the Hamming kernel. Geometric ones need none."""
    is_learned = len(probe.descriptors) == DESCRIPTOR_WORDS * len(probe.points)
    return transpose_descriptors(probe.descriptors if is_learned else probe.descriptors[:0])


@exact_kernel
def find_correspondences(
    probe_points: Array,
    probe_descriptors: Array,
    probe_blocks: Array,
    reference_points: Array,
    reference_descriptors: Array,
    workspace: Array,
    table: Array,
) -> None:
    """Fill `table` with the most similar correspondences.

    `probe_blocks` is from `transpose_learned_descriptors`, and `workspace` is ``int64`` of `WORKSPACE_SHAPE`.
    """
    word_count, count = len(probe_descriptors) // len(probe_points), len(reference_points)
    if word_count == DESCRIPTOR_WORDS:
        _find_nearest_by_hamming(probe_blocks, reference_descriptors, count, workspace[_BEST_ROW])
    else:
        for word in range(word_count):
            for j in range(count):
                workspace[word, j] = reference_descriptors[np.uint64(j * word_count + word)]
        _find_nearest_by_dice(probe_descriptors, len(probe_points), workspace, count)
    best = workspace[_BEST_ROW]
    selected_count = _select_most_similar(best, count, workspace[_HISTOGRAM_ROW], table.shape[1])
    for k in range(selected_count):
        table[PROBE_X, k], table[PROBE_Y, k], probe_angle = _quantize_point(probe_points, best[k] & 0xFFFF)
        table[REFERENCE_X, k], table[REFERENCE_Y, k], reference_angle = _quantize_point(reference_points, best[k] >> 32)
        rotation = (reference_angle - probe_angle) & (ANGLE_TABLE_SIZE - 1)
        table[COS, k], table[SIN, k] = UNIT_VECTORS[rotation, 0], UNIT_VECTORS[rotation, 1]
        table[WEIGHT, k] = ((best[k] >> 16 & 0xFFFF) * (1 / (_SIMILARITY_LEVELS - 1))) ** 2
    for k in range(selected_count, table.shape[1]):
        for row in range(TABLE_ROWS):
            table[row, k] = 0


@exact_kernel
def _find_nearest_by_hamming(probe_blocks: Array, descriptors: Array, reference_count: int, best: Array) -> None:
    """Store ``similarity level << 16 | probe index`` for each reference point, for 128-bit descriptors."""
    max_distance = PARAMETERS.max_descriptor_distance
    for j in range(reference_count):
        best[j] = 1 << 60
    for block in range(len(probe_blocks)):
        for j in range(reference_count):
            nearest = find_nearest_in_block(probe_blocks, block, descriptors[2 * j], descriptors[2 * j + 1])
            best[j] = min(best[j], nearest + block * BLOCK_SIZE)
    for j in range(reference_count):
        level = int((max(0, max_distance - (best[j] >> 16)) * (_SIMILARITY_LEVELS - 1) + 0.5) / max_distance)
        best[j] = level << 16 | best[j] & 0xFFFF


@exact_kernel
def _find_nearest_by_dice(descriptors: Array, probe_count: int, workspace: Array, reference_count: int) -> None:
    """As `_find_nearest_by_hamming`, for the sparse 256-bit geometric descriptors and the Dice coefficient."""
    best, padded_count = workspace[_BEST_ROW], reference_count + -reference_count % _UNROLL
    for j in range(padded_count):
        best[j] = 1 << 60
    for i in range(probe_count):
        a0, a1, a2, a3 = descriptors[4 * i], descriptors[4 * i + 1], descriptors[4 * i + 2], descriptors[4 * i + 3]
        probe_bits = popcount(a0) + popcount(a1) + popcount(a2) + popcount(a3)
        key = probe_bits << 32 | i << 16 | probe_bits  # the minimum of (probe bits - 4 * common bits) wins
        for j in range(padded_count):
            common_bits = popcount(a0 & np.uint64(workspace[0, j])) + popcount(a1 & np.uint64(workspace[1, j]))
            common_bits += popcount(a2 & np.uint64(workspace[2, j])) + popcount(a3 & np.uint64(workspace[3, j]))
            best[j] = min(best[j], key - (common_bits << 34))
    for j in range(padded_count):
        probe_bits = best[j] & 0xFFFF
        total_bits = probe_bits + popcount(workspace[0, j]) + popcount(workspace[1, j])
        total_bits += popcount(workspace[2, j]) + popcount(workspace[3, j]) + PARAMETERS.dice_regularization
        level = int((probe_bits - (best[j] >> 32)) * ((_SIMILARITY_LEVELS - 1) / 2) / total_bits)
        best[j] = level << 16 | best[j] >> 16 & 0xFFFF


@exact_kernel
def _select_most_similar(best: Array, count: int, histogram: Array, capacity: int) -> int:
    """Move the top `capacity` entries of `best` to its front, each with ``reference index << 32``; return how many."""
    for level in range(_SIMILARITY_LEVELS):
        histogram[level] = 0
    for j in range(count):
        histogram[np.uint64(best[j] >> 16)] += 1
    cutoff, tie_count = _SIMILARITY_LEVELS - 1, capacity  # all entries above `cutoff` are kept, and `tie_count` at it
    while cutoff > 0 and histogram[cutoff] < tie_count:
        tie_count -= histogram[cutoff]
        cutoff -= 1
    selected_count = 0
    for j in range(count):  # branchless, since the outcome is unpredictable
        level = best[j] >> 16
        best[np.uint64(selected_count)] = best[j] | j << 32
        is_kept_tie = (level == cutoff) & (tie_count > 0)
        selected_count += (level > cutoff) | is_kept_tie
        tie_count -= is_kept_tie
    return selected_count


@exact_kernel
def _quantize_point(points: Array, index: int) -> tuple[float, float, int]:
    """Return x and y rounded to half pixels, and the angle as an index of `UNIT_VECTORS`."""
    x, y, angle = points[index, 0], points[index, 1], points[index, 2]
    angle_index = int(angle * np.float32(ANGLE_TABLE_SIZE / (2 * np.pi)) + 0.5)
    return int(x * 2 + 0.5) * 0.5, int(y * 2 + 0.5) * 0.5, angle_index
