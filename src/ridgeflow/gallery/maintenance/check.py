"""Finding corruption, and repairing what can be derived again."""

from __future__ import annotations

from pathlib import Path
from sqlite3 import Connection

import numpy as np

from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.gallery.companions import CASEWORK_FILE_NAME
from ridgeflow.gallery.maintenance.progress import Progress, run_in_batches
from ridgeflow.gallery.maintenance.reindex import reextract_templates
from ridgeflow.gallery.results import CheckResult
from ridgeflow.gallery.shards import Shards
from ridgeflow.gallery.storage import column_files, columns, tables
from ridgeflow.gallery.storage.columns import Columns
from ridgeflow.gallery.storage.database import list_companion_databases, open_companion_database
from ridgeflow.gallery.storage.store import Store
from ridgeflow.gallery.storage.tables import PrintRow, State
from ridgeflow.runtime.sqlite_files import find_corruption, translate_storage_errors
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import GalleryError
from ridgeflow.types.template import Template

_BATCH_SIZE = 1000  # prints


def check_gallery(shards: Shards, progress: Progress) -> CheckResult:
    """Scan each shard as a whole, verify its prints, and repair it. A shard whose database is corrupt is left as is."""
    faults, is_readable, print_ids, are_columns_valid = map(list, zip(*shards.run_on_all(scan_shard), strict=True))
    results = [CheckResult([], shard_faults) for shard_faults in faults]
    for shard, (result, is_batch_valid) in run_in_batches(shards, verify_prints, print_ids, _BATCH_SIZE, progress):
        results.append(result)
        are_columns_valid[shard] &= is_batch_valid
    results += shards.run(
        repair_shard, {shard: [are_columns_valid[shard]] for shard in range(shards.count) if is_readable[shard]}
    )
    return CheckResult(
        [message for result in results for message in result.repaired],
        [message for result in results for message in result.damage],
    )


def check_companion_files(directory: Path) -> list[str]:
    """Return what SQLite finds wrong with the other databases in a gallery's `directory`, casework aside."""
    faults = []
    for path in list_companion_databases(directory):
        if path.name == CASEWORK_FILE_NAME:
            continue
        try:
            with translate_storage_errors(directory, path.name), open_companion_database(path) as connection:
                faults.append(find_corruption(connection, directory, path.name))
        except GalleryError as error:
            faults.append(str(error))
    return list(filter(None, faults))


def scan_shard(store: Store) -> tuple[list[str], bool, Array, bool]:
    """Return the database's faults, whether it is readable, its print ids, and whether the slots match them."""
    faults = store.database.check_integrity()
    if store.database.is_corrupt:
        return faults, False, np.empty(0, np.int64), True
    with store.database.read_transaction() as connection:
        is_outdated = tables.read_state(connection).layout != columns.LAYOUT
    if is_outdated and store.database.writable:  # after an upgrade, which is no fault
        store.ensure_columns()
    with store.database.read_transaction() as connection:
        print_ids = tables.select_ids(connection)
        return faults, True, print_ids, _are_slots_consistent(store, connection, print_ids)


def verify_prints(store: Store, print_ids: Array) -> tuple[CheckResult, bool]:
    """Read these prints, and extract again each corrupt template. Also returns whether their columns are valid."""
    result, recoverable_rows, are_columns_valid = CheckResult([], []), [], True
    with store.database.read_transaction() as connection:
        mapped = _map_columns(store, tables.read_state(connection))
        for row in tables.select_rows(connection, "id BETWEEN ? AND ?", int(print_ids[0]), int(print_ids[-1])):
            data, source = tables.read_template_bytes(connection, row.id), tables.read_source(connection, row)
            name = store.describe_print(row)
            if data is None and source:
                recoverable_rows.append(row)
            elif data is None or ((row.image or row.settings) and not source):
                component = "image" if data else "template"
                result.damage.append(f"{name}: the {component} is corrupt; remove the subject and enrol it again")
            if mapped is not None and data and are_columns_valid:
                are_columns_valid = _is_packed_correctly(mapped, row, Template.from_bytes(data, name))
    for row in recoverable_rows:
        fault = f"{store.describe_print(row)}: the template was corrupt"
        if store.database.writable:
            reextracted_count, errors = reextract_templates(store, np.array([row.id]))
            result.repaired.extend([f"{fault}, and has been extracted again"] * reextracted_count)
            result.damage.extend(map(str, errors))
        else:
            result.damage.append(f"{fault}, and the gallery is read-only")
    return result, are_columns_valid


