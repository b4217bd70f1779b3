"""A shard's descriptor indexes: immutable segment files, merged in tiers as in a log-structured merge tree.

The files cover only committed slots and the database does not refer to them. So whatever a crash or a deletion leaves,
a search uses the valid files and indexes the remaining slots in memory, with the same result.
"""

from __future__ import annotations

import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.gallery.storage import column_files, index_files
from ridgeflow.gallery.storage.columns import Columns
from ridgeflow.gallery.storage.index_files import SegmentFile
from ridgeflow.gallery.storage.index_segments import SlotSegment, index_slots, merge_slot_segments
from ridgeflow.index.model import load_index_model
from ridgeflow.index.segment import MAX_ROWS
from ridgeflow.runtime.atomic_write import sync_directory
from ridgeflow.types.arrays import Array

# The slots in a file. Each divides the one before. An entry is written at most three times, and a million prints have
# at most 29 files.
SEGMENT_SIZES = MAX_ROWS, 8192, 1024
_SLOTS_PER_BATCH = 8192  # bounds the memory for decoded points


class ShardIndex:
    """The index files in `directory`. Methods that change them need the database's write lock and the current columns.

    Every method takes the `generation` of the column files and the committed `columns`, whose slots must be valid.
    """

    def __init__(self, directory: Path) -> None:
        self._directory, self._lock = directory, threading.RLock()
        self._identity: tuple[str, int] | None = None  # the generation and the key that the caches belong to
        self._files: dict[str, SegmentFile | None] = {}  # by name; None if it is not usable
        self._in_memory: list[SegmentFile] = []

    def get_segments(self, generation: str, columns: Columns) -> list[SlotSegment]:
        """Return consecutive segments that cover all slots. The last may extend beyond them."""
        with self._lock:
            files = self._list_files(generation, columns)
            starts = {file.start for file in files}
            chain = _select_chain([*files, *(file for file in self._in_memory if file.start not in starts)], columns)
            while (start := chain[-1].stop if chain else 0) < len(columns.slots):
                stop = min(start + MAX_ROWS, len(columns.slots), *(file.start for file in files if file.start > start))
                added = SegmentFile(start, _index_range(columns, start, stop, []))
                if chain and chain[-1].path is None and stop - chain[-1].start <= SEGMENT_SIZES[1]:
                    added = SegmentFile(chain[-1].start, merge_slot_segments([chain[-1].segment, added.segment]))
                chain = _select_chain([*files, *chain, added], columns)
            self._in_memory = [file for file in chain if file.path is None]
            return [file.segment for file in chain]

    def count_unindexed_slots(self, generation: str, columns: Columns) -> int:
        """Return how many slots are in no file, apart from the last ones, which are too few for one."""
        with self._lock:
            files = self._list_files(generation, columns)
        count = end = 0
        limit = len(columns.slots) - len(columns.slots) % SEGMENT_SIZES[-1]
        for start, stop in [*sorted((file.start, file.stop) for file in files), (limit, limit)]:
            count, end = count + max(start - end, 0), max(end, stop)
        return count

    def write_next_file(self, generation: str, columns: Columns) -> int:
        """Write the first missing file and delete those that it replaces. Returns its end, or 0 if none is missing."""
        with self._lock:
            start, stop = next(self._list_missing_ranges(generation, columns), (0, 0))
            files = self._list_files(generation, columns)
        if stop:
            parts = [file for file in files if start <= file.start and file.stop <= stop and file.are_entries_valid()]
            segment = _index_range(columns, start, stop, parts)
            index_files.write_segment(self._directory, generation, _get_key(), start, segment)
            self._delete_unused_files(generation, columns, has_no_readers=False)
        return stop

    def erase_slots(self, generation: str, columns: Columns, slots: Array) -> None:
        """Replace each file that holds one of `slots`, which are already wiped in `columns`, and delete unused files.

        Zeroed entries would still tell which lists a print was in, so the files are rewritten without them.
        """
        replaced_paths = set()
        for file in self._delete_unused_files(generation, columns, has_no_readers=True):
            if len(rows := slots[(file.start <= slots) & (slots < file.stop)] - file.start):
                if file.are_entries_valid():
                    segment = merge_slot_segments([file.segment], ~np.isin(np.arange(file.stop - file.start), rows))
                    index_files.write_segment(self._directory, generation, _get_key(), file.start, segment)
                replaced_paths.add(file.path)
        self._delete_unused_files(generation, columns, has_no_readers=True, replaced_paths=replaced_paths)
        if len(slots):
            self.clear_cache()
            sync_directory(self._directory)

    def list_corrupt_files(self, generation: str, columns: Columns) -> list[Path]:
        """Read all files of the current models, and return those that fail a checksum."""
        with self._lock:
            self.clear_cache()
            self._list_files(generation, columns)
            prefix = f"{column_files.get_index_prefix(generation)}{_get_key():08x}_"
            files = {name: file for name, file in self._files.items() if name.startswith(prefix)}
        return [self._directory / name for name, file in files.items() if not (file and file.are_entries_valid())]

    def copy_files(self, generation: str, columns: Columns, directory: Path, omitted_slots: Array) -> None:
        """Write the valid files to another shard's `directory`, without the entries of `omitted_slots`."""
        with self._lock:
            files = _select_chain(self._list_files(generation, columns), columns)
        for file in files:
            if file.stop <= len(columns.slots) and file.are_entries_valid():
                segment = merge_slot_segments([file.segment], ~np.isin(np.arange(file.start, file.stop), omitted_slots))
                index_files.write_segment(directory, generation, _get_key(), file.start, segment)

    def clear_cache(self) -> None:
        """Unmap the files, and drop the segments that were built in memory."""
        with self._lock:
            self._files, self._in_memory = {}, []

    def _list_files(self, generation: str, columns: Columns) -> list[SegmentFile]:
        """Map the files that are new, forget those that are gone, and return those that match `columns`."""
        key = _get_key()
        if self._identity != (generation, key):
            self._identity = generation, key
            self.clear_cache()
        known, self._files = self._files, {}
        for name in index_files.list_file_names(self._directory, generation):
            with suppress(FileNotFoundError):  # a merge has just replaced it
                self._files[name] = (
                    known[name] if name in known else index_files.map_segment(self._directory / name, key)
                )
        return [file for file in self._files.values() if file and _matches_columns(file, columns)]

    def _list_missing_ranges(self, generation: str, columns: Columns) -> Iterator[tuple[int, int]]:
        existing, start = {(file.start, file.stop) for file in self._list_files(generation, columns)}, 0
        for size in SEGMENT_SIZES:
            while start + size <= len(columns.slots):
                if (start, start + size) not in existing:
                    yield start, start + size
                start += size

    def _delete_unused_files(
        self, generation: str, columns: Columns, has_no_readers: bool, replaced_paths: Iterable[Path | None] = ()
    ) -> list[SegmentFile]:
        """Keep and return the largest valid file of each range of slots."""
        with self._lock:
            files, kept = self._list_files(generation, columns), list[SegmentFile]()
            for file in sorted(files, key=lambda file: (file.start, -file.stop)):
                is_new_range = not kept or file.start >= kept[-1].stop
                if is_new_range and file.stop <= len(columns.slots) and file.path not in replaced_paths:
                    kept.append(file)
            for name in self._files.keys() - {file.path.name for file in kept if file.path}:
                del self._files[name]
                column_files.delete_file(self._directory / name, has_no_readers)
            return kept


