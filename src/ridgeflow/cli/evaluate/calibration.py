"""`ridgeflow evaluate calibration`."""

from __future__ import annotations

import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ridgeflow.cli.console import print_diagnostic
from ridgeflow.cli.evaluate.session import DEFAULT_OUTPUT_DIRECTORY, OutputOption, ReportRequest, open_session
from ridgeflow.cli.options import Json
from ridgeflow.cli.report_options import CaseName, Examiner, ReportPath
from ridgeflow.types.errors import InputError

if TYPE_CHECKING:
    from ridgeflow.evaluation.datasets import Sample
    from ridgeflow.gallery.gallery import Gallery
    from ridgeflow.gallery.results import EnrolledPrint
    from ridgeflow.types.image import FingerImage

_REPORTED_SCORES = 20, 30, 40, 50


def calibration(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="DATA...", help="Galleries, or sets.")],
    limit: Annotated[int, typer.Option(min=2, metavar="N", help="The most prints drawn from each of them.")] = 2000,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """Observed over promised false match rates, by kind of pair, and their plot.

    A ratio of 1 means that scores keep their promise. Crops and sparse minutiae are made from the whole prints.
    """
    from ridgeflow.evaluation.calibration import LabelledTemplate, measure_calibration
    from ridgeflow.evaluation.datasets import INDEX_FILE_NAME
    from ridgeflow.formats.gallery_guard import is_gallery_directory
    from ridgeflow.gallery.gallery import Gallery
    from ridgeflow.visualization.calibration_plot import plot_calibration

    dataset_paths = [
        path
        for path in paths
        if (path / INDEX_FILE_NAME).exists() or (path.exists() and not is_gallery_directory(path))
    ]
    report = ReportRequest(report_path, case, examiner, context)
    with open_session(dataset_paths, None, output, as_json, report=report) as session, ExitStack() as galleries:
        prints = []
        for dataset in session.datasets:
            samples = random.Random(0).sample(dataset.samples, min(limit, len(dataset.samples)))
            extracted = zip(samples, session.runner.extract_templates(samples), strict=True)
            prints += [
                LabelledTemplate(found, one.finger, partial(_read_sample_image, one))
                for one, found in extracted
                if found
            ]
        for path in (path for path in dict.fromkeys(paths) if path not in dataset_paths):
            gallery = galleries.enter_context(Gallery(path, create=False))
            enrolled = session.gallery_samples[str(path)] = _sample_gallery(gallery, limit)
            prints += [LabelledTemplate(one.template, one.subject, partial(gallery.image, one)) for one in enrolled]
        results = measure_calibration(session.runner, prints)
        if not results:
            raise InputError(f"{paths[0]}: the calibration is measured on prints of at least two subjects")
        for name, result in results.items():
            row: dict[str, Any] = {"Kind of pair": name, "Unrelated pairs": result.pair_count}
            row |= {f"Ratio at {score}": result.estimate_ratio(score) for score in _REPORTED_SCORES}
            session.add_row("Observed over promised rate", row | {"Highest score": round(result.scores.max())})
        if count := max(result.duplicate_count for result in results.values()):
            print_diagnostic(f"note: pairs of names left out as evidently one finger: {count}")
        session.write_plot("calibration.png", plot_calibration, results)


def _read_sample_image(sample: Sample) -> FingerImage | None:
    from ridgeflow.types.image import FingerImage

    return content if isinstance(content := sample.read_print(), FingerImage) else None


def _sample_gallery(gallery: Gallery, limit: int) -> list[EnrolledPrint]:
    """Return all prints of randomly drawn subjects, up to `limit`."""
    subjects = list(dict.fromkeys(finger.subject for finger in gallery.holdings()))
    random.Random(0).shuffle(subjects)
    prints: list[EnrolledPrint] = []
    while subjects and len(prints) < limit:
        prints += gallery.prints(subjects.pop())
    return prints[:limit]
