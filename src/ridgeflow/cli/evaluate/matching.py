"""`ridgeflow evaluate verification` and `identification`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ridgeflow.cli.console import as_usage_error
from ridgeflow.cli.evaluate.session import (
    DEFAULT_OUTPUT_DIRECTORY,
    BackgroundOption,
    BaseGalleryOption,
    CacheOption,
    DatasetsArgument,
    EvaluationSession,
    MasksOption,
    OutputOption,
    ReportRequest,
    ScoresOption,
    TopOption,
    label_as_percentages,
    open_session,
)
from ridgeflow.cli.options import DictionaryFile, Dpi, Json, Method, check_choice
from ridgeflow.cli.report_options import CaseName, Examiner, ReportPath
from ridgeflow.types.errors import InputError
from ridgeflow.types.protocols import PROTOCOLS

if TYPE_CHECKING:
    from ridgeflow.evaluation.identification_metrics import IdentificationResults


def _validate_protocol(value: str) -> str | None:
    return check_choice(value, PROTOCOLS)


def verification(
    context: typer.Context,
    dataset_paths: DatasetsArgument,
    background: BackgroundOption = None,
    masks: MasksOption = True,
    protocol: Annotated[
        str, typer.Option(metavar="NAME", callback=_validate_protocol, help=f"The pairs: {', '.join(PROTOCOLS)}.")
    ] = "auto",
    dpi: Dpi = None,
    cache_directory: CacheOption = None,
    scores_path: ScoresOption = None,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """Error rates of one-to-one comparisons, the Cllr of their likelihood ratios, and DET and Tippett plots.

    An FVC directory follows the FVC protocol. Otherwise each later impression is compared with every first one or, if a
    finger has more than two, every pair is.
    """
    import numpy as np

    from ridgeflow.evaluation.curves import Curve
    from ridgeflow.evaluation.likelihood_ratio_metrics import estimate_cllr, estimate_misleading_rates
    from ridgeflow.evaluation.metrics import estimate_operating_points
    from ridgeflow.evaluation.score_table import build_pair_scores
    from ridgeflow.evaluation.verification import plan_pairs, score_pairs
    from ridgeflow.evaluation.verification_metrics import estimate_eer, estimate_fmr, estimate_fnmr
    from ridgeflow.visualization.tippett_plot import plot_tippett

    report = ReportRequest(report_path, case, examiner, context)
    with open_session(dataset_paths, background, output, as_json, None, report, dpi, cache_directory) as session:
        session.check_scores_path(scores_path)
        measured, tables = {}, []
        for dataset in session.datasets:
            plan = plan_pairs(dataset, session.background, protocol)
            table = score_pairs(session.runner, plan, session.runner.extract_templates(plan.samples, masks))
            tables.append(table)
            scores = measured[dataset.name] = build_pair_scores(table)
            row = {
                "Set": dataset.name,
                "Mated pairs": len(scores.mated_scores),
                "Unrelated pairs": len(scores.impostor_scores),
            }
            rates = {"EER %": estimate_eer(scores), "FNMR (FMR 0.001) %": estimate_fnmr(scores)}
            session.add_row("Verification", row | rates | {"Unrelated scoring 20+ %": estimate_fmr(scores)})
            row = {"Set": dataset.name, "Protocol": table.protocol, "Failed pairs": int(np.isinf(table.scores).sum())}
            session.add_row("Operating points", row | label_as_percentages(estimate_operating_points(scores)))
        if scores_path:
            session.write_scores(scores_path, tables)
        if len(score_sets := measured.values()) > 1:
            overall = {"Mean EER %": estimate_eer(*score_sets), "Unrelated scoring 20+ %": estimate_fmr(*score_sets)}
            session.add_row("All sets", overall)
        session.write_curves(
            [Curve("det", name, *scores.rates.remove_collinear_points()) for name, scores in measured.items()]
        )
        ratios = {name: scores.likelihood_ratios for name, scores in measured.items() if scores.likelihood_ratios}
        for name, labelled in ratios.items():
            mated_rate, non_mated_rate = estimate_misleading_rates(labelled)
            misleading = {"Misleading for mates %": mated_rate, "Misleading for unrelated %": non_mated_rate}
            session.add_row("Likelihood ratios", {"Set": name, "Cllr": estimate_cllr(labelled), **misleading})
        session.write_plot("tippett.png", plot_tippett, ratios)


def identification(
    context: typer.Context,
    dataset_paths: DatasetsArgument,
    background: BackgroundOption = None,
    base_gallery: BaseGalleryOption = None,
    masks: MasksOption = True,
    method: Method = "auto",
    dictionary: DictionaryFile = None,
    top: TopOption = 20,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Skip the coarse stage.")] = False,
    dpi: Dpi = None,
    cache_directory: CacheOption = None,
    scores_path: ScoresOption = None,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """Ranks, hits and open-set rates of searches, with their curves.

    The first impressions of all the sets are enrolled in one gallery, and all the other rows are searched.
    --scores also compares every probe with every first impression, which gives the penetration curve.
    """
    from ridgeflow.evaluation.identification import enroll_references, run_identification
    from ridgeflow.flow.estimators import resolve_flow_method

    with as_usage_error():
        method = resolve_flow_method(method, dictionary)
    report = ReportRequest(report_path, case, examiner, context)
    with open_session(dataset_paths, background, output, as_json, dictionary, report, dpi, cache_directory) as session:
        session.check_scores_path(scores_path)
        if not any(dataset.probes for dataset in session.datasets):
            raise InputError(f"{dataset_paths[0]}: there is nothing to search with: every row is a first impression")
        mated: dict[str, IdentificationResults] = {}
        with enroll_references(session.runner, session.references, base_gallery) as evaluation_gallery:
            for dataset in (dataset for dataset in session.datasets if dataset.probes):
                results = run_identification(
                    session.runner, evaluation_gallery, dataset.probes, masks, method, top, exhaustive
                )
                row: dict[str, Any] = {
                    "Set": dataset.name,
                    "Gallery": results.gallery_size,
                    "Probes": len(results.outcomes),
                }
                row["Not enrolled"] = len(results.outcomes) - len(results.mated)
                row |= {
                    f"Rank-{rank} %": results.estimate_rank_rate(rank) if results.mated else None for rank in (1, top)
                }
                row |= {
                    "Mates with hit %": results.estimate_hit_rate() if results.mated else None,
                    "False hits %": results.estimate_false_hit_rate(),
                }
                session.add_row("Identification", row)
                if results.mated:
                    mated[dataset.name], fnirs = results, label_as_percentages(results.estimate_fnirs())
                    session.add_row("Open-set identification", {"Set": dataset.name} | fnirs)
        session.write_curves([results.compute_curve("cmc", name) for name, results in mated.items()])
        session.write_curves([results.compute_curve("open-set", name) for name, results in mated.items()])
        if scores_path:
            _write_score_matrices(session, scores_path, masks, method, top)


def _write_score_matrices(session: EvaluationSession, path: Path, use_masks: bool, method: str, top: int) -> None:
    """Write the score of every probe against every reference, which a search does not compute, and rank the mates."""
    from ridgeflow.evaluation.score_table import rank_mates
    from ridgeflow.evaluation.verification import plan_search_pairs, score_pairs

    runner, references, tables = session.runner, list(dict.fromkeys(session.references)), []
    for dataset in (dataset for dataset in session.datasets if dataset.probes):
        templates = runner.extract_templates(references, False) + runner.extract_templates(
            dataset.probes, use_masks, method
        )
        tables.append(score_pairs(runner, plan_search_pairs(dataset.name, references, dataset.probes), templates))
    session.write_scores(path, tables)
    session.write_curves(
        [rank_mates(table, top).compute_curve("penetration", table.dataset) for table in tables if table.is_mated.any()]
    )