def _get_key() -> int:
    """Identify all that decides the contents of a file, besides the columns."""
    return zlib.crc32(f"{index_files.FORMAT_VERSION} {get_extractor_version()}".encode(), load_index_model().checksum)


def _matches_columns(file: SegmentFile, columns: Columns) -> bool:
    """Print ids are never reused, so this detects slots that were overwritten after an older database was put back."""
    last = min(file.stop, len(columns.slots)) - 1
    return last >= file.start and bool(file.segment.print_ids[last - file.start] == columns.slots["id"][last])


def _select_chain(files: Iterable[SegmentFile], columns: Columns, start: int = 0) -> list[SegmentFile]:
    """Return consecutive `files` from slot `start`: the longest at each step, and of equal ones the first."""
    chain = []
    for file in sorted(files, key=lambda file: (file.start, -file.stop)):
        if file.start == start and _matches_columns(file, columns):
            chain.append(file)
            start = file.stop
    return chain


def _index_range(columns: Columns, start: int, stop: int, reusable: Iterable[SegmentFile]) -> SlotSegment:
    """Return one segment for the slots from `start` to `stop`, from `reusable` for as far as they reach.

    It does not use the thread pool, whose workers may be waiting for a lock that the caller holds.
    """
    chain, model, extractor = _select_chain(reusable, columns, start), load_index_model(), get_extractor_version()
    firsts = range(chain[-1].stop if chain else start, stop, _SLOTS_PER_BATCH)
    added = [index_slots(model, extractor, columns, first, min(first + _SLOTS_PER_BATCH, stop)) for first in firsts]
    return merge_slot_segments([*(file.segment for file in chain), *added])
