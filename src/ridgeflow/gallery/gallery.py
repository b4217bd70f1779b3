"""`Gallery`: the enrolled prints in a directory, and the searches among them."""

from __future__ import annotations

import heapq
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from os import PathLike
from typing import Self, TypeVar

from ridgeflow.extraction.records import Item, Print, override_latent
from ridgeflow.formats.files import to_path
from ridgeflow.formats.gallery_guard import register_gallery_directory
from ridgeflow.gallery import companions, enrolment, listing, manifest, retrieval
from ridgeflow.gallery.arguments import check_count, check_probe, check_subject
from ridgeflow.gallery.coordination import ConsistentReader, Coordinator
from ridgeflow.gallery.enrolment import OnError, raise_error
from ridgeflow.gallery.maintenance.backup import back_up_gallery
from ridgeflow.gallery.maintenance.check import check_companion_files, check_gallery
from ridgeflow.gallery.maintenance.progress import Progress
from ridgeflow.gallery.maintenance.reindex import reindex_gallery
from ridgeflow.gallery.maintenance.resharding import find_misplaced_subjects, move_subjects
from ridgeflow.gallery.manifest import Layout
from ridgeflow.gallery.register import Register
from ridgeflow.gallery.results import (
    Candidate,
    CheckResult,
    Duplicate,
    EnrolledPrint,
    FingerSummary,
    GallerySummary,
    RetrievedPrint,
    SearchResult,
    SubjectSummary,
)
from ridgeflow.gallery.search.filters import Fingers, Patterns, format_cursor
from ridgeflow.gallery.search.person import find_duplicates
from ridgeflow.gallery.search.searcher import Searcher
from ridgeflow.gallery.shards import LocalShards, Shards
from ridgeflow.gallery.storage.store import Store
from ridgeflow.scoring.thresholds import DEFAULT_FALSE_HIT_RATE, compute_hit_threshold
from ridgeflow.types.errors import check_type
from ridgeflow.types.fingers import parse_finger
from ridgeflow.types.image import FingerImage
from ridgeflow.types.record import PrintRecord
from ridgeflow.types.template import Template

R = TypeVar("R")

_LISTING_PAGE_SIZE = 5000  # fingers in one transaction, so that a slow reader does not block an erasure


