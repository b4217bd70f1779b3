"""What the descriptor indexes hold of a range of slots. It is derived from the prescreen records alone."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ridgeflow.gallery.storage.columns import Columns
from ridgeflow.index.model import IndexModel
from ridgeflow.index.parameters import SEARCH_PARAMETERS
from ridgeflow.index.projection import project_descriptors
from ridgeflow.index.segment import DescriptorEntries, Segment, build_segment, make_read_only, merge_segments
from ridgeflow.matching.correspondences import MAX_POINTS
from ridgeflow.matching.geometric_descriptors import (
    GEOMETRIC_DESCRIPTOR_WORDS,
    POSITION_BUFFER_SIZE,
    fill_geometric_descriptors,
)
from ridgeflow.matching.prescreen_record import decode_points, find_malformed_records, read_header
from ridgeflow.runtime.jit import kernel
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.texture import DESCRIPTOR_WORDS

# The first points of a print, which are its most reliable minutiae, bound its entries to 4,000 bytes.
_MAX_POINTS, _MAX_SECONDARY_POINTS = 200, 50
_MIN_GEOMETRIC_MINUTIAE = SEARCH_PARAMETERS.min_geometric_minutia_count
_MIN_FULL_MINUTIAE = 25


class PrintClass(IntEnum):
    """The prints of one class are ranked together, since the scores of two classes are not comparable."""

    UNINDEXED = 0  # too few minutiae and no learned descriptors, or a corrupt record: always prescreened
    GEOMETRIC = 1  # without an image, or of another extractor
    PARTIAL = 2  # a latent or a fragment, which can collect few votes
    FULL = 3


class SlotSegment(NamedTuple):
    """The print id and the `PrintClass` of consecutive slots, and their lists in both indexes."""

    print_ids: Array
    classes: Array
    learned: Segment
    geometric: Segment


def index_slots(model: IndexModel, extractor: int, columns: Columns, start: int, stop: int) -> SlotSegment:
    """Index ``columns.slots[start:stop]``, whose locations must be valid. An erased slot gets no entries."""
    slots, words = columns.slots[start:stop], make_read_only(columns.words)
    starts, is_latent = slots["start"].copy(), slots["reliability"] == 0
    is_valid = ~find_malformed_records(words, starts, slots["length"])
    classes = np.zeros(len(slots), np.uint8)
    learned, (counts, points, descriptors) = _read_records(
        words, words.view("<u4"), starts, is_valid, is_latent, extractor, classes
    )
    projected = DescriptorEntries(counts, points, project_descriptors(model.projection, descriptors))
    segments = build_segment(model.learned, DescriptorEntries(*learned)), build_segment(model.geometric, projected)
    return SlotSegment(slots["id"].copy(), classes, *segments)


def merge_slot_segments(segments: Sequence[SlotSegment], kept_rows: Mask | None = None) -> SlotSegment:
    """Concatenate `segments`. A row that is not among `kept_rows` becomes that of an erased slot."""
    print_ids, classes, learned, geometric = zip(*segments, strict=True)
    merged_classes = np.concatenate(classes)
    if kept_rows is not None:
        merged_classes[~kept_rows] = PrintClass.UNINDEXED
    lists = merge_segments(learned, kept_rows), merge_segments(geometric, kept_rows)
    return SlotSegment(np.concatenate(print_ids), merged_classes, *lists)


@kernel
def _read_records(
    words: Array, half_words: Array, starts: Array, is_valid: Mask, is_latent: Mask, extractor: int, classes: Array
) -> tuple[tuple[Array, Array, Array], tuple[Array, Array, Array]]:
    """Fill `classes`, and return the fields of `DescriptorEntries` for the learned and the geometric descriptors."""
    capacity = len(starts) * _MAX_POINTS
    learned_counts, geometric_counts = np.zeros(len(starts), np.int64), np.zeros(len(starts), np.int64)
    learned_points, geometric_points = np.empty((capacity, 4), np.float32), np.empty((capacity, 4), np.float32)
    learned = np.empty((capacity, DESCRIPTOR_WORDS), np.uint64)
    geometric = np.empty((capacity, GEOMETRIC_DESCRIPTOR_WORDS), np.uint64)
    points, positions = np.empty((MAX_POINTS, 4), np.float32), np.empty(POSITION_BUFFER_SIZE, np.float32)
    buffer = np.empty(MAX_POINTS * GEOMETRIC_DESCRIPTOR_WORDS, np.uint64)
    learned_total = geometric_total = 0
    for row in range(len(starts)):
        record_extractor, minutia_count, described_count, descriptor_start, is_complete = read_header(
            half_words, starts[row]
        )
        is_learned = described_count > 0 and record_extractor == extractor
        if not (is_valid[row] and is_complete and (is_learned or minutia_count >= _MIN_GEOMETRIC_MINUTIAE)):
            continue
        decode_points(half_words, starts[row], max(minutia_count, described_count), points)
        classes[row] = PrintClass.GEOMETRIC.value
        if is_learned:
            is_partial = is_latent[row] or minutia_count < _MIN_FULL_MINUTIAE
            classes[row] = PrintClass.PARTIAL.value if is_partial else PrintClass.FULL.value
            learned_counts[row] = count = min(described_count, _MAX_POINTS)
            _copy_points(points, words[descriptor_start:], count, learned_points, learned, learned_total)
            learned_total += count
        geometric_counts[row] = count = min(minutia_count, _MAX_SECONDARY_POINTS if is_learned else _MAX_POINTS)
        if described_count:
            fill_geometric_descriptors(points[:minutia_count], positions, buffer.view(np.uint32))
        else:
            for index in range(count * GEOMETRIC_DESCRIPTOR_WORDS):
                buffer[index] = words[descriptor_start + index]
        _copy_points(points, buffer, count, geometric_points, geometric, geometric_total)
        geometric_total += count
    return (
        (learned_counts, learned_points[:learned_total], learned[:learned_total]),
        (geometric_counts, geometric_points[:geometric_total], geometric[:geometric_total]),
    )


@kernel
def _copy_points(points: Array, words: Array, count: int, all_points: Array, descriptors: Array, first: int) -> None:
    width = descriptors.shape[1]
    for index in range(count):
        for column in range(3):
            all_points[first + index, column] = points[index, column]
        for word in range(width):
            descriptors[first + index, word] = words[index * width + word]
