"""What the evaluation commands share: their options, their datasets, and the output of tables and plots."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ridgeflow.cli.console import FailureReporter, escape_unprintable, print_diagnostic, track_progress
from ridgeflow.cli.options import check_choice
from ridgeflow.cli.outputs import backup_existing_file, check_output_file, check_output_is_not_input
from ridgeflow.cli.report_options import check_report_option, save_report

if TYPE_CHECKING:
    from ridgeflow.evaluation.curves import Curve
    from ridgeflow.evaluation.datasets import Dataset, Sample
    from ridgeflow.evaluation.intervals import Estimate
    from ridgeflow.evaluation.runner import EvaluationRunner
    from ridgeflow.evaluation.score_table import ScoreTable
    from ridgeflow.gallery.results import EnrolledPrint

DatasetsArgument = Annotated[
    list[Path],
    typer.Argument(metavar="DATA...", help="Directories: FVC, SD4, a subdirectory for each finger, or an index.csv."),
]
BackgroundOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="PRINTS", help="More prints to enrol: a set's first impressions, a directory or a list."),
]
BaseGalleryOption = Annotated[
    Path | None, typer.Option("--gallery", metavar="GALLERY", help="Enrol into a temporary copy of this gallery.")
]
MasksOption = Annotated[bool, typer.Option("--masks/--no-masks", help="Whether the sets' masks are given.")]
OutputOption = Annotated[
    Path, typer.Option("-o", "--output", metavar="DIRECTORY", file_okay=False, help="Where to write the plots.")
]
ScoresOption = Annotated[Path | None, typer.Option("--scores", metavar="FILE", help="Write every score as CSV.")]
CacheOption = Annotated[
    Path | None, typer.Option("--cache", metavar="DIRECTORY", file_okay=False, help="Keep templates for later runs.")
]
TopOption = Annotated[int, typer.Option(min=2, max=1000, metavar="N", help="The last rank.")]

DEFAULT_OUTPUT_DIRECTORY = Path("ridgeflow-plots")
_UNREPORTED_OPTIONS = ("--output", "--json", "--report", "--case", "--examiner", "--scores", "--cache")
_CURVE_FILE_STEMS = {"open-set": "missed-against-false-hits"}  # the other kinds give their files their own names
_LAYOUT_DESCRIPTIONS = {"fvc": "FVC names", "sd4": "SD4 names", "directories": "one finger in each subdirectory"}


def validate_methods(values: list[str] | None) -> list[str] | None:
    """Check that each of `values` is a flow method."""
    from ridgeflow.types.flow_methods import FLOW_METHODS

    for value in values or ():
        check_choice(value, FLOW_METHODS)
    return values


def label_as_percentages(rates: Mapping[str, Estimate]) -> dict[str, Any]:
    """Return `rates` as the cells of a row of `EvaluationSession.add_row`."""
    return {f"{name} %": rate for name, rate in rates.items()}


@dataclass(frozen=True)
class ReportRequest:
    """Where to write a validation report, if at all. It lists the options in `context`."""

    path: Path | None
    case: str | None
    examiner: str | None
    context: typer.Context


class EvaluationSession:
    """One evaluation: its datasets, and the tables that it prints."""

    def __init__(
        self,
        runner: EvaluationRunner,
        dataset_paths: list[Path],
        background: list[Path] | None,
        output_directory: Path,
        dpi: float | None = None,
    ) -> None:
        from ridgeflow.evaluation.datasets import read_dataset_or_prints, read_datasets

        self.runner, self._output_directory = runner, output_directory
        self.datasets: list[Dataset] = read_datasets(dataset_paths, dpi)
        for dataset in self.datasets:
            if description := _LAYOUT_DESCRIPTIONS.get(dataset.layout):
                counts = f"{len(dataset.samples):,} prints of {len({one.finger for one in dataset.samples}):,} fingers"
                print_diagnostic(f"{dataset.name}: {counts}, by {description}")
        # A file of a dataset must not return, under another label, as its own impostor.
        own_paths = {os.path.realpath(sample.path) for dataset in self.datasets for sample in dataset.samples}
        own_references = {os.path.realpath(one.path): one for dataset in self.datasets for one in dataset.references}
        self.background: list[Sample] = [
            own_references.get(real_path, sample)
            for path in background or ()
            for sample in read_dataset_or_prints(path).references
            if (real_path := os.path.realpath(sample.path)) in own_references or real_path not in own_paths
        ]
        self._dataset_paths = [*dataset_paths, *(background or ())]
        self.references = [*(sample for dataset in self.datasets for sample in dataset.references), *self.background]
        self.gallery_samples: dict[str, list[EnrolledPrint]] = {}  # by the gallery's path
        self.score_files: dict[Path, list[ScoreTable]] = {}  # those that were read or written
        self.tables: dict[str, list[dict[str, Any]]] = {}
        self._plot_paths: list[Path] = []

    def add_row(self, title: str, row: dict[str, Any]) -> None:
        """Append `row` to the table `title`. A column whose name ends in "%" holds fractions."""
        self.tables.setdefault(title, []).append(row)

    def check_scores_path(self, path: Path | None) -> None:
        """Raise a usage error, before any work, if `path` cannot be a score file or is an input."""
        from ridgeflow.evaluation.datasets import INDEX_FILE_NAME

        if path is not None:
            samples = [*(sample for dataset in self.datasets for sample in dataset.samples), *self.background]
            files = [file for one in samples for file in (one.path, one.mask, one.other_mask, one.flow)]
            indexes = [directory / INDEX_FILE_NAME for directory in self._dataset_paths]
            check_output_file(path)
            check_output_is_not_input(path, [*self._dataset_paths, *indexes, *files])

    def write_scores(self, path: Path, tables: list[ScoreTable]) -> None:
        """Write a score file, keeping the file that it replaces."""
        from ridgeflow.evaluation.score_files import write_scores

        with backup_existing_file(path):
            write_scores(tables, path)
        self.score_files[path] = tables
        print_diagnostic(f"Wrote {path}")

    def write_plot(self, name: str, draw_plot: Callable[[Path, Any], None], curves: Any) -> None:
        """Write the plot `name`, with its SVG and CSV files, unless `curves` is empty."""
        if curves:
            path = self._output_directory / name
            check_output_is_not_input(path.with_suffix(".csv"), [*self.score_files, *self._dataset_paths])
            self._output_directory.mkdir(0o700, parents=True, exist_ok=True)
            draw_plot(path, curves)
            self._plot_paths.append(path)
            print_diagnostic(f"Wrote {path}, .svg" + " and .csv" * path.with_suffix(".csv").exists())

    def write_curves(self, curves: Sequence[Curve]) -> None:
        """Write the plot of `curves`, which are of one kind, unless there is none."""
        from ridgeflow.visualization.plots import plot_curves

        if curves:
            self.write_plot(f"{_CURVE_FILE_STEMS.get(curves[0].kind, curves[0].kind)}.png", plot_curves, curves)

    def render_report(self, request: ReportRequest) -> str:
        """Return the validation report of what has been measured."""
        from ridgeflow.reports.provenance import get_provenance
        from ridgeflow.reports.validation_report import (
            render_validation_report,
            summarize_prints,
            summarize_samples,
            summarize_score_file,
        )

        datasets = [summarize_samples(dataset.name, dataset.samples) for dataset in self.datasets]
        datasets += [summarize_samples("Background", self.background)] if self.background else []
        datasets += [summarize_prints(name, prints) for name, prints in self.gallery_samples.items()]
        datasets += [summarize_score_file(path, tables) for path, tables in self.score_files.items()]
        settings = {"Command": request.context.command_path}
        for parameter in request.context.command.params:
            value = request.context.params.get(parameter.name or "")
            if parameter.opts[-1] not in _UNREPORTED_OPTIONS and value not in (None, (), []):
                name = parameter.opts[-1] if parameter.opts[-1].startswith("-") else "Sets"
                settings[name] = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        provenance = get_provenance(request.case, request.examiner)
        return render_validation_report(
            datasets, settings, self.tables, self._plot_paths, list(self.runner.failures), provenance
        )


@contextmanager
def open_session(
    dataset_paths: list[Path],
    background: list[Path] | None,
    output_directory: Path,
    as_json: bool,
    dictionary: Path | None = None,
    report: ReportRequest | None = None,
    dpi: float | None = None,
    cache_directory: Path | None = None,
) -> Iterator[EvaluationSession]:
    """Yield a session, then print whatever was measured, also if a later part fails, which writes no report."""
    from ridgeflow.evaluation.markdown import convert_metrics_to_json, format_metric_table
    from ridgeflow.evaluation.runner import EvaluationRunner
    from ridgeflow.flow.dictionary import Dictionary

    check_report_option(report.path if report else None)
    session = EvaluationSession(
        EvaluationRunner(track_progress, Dictionary.load(dictionary) if dictionary else None, cache_directory),
        dataset_paths,
        background,
        output_directory,
        dpi,
    )
    with FailureReporter() as report_failure:
        try:
            yield session
        finally:
            report_failure(*session.runner.failures)
            if session.runner.failures:
                print_diagnostic("note: what could not be read or extracted counts as a miss")
            if as_json:
                print(
                    json.dumps(
                        {title: list(map(convert_metrics_to_json, rows)) for title, rows in session.tables.items()},
                        indent=2,
                    )
                )
            elif session.tables:
                print(
                    *(
                        f"{escape_unprintable(title)}\n\n{format_metric_table(rows)}\n"
                        for title, rows in session.tables.items()
                    ),
                    sep="\n",
                )
                print("In brackets: 95% confidence intervals.")
        if report and report.path:
            save_report(report.path, session.render_report(report))
