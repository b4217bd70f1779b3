"""The columns at one state of the database. A snapshot shares with its predecessor what an enrolment leaves as is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ridgeflow.gallery.storage.columns import Columns, are_contents_valid, are_slots_valid, find_slots, slice_columns
from ridgeflow.gallery.storage.tables import State
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels

# Every slot is verified before it is searched. Embeddings and records, over 100 times its size, are verified for
# this many new prints at most, so that opening a large gallery does not read it; `check` verifies them all.
MAX_VERIFIED_CONTENTS = 1000


@dataclass(frozen=True, eq=False)
class Vacancies:
    """Which slots are vacant, over the files' whole capacity, so that later enrolments can share the arrays."""

    mask: Mask

    @cached_property
    def other_slots(self) -> Array:
        return np.flatnonzero(~self.mask)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What a search reads of one shard.

    Attributes
    ----------
    columns : Columns
        The committed columns. An embedding is zeros unless `extractor` made it.
    files : Columns
        The columns as they are on disk, with their preallocated tail.
    fingers, patterns : ndarray of uint8
        The filter fields of each slot, copied into memory when they were verified.
    has_valid_slots : bool
        False if verification failed; nothing else of the snapshot can then be trusted.
    """

    state: State
    extractor: int
    columns: Columns
    files: Columns
    vacancies: Vacancies
    current_embeddings: Pixels | None
    fingers: Array
    patterns: Array
    has_valid_slots: bool

    @cached_property
    def vacant(self) -> Mask:
        """Whether each slot's print has been removed or replaced."""
        return self.vacancies.mask[: len(self.columns.slots)]

    @cached_property
    def occupied(self) -> Array:
        """The indices of the slots that are not vacant."""
        other_slots = self.vacancies.other_slots
        return other_slots[: other_slots.searchsorted(len(self.columns.slots))]

    @cached_property
    def tie_breakers(self) -> Floats:
        """A number from 0 to 1 for each slot, which depends on its print alone and so not on the sharding."""
        return np.asarray(self.columns.slots["content_checksum"].astype(np.float32) * np.float32(2.0**-32))


def build_snapshot(
    state: State, extractor: int, files: Columns, retired_ids: Sequence[int], previous: Snapshot | None
) -> Snapshot:
    """Return the snapshot of `files` at `state`.

    `retired_ids` are the prints retired since `previous`, an earlier snapshot of the same files; without one, all.
    """
    columns = slice_columns(files, state.extent)
    if previous and not retired_ids and len(previous.vacancies.mask) == len(files.slots):
        vacancies = previous.vacancies
    else:
        vacancies = Vacancies(np.zeros(len(files.slots), bool))
        if previous:
            vacancies.mask[: len(previous.vacant)] = previous.vacant
        vacancies.mask[find_slots(columns.slots, retired_ids)] = True

    verified = previous if previous and previous.has_valid_slots else None
    first_new, vacant = len(verified.fingers) if verified else 0, vacancies.mask[: state.slots]
    fingers, patterns = (columns.slots[field][first_new:].copy() for field in ("finger", "patterns"))
    if verified:
        fingers, patterns = np.append(verified.fingers, fingers), np.append(verified.patterns, patterns)
    is_valid = are_slots_valid(columns, vacant, first_new)
    if is_valid and state.slots - first_new <= MAX_VERIFIED_CONTENTS:
        is_valid = are_contents_valid(columns, first_new + np.flatnonzero(~vacant[first_new:]))

    current_embeddings = _mask_outdated_embeddings(files.embeddings, columns.slots["extractor"], extractor, previous)
    if current_embeddings is not None:
        columns = columns._replace(embeddings=current_embeddings[: state.slots])
        columns.embeddings.flags.writeable = False
    return Snapshot(state, extractor, columns, files, vacancies, current_embeddings, fingers, patterns, is_valid)


def _mask_outdated_embeddings(
    embeddings: Pixels, extractors: Array, extractor: int, previous: Snapshot | None
) -> Pixels | None:
    """Return a copy with zeros for other extractors' embeddings, which exist until a reindex ends; else None."""
    start, masked = (len(previous.columns.slots), previous.current_embeddings) if previous else (0, None)
    if masked is None and not ((extractors[start:] != extractor) & (extractors[start:] != 0)).any():
        return None
    if masked is None or len(masked) < len(extractors):
        start, masked = 0, np.zeros(embeddings.shape, np.uint8)  # takes no memory where it stays zero
    new_slots = slice(start, len(extractors))
    np.copyto(masked[new_slots], embeddings[new_slots], where=extractors[start:, None] == extractor)
    return masked
