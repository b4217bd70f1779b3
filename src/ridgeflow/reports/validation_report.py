"""The results of an evaluation, with what is needed to repeat it, as a self-contained HTML page."""

import base64
import hashlib
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.markdown import format_metric
from ridgeflow.evaluation.score_table import ScoreTable
from ridgeflow.gallery.results import EnrolledPrint
from ridgeflow.reports.provenance import Provenance, hash_file
from ridgeflow.reports.templating import render_template
from ridgeflow.types.errors import RidgeflowError


class DatasetSummary(NamedTuple):
    """One row of the report's table of tested data."""

    name: str
    print_count: int
    finger_count: int
    sha256: str


def summarize_samples(name: str, samples: Sequence[Sample]) -> DatasetSummary:
    """Summarize a set of files."""
    return DatasetSummary(name, len(samples), len({sample.finger for sample in samples}), hash_samples(samples))


def summarize_prints(name: str, prints: Sequence[EnrolledPrint]) -> DatasetSummary:
    """Summarize prints of a gallery. The hash is of their subjects, fingers and ids, in sorted order."""
    sha256 = hashlib.sha256(repr(sorted((one.subject, one.finger, one.id) for one in prints)).encode()).hexdigest()
    return DatasetSummary(name, len(prints), len({(one.subject, one.finger) for one in prints}), sha256)


def summarize_score_file(path: Path, tables: Sequence[ScoreTable]) -> DatasetSummary:
    """Summarize the file that holds `tables`. The hash is of its content."""
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    prints = {labels for table in tables for labels in zip(table.names, table.fingers, strict=True)}
    return DatasetSummary(path.name, len(prints), len({finger for _, finger in prints}), sha256)


def hash_samples(samples: Sequence[Sample]) -> str:
    """Return one SHA-256 of the samples' files, masks, flow and labels. Their paths and order do not change it."""
    lines = []
    for sample in samples:
        hashes = [_hash_optional_file(path) for path in (sample.path, sample.mask, sample.other_mask, sample.flow)]
        lines.append(repr((hashes, sample.finger, sample.impression, sample.dpi, sample.grade, sample.pattern)))
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def render_validation_report(
    datasets: Sequence[DatasetSummary],
    settings: Mapping[str, object],
    tables: Mapping[str, Sequence[Mapping[str, object]]],
    plot_paths: Sequence[Path],
    failures: Sequence[object],
    provenance: Provenance,
) -> str:
    """Return the page of one evaluation.

    Parameters
    ----------
    datasets : sequence of DatasetSummary
    settings : mapping
        The command and its options.
    tables : mapping
        The rows of each table by its title, as `format_metric_table` takes them.
    plot_paths : sequence of Path
        PNG files to embed.
    failures : sequence
        The errors of the inputs that could not be read or extracted.
    provenance : Provenance
    """
    return render_template(
        "validation_report.html",
        datasets=datasets,
        settings=settings,
        tables={
            title: [{column: format_metric(column, cell) for column, cell in row.items()} for row in rows]
            for title, rows in tables.items()
        },
        plots={path.stem: base64.b64encode(path.read_bytes()).decode() for path in plot_paths},
        failures=failures,
        platform=f"{platform.system()} {platform.machine()} · Python {platform.python_version()}",
        provenance=provenance,
    )


def _hash_optional_file(path: Path | None) -> str | None:
    try:
        return None if path is None else hash_file(path)
    except RidgeflowError:  # the evaluation lists it as a failure
        return "unreadable"
