"""A copy of one snapshot of a gallery, made while others use it."""

import shutil
from contextlib import closing
from pathlib import Path

from ridgeflow.gallery import manifest
from ridgeflow.gallery.companions import COMPANION_ENTRIES
from ridgeflow.gallery.manifest import Layout
from ridgeflow.gallery.shards import Shards
from ridgeflow.gallery.storage import column_files, columns, tables
from ridgeflow.gallery.storage.columns import Extent
from ridgeflow.gallery.storage.database import (
    DATABASE_FILE,
    create_private_directory,
    list_companion_databases,
    open_companion_database,
)
from ridgeflow.gallery.storage.store import Store
from ridgeflow.runtime.atomic_write import open_atomic
from ridgeflow.runtime.sqlite_files import connect, translate_storage_errors
from ridgeflow.runtime.sqlite_revision import copy_database
from ridgeflow.types.errors import GalleryError

_DRAFT_FILE = "unfinished-backup"


def back_up_gallery(shards: Shards, layout: Layout, path: Path) -> None:
    """Copy the gallery to `path`, each shard on its own machine. An unfinished copy has no manifest."""
    if shards.count == 1:
        shards.run_on_all(copy_shard, str(path.absolute()), False)
        return
    source, copies = layout.directories[0].parent, [path / directory.name for directory in layout.directories]
    with translate_storage_errors(path):
        is_resumed = (path / _DRAFT_FILE).exists() and not manifest.gallery_exists(path)
        managed_prefixes = [*(copy.name for copy in copies), *_list_companion_names(source)]
        create_private_directory(path, _DRAFT_FILE, *(managed_prefixes if is_resumed else []))
        (path / _DRAFT_FILE).touch(0o600)
        _copy_companions(source, path)  # first, so that the shards have every print that they refer to
        shards.run(copy_shard, {shard: [str(copy.absolute()), is_resumed] for shard, copy in enumerate(copies)})
        manifest.commit_manifest(path, copies, layout.version)
        (path / _DRAFT_FILE).unlink()


def copy_shard(store: Store, path: str, may_replace: bool) -> None:
    """Copy a shard to the directory `path`. The database is named last, so that an unfinished copy never opens."""
    directory = Path(path)
    draft = directory / _DRAFT_FILE
    managed_prefixes = [column_files.FILE_PREFIX, *_list_companion_names(store.directory), DATABASE_FILE]
    with translate_storage_errors(directory):
        if (directory / DATABASE_FILE).exists():
            if not may_replace:
                raise GalleryError(f"{directory}: a gallery is already there; give a new or empty directory")
            draft.touch(0o600)
        create_private_directory(directory, _DRAFT_FILE, *(managed_prefixes if draft.exists() else []))
        _delete_by_prefix(directory, *managed_prefixes, _DRAFT_FILE)
        try:
            draft.touch(0o600)
            _copy_companions(store.directory, directory)
            _copy_store(store, draft)  # last, so that it has every print that the companions refer to
            draft.replace(directory / DATABASE_FILE)
        except BaseException:
            if draft.exists():
                _delete_by_prefix(directory, *managed_prefixes, _DRAFT_FILE)
            raise


def _list_companion_names(directory: Path) -> list[str]:
    return [*(path.name for path in list_companion_databases(directory)), *COMPANION_ENTRIES]


def _copy_companions(source: Path, directory: Path) -> None:
    """Copy a snapshot of each other database in `source`, replacing what an unfinished backup left in `directory`."""
    _delete_by_prefix(directory, *_list_companion_names(source))
    for path in list_companion_databases(source):
        with translate_storage_errors(directory, str(path)), open_companion_database(path) as connection:
            copy_database(connection, directory / path.name)
    for name in COMPANION_ENTRIES:
        if (source / name).exists():
            copy_private(source / name, directory / name)


def copy_private(source: Path, destination: Path) -> None:
    """Copy a file or a directory tree durably, for its owner alone. No database in it may be open in this process."""
    if source.is_dir():
        destination.mkdir(0o700)
        for path in source.iterdir():
            if not path.name.endswith("-lock"):  # opening it would release the lock
                copy_private(path, destination / path.name)
    else:
        with source.open("rb") as original, open_atomic(destination, durable=True) as copy:
            shutil.copyfileobj(original, copy)


def _copy_store(store: Store, draft: Path) -> None:
    directory = draft.parent
    with store.open_snapshot() as (connection, snapshot), translate_storage_errors(directory):
        state = snapshot.state
        if state.slots:
            committed = columns.slice_columns(snapshot.files, state.extent)
            column_files.append_columns(directory, Extent(state.generation), committed)
            retired_ids = tables.list_retired_ids(connection, state.erased)
            column_files.wipe_prints(directory, state.extent, retired_ids)
            omitted_slots = columns.find_slots(committed.slots, retired_ids)
            store.index.copy_files(state.generation, committed, directory, omitted_slots)
        copy_database(connection, draft, directory / DATABASE_FILE)
        if state != tables.read_state(connection):  # the columns of a read-only gallery, built in memory
            with closing(connect(draft)) as copy:
                tables.start_generation(copy, state.extent)


def _delete_by_prefix(directory: Path, *prefixes: str) -> None:
    """Delete in the order of `prefixes`, a database after its sidecars: while the draft exists, the rest is ours."""
    for prefix in prefixes:
        for path in sorted(directory.iterdir(), reverse=True):
            if path.name.startswith(prefix):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