def repair_shard(store: Store, are_columns_valid: bool) -> CheckResult:
    """Rebuild corrupt columns, index files and name table, and finish every interrupted erasure."""
    result = CheckResult([], [])
    with store.database.read_transaction() as connection:
        is_name_table_valid = tables.is_name_table_valid(connection)
        state = tables.read_state(connection)
        mapped = _map_columns(store, state) if are_columns_valid else None
        corrupt_paths = store.index.list_corrupt_files(state.generation, mapped) if mapped else []
    if not store.database.writable:
        if corrupt_paths:
            result.damage.append(f"{store.name}: the index is corrupt, and the gallery is read-only")
        if not are_columns_valid:
            result.damage.append(f"{store.name}: the search columns are corrupt, and the gallery is read-only")
        if not is_name_table_valid:
            result.damage.append(f"{store.name}: the name search table is corrupt, and the gallery is read-only")
        return result
    if not is_name_table_valid:
        with store.database.write_transaction() as connection:
            tables.rebuild_name_table(connection)
        result.repaired.append(f"{store.name}: the name search table was corrupt, and has been rebuilt")
    if not are_columns_valid:
        store.rebuild_columns()
        result.repaired.append(f"{store.name}: the search columns were corrupt, and have been rebuilt")
    if corrupt_paths:
        store.index.clear_cache()
        for path in corrupt_paths:
            column_files.delete_file(path, has_no_readers=True)
        result.repaired.append(f"{store.name}: the index was corrupt, and has been rebuilt")
    store.finish_erasure()
    store.update_index()
    return result


def _map_columns(store: Store, state: State) -> Columns | None:
    if not store.has_columns(state):
        return None
    return column_files.map_committed(store.directory, state.extent)


def _are_slots_consistent(store: Store, connection: Connection, print_ids: Array) -> bool:
    """Return whether there is one slot for each enrolled or retired print, and those of erased prints are zeroed."""
    state, retired_ids = tables.read_state(connection), tables.list_retired_ids(connection, 0)
    if state.layout != columns.LAYOUT:  # a read-only gallery, whose columns are built in memory
        return True
    mapped = _map_columns(store, state)
    if mapped is None or (state.prints, state.retired) != (len(print_ids), len(retired_ids)):
        return False
    expected_ids = np.sort(np.append(print_ids, np.array(retired_ids, np.int64)))
    if not np.array_equal(mapped.slots["id"], expected_ids) or not columns.are_locations_valid(
        mapped.slots, state.words
    ):
        return False
    erased_slots = columns.find_slots(mapped.slots, retired_ids[: state.erased])
    return not any(columns.get_row_bytes(mapped, index).strip(b"\0") for index in erased_slots)


def _is_packed_correctly(mapped: Columns, row: PrintRow, template: Template) -> bool:
    indices = columns.find_slots(mapped.slots, [row.id])
    if not len(indices):
        return False
    # An embedding that was packed before the models changed is no corruption.
    has_embedding = 0 != mapped.slots["extractor"][indices[0]] == template.extractor
    packed = columns.pack_print(template, row.finger, template.extractor if has_embedding else get_extractor_version())
    return columns.get_row_bytes(mapped, indices[0]) == columns.get_row_bytes(
        columns.build_columns([row.id], [packed]), 0
    )
