"""One shard: its database, its columns and its index, kept consistent with each other."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.formats.stored_source import decode_source
from ridgeflow.gallery.storage import column_files, columns, rebuild, shard_index, tables
from ridgeflow.gallery.storage.cache import TemplateCache
from ridgeflow.gallery.storage.columns import PackedPrint
from ridgeflow.gallery.storage.database import Database, make_corruption_error
from ridgeflow.gallery.storage.snapshot import Snapshot, build_snapshot
from ridgeflow.gallery.storage.tables import PrintKey, PrintProvenance, PrintRow, State
from ridgeflow.runtime.diagnostics import logger
from ridgeflow.types.errors import GalleryError
from ridgeflow.types.record import PrintRecord
from ridgeflow.types.template import Template


class NewPrint(NamedTuple):
    """A print that is ready to be written.

    Attributes
    ----------
    template : bytes
        The serialized template, made by `extractor`.
    source : (bytes, bytes), optional
        The image file and its extraction settings.
    replaces : int, optional
        The id of the print whose template this one replaces.
    file_digests : sequence of bytes
        Where the subject was derived from a file's name, the digests of all that file's prints. The print is then
        written only if its subject is new or holds one of them.
    attributes : dict, optional
        Added to the subject's, also if the print is already enrolled.
    """

    key: PrintKey
    extractor: int
    template: bytes
    packed: PackedPrint
    source: tuple[bytes, bytes] | None = None
    replaces: int | None = None
    digest_alias: bytes | None = None
    file_digests: Sequence[bytes] = ()
    name: str = ""  # for messages
    provenance: PrintProvenance = PrintProvenance()
    attributes: dict[str, str] | None = None


class WriteResult(NamedTuple):
    """How many prints were written, and the name and subject of each whose derived subject holds another file.

    `first_id` is at most the id of every written print, and above that of every earlier one.
    """

    written_count: int
    refused: list[tuple[str, str]]
    warnings: list[str]
    first_id: int


def build_new_print(key: PrintKey, template: Template, data: bytes, extractor: int) -> NewPrint:
    """Prepare `template`, serialized as `data`, for a gallery whose current extractor is `extractor`."""
    return NewPrint(key, template.extractor, data, columns.pack_print(template, key[1], extractor))


class Store:
    """Opens the shard in `directory`, or creates it if `create`. `name` is that path as given, for messages."""

    def __init__(self, directory: Path, create: bool) -> None:
        self.name, self.directory = directory, directory.absolute()
        self.database = Database(directory, create)
        self._latest_snapshot: Snapshot | None = None
        self._disk_state: State | None = None  # what that snapshot stands for, if its columns were built in memory
        self._snapshot_lock = threading.Lock()
        self._cache = TemplateCache()
        self.index = shard_index.ShardIndex(self.directory)

    def close(self) -> None:
        self.database.close()
        self._latest_snapshot, self._cache = None, TemplateCache()
        self.index.clear_cache()

    @contextmanager
    def open_snapshot(self) -> Iterator[tuple[Connection, Snapshot]]:
        """Yield a read transaction and its columns. Missing or outdated columns and index files are written first."""
        may_update_index = self.database.writable
        while True:
            with self.database.read_transaction() as connection:
                snapshot = self._get_snapshot(connection)
                if snapshot and not (may_update_index and self._is_index_behind(snapshot)):
                    yield connection, snapshot
                    return
            if snapshot:
                may_update_index = False
                self.update_index()
            elif self.database.writable:
                self.ensure_columns()

    def load_templates(self, connection: Connection, print_ids: Sequence[int]) -> list[Template]:
        """Return the template of each of `print_ids`. Raises `GalleryError` for a corrupt one."""
        templates = self._cache.get_many(print_ids)
        if missing_ids := [print_id for print_id in print_ids if print_id not in templates]:
            blobs, name = tables.read_blobs(connection, "templates", missing_ids), str(self.name)
            try:
                loaded = {
                    print_id: Template.from_bytes(blobs[print_id], name, trusted=True) for print_id in missing_ids
                }
            except KeyError as error:
                raise make_corruption_error(self.name, "a template") from error
            self._cache.put_many(loaded)
            templates |= loaded
        return [templates[print_id] for print_id in print_ids]

    def read_source(self, connection: Connection, row: PrintRow) -> tuple[bytes, bytes]:
        """Return the image file of a print that has one, and its extraction settings."""
        if (source := tables.read_source(connection, row)) is None:
            raise GalleryError(
                f"{self.describe_print(row)}: the image is corrupt; remove the subject and enrol it again"
            )
        return source

    def load_source(self, connection: Connection, row: PrintRow) -> PrintRecord:
        """Return `read_source`, decoded."""
        return decode_source(*self.read_source(connection, row), self.describe_print(row))

    def describe_print(self, row: PrintRow) -> str:
        return f"{self.name}, subject {row.subject!r}, finger {row.finger}"

    def write_prints(self, prints: Sequence[NewPrint]) -> WriteResult:
        """Write in one transaction those of `prints` that are new, or that replace a print which is still there."""
        source_blobs: dict[int, bytes] = {}
        rows, warnings = [], []
        with self.modify() as (connection, state):
            enrolled_rows = tables.find_rows(connection, [new.key for new in prints])
            accepted, refused = _select_writable(connection, prints, enrolled_rows)
            first_id = next_id = tables.allocate_first_id(connection)
            now = int(time.time())
            for new in accepted:
                details = new.provenance.enrolled_at or now, *new.provenance[1:]
                if old := enrolled_rows.get(new.key):
                    state = tables.retire_print(connection, state, old.id)
                    row = old._replace(id=next_id, extractor=new.extractor)
                elif new.source:
                    source_blobs[next_id], source_blobs[next_id + 1] = new.source
                    row = PrintRow._make((next_id + 2, *new.key, new.extractor, next_id, next_id + 1, None, *details))
                else:
                    row = PrintRow._make((next_id, *new.key, new.extractor, None, None, new.digest_alias, *details))
                rows.append(row)
                next_id = row.id + 1
            if rows:
                tables.insert_blobs(connection, "blobs", source_blobs)
                self.append_prints(connection, state, rows, accepted)
            refused_keys = {new.key for new in refused}
            for new in prints:
                if new.attributes and new.key not in refused_keys:
                    warnings += tables.add_attributes(connection, new.key[0], new.attributes)
        if rows and state.slots + len(rows) >= shard_index.SEGMENT_SIZES[-1]:
            self.update_index()
        return WriteResult(len(rows), [(new.name, new.key[0]) for new in refused], warnings, first_id)

    def append_prints(
        self, connection: Connection, state: State, rows: Sequence[PrintRow], prints: Sequence[NewPrint]
    ) -> State:
        """Insert `rows`, whose ids are new and ascend, with the templates and columns of `prints`."""
        template_blobs = {row.id: new.template for row, new in zip(rows, prints, strict=True)}
        tables.insert_blobs(connection, "templates", template_blobs)
        tables.insert_rows(connection, rows)
        appended = columns.build_columns(list(template_blobs), [new.packed for new in prints])
        extent = column_files.append_columns(self.directory, state.extent, appended)
        state = state._replace(prints=state.prints + len(rows), slots=extent.slots, words=extent.words)
        tables.write_state(connection, state)
        return state

    def remove_subjects(self, *subjects: str) -> int:
        """Erase `subjects` from every file of the shard, and return how many prints they had."""
        with self.modify() as (connection, state):
            rows = [row for subject in subjects for row in tables.select_rows(connection, "subject = ?", subject)]
            if rows:
                self.delete_prints(connection, state, rows)
                tables.rewrite_name_tables(connection)
        self.finish_erasure()
        return len(rows)

    def delete_prints(self, connection: Connection, state: State, rows: Sequence[PrintRow]) -> State:
        """Delete `rows` with their blobs, and the subjects that are then empty. `finish_erasure` wipes the rest."""
        for row in rows:
            state = tables.retire_print(connection, state, row.id)
            tables.erase_source(connection, row)
        tables.delete_empty_subjects(connection, {row.subject for row in rows})
        tables.write_state(connection, state)
        self._cache.evict_many(row.id for row in rows)
        return state

    def finish_erasure(self) -> None:
        """Wipe retired prints from the write-ahead log, the columns and the index, once no search can read them."""
        while True:
            with self.database.read_transaction() as connection:
                earlier_state = tables.read_state(connection)
            if not self.database.truncate_wal():
                raise GalleryError(
                    f"{self.name}: what was removed is not yet erased from the files, because a backup or check is "
                    "still reading them; run the command again afterwards"
                )
            with self.modify() as (connection, state):
                if state.generation != earlier_state.generation:  # a search may have begun on the replaced files
                    continue
                due_count = max(0, earlier_state.retired - state.erased)
                print_ids = tables.list_retired_ids(connection, state.erased)[:due_count]
                if len(print_ids) == due_count and column_files.can_wipe_prints(
                    self.directory, state.extent, print_ids
                ):
                    column_files.wipe_prints(self.directory, state.extent, print_ids)
                    wiped = column_files.map_committed(self.directory, state.extent)
                    self.index.erase_slots(state.generation, wiped, columns.find_slots(wiped.slots, print_ids))
                    column_files.delete_stale_generations(self.directory, state.extent, has_no_readers=True)
                    if due_count:
                        tables.write_state(connection, state._replace(erased=state.erased + due_count))
                    return
            self.rebuild_columns()

    def ensure_columns(self) -> None:
        """Rebuild the columns if they are missing or of another layout."""
        with self.modify():
            pass

    def rebuild_columns(self) -> None:
        """Write the columns again, without vacant slots."""
        with self.database.write_transaction() as connection:
            self._write_generation(connection)
        self._latest_snapshot = None
        self.delete_stale_columns()

    def update_index(self) -> None:
        """Write the missing index files, each in its own transaction, so that other writers can take turns.

        A file that cannot be written is reported and left out: searches then index its prints in memory.
        """
        with self.database.read_transaction() as connection:
            snapshot = self._get_snapshot(connection)
        if not (snapshot and self._count_unindexed_slots(snapshot)):
            return
        is_reported, indexed_count = self._is_index_behind(snapshot), 0
        try:
            while (stop := self._write_index_file()) > indexed_count:
                indexed_count = stop
                if is_reported:
                    logger.info("%s: indexed %d of %d prints", self.name, stop, max(stop, snapshot.state.slots))
        except GalleryError as error:
            logger.warning("%s; the index is incomplete, so searches are slower until 'ridgeflow gallery check'", error)

    def delete_stale_columns(self) -> None:
        """Delete the column files that a rebuild has replaced or left unfinished."""
        with self.database.write_transaction() as connection:
            column_files.delete_stale_generations(self.directory, tables.read_state(connection).extent)

    def has_columns(self, state: State) -> bool:
        """Return whether the column files of `state` are complete and of the current layout."""
        return state.layout == columns.LAYOUT and column_files.are_files_complete(self.directory, state.extent)

    @contextmanager
    def modify(self) -> Iterator[tuple[Connection, State]]:
        """Yield a write transaction and a state whose columns are usable."""
        with self.database.write_transaction() as connection:
            state = tables.read_state(connection)
            is_usable = self.has_columns(state)
            yield connection, state if is_usable else self._write_generation(connection)
        if not is_usable:
            self._latest_snapshot = None
            self.delete_stale_columns()

    def _write_index_file(self) -> int:
        with self.database.write_transaction() as connection:
            if (snapshot := self._get_snapshot(connection)) and snapshot.has_valid_slots:
                return self.index.write_next_file(snapshot.state.generation, snapshot.columns)
        return 0

    def _count_unindexed_slots(self, snapshot: Snapshot) -> int:
        if snapshot.state.slots < shard_index.SEGMENT_SIZES[-1] or not snapshot.has_valid_slots:
            return 0
        return self.index.count_unindexed_slots(snapshot.state.generation, snapshot.columns)

    def _is_index_behind(self, snapshot: Snapshot) -> bool:
        """Return whether more slots lack a file than an enrolment in progress explains."""
        limit = shard_index.SEGMENT_SIZES[1]
        return snapshot.state.slots >= limit and self._count_unindexed_slots(snapshot) >= limit

    def _write_generation(self, connection: Connection) -> State:
        if tables.read_state(connection).prints:
            logger.info("%s: rebuilding the search columns", self.name)
        return rebuild.rebuild_columns(connection, self.directory)

    def _get_snapshot(self, connection: Connection) -> Snapshot | None:
        """Return None if the columns must be rebuilt on disk."""
        state, extractor = tables.read_state(connection), get_extractor_version()
        with self._snapshot_lock:
            latest = snapshot if (snapshot := self._latest_snapshot) and snapshot.extractor == extractor else None
            if latest and state == (self._disk_state or latest.state):
                return latest
            if self.has_columns(state):
                with suppress(FileNotFoundError):  # a rebuild has just replaced them
                    return self._map_snapshot(connection, state, extractor, None if self._disk_state else latest)
            elif not state.prints or not self.database.writable:
                built = columns.concatenate_columns(rebuild.pack_templates(connection, self.name))
                built_state = State("0", columns.LAYOUT, state.prints, len(built.slots), len(built.words))
                snapshot = build_snapshot(built_state, extractor, built, [], None)
                self._latest_snapshot, self._disk_state = snapshot, state
                return snapshot
        return None

    def _map_snapshot(self, connection: Connection, state: State, extractor: int, latest: Snapshot | None) -> Snapshot:
        if latest and latest.state.generation != state.generation:
            latest = None
        files = column_files.map_files(self.directory, state.extent, latest.files if latest else None)
        # Another thread may already have seen a later state.
        is_behind = latest and (state.slots < latest.state.slots or state.retired < latest.state.retired)
        previous = None if is_behind else latest
        retired_ids = tables.list_retired_ids(connection, previous.state.retired if previous else 0)
        self._cache.evict_many(retired_ids)
        snapshot = build_snapshot(state, extractor, files, retired_ids, previous)
        if not is_behind:
            self._latest_snapshot, self._disk_state = snapshot, None
        return snapshot


def _select_writable(
    connection: Connection, prints: Sequence[NewPrint], enrolled_rows: dict[PrintKey, PrintRow]
) -> tuple[list[NewPrint], list[NewPrint]]:
    """Return the prints to write, and those that would join another file's prints under a derived subject."""
    accepted: dict[PrintKey, NewPrint] = {}
    refused = []
    derived_subjects = {new.key[0] for new in prints if new.file_digests}
    subject_digests = {subject: tables.read_subject_digests(connection, subject) for subject in derived_subjects}
    for new in prints:
        old = enrolled_rows.get(new.key)
        if (old.id if old else None) != new.replaces or new.key in accepted:
            continue
        if (digests := subject_digests.get(new.key[0])) is not None:
            if digests and new.file_digests and digests.isdisjoint(new.file_digests):
                refused.append(new)
                continue
            digests.add(new.key[2])
        accepted[new.key] = new
    return list(accepted.values()), refused
