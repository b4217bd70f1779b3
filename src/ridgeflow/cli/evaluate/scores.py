"""`ridgeflow evaluate scores`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ridgeflow.cli.console import print_warning
from ridgeflow.cli.evaluate.session import (
    DEFAULT_OUTPUT_DIRECTORY,
    EvaluationSession,
    OutputOption,
    ReportRequest,
    TopOption,
    label_as_percentages,
    open_session,
)
from ridgeflow.cli.options import Json, check_choice
from ridgeflow.cli.report_options import CaseName, Examiner, ReportPath, check_report_option
from ridgeflow.types.errors import InputError

if TYPE_CHECKING:
    from ridgeflow.evaluation.curves import CurveKind
    from ridgeflow.evaluation.score_table import ScoreTable


def _validate_protocol(value: str) -> str | None:
    return check_choice(value, ("auto", "fvc"))


def scores(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Score files, one for each system.")],
    protocol: Annotated[
        str, typer.Option(metavar="NAME", callback=_validate_protocol, help="fvc keeps only that protocol's pairs.")
    ] = "auto",
    top: TopOption = 20,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """Error rates and curves of any system's score files, and their paired differences from the first.

    Ranks and open-set rates follow where every probe was compared with every reference.
    """
    from ridgeflow.evaluation.metrics import compute_curve
    from ridgeflow.evaluation.score_files import read_scores
    from ridgeflow.evaluation.score_table import is_complete_matrix

    check_report_option(report_path, paths)
    report = ReportRequest(report_path, case, examiner, context)
    with open_session([], None, output, as_json, report=report) as session:
        systems, has_distinct_stems = [], len({path.stem for path in paths}) == len(paths)
        for path in paths:
            name = path.stem if has_distinct_stems else str(path)
            systems.append([replace(table, system=name) for table in read_scores(path, protocol).values()])
            session.score_files[path] = systems[-1]
        for system in systems:
            if unmated := [table for table in system if not table.is_mated.any()]:
                if len(unmated) == len(system):
                    raise InputError(f"{system[0].system}: has no mated pair")
                print_warning(
                    *(f"{table.system}: {table.dataset} has no mated pair, and is left out" for table in unmated)
                )
        systems = [[table for table in system if table.is_mated.any()] for system in systems]
        tables = [table for system in systems for table in system]
        for table in tables:
            _report_rates(session, table, None, top)
        kinds: tuple[CurveKind, ...] = "det", "cmc", "open-set", "penetration"
        for kind in kinds:
            session.write_curves(
                [
                    replace(compute_curve(table, kind, top), name=f"{table.system}: {table.dataset}")
                    if len(tables) > len(systems)
                    else compute_curve(table, kind, top)
                    for table in tables
                    if kind == "det" or is_complete_matrix(table)
                ]
            )
        for system in systems[1:]:
            for table, baseline in _pair_datasets(system, systems[0]):
                _report_rates(session, table, baseline, top)


def _pair_datasets(tables: list[ScoreTable], baselines: list[ScoreTable]) -> list[tuple[ScoreTable, ScoreTable]]:
    """Pair the datasets of two files by name or, if each file has one, whatever their names."""
    if len(tables) == len(baselines) == 1:
        return [(tables[0], baselines[0])]
    if pairs := [(table, baseline) for table in tables for baseline in baselines if table.dataset == baseline.dataset]:
        return pairs
    raise InputError(f"{tables[0].system} and {baselines[0].system} cannot be paired: they share no set's name")


def _report_rates(session: EvaluationSession, table: ScoreTable, baseline: ScoreTable | None, top: int) -> None:
    import numpy as np

    from ridgeflow.evaluation.metrics import measure_identification, measure_verification
    from ridgeflow.evaluation.score_table import is_complete_matrix

    labels = {"System": table.system, "Set": (baseline or table).dataset}
    counts = {"Pairs": len(table.scores), "Failed pairs": int(np.isinf(table.scores).sum())}
    suffix = f", minus those of {baseline.system} (paired)" if baseline else ""
    rates = label_as_percentages(measure_verification(table, baseline))
    session.add_row(f"Verification rates{suffix}", labels | ({} if baseline else counts) | rates)
    if is_complete_matrix(table) and is_complete_matrix(baseline or table):
        rates = label_as_percentages(measure_identification(table, baseline, top))
        session.add_row(f"Identification rates{suffix}", labels | rates)
