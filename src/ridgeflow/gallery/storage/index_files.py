"""The file of one `SlotSegment`. It is written once under another name and renamed, so a crash leaves no partial one.

A file is a header of `_HEADER_DTYPE`, then the tables (print ids, classes, both offset arrays), then both entry
arrays. Each array starts at a multiple of 64 bytes.
"""

import os
import re
import secrets
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ridgeflow.gallery.storage.column_files import get_index_prefix
from ridgeflow.gallery.storage.index_segments import SlotSegment
from ridgeflow.index.segment import Segment
from ridgeflow.types.arrays import Array

FORMAT_VERSION = 1
_ALIGNMENT = 64  # bytes
_ARRAY_DTYPES = *(np.dtype(name) for name in ("<i8", "u1", "<u4", "<u4")), *[np.dtype(("<u8", 2))] * 2
_TABLE_COUNT = 4
_HEADER_DTYPE = np.dtype([("lengths", "<u4", len(_ARRAY_DTYPES)), ("table_checksum", "<u4"), ("entry_checksum", "<u4")])


class SegmentFile(NamedTuple):
    """The segment of the slots from `start`. `path` is None for one that exists only in memory."""

    start: int
    segment: SlotSegment
    path: Path | None = None
    entry_checksum: int = 0

    @property
    def stop(self) -> int:
        return self.start + len(self.segment.print_ids)

    def are_entries_valid(self) -> bool:
        """Read all entries, and return whether they pass their checksum."""
        entries = self.segment.learned.entries, self.segment.geometric.entries
        return self.path is None or _compute_checksum(entries) == self.entry_checksum


def list_file_names(directory: Path, generation: str) -> list[str]:
    """Return the names of all index files of the columns `generation`, with drafts and those of other models."""
    prefix = get_index_prefix(generation)
    return sorted(name for name in os.listdir(directory) if name.startswith(prefix))  # noqa: PTH208  # 5 times as fast


def write_segment(directory: Path, generation: str, key: int, start: int, segment: SlotSegment) -> None:
    """Write a new file durably. `key` identifies the models. The caller holds the database's write lock."""
    learned, geometric = segment.learned, segment.geometric
    arrays = [*segment[:2], learned.offsets, geometric.offsets, learned.entries, geometric.entries]
    checksums = _compute_checksum(arrays[:_TABLE_COUNT]), _compute_checksum(arrays[_TABLE_COUNT:])
    header = np.array([([len(array) for array in arrays], *checksums)], _HEADER_DTYPE)
    draft = directory / f"{get_index_prefix(generation)}draft"
    try:
        draft.touch(0o600)
        with draft.open("wb") as file:
            for array in (header, *arrays):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(array.reshape(-1).view(np.uint8).data)
            file.flush()
            os.fsync(file.fileno())
        # A new name each time tells other processes to map it, and Windows cannot replace a mapped file.
        draft.replace(directory / f"{get_index_prefix(generation)}{key:08x}_{start}_{secrets.token_hex(4)}")
    finally:
        draft.unlink(missing_ok=True)


def map_segment(path: Path, key: int) -> SegmentFile | None:
    """Map a file and verify its tables. Returns None if it is corrupt, a draft, or not of the models `key`."""
    match = re.fullmatch(rf"\.index_{key:08x}_(\d+)_\w+", path.suffix)
    if not match or path.stat().st_size < _ALIGNMENT:
        return None
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    (header,), arrays, offset = data[: _HEADER_DTYPE.itemsize].view(_HEADER_DTYPE), [], _HEADER_DTYPE.itemsize
    for length, dtype in zip(header["lengths"].tolist(), _ARRAY_DTYPES, strict=True):
        offset += -offset % _ALIGNMENT
        if offset + length * dtype.itemsize > len(data):
            return None
        arrays.append(np.frombuffer(data, dtype, length, offset))
        offset += length * dtype.itemsize
    print_ids, classes, *offsets, learned_entries, geometric_entries = arrays
    if _compute_checksum(arrays[:_TABLE_COUNT]) != header["table_checksum"] or not len(print_ids):
        return None
    learned = Segment(len(print_ids), offsets[0], learned_entries)
    geometric = Segment(len(print_ids), offsets[1], geometric_entries)
    if any(lists.offsets[-1] != len(lists.entries) for lists in (learned, geometric)):
        return None
    segment = SlotSegment(print_ids, classes, learned, geometric)
    return SegmentFile(int(match[1]), segment, path, int(header["entry_checksum"]))


def _compute_checksum(arrays: Iterable[Array]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
