"""Immutable inverted lists over a range of rows. Only this module and `voting` know the layout of an entry.

An entry is two 64-bit words. The first is the first word of a descriptor. The second holds, from its lowest bit, the
row (16 bits), the x (7), y (7) and angle (6) of the descriptor's point, and the top 28 bits of its second word.
Positions wrap around, since voting needs only their differences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgeflow.index.codebook import Codebook
from ridgeflow.runtime.jit import exact_kernel, kernel
from ridgeflow.types.arrays import Array, Mask

ROW_BITS, POSITION_BITS, ANGLE_BITS = 16, 7, 6
X_SHIFT, Y_SHIFT, ANGLE_SHIFT = ROW_BITS, ROW_BITS + POSITION_BITS, ROW_BITS + 2 * POSITION_BITS
POSTING_BITS = ANGLE_SHIFT + ANGLE_BITS  # all but the descriptor's bits
SIGNATURE_BITS = 128 - POSTING_BITS
MAX_ROWS = 1 << ROW_BITS
POSITION_STEP = 8.0  # pixels


class DescriptorEntries(NamedTuple):
    """The described points of some prints, print after print.

    Attributes
    ----------
    counts : int ndarray of shape (row_count,)
        The number of points of each print.
    points : float32 ndarray of shape (point_count, 4)
        x and y in pixels at 500 dpi, and the angle in radians. The last column is not used.
    descriptors : uint64 ndarray of shape (point_count, 2)
    """

    counts: Array
    points: Array
    descriptors: Array


class Segment(NamedTuple):
    """List i is ``entries[offsets[i] : offsets[i + 1]]``, in ascending order of row."""

    row_count: int
    offsets: Array
    entries: Array


def build_segment(codebook: Codebook, entries: DescriptorEntries) -> Segment:
    """Return the lists of at most `MAX_ROWS` prints."""
    lists = codebook.assign_lists(entries.descriptors)
    offsets = np.append(0, np.bincount(lists, minlength=codebook.list_count).cumsum()).astype("<u4")
    return Segment(len(entries.counts), offsets, _scatter_entries(*entries, lists, offsets.copy()))


def merge_segments(segments: Sequence[Segment], kept_rows: Mask | None = None) -> Segment:
    """Concatenate the rows of `segments`, at most `MAX_ROWS` in all. Only `kept_rows` keep their entries."""
    if kept_rows is None and len(segments) == 1:
        return segments[0]
    row_starts = np.cumsum([0, *(segment.row_count for segment in segments)]).tolist()
    is_kept = np.ones(MAX_ROWS, bool)
    counts = sum(np.diff(segment.offsets) for segment in segments)
    offsets = np.append(0, np.cumsum(counts)).astype("<u4")
    entries, cursors = np.empty((offsets[-1], 2), "<u8"), offsets.copy()
    for segment, first_row in zip(segments, row_starts, strict=False):
        _append_entries(make_read_only(segment.offsets), make_read_only(segment.entries), first_row, cursors, entries)
    if kept_rows is not None:
        is_kept[: len(kept_rows)] = kept_rows
        entries = entries[: _remove_entries(offsets, entries, is_kept)]
    return Segment(row_starts[-1], offsets, entries)


def make_read_only(values: Array) -> Array:
    """Return a read-only view, so that one compiled signature serves arrays and memory maps."""
    view = values.view()
    view.flags.writeable = False
    return view


@exact_kernel
def _scatter_entries(counts: Array, points: Array, descriptors: Array, lists: Array, cursors: Array) -> Array:
    entries, index = np.empty((len(lists), 2), np.uint64), 0
    for row in range(len(counts)):
        for _ in range(counts[row]):
            x = int(points[index, 0] / POSITION_STEP) & (1 << POSITION_BITS) - 1
            y = int(points[index, 1] / POSITION_STEP) & (1 << POSITION_BITS) - 1
            turns = points[index, 2] / (2 * np.pi) + 1
            angle = int(turns * (1 << ANGLE_BITS) + 0.5) & (1 << ANGLE_BITS) - 1
            posting = row | x << X_SHIFT | y << Y_SHIFT | angle << ANGLE_SHIFT
            position = cursors[lists[index]]
            entries[position, 0] = descriptors[index, 0]
            entries[position, 1] = np.int64(descriptors[index, 1]) >> POSTING_BITS << POSTING_BITS | posting
            cursors[lists[index]] += 1
            index += 1
    return entries


@kernel
def _append_entries(offsets: Array, entries: Array, first_row: int, cursors: Array, merged: Array) -> None:
    for list_index in range(len(offsets) - 1):
        position = np.uint64(cursors[list_index])
        for index in range(np.uint64(offsets[list_index]), np.uint64(offsets[list_index + 1])):
            merged[position, 0], merged[position, 1] = entries[index, 0], entries[index, 1] + np.uint64(first_row)
            position += np.uint64(1)
        cursors[list_index] = position


@kernel
def _remove_entries(offsets: Array, entries: Array, is_kept: Array) -> int:
    """Compact `entries` in place, update `offsets`, and return the number of entries that remain."""
    count = start = 0
    for list_index in range(1, len(offsets)):
        for index in range(start, offsets[list_index]):
            entries[count, 0], entries[count, 1] = entries[index, 0], entries[index, 1]
            count += is_kept[np.int64(entries[index, 1]) & MAX_ROWS - 1]
        start, offsets[list_index] = int(offsets[list_index]), count
    return count
