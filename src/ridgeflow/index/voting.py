"""Geometric voting in one segment, modelled on MCC-LSH (Cappelli, Ferrara and Maltoni 2011).

A match is an entry whose descriptor is near that of a probe point. It implies an alignment, for which the print's
other matches vote as they do in `matching.alignment`. A print's score is the support of its best match.
"""

from typing import NamedTuple

import numpy as np

from ridgeflow.index.segment import (
    ANGLE_BITS,
    ANGLE_SHIFT,
    MAX_ROWS,
    POSITION_BITS,
    POSITION_STEP,
    POSTING_BITS,
    X_SHIFT,
    Y_SHIFT,
    Segment,
    make_read_only,
)
from ridgeflow.runtime.jit import exact_kernel, kernel
from ridgeflow.runtime.simd import popcount, prefetch
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.ridge_map import ANGLE_TABLE_SIZE, UNIT_VECTORS

# A match is one integer: an entry's row and point, then the index of the probe point, then the margin in bits by which
# the distance is below that point's limit.
_POINT_INDEX_BITS = 16
_MARGIN_SHIFT = POSTING_BITS + _POINT_INDEX_BITS
_POSTING_MASK, _POINT_INDEX_MASK = (1 << POSTING_BITS) - 1, (1 << _POINT_INDEX_BITS) - 1
_POSITION_LEVELS, _ANGLE_LEVELS = 1 << POSITION_BITS, 1 << ANGLE_BITS

# Chosen on the validation prints, where the miss rates hardly change within a third of each value.
_BASE_WEIGHT = 6  # of a match, in bits; its margin is added
_ROTATION_TOLERANCE = ANGLE_TABLE_SIZE // 12  # 30 degrees
_SQUARED_POSITION_TOLERANCE = np.float32(17.0**2)  # pixels
_SQUARED_STRETCH_TOLERANCE = np.float32(0.17**2)
_SQUARED_INDEPENDENCE_DISTANCE = np.float32(60.0**2)  # pixels; nearer points share most of their patch
_MAX_VOTERS = 256  # matches of one print
_INITIAL_MATCH_CAPACITY = 1 << 16
_PREFETCHED_OFFSETS = 8  # lists ahead


class ListRequests(NamedTuple):
    """What one set of probe points reads.

    Attributes
    ----------
    lists, point_indices : int32 ndarray of shape (request_count,)
        Each list to scan, ascending, and the point to compare it with.
    descriptors : uint64 ndarray of shape (point_count, 2)
    limits : int64 ndarray of shape (point_count,)
        An entry matches a point if fewer of its bits than this differ.
    positions : float32 ndarray of shape (point_count, 2)
        x and y in pixels at 500 dpi.
    angles : int64 ndarray of shape (point_count,)
        As indices of `UNIT_VECTORS`.
    """

    lists: Array
    point_indices: Array
    descriptors: Array
    limits: Array
    positions: Array
    angles: Array


def raise_scores(segment: Segment, requests: ListRequests, scores: Floats) -> None:
    """Raise `scores`, which has an element for each row of `segment`, to each row's support."""
    offsets, entries = make_read_only(segment.offsets), make_read_only(segment.entries)
    matches = _find_matches(offsets, entries.reshape(-1).view(np.int64), *requests[:4])
    _score_rows(*_group_by_row(matches, scores), requests.positions, requests.angles, scores)


