"""The result types of a gallery's methods."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ridgeflow.matching.compare import Match
from ridgeflow.scoring.multi_finger import MEASURED_FUSION_LIMIT
from ridgeflow.types.drawable import Drawable
from ridgeflow.types.template import Template


@dataclass(frozen=True)
class Candidate:
    """The best print of one subject and finger in a search.

    In a search for a person, `score` is that of all the `fingers` together, and the other fields are the best one's.

    Attributes
    ----------
    subject : str
    finger : int
    score : float
    hit : bool
        Whether `score` is high enough for a gallery of this size.
    match : Match
        Has the paired minutiae.
    template : Template
        The enrolled one. `Gallery.image(candidate)` gives its image.
    digest : bytes
        16 bytes. With `subject` and `finger` it identifies the print to `Gallery.find`, also after reindexing.
    fingers : tuple of PairedFinger
    vetoed : bool
        Whether `score` would be a hit, but the probe scores high against several other fingers too.
    attributes : dict of str to str
        The subject's.
    """

    subject: str
    finger: int
    score: float
    hit: bool
    match: Match = field(repr=False, compare=False)
    template: Template = field(repr=False, compare=False)
    digest: bytes = field(repr=False, compare=False)
    fingers: tuple["PairedFinger", ...] = field(default=(), repr=False, compare=False)
    vetoed: bool = False
    attributes: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def extrapolated(self) -> bool:
        """Whether `score` lies beyond the range in which the false match rate was measured."""
        return self.score > (MEASURED_FUSION_LIMIT if len(self.fingers) > 1 else self.match.measured_limit)

    def as_json(self) -> dict[str, object]:
        """Return the candidate's item in `SearchResult.as_json`."""
        paired = [finger.as_json() for finger in self.fingers]
        fields = {"subject": self.subject, "finger": self.finger, "score": self.score, "hit": self.hit}
        fields |= {"extrapolated": self.extrapolated, "vetoed": self.vetoed}
        fields |= {"print": self.digest.hex(), "attributes": self.attributes}
        return {**fields, "fingers": paired} if paired else fields


class PairedFinger(NamedTuple):
    """One of a person's prints, by its zero-based index, and the enrolled print that it was paired with."""

    probe: int
    candidate: Candidate

    def as_json(self) -> dict[str, object]:
        """Return its item in the `fingers` of a candidate or a verification."""
        paired = self.candidate
        return {"probe": self.probe, "finger": paired.finger, "print": paired.digest.hex(), "score": paired.score}


class SearchResult(list[Candidate], Drawable):
    """The candidates of one search, best first.

    Attributes
    ----------
    compared : int
        The number of prints that reached the matcher.
    enrolled : int
        The number of prints in the gallery.
    threshold : float
        The minimum score of a hit.
    moment : str
        A cursor: a later search with `since=moment` considers only the prints that this one could not see.
    matcher_version : str
        Identifies the models, calibration and parameters behind the scores.
    error : str or None
        Why the probe was not searched, if `Gallery.search_many` passed its error to `on_error`.
    cohort_threshold : float or None
        If the probe scores high against several fingers, the higher minimum score of a hit that applies to it.
    """

    def __init__(
        self,
        candidates: Iterable[Candidate],
        compared: int,
        enrolled: int,
        threshold: float,
        moment: str,
        matcher_version: str = "",
        error: str | None = None,
        cohort_threshold: float | None = None,
    ) -> None:
        super().__init__(candidates)
        self.compared, self.enrolled, self.threshold, self.moment = compared, enrolled, threshold, moment
        self.matcher_version, self.error, self.cohort_threshold = matcher_version, error, cohort_threshold

    def as_json(self, probe: str) -> dict[str, object]:
        """Return the item that `ridgeflow search --json` prints for the probe named `probe`."""
        return {
            "probe": probe,
            "candidates": [candidate.as_json() for candidate in self],
            "compared": self.compared,
            "enrolled": self.enrolled,
            "matcher_version": self.matcher_version,
            "threshold": self.threshold if self.error is None else None,
            **({} if self.error is None else {"error": self.error}),
            **({} if self.cohort_threshold is None else {"cohort_threshold": self.cohort_threshold}),
        }


class Duplicate(NamedTuple):
    """Two subjects that seem to be one person. `fingers` has, for each pair, the two finger numbers and the score."""

    subject: str
    other: str
    score: float
    fingers: tuple[tuple[int, int, float], ...]

    @property
    def swapped_hands(self) -> bool:
        """Whether the best pair of fingers is enrolled under opposite hands."""
        finger, other, _ = max(self.fingers, key=lambda pair: pair[2])
        return bool(finger and other) and finger != other

    def as_json(self) -> dict[str, object]:
        """Return the item that `ridgeflow gallery duplicates --json` prints."""
        fingers = [{"finger": finger, "other": other, "score": score} for finger, other, score in self.fingers]
        return {**self._asdict(), "fingers": fingers, "swapped_hands": self.swapped_hands}


class RetrievedPrint(NamedTuple):
    """A print that `Gallery.retrieve` found. `distance` is between embeddings or orientation vectors, not a score."""

    subject: str
    finger: int
    distance: float


@dataclass(frozen=True)
class EnrolledPrint:
    """One print of a gallery. Its `subject`, `finger` and `digest` identify it, also after reindexing.

    `source_name` is that of its file, and `enrolled_at` is in UTC, as ISO 8601. They are None where unknown.
    """

    subject: str
    finger: int
    digest: bytes = field(repr=False)
    has_image: bool
    template: Template = field(repr=False, compare=False)
    impression: str = field(default="unknown", repr=False, compare=False)
    source_name: str | None = field(default=None, repr=False, compare=False)
    enrolled_at: str | None = field(default=None, repr=False, compare=False)
    enrolled_by: str | None = field(default=None, repr=False, compare=False)

    @property
    def id(self) -> str:
        """The digest in hexadecimal. No correction changes it."""
        return self.digest.hex()

    @property
    def quality(self) -> int | None:
        """From 0 to 100; None for minutiae without an image."""
        return None if self.template.kind == "minutiae" else self.template.quality

    def as_json(self) -> dict[str, object]:
        """Return the print's item in `ridgeflow gallery show --json`."""
        names = "finger", "has_image", "quality", "impression", "source_name", "enrolled_at", "enrolled_by"
        return {"print": self.id} | {name: getattr(self, name) for name in names}


class SubjectSummary(NamedTuple):
    """How many prints a subject has, how many of them with their image, and of which fingers."""

    subject: str
    prints: int
    images: int
    fingers: tuple[int, ...]


class FingerSummary(NamedTuple):
    """How many prints of one finger a gallery holds, and how many of them with their image."""

    subject: str
    finger: int
    prints: int
    images: int


class GallerySummary(NamedTuple):
    """`outdated` prints come from another extractor; `bytes` is the size of the files."""

    subjects: int
    prints: int
    images: int
    outdated: int
    bytes: int
    format: int
    shards: int


class CheckResult(NamedTuple):
    """The messages of `Gallery.check`. The gallery is valid if `damage` is empty."""

    repaired: list[str]
    damage: list[str]
