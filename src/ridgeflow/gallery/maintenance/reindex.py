"""Extracting the stored images again after the models have changed."""

from functools import partial

from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.gallery.enrolment import OnError, Outcome, ShardResult, extract_print, sum_shard_results, write_batches
from ridgeflow.gallery.maintenance.progress import Progress, run_in_batches
from ridgeflow.gallery.shards import Shards
from ridgeflow.gallery.storage import tables
from ridgeflow.gallery.storage.store import Store
from ridgeflow.runtime.thread_pool import get_worker_count, parallel_map
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import RidgeflowError

_BATCH_PRINTS_PER_CORE = 32  # at the end of a batch the cores wait for the slowest


def reindex_gallery(shards: Shards, on_error: OnError, progress: Progress) -> int:
    """Re-extract the templates of other extractors, and return how many."""
    print_ids, batch_size = shards.run_on_all(list_outdated_prints), _BATCH_PRINTS_PER_CORE * get_worker_count()
    batches = run_in_batches(shards, reextract_templates, print_ids, batch_size, progress)
    reextracted_count = sum_shard_results((result for _, result in batches), on_error)
    shards.run_on_all(compact_columns)
    return reextracted_count


def list_outdated_prints(store: Store) -> Array:
    store.database.require_writable()
    with store.database.read_transaction() as connection:
        return tables.select_ids(connection, f"{tables.IS_OUTDATED} AND image NOT NULL", get_extractor_version())


def reextract_templates(store: Store, print_ids: Array) -> ShardResult:
    errors: list[RidgeflowError] = []
    outcomes = parallel_map(partial(_reextract_template, store), print_ids.tolist())
    return write_batches(store, outcomes, errors.append), errors


def compact_columns(store: Store) -> None:
    """Drop the slots of the prints that were replaced or removed."""
    with store.database.read_transaction() as connection:
        state = tables.read_state(connection)
    if state.retired or not store.has_columns(state):
        store.rebuild_columns()
    else:
        store.delete_stale_columns()
    store.update_index()
    store.database.try_truncate_wal()


def _reextract_template(store: Store, print_id: int) -> Outcome:
    try:
        with store.database.read_transaction() as connection:
            row = next(tables.select_rows(connection, "id = ?", print_id), None)
            if row is None:  # removed or reindexed meanwhile
                return None
            record = store.load_source(connection, row)
        return extract_print(row.key, record)._replace(replaces=row.id)
    except RidgeflowError as error:
        return error
