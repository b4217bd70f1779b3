"""The identification protocol: probes searched in a real gallery."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.identification_metrics import DEFAULT_MAX_RANK, IdentificationResults, SearchOutcome
from ridgeflow.evaluation.intervals import Estimate, estimate_proportion
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.gallery.gallery import Gallery
from ridgeflow.types.errors import InputError
from ridgeflow.types.template import Template


@dataclass(frozen=True)
class EvaluationGallery:
    """A gallery, and its subject name for each finger, also for one whose print could not be extracted."""

    gallery: Gallery
    subjects: dict[str, str]


@contextmanager
def enroll_references(
    runner: EvaluationRunner, references: Sequence[Sample], base_gallery: Path | None = None
) -> Iterator[EvaluationGallery]:
    """Yield a temporary gallery of `references`, one subject for each finger, added to a copy of `base_gallery`."""
    references = list(dict.fromkeys(references))
    subjects = {sample.finger: f"evaluated finger {index}" for index, sample in enumerate(references)}
    extracted = zip(references, runner.extract_templates(references, use_masks=False), strict=True)
    prints = [(subjects[sample.finger], template) for sample, template in extracted if template]
    if not prints:
        raise InputError("there is no usable first impression to enrol; give the mates' set, or --background")
    with TemporaryDirectory(prefix="ridgeflow-") as directory:
        if base_gallery is not None:
            with Gallery(base_gallery, create=False) as original:
                original.backup(Path(directory, "gallery"))
        with Gallery(Path(directory, "gallery")) as gallery:
            gallery.add_many(prints)
            yield EvaluationGallery(gallery, subjects)


def run_identification(
    runner: EvaluationRunner,
    evaluation_gallery: EvaluationGallery,
    probes: Sequence[Sample],
    use_masks: bool = True,
    method: str = "auto",
    top: int = DEFAULT_MAX_RANK,
    exhaustive: bool = False,
) -> IdentificationResults:
    """Search for each probe as a user would, and return the outcomes.

    `method` is the probes' flow method, or `GROUND_TRUTH_FLOW`. `top` is the last rank that is measured.
    """

    def search_probe(item: tuple[Sample, Template | None]) -> SearchOutcome:
        sample, template = item
        mate = evaluation_gallery.subjects.get(sample.finger)
        outcome = SearchOutcome(sample.finger, mate is not None, template is not None)
        if template is None:
            return outcome
        # One extra candidate reveals a tie at the last rank, and the best impostor if top is 1.
        candidates = evaluation_gallery.gallery.search(template, top=top + 1, exhaustive=exhaustive)
        impostors = [candidate for candidate in candidates if candidate.subject != mate]
        if impostors:
            outcome = outcome._replace(impostor_score=impostors[0].score, impostor_hit=impostors[0].hit)
        for mated in (candidate for candidate in candidates[:top] if candidate.subject == mate):
            rank = 1 + sum(impostor.score >= mated.score for impostor in impostors)
            outcome = outcome._replace(rank=rank, score=mated.score, hit=mated.hit)
        return outcome

    items = list(zip(probes, runner.extract_templates(probes, use_masks, method), strict=True))
    return IdentificationResults(runner.map("Searching", search_probe, items), len(evaluation_gallery.gallery), top)


def measure_retrieval_miss_rate(
    runner: EvaluationRunner,
    evaluation_gallery: EvaluationGallery,
    samples: Sequence[Sample],
    probes: Sequence[Template | None],
    penetration: float,
    method: str,
) -> Estimate:
    """Return the fraction of enrolled mates that `Gallery.retrieve` omits. `probes` are the templates of `samples`."""

    def is_missed(item: tuple[Sample, Template | None]) -> bool:
        sample, probe = item
        retrieved = evaluation_gallery.gallery.retrieve(probe, penetration, method) if probe else []
        return all(enrolled.subject != evaluation_gallery.subjects[sample.finger] for enrolled in retrieved)

    mated = [item for item in zip(samples, probes, strict=True) if item[0].finger in evaluation_gallery.subjects]
    return estimate_proportion(runner.map("Retrieving", is_missed, mated), [sample.finger for sample, _ in mated])
