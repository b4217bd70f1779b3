"""The methods of a `Gallery` that concern one subject: verification, enrolment, attributes, corrections and export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, groupby
from os import PathLike
from pathlib import Path

from ridgeflow.formats.files import to_path
from ridgeflow.gallery import companions, corrections, enrolment_checks, exports, listing, subject_enrolment
from ridgeflow.gallery.arguments import check_attributes, check_subject
from ridgeflow.gallery.coordination import Coordinator, Move
from ridgeflow.gallery.enrolment import OnError, raise_error
from ridgeflow.gallery.enrolment_checks import EnrolmentCheck
from ridgeflow.gallery.errors import NotEnrolledError, make_unknown_subject_error
from ridgeflow.gallery.maintenance.progress import StreamProgress
from ridgeflow.gallery.results import Candidate, EnrolledPrint, FingerSummary, SearchResult
from ridgeflow.gallery.search.filters import parse_cursor
from ridgeflow.gallery.search.searcher import Searcher
from ridgeflow.gallery.shards import Shards
from ridgeflow.gallery.storage.store import NewPrint, Store
from ridgeflow.gallery.subject_enrolment import Enrolment, Prints
from ridgeflow.gallery.verification import Verification, extract_person, verify_prints
from ridgeflow.index.parameters import SEARCH_PARAMETERS
from ridgeflow.scoring.thresholds import DEFAULT_FALSE_HIT_RATE, DEFAULT_FALSE_MATCH_RATE, compute_match_threshold
from ridgeflow.types.errors import FormatError, InputError, RidgeflowError, check_type
from ridgeflow.types.fingers import parse_finger
from ridgeflow.types.template import Template

_MAX_REPORTED_MATCHES = 10


class Register(ABC):
    """The base class of `Gallery`. A correction is atomic; casework follows it, and records it in its audit log."""

    path: Path
    _shards: Shards
    _reader: Shards
    _coordinator: Coordinator
    _searcher: Searcher

    @abstractmethod
    def find(self, subject: str, finger: int, digest: bytes) -> EnrolledPrint | None: ...

    @abstractmethod
    def count(self, subject: str) -> int: ...

    @abstractmethod
    def holdings(self) -> Iterator[FingerSummary]: ...

    @abstractmethod
    def _load_subject(self, subject: str) -> tuple[list[EnrolledPrint], dict[str, str]]: ...

    @abstractmethod
    def _read_source(self, enrolled: Candidate | EnrolledPrint) -> tuple[bytes, bytes] | None: ...

    def verify_subject(
        self, subject: str, prints: Prints, *, false_match_rate: float = DEFAULT_FALSE_MATCH_RATE
    ) -> Verification:
        """Decide whether one or several prints are those of `subject`. The time does not depend on the gallery's size.

        Parameters
        ----------
        subject : str
            One who is not enrolled raises `NotEnrolledError`.
        prints : Template, FingerImage or PrintRecord; one with its finger as a pair; or an iterable of either
            A print with a finger is compared only with that finger and with unknown ones.
        false_match_rate : float
            The share of verifications of another person that may give a hit.

        Returns
        -------
        Verification
        """
        threshold = compute_match_threshold(false_match_rate)
        enrolled_prints, attributes = self._load_subject(subject)
        if not enrolled_prints:
            raise make_unknown_subject_error(subject)
        return verify_prints(extract_person(prints), enrolled_prints, attributes, threshold)

    def enrol_subject(
        self,
        subject: str,
        prints: Prints,
        attributes: Mapping[str, str] | None = None,
        *,
        new_subject: bool = False,
        unique: bool = False,
        false_hit_rate: float = DEFAULT_FALSE_HIT_RATE,
        enrolled_by: str | None = None,
        on_error: OnError | None = None,
    ) -> Enrolment:
        """Enrol one person's prints and attributes in one transaction, and check them.

        Parameters
        ----------
        subject : str
        prints
            As in `verify_subject`.
        attributes : dict, optional
            Added to the subject's, like those of the files. One that the subject has keeps its value.
        new_subject : bool
            Raise `SubjectExistsError` if the name holds prints, and none of these.
        unique : bool
            Enrol only if a search for the person hits no other subject, whatever the finger numbers. Such calls take
            turns, in every process, so that of two for one person only one succeeds.
        false_hit_rate : float
            Of that search.
        enrolled_by : str, optional
            Stored with each print.
        on_error : callable, optional
            Receives the error of each unusable print, and the rest are enrolled. By default none is then enrolled.

        Returns
        -------
        Enrolment
        """
        subject = check_subject(subject)
        given = {name: value for name, value in check_attributes(attributes or {}).items() if value}
        examiner = None if enrolled_by is None else check_subject(enrolled_by)
        options = self._searcher.build_options(_MAX_REPORTED_MATCHES, False, false_hit_rate)
        if not (prepared := subject_enrolment.prepare_prints(subject, prints, on_error or raise_error)):
            return Enrolment(subject)
        digests = [one.new.key[2] for one in prepared] if new_subject else []
        for index, one in enumerate(prepared):
            provenance = one.new.provenance._replace(enrolled_by=examiner)
            new = one.new._replace(
                file_digests=digests, provenance=provenance, attributes=(one.new.attributes or {}) | given
            )
            prepared[index] = one._replace(new=new)
        with self._coordinator.lock() if unique else nullcontext():
            if unique:
                result = self._searcher.search_person(_select_probes([one.new for one in prepared]), None, options)
                self._attach_attributes([result])
                if matches := [one for one in result if (one.hit or one.vetoed) and one.subject != subject]:
                    return Enrolment(subject, matches=matches)
            self._coordinator.wait_for_move()
            enrolment, new_ids = subject_enrolment.write_prepared(self._shards, subject, prepared)
        enrolment.checks.extend(subject_enrolment.check_new_prints(self._reader, subject, new_ids))
        return enrolment

    def check_enrolments(self, since: str | None = None) -> Iterator[EnrolmentCheck]:
        """Yield the checks that prints fail. They cover quality, agreement with the finger, and duplicate images.

        Parameters
        ----------
        since : str, optional
            A `moment`. Prints that were enrolled by then are left out.
        """
        last_print_ids = parse_cursor(since, self._shards.count, self.path) or [0] * self._shards.count
        for shard_index, last_print_id in enumerate(last_print_ids):
            (print_ids,) = self._reader.run(enrolment_checks.list_prints_since, {shard_index: [last_print_id]})
            yield from enrolment_checks.check_prints(self._reader, shard_index, print_ids)

    def find_similar_names(self, subject: str) -> list[str]:
        """Return the enrolled names that differ from `subject` only in case."""
        return sorted(chain(*self._reader.run_on_all(listing.find_similar_names, check_subject(subject))))

    def get_attributes(self, subject: str) -> dict[str, str]:
        """Return the text fields of `subject`, ordered by name. Raises `NotEnrolledError` for an unknown subject."""
        return self._read_attributes([self._require_subject(subject)])[0]

    def set_attributes(self, subject: str, attributes: Mapping[str, str | None]) -> None:
        """Set text fields of `subject`. None or "" deletes one, and those that are not named stay."""
        checked = check_attributes(attributes)
        with self._coordinator.lock():
            self._shards.run_on_subject_shard(corrections.update_attributes, check_subject(subject), checked)
            companions.record_correction(self, check_subject(subject), f"attributes set or deleted: {len(checked)}")

    def rename_subject(self, subject: str, name: str) -> None:
        """Give `subject` another `name`. Raises `SubjectExistsError` if that is taken."""
        with self._coordinator.lock():
            subject, name = self._require_subject(subject), check_subject(name)
            if name != subject:
                if self.count(name):
                    raise corrections.make_name_taken_error(name)
                self._move_subject(Move(subject, name, must_be_new=True))

    def merge_subjects(self, subject: str, into: str) -> None:
        """Give the prints and attributes of `subject` to the enrolled subject `into`.

        A print that both have is stored once. Where an attribute differs, that of `into` stays, with a warning.
        """
        with self._coordinator.lock():
            subject, into = self._require_subject(subject), self._require_subject(into)
            if subject == into:
                raise InputError(f"the subject {subject!r} cannot be merged into itself")
            self._move_subject(Move(subject, into))

    def update_print(
        self, enrolled: EnrolledPrint | Candidate, subject: str | None = None, finger: int | str | None = None
    ) -> EnrolledPrint:
        """Move a print to another `subject`, which may be new, or `finger`. It keeps its id and its provenance.

        A subject without prints is removed, with its attributes.

        Returns
        -------
        EnrolledPrint
            The print after the change.
        """
        with self._coordinator.lock():
            old = self._require_print(enrolled)
            subject = old.subject if subject is None else check_subject(subject)
            finger = old.finger if finger is None else parse_finger(finger)
            if (subject, finger) != (old.subject, old.finger):
                with companions.follow_correction(self, "follow_print_update", old, subject, finger):
                    self._coordinator.move_prints(Move(old.subject, subject, (old.finger, old.digest, finger)))
                self._coordinator.finish_erasure()
            return self._require_print(replace(old, subject=subject, finger=finger))

    def remove_print(self, enrolled: EnrolledPrint | Candidate) -> None:
        """Erase one print from the gallery's files. With a subject's last print, its name and attributes go too."""
        with self._coordinator.lock():
            old = self._require_print(enrolled)
            self._coordinator.finish_erasure()
            with companions.follow_correction(self, "follow_print_removal", old):
                self._shards.run_on_subject_shard(
                    corrections.delete_prints, old.subject, [(old.finger, old.digest)], True
                )
            self._shards.run(Store.finish_erasure, {self._shards.get_shard_index(old.subject): []})

    def read_original(self, enrolled: EnrolledPrint | Candidate) -> bytes | None:
        """Return the image file as it was enrolled. It is a PNG if there was no file, and None without an image."""
        source = self._read_source(enrolled)
        return source[0] if source else None

    def encode_transaction(self, subject: str) -> bytes:
        """Return the prints and attributes of `subject` as an ANSI/NIST-ITL transaction."""
        return exports.encode_subject_transaction(*self._read_subject(self._require_subject(subject))[1:])

    def export(
        self,
        path: str | PathLike[str],
        *,
        transactions: bool = False,
        on_error: OnError | None = None,
        progress: StreamProgress = iter,
    ) -> int:
        """Write every subject as ordinary files, with a CSV list. Corrections and removals wait meanwhile.

        Parameters
        ----------
        path : str or path-like
            A new or empty directory.
        transactions : bool
            Write one ANSI/NIST-ITL transaction for each subject, instead of the enrolled images and templates.
        on_error : callable, optional
            Receives the error of each subject that cannot be read, and the rest are still exported.
        progress : callable
            Wraps the iterator of subjects.

        Returns
        -------
        int
            How many prints were exported.
        """

        def read_subjects() -> Iterator[exports.ExportedSubject]:
            for subject in progress(name for name, _ in groupby(holding.subject for holding in self.holdings())):
                try:
                    yield self._read_subject(subject)
                except RidgeflowError as error:
                    (on_error or raise_error)(error)

        with self._coordinator.lock() if companions.is_writable(self.path) else nullcontext():
            names = sorted(set[str]().union(*self._reader.run_on_all(listing.list_attribute_names)))
            return exports.write_export(to_path(path), read_subjects(), names, transactions)

    def enrol_export(
        self, path: str | PathLike[str], *, on_error: OnError | None = None, progress: StreamProgress = iter
    ) -> int:
        """Enrol what `export` wrote without `transactions`. Returns how many prints were new.

        `on_error` is as in `add_many`, and `progress` wraps the iterator of rows.
        """
        list_path = exports.find_export_list(to_path(path))
        if list_path is None or list_path.name != exports.LIST_FILE:
            raise FormatError(f"{path}: not an export of images and templates")
        self._coordinator.wait_for_move()
        rows = progress(exports.read_export_rows(list_path))
        return exports.enrol_export_rows(self._shards, list_path.parent, rows, on_error or raise_error)

    def _read_subject(self, subject: str) -> exports.ExportedSubject:
        prints, attributes = self._load_subject(subject)
        return subject, attributes, [(one, self._read_source(one) if one.has_image else None) for one in prints]

    def _read_attributes(self, subjects: Sequence[str]) -> list[dict[str, str]]:
        shard_subjects: dict[int, list[str]] = {}
        for subject in subjects:
            shard_subjects.setdefault(self._shards.get_shard_index(subject), []).append(subject)
        results = self._reader.run(listing.read_attributes, {shard: [names] for shard, names in shard_subjects.items()})
        attributes: dict[str, dict[str, str]] = {}
        for names, values in zip(shard_subjects.values(), results, strict=True):
            attributes.update(zip(names, values, strict=True))
        return [attributes[subject] for subject in subjects]

    def _attach_attributes(self, results: list[SearchResult]) -> list[SearchResult]:
        """Fill in the candidates' attributes, with one query in each shard."""
        values = iter(self._read_attributes([candidate.subject for result in results for candidate in result]))
        for result in results:
            result[:] = [replace(one, attributes=dict(found)) if (found := next(values)) else one for one in result]
        return results

    def _move_subject(self, move: Move) -> None:
        with companions.follow_correction(self, "follow_rename", move.source, move.target):
            self._coordinator.move_prints(move)
        self._coordinator.finish_erasure()

    def _require_subject(self, subject: str) -> str:
        if not self.count(subject):
            raise make_unknown_subject_error(subject)
        return check_subject(subject)

    def _require_print(self, enrolled: EnrolledPrint | Candidate) -> EnrolledPrint:
        check_type(enrolled, EnrolledPrint | Candidate, "a print must be an EnrolledPrint or a Candidate")
        if found := self.find(enrolled.subject, enrolled.finger, enrolled.digest):
            return found
        raise NotEnrolledError(
            f"{enrolled.subject!r} has no such print of finger {enrolled.finger}; it was moved or removed"
        )


def _select_probes(prints: Sequence[NewPrint]) -> list[Template]:
    """Return the best templates that one search takes."""
    templates = sorted((Template.from_bytes(new.template) for new in prints), key=lambda template: -template.quality)
    return templates[: SEARCH_PARAMETERS.max_person_prints]
