"""The body of a Ray actor: one shard of a gallery, and its open search sessions."""

from __future__ import annotations

import logging
import os
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ridgeflow
from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.gallery import corrections, enrolment, enrolment_checks, listing, retrieval, subject_enrolment
from ridgeflow.gallery.maintenance import backup, check, reindex
from ridgeflow.gallery.search import person, ranking, stages
from ridgeflow.gallery.search_session import ShardSearchSession
from ridgeflow.gallery.sharding.wire import decode_message, encode_message
from ridgeflow.gallery.storage.store import Store
from ridgeflow.matching.version import get_matcher_version
from ridgeflow.runtime.sqlite import translate_storage_errors
from ridgeflow.types.errors import GalleryError, RidgeflowError

# The only functions that a message can name.
_REMOTE_FUNCTIONS: Sequence[Callable[..., object]] = (
    listing.count_prints,
    listing.count_subject_prints,
    listing.find_print,
    listing.find_similar_names,
    listing.get_cursor,
    listing.list_attribute_names,
    listing.list_holdings,
    listing.list_prints,
    listing.list_subjects,
    listing.load_image,
    listing.load_original,
    listing.load_subject,
    listing.read_attributes,
    listing.search_subjects,
    listing.summarize_shard,
    listing.verify_files,
    Store.remove_subjects,
    Store.write_prints,
    Store.finish_erasure,
    corrections.delete_prints,
    corrections.erase_remnants,
    corrections.move_prints,
    corrections.read_moved_prints,
    corrections.update_attributes,
    enrolment_checks.check_shard_prints,
    enrolment_checks.find_content,
    enrolment_checks.list_prints_since,
    subject_enrolment.write_subject,
    enrolment.enrol_shard_items,
    backup.copy_shard,
    reindex.compact_columns,
    reindex.list_outdated_prints,
    reindex.reextract_templates,
    check.repair_shard,
    check.scan_shard,
    check.verify_prints,
    stages.compare_shortlist,
    stages.filter_prints,
    stages.list_ranked_prints,
    stages.prescreen_prints,
    ranking.rank_prints,
    person.compare_subjects,
    retrieval.retrieve_by_baseline,
)


def get_function_name(function: Callable[..., object]) -> str:
    """Return the name by which a message refers to `function`."""
    return f"{function.__module__}.{function.__qualname__}"


_FUNCTIONS_BY_NAME = {get_function_name(function): function for function in _REMOTE_FUNCTIONS}


def get_handshake() -> str:
    """Describe the versions that must be equal on every machine for their scores to be comparable."""
    extractor, matcher = get_extractor_version(), get_matcher_version()
    return f"Ridgeflow {ridgeflow.__version__} with extractor {extractor} and matcher_version {matcher}"


def check_handshake(handshake: str, shard_directory: Path) -> None:
    """Raise `GalleryError` unless the `handshake` of the worker for `shard_directory` equals that of this process."""
    if handshake != get_handshake():
        raise GalleryError(
            f"{shard_directory}: its worker runs {handshake}, but this process runs {get_handshake()}; "
            "install the same Ridgeflow and models on every machine"
        )


def check_files_exist(message: bytes) -> bytes:
    """Reply, for each path in `message`, whether this machine has that file."""
    # Unlike Path.is_file, this never raises.
    return encode_message([os.path.isfile(path) for path in decode_message(message)])  # noqa: PTH113


class ShardWorker:
    """Methods that return bytes reply with the `wire` message `[result, error or None, logged warnings]`."""

    def __init__(self) -> None:
        self._sessions: dict[int, tuple[ShardSearchSession, ExitStack]] = {}
        self._log_records: SimpleQueue[logging.LogRecord] = SimpleQueue()
        self._log_records_lock = threading.Lock()
        logger = logging.getLogger("ridgeflow")
        logger.setLevel(logging.INFO)
        logger.addHandler(QueueHandler(self._log_records))

    def send_handshake(self) -> bytes:
        """Reply with `get_handshake()`."""
        return self._handle_message(get_handshake, encode_message([]))

    def open(self, message: bytes) -> bytes:
        """Open the shard. The message is `[directory, create, shard_index]`."""

        def open_store(directory: str, create: bool, shard_index: int) -> None:
            self._store, self._shard_index = Store(Path(directory), create), shard_index

        return self._handle_message(open_store, message)

    def run_function(self, message: bytes) -> bytes:
        """Call a function with the store. The message is `[function name, arguments]`."""
        return self._handle_message(lambda name, args: _FUNCTIONS_BY_NAME[name](self._store, *args), message)

    def run_stage(self, message: bytes) -> bytes:
        """Call a stage with a session, which is opened on first use. The message is `[session id, name, arguments]`."""

        def call_stage(session_id: int, name: str, args: Sequence[object]) -> object:
            if session_id not in self._sessions:
                stack = ExitStack()
                connection, snapshot = stack.enter_context(self._store.open_snapshot())
                session = ShardSearchSession(self._store, connection, snapshot, self._shard_index)
                self._sessions[session_id] = session, stack
            with translate_storage_errors(self._store.name):
                return _FUNCTIONS_BY_NAME[name](self._sessions[session_id][0], *args)

        return self._handle_message(call_stage, message)

    def close_session(self, session_id: int, *_dependencies: bytes) -> None:
        """Release a session's snapshot. Ray delays this call until the replies `_dependencies` are ready."""
        if entry := self._sessions.pop(session_id, None):
            entry[1].close()

    def ping(self) -> None:
        """Return at once, even during a long call, unless the process is suspended."""

    def close(self) -> None:
        """Close the shard."""
        self._store.close()

    def _handle_message(self, handler: Callable[..., Any], message: bytes) -> bytes:
        result, failure = None, None
        try:
            result = handler(*decode_message(message))
        except RidgeflowError as error:
            failure = error
        except Exception:  # Ray would pickle it
            failure = RidgeflowError(f"a worker failed: {traceback.format_exc()}")
        with self._log_records_lock:
            records = [self._log_records.get() for _ in range(self._log_records.qsize())]
        return encode_message([result, failure, [[record.levelno, record.getMessage()] for record in records]])