class Gallery(Register):
    """A directory of enrolled prints. Threads may share one `Gallery`, and processes may each open the directory.

    `len(gallery)` is the number of prints. A directory that holds other files is refused.

    Parameters
    ----------
    path : str or path-like
        The gallery's directory. A gallery of format 1 is migrated.
    create : bool
        Whether to create the gallery if there is none.
    shards : int, optional
        The shard count of a new gallery; an existing one must have as many.
    """

    def __init__(self, path: str | PathLike[str], create: bool = True, *, shards: int | None = None) -> None:
        self.path = to_path(path)
        self._layout = manifest.resolve_layout(self.path, create, shards)
        self._shards = opened = self._open(self._layout)
        try:
            self._finish_manifest()
        except BaseException:
            opened.close()
            raise
        register_gallery_directory(self.path)
        # A single shard in this process is enrolled into as a stream, not batch by batch.
        self._store = opened.stores[0] if isinstance(opened, LocalShards) and opened.count == 1 else None
        self._coordinator = Coordinator(opened, self.path)
        self._reader = ConsistentReader(opened, self._coordinator) if opened.count > 1 else opened
        self._searcher = Searcher(self._reader, self.path)

    def _open(self, layout: Layout) -> Shards:
        return LocalShards(layout.directories, layout.create)

    def _finish_manifest(self) -> None:
        """Commit the manifest of a new sharded gallery, or migrate one of version 1 if it is writable."""
        layout = self._layout
        if layout.version != manifest.FORMAT_VERSION:
            if not companions.is_writable(self.path):
                return
            move_subjects(self._shards, find_misplaced_subjects(self._shards))
        elif not layout.create or self._shards.count == 1:
            return
        manifest.commit_manifest(self.path, layout.directories)
        self._layout = Layout(layout.directories, create=False)

    def _query_subject(self, query: Callable[..., R], subject: str, *arguments: object) -> list[R]:
        """Run `query` in each shard that may hold `subject`: one, unless the manifest could not be migrated."""
        if self._layout.version != manifest.FORMAT_VERSION:
            return self._reader.run_on_all(query, check_subject(subject), *arguments)
        return [self._reader.run_on_subject_shard(query, check_subject(subject), *arguments)]

    def close(self) -> None:
        """Release the files, as leaving a `with` block does."""
        self._shards.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of prints."""
        return sum(self._reader.run_on_all(listing.count_prints))

    def __repr__(self) -> str:
        return f"Gallery({str(self.path)!r})"

    def add(self, subject: str, item: Print, finger: int | str | None = None, *, latent: bool | None = None) -> bool:
        """Enrol one print.

        Parameters
        ----------
        subject : str
            Whose print it is. Names that are equal in Unicode NFC are one subject.
        item : FingerImage, Template or PrintRecord
            An image is stored and extracted. A slap is enrolled finger by finger.
        finger : int or str, optional
            1 to 10, a name such as "right index", or 0 for unknown.
        latent : bool, optional
            As in `extract`.

        Returns
        -------
        bool
            False if the print was already enrolled.
        """
        record = PrintRecord(item.name, item) if isinstance(item, FingerImage) else item
        item = override_latent(record, latent) if isinstance(record, PrintRecord) else record
        return self.add_many([(subject, item, finger)]) > 0

    def add_many(self, pairs: Iterable[Item], *, on_error: OnError | None = None) -> int:
        """Enrol many prints, on every core.

        Parameters
        ----------
        pairs : iterable of tuple
            `(subject, item)` or `(subject, item, finger)`, as in `add`.
        on_error : callable, optional
            Receives the error of each item that cannot be enrolled, and the rest are still enrolled. By default the
            error is raised once the items before it are enrolled.

        Returns
        -------
        int
            How many prints were new.
        """
        check_type(pairs, Iterable, "add_many takes a list or other iterable of pairs")
        if self._store is None:
            self._coordinator.wait_for_move()
            return enrolment.enrol_in_shards(self._shards, pairs, on_error or raise_error)
        return enrolment.enrol_items(self._store, pairs, on_error or raise_error)

    def remove(self, subject: str, *, erase_reports: bool = False) -> int:
        """Erase a subject's name, images and templates from every file of the gallery and its casework.

        Parameters
        ----------
        subject : str
        erase_reports : bool
            Also erase the signed reports that show the subject. By default they are retained, each with a warning.

        Returns
        -------
        int
            How many prints the subject had, which may be 0.
        """
        subject = check_subject(subject)
        self.verify_files()
        with self._coordinator.lock(), companions.erase_subject(self, subject, erase_reports):
            self._coordinator.finish_erasure()
            return self._shards.run_on_subject_shard(Store.remove_subjects, subject)

    def search(
        self,
        template: Template,
        top: int = 20,
        exhaustive: bool = False,
        *,
        finger: Fingers = None,
        pattern: Patterns = None,
        since: str | None = None,
        false_hit_rate: float = DEFAULT_FALSE_HIT_RATE,
        stop_at_hit: bool = False,
    ) -> SearchResult:
        """Identify a probe among the enrolled prints.

        Parameters
        ----------
        template : Template
            The probe.
        top : int
            The maximum number of candidates.
        exhaustive : bool
            Prescreen every print, instead of those that the index ranks first.
        finger, pattern : optional
            One value or several. Prints that are known to have another are left out.
        since : str, optional
            A `moment`. Prints that were enrolled by then are left out.
        false_hit_rate : float
            The share of searches for someone who is not enrolled that may give a hit, in the whole gallery.
        stop_at_hit : bool
            Search in the index's order and stop at the first hit, so that a better or a second one may be missed.

        Returns
        -------
        SearchResult
            One candidate for each subject and finger, best first.
        """
        options = self._searcher.build_options(top, exhaustive, false_hit_rate, stop_at_hit)
        search_filter = self._searcher.build_filter(finger, pattern, since)
        return self._attach_attributes(self._searcher.search_batch([template], search_filter, options))[0]

    def search_many(
        self,
        templates: Iterable[Template],
        top: int = 20,
        exhaustive: bool = False,
        *,
        finger: Fingers = None,
        pattern: Patterns = None,
        since: str | None = None,
        false_hit_rate: float = DEFAULT_FALSE_HIT_RATE,
        stop_at_hit: bool = False,
        on_error: OnError | None = None,
    ) -> list[SearchResult]:
        """Return what `search` gives for each template. The probes share their scans of the index.

        A probe that fails raises an error that names its index and the cause. Given `on_error`, that is called with
        the error instead, and the probe's result is empty and has the cause as its `error`.
        """
        options = self._searcher.build_options(top, exhaustive, false_hit_rate, stop_at_hit)
        search_filter = self._searcher.build_filter(finger, pattern, since)
        return self._attach_attributes(self._searcher.search_many(templates, search_filter, options, on_error))

    def search_person(
        self,
        prints: Iterable[Template | tuple[Template, int | str | None]],
        top: int = 20,
        exhaustive: bool = False,
        *,
        since: str | None = None,
        false_hit_rate: float = DEFAULT_FALSE_HIT_RATE,
    ) -> SearchResult:
        """Identify one person from several prints, with one fused score for each subject.

        Parameters
        ----------
        prints : iterable of Template or (Template, finger)
            A probe with a finger is compared only with that finger and with unknown ones.
        top, exhaustive, since, false_hit_rate
            As in `search`.

        Returns
        -------
        SearchResult
            One candidate for each subject, best first.
        """
        options = self._searcher.build_options(top, exhaustive, false_hit_rate)
        return self._attach_attributes([self._searcher.search_person(prints, since, options)])[0]

    def duplicates(
        self, *, false_hit_rate: float = DEFAULT_FALSE_HIT_RATE, progress: Progress = iter
    ) -> list[Duplicate]:
        """Find the people who are enrolled twice.

        It makes one `search_person` for each subject.
        Each finger is also compared with the same finger of the other hand, in case the hands were swapped.

        Parameters
        ----------
        false_hit_rate : float
            The probability that the whole list holds a false pair.
        progress : callable
            As in `reindex`.

        Returns
        -------
        list of Duplicate
            Best first.
        """
        options = self._searcher.build_options(1, False, false_hit_rate)
        names = list(dict.fromkeys(holding.subject for holding in self.holdings()))
        threshold = compute_hit_threshold(len(names) * (len(names) - 1), false_hit_rate)
        return find_duplicates(self._reader, progress(names), options, threshold)

    def moment(self) -> str:
        """Return a cursor for `since`. It marks the prints that are enrolled now, and can be stored."""
        return format_cursor(self._reader.run_on_all(listing.get_cursor))

    def retrieve(
        self,
        template: Template,
        penetration: float = 0.1,
        method: str = "auto",
        *,
        max_distance: float | None = None,
        margin: float | None = None,
        weights: str = "shipped",
        clusters: int | None = None,
    ) -> list[RetrievedPrint]:
        """Return the prints that a search would compare first.

        Parameters
        ----------
        template : Template
            The probe.
        penetration : float
            The maximum share of the gallery to return, from 0 to 1.
        method : {"auto", "code", "orientation", "clusters"}
            "code" is the embedding index alone. The last two are Jiang 2006's, as are the remaining parameters.
        max_distance, margin : float, optional
            Limits on the distance, and on its excess over the nearest print's (Jiang 2006, eq. 17-18).
        weights : {"shipped", "gallery"}
            "gallery" fits the regional weights to the enrolled prints.
        clusters : int, optional
            The initial number of clusters.

        Returns
        -------
        list of RetrievedPrint
        """
        options = retrieval.parse_retrieval_options(penetration, method, max_distance, margin, weights, clusters)
        return retrieval.retrieve_prints(self._reader, self.path, check_probe(template), options)

    def image(self, enrolled: Candidate | EnrolledPrint) -> FingerImage | None:
        """Return the enrolled image. It is None if only a template was enrolled, or the print has been removed."""
        check_type(enrolled, Candidate | EnrolledPrint, "image takes a Candidate of a search, or an EnrolledPrint")
        images = self._query_subject(listing.load_image, enrolled.subject, enrolled.finger, enrolled.digest)
        return next(filter(None, images), None)

    def _load_subject(self, subject: str) -> tuple[list[EnrolledPrint], dict[str, str]]:
        parts = self._query_subject(listing.load_subject, subject)
        return [one for prints, _ in parts for one in prints], dict(chain(*(values.items() for _, values in parts)))

    def _read_source(self, enrolled: Candidate | EnrolledPrint) -> tuple[bytes, bytes] | None:
        check_type(enrolled, Candidate | EnrolledPrint, "a print must be an EnrolledPrint or a Candidate")
        sources = self._query_subject(listing.load_original, enrolled.subject, enrolled.finger, enrolled.digest)
        return next(filter(None, sources), None)

    def find(self, subject: str, finger: int, digest: bytes) -> EnrolledPrint | None:
        """Return the print of a `Candidate` by these fields. It is None once removed."""
        check_type(digest, bytes, "a digest is bytes")
        return next(filter(None, self._query_subject(listing.find_print, subject, parse_finger(finger), digest)), None)

    def prints(self, subject: str) -> list[EnrolledPrint]:
        """Return the prints of `subject`, ordered by finger."""
        return sorted(chain(*self._query_subject(listing.list_prints, subject)), key=lambda enrolled: enrolled.finger)

    def count(self, subject: str) -> int:
        """Return how many prints `subject` has."""
        return sum(self._query_subject(listing.count_subject_prints, subject))

    def subjects(self, after: str = "", prefix: str = "", limit: int = 50, *, text: str = "") -> list[SubjectSummary]:
        """Return the first `limit` subjects that follow `after` and start with `prefix`, in code point order.

        With `text`, only those that contain it in any case.
        """
        for value in (after, prefix, text):
            if not isinstance(value, str) or value.strip():
                check_subject(value)
        after, prefix = (unicodedata.normalize("NFC", value) for value in (after, prefix))
        limit = check_count("the limit", limit)
        if text:
            pages = self._reader.run_on_all(listing.search_subjects, after, prefix, text, limit)
        else:
            pages = self._reader.run_on_all(listing.list_subjects, after, prefix, limit)
        return list(islice(heapq.merge(*pages), limit))

    def holdings(self) -> Iterator[FingerSummary]:
        """Yield every enrolled finger, ordered by subject."""
        after = "", 0
        while pages := sorted(chain(*self._reader.run_on_all(listing.list_holdings, after, _LISTING_PAGE_SIZE))):
            page = pages[:_LISTING_PAGE_SIZE]
            yield from page
            after = page[-1][:2]

    def summary(self) -> GallerySummary:
        """Return the gallery's counts, size and format."""
        summaries = self._reader.run_on_all(listing.summarize_shard)
        return GallerySummary._make(map(sum, zip(*summaries, strict=True)))._replace(format=summaries[0].format)

    def reindex(self, *, on_error: OnError | None = None, progress: Progress = iter) -> int:
        """Extract again the images whose templates another extractor made.

        It can be interrupted and run again, and the gallery can be used meanwhile.

        Parameters
        ----------
        on_error : callable, optional
            As in `add_many`. A print that fails keeps its old template.
        progress : callable
            Wraps the list of steps, as `tqdm` does.

        Returns
        -------
        int
            How many templates were re-extracted.
        """
        return reindex_gallery(self._shards, on_error or raise_error, progress)

    def check(self, *, progress: Progress = iter) -> CheckResult:
        """Verify the gallery and its casework, and repair derived data.

        Every image, template and column is read.

        Parameters
        ----------
        progress : callable
            As in `reindex`.

        Returns
        -------
        CheckResult
            Messages on what was `repaired`, and on the `damage` that remains.
        """
        if self._coordinator.read_journal().unerased_shard is not None and companions.is_writable(self.path):
            with self._coordinator.lock():
                self._coordinator.finish_erasure()
        self._coordinator.wait_for_move()
        result = check_gallery(self._shards, progress)
        result.damage.extend([*companions.check_companions(self), *check_companion_files(self.path)])
        return result

    def verify_files(self) -> None:
        """Raise `GalleryError` if the files were replaced while open, or have lost acknowledged writes."""
        self._shards.run_on_all(listing.verify_files)

    def backup(self, path: str | PathLike[str]) -> None:
        """Copy a snapshot of the gallery and its casework. `path` is a new or empty directory."""
        self.verify_files()
        may_move = self._shards.count > 1 and companions.is_writable(self.path)
        with self._coordinator.lock() if may_move else nullcontext():  # the shards are copied at different times
            back_up_gallery(self._shards, self._layout, to_path(path))