@kernel
def _find_matches(
    offsets: Array, words: Array, lists: Array, point_indices: Array, descriptors: Array, limits: Array
) -> Array:
    matches, count, last = np.empty(_INITIAL_MATCH_CAPACITY, np.int64), 0, len(lists) - 1
    for request in range(len(lists)):
        prefetch(offsets, lists[min(request + _PREFETCHED_OFFSETS, last)])
        start, stop = _get_signed(offsets, lists[request]), _get_signed(offsets, lists[request] + 1)
        stop = min(stop, len(words) // 2)  # the file may be corrupt
        if count + stop - start > len(matches):
            matches = np.concatenate((matches, np.empty(len(matches) + stop - start, np.int64)))
        # A list is too short for the hardware prefetcher, so each iteration requests a part of a later one.
        lead = 2 * (_get_signed(offsets, lists[min(request + 2, last)]) - start)
        point = _get_signed(point_indices, request)
        low, high, limit = _get_signed(descriptors[point], 0), _get_signed(descriptors[point], 1), limits[point]
        count = _scan_list(words, start, stop, lead, low, high, limit, point << POSTING_BITS, matches, count)
    return matches[:count]


@kernel
def _get_signed(values: Array, index: int) -> int:
    """Numba converts a mix of signed and unsigned integers to floating point."""
    return int(np.int64(values[index]))


@kernel
def _scan_list(
    words: Array,
    start: int,
    stop: int,
    lead: int,
    low: int,
    high: int,
    limit: int,
    tag: int,
    matches: Array,
    count: int,
) -> int:
    """Append the matches without a branch, since about one entry in ten is one. Returns the new `count`."""
    for index in range(2 * start, 2 * stop, 2):
        prefetch(words, index + lead)
        first, second = words[np.uint64(index)], words[np.uint64(index + 1)]
        margin = limit - popcount(first ^ low) - popcount((second ^ high) & ~_POSTING_MASK)
        matches[np.uint64(count)] = second & _POSTING_MASK | tag | margin << _MARGIN_SHIFT
        count += margin > 0
    return count


@kernel
def _group_by_row(matches: Array, scores: Floats) -> tuple[Array, Array, Array]:
    """Raise `scores` to the weights of single matches, and sort the matches by row, stably.

    Returns the rows that have several matches, `starts`, and the matches: row i has ``starts[i]:starts[i + 1]``.
    """
    starts, grouped = np.zeros(MAX_ROWS + 2, np.uint32), np.empty_like(matches)
    for match in matches:
        row = np.uint64(match & MAX_ROWS - 1)
        starts[row + np.uint64(2)] += 1
        if row < np.uint64(len(scores)):
            scores[row] = max(scores[row], _get_weight(match))
    rows, row_count, total = np.empty(len(scores) + 1, np.int64), 0, np.uint32(0)
    for index in range(MAX_ROWS):  # branchless, since the counts are unpredictable
        rows[np.uint64(row_count)] = index
        row_count += (starts[index + 2] > 1) & (index < len(scores))
        starts[index + 2] = total = np.uint32(total + starts[index + 2])
    for match in matches:
        cursor = np.uint64((match & MAX_ROWS - 1) + 1)
        grouped[starts[cursor]] = match
        starts[cursor] += 1
    return rows[:row_count], starts, grouped


@exact_kernel
def _score_rows(rows: Array, starts: Array, matches: Array, positions: Array, angles: Array, scores: Floats) -> None:
    voters, rotations = np.empty(_MAX_VOTERS, np.int64), np.empty(_MAX_VOTERS, np.int64)
    supports = np.empty(_MAX_VOTERS, np.float32)
    for row in rows:
        # Neighbouring cells of a latent match the same entry, of which only the nearest votes.
        count = 0
        for index in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            match, voter = matches[index], np.uint64(count)
            for other in range(count):
                voter = np.uint64(other) if (voters[other] ^ match) & _POSTING_MASK == 0 else voter
            is_new = voter == np.uint64(count)
            voters[voter] = match if is_new else max(match, voters[voter])
            count = min(count + is_new, _MAX_VOTERS - 1)
        best = scores[row]
        for first in range(count):
            match = voters[first]
            angle = (match >> ANGLE_SHIFT & _ANGLE_LEVELS - 1) * (ANGLE_TABLE_SIZE // _ANGLE_LEVELS)
            rotations[first] = angle - angles[_get_point_index(match)]
            supports[first] = weight = _get_weight(match)
            for second in range(first):
                difference = _wrap(rotations[first] - rotations[second], ANGLE_TABLE_SIZE)
                if abs(difference) < _ROTATION_TOLERANCE:
                    rotation = np.uint64(rotations[second] + (difference >> 1) & ANGLE_TABLE_SIZE - 1)
                    fit = _measure_fit(match, voters[second], rotation, positions)
                    supports[first] += fit * _get_weight(voters[second])
                    supports[second] += fit * weight
                    best = max(best, supports[second])
            best = max(best, supports[first])
        scores[row] = best


@exact_kernel
def _measure_fit(first: int, second: int, rotation: np.uint64, positions: Array) -> np.float32:
    """Return from 0 to 1 how well `rotation` maps the vector between two matches in the probe to that in the print."""
    first_point, second_point = _get_point_index(first), _get_point_index(second)
    dx = positions[first_point, 0] - positions[second_point, 0]
    dy = positions[first_point, 1] - positions[second_point, 1]
    cos, sin, step = UNIT_VECTORS[rotation, 0], UNIT_VECTORS[rotation, 1], np.float32(POSITION_STEP)
    error_x = np.float32(_wrap((first >> X_SHIFT) - (second >> X_SHIFT), _POSITION_LEVELS)) * step - dx * cos + dy * sin
    error_y = np.float32(_wrap((first >> Y_SHIFT) - (second >> Y_SHIFT), _POSITION_LEVELS)) * step - dx * sin - dy * cos
    squared_distance, one = dx * dx + dy * dy, np.float32(1)
    squared_tolerance = _SQUARED_POSITION_TOLERANCE + _SQUARED_STRETCH_TOLERANCE * squared_distance
    fit = max(one - (error_x * error_x + error_y * error_y) / squared_tolerance, np.float32(0))
    return np.float32(fit * min(squared_distance * (one / _SQUARED_INDEPENDENCE_DISTANCE), one))


@exact_kernel
def _get_point_index(match: int) -> np.uint64:
    return np.uint64(match >> POSTING_BITS & _POINT_INDEX_MASK)


@exact_kernel
def _get_weight(match: int) -> np.float32:
    return np.float32((match >> _MARGIN_SHIFT) + _BASE_WEIGHT)


@exact_kernel
def _wrap(difference: int, level_count: int) -> int:
    """Return `difference` modulo `level_count`, a power of two, as the value nearest to 0."""
    return (difference + level_count // 2 & level_count - 1) - level_count // 2
