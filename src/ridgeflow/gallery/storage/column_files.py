"""The memory-mapped files that hold the columns.

Slots are appended before the database commits them, and the database says how many count, so a crash leaves at most
an unused tail. A rebuild writes a new generation of files.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ridgeflow.gallery.storage import columns
from ridgeflow.gallery.storage.columns import COLUMN_DTYPES, LOCATION_BYTES, SLOT_DTYPE, Columns, Extent
from ridgeflow.types.arrays import Array
from ridgeflow.types.embedding import EMBEDDING_BYTES

FILE_PREFIX = "columns-"

# A file past this size is preallocated in steps of under 1%, so that an enrolment seldom makes a search remap it.
_PREALLOCATION_MIN_BYTES, _PREALLOCATION_STEP_BITS = 1 << 20, 8
_WIPE_CHUNK_BYTES = 1 << 20


def append_columns(directory: Path, extent: Extent, appended: Columns) -> Extent:
    """Write `appended` durably after `extent`, and return the extent that includes it."""
    appended = appended._replace(slots=columns.locate_records(appended.slots, extent.words))
    for name, values in zip(Columns._fields, appended, strict=True):
        with _open_for_durable_write(_get_path(directory, extent, name)) as file:
            file.seek(_count_committed_bytes(extent, name))
            file.write(values.reshape(-1).view(np.uint8).data)
            if (end := file.tell()) >= _PREALLOCATION_MIN_BYTES and end >= file.seek(0, os.SEEK_END):
                file.seek(end | (1 << end.bit_length() - _PREALLOCATION_STEP_BITS) - 1)
                file.write(b"\0")
    return Extent(extent.generation, extent.slots + len(appended.slots), extent.words + len(appended.words))


def are_files_complete(directory: Path, extent: Extent) -> bool:
    try:
        return not extent.slots or all(
            _get_path(directory, extent, name).stat().st_size >= _count_committed_bytes(extent, name)
            for name in COLUMN_DTYPES
        )
    except FileNotFoundError:
        return False


def map_files(directory: Path, extent: Extent, mapped: Columns | None = None) -> Columns:
    """Map the whole files as read-only arrays, reusing those of `mapped` that cover `extent`."""
    return Columns._make(
        values if len(values) >= extent.get_length(name) else _map_file(directory, extent, name)
        for name, values in zip(Columns._fields, mapped or columns.build_columns([], []), strict=True)
    )


def map_committed(directory: Path, extent: Extent) -> Columns:
    """Map the committed part of the files."""
    return columns.slice_columns(map_files(directory, extent), extent)


def can_wipe_prints(directory: Path, extent: Extent, print_ids: Sequence[int]) -> bool:
    """Return whether the slots can be trusted to locate each of `print_ids`."""
    slots = _map_slots(directory, extent)
    indices = columns.find_slots(slots, print_ids).tolist()
    return len(indices) == len(print_ids) and all(
        columns.are_locations_valid(slots, extent.words, max(index - 1, 0), index + 2) for index in indices
    )


def wipe_prints(directory: Path, extent: Extent, print_ids: Iterable[int]) -> None:
    """Zero the features of `print_ids`, and whatever a crash left past `extent`.

    No file is truncated, since other processes may have it mapped.
    """
    slots, slot_bytes = _map_slots(directory, extent), SLOT_DTYPE.itemsize
    indices = columns.find_slots(slots, print_ids).tolist()
    spans = {
        "slots": [(index * slot_bytes + LOCATION_BYTES, slot_bytes - LOCATION_BYTES) for index in indices],
        "embeddings": [(index * EMBEDDING_BYTES, EMBEDDING_BYTES) for index in indices],
        "words": [(8 * start, 8 * length) for _, start, length, *_ in slots[indices].tolist()],
    }
    for name, file_spans in spans.items():
        if (path := _get_path(directory, extent, name)).exists():
            _zero_spans(path, [*file_spans, (_count_committed_bytes(extent, name), path.stat().st_size)])


def delete_stale_generations(directory: Path, current: Extent, has_no_readers: bool = False) -> None:
    """Delete the column and index files of every generation but `current`, as `delete_file` does."""
    current_paths = [_get_path(directory, current, name) for name in COLUMN_DTYPES]
    for path in directory.glob(f"{FILE_PREFIX}*"):
        if path not in current_paths and not path.name.startswith(get_index_prefix(current.generation)):
            delete_file(path, has_no_readers)


def delete_file(path: Path, has_no_readers: bool) -> None:
    """Windows cannot delete a mapped file. It is then left for later, and zeroed if it `has_no_readers`."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if has_no_readers:
            _zero_spans(path, [(0, path.stat().st_size)])


def get_index_prefix(generation: str) -> str:
    """Return the start of the names of the index files that are derived from the columns `generation`."""
    return f"{FILE_PREFIX}{generation}.index_"


def _get_path(directory: Path, extent: Extent, name: str) -> Path:
    return directory / f"{FILE_PREFIX}{extent.generation}.{name}"


def _count_committed_bytes(extent: Extent, name: str) -> int:
    return extent.get_length(name) * COLUMN_DTYPES[name].itemsize


def _map_slots(directory: Path, extent: Extent) -> Array:
    return _map_file(directory, extent, "slots")[: extent.slots] if extent.slots else np.empty(0, SLOT_DTYPE)


def _map_file(directory: Path, extent: Extent, name: str) -> Array:
    path, dtype = _get_path(directory, extent, name), COLUMN_DTYPES[name]
    length = path.stat().st_size // dtype.itemsize
    return np.asarray(np.memmap(path, dtype, "r", shape=length)) if length else np.empty(0, dtype)


def _zero_spans(path: Path, spans: Iterable[tuple[int, int]]) -> None:
    """Zero each span of (offset, length) in bytes, writing only where the file holds something else."""
    with _open_for_durable_write(path) as file:
        file_size = file.seek(0, os.SEEK_END)
        for start, length in spans:
            for offset in range(max(start, 0), min(start + length, file_size), _WIPE_CHUNK_BYTES):
                file.seek(offset)
                chunk = file.read(min(_WIPE_CHUNK_BYTES, start + length - offset))
                if chunk != (zeros := bytes(len(chunk))):
                    file.seek(offset)
                    file.write(zeros)


@contextmanager
def _open_for_durable_write(path: Path) -> Iterator[BinaryIO]:
    if not path.exists():
        path.touch(0o600)
    with path.open("r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
