"""`ridgeflow evaluate flow`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ridgeflow.cli.console import print_diagnostic
from ridgeflow.cli.evaluate.session import (
    DEFAULT_OUTPUT_DIRECTORY,
    BackgroundOption,
    BaseGalleryOption,
    DatasetsArgument,
    EvaluationSession,
    OutputOption,
    ReportRequest,
    TopOption,
    open_session,
    validate_methods,
)
from ridgeflow.cli.options import DictionaryFile, Json
from ridgeflow.cli.report_options import CaseName, Examiner, ReportPath
from ridgeflow.types.errors import InputError

if TYPE_CHECKING:
    from ridgeflow.evaluation.datasets import Dataset
    from ridgeflow.evaluation.flow import FlowConfiguration
    from ridgeflow.evaluation.identification import EvaluationGallery


def flow(
    context: typer.Context,
    dataset_paths: DatasetsArgument,
    background: BackgroundOption = None,
    base_gallery: BaseGalleryOption = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="NAME", callback=validate_methods, help="Only this method; repeatable."),
    ] = None,
    dictionary: DictionaryFile = None,
    ablation: Annotated[bool, typer.Option(help="Also run the dictionary method with a part left out.")] = True,
    top: TopOption = 20,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """The error of each flow method by grade, as in Feng 2013.

    Where the marks' mates are enrolled, from DATA or --background, each method's ranks and CMC plots follow.
    """
    from ridgeflow.evaluation.flow import FlowConfiguration, list_ablations
    from ridgeflow.evaluation.identification import enroll_references
    from ridgeflow.types.flow_methods import FLOW_METHODS

    names = list(dict.fromkeys(methods or [name for name in FLOW_METHODS if name != "auto"]))
    configurations = [FlowConfiguration(name, name) for name in names] + (list_ablations(names) if ablation else [])
    report = ReportRequest(report_path, case, examiner, context)
    with open_session(dataset_paths, background, output, as_json, dictionary, report=report) as session:
        # Beside datasets of latents, a dataset of scans only supplies their mates.
        datasets = [
            dataset for dataset in session.datasets if any(sample.mask or sample.grade for sample in dataset.samples)
        ] or session.datasets
        for dataset in datasets:
            _report_flow_errors(session, dataset, configurations)
        fingers = {sample.finger for sample in session.references}
        mated_datasets = [dataset for dataset in datasets if any(probe.finger in fingers for probe in dataset.probes)]
        if mated_datasets:
            with enroll_references(session.runner, session.references, base_gallery) as evaluation_gallery:
                for dataset in mated_datasets:
                    _report_flow_ranks(session, dataset, evaluation_gallery, names, top)
        elif session.tables:
            print_diagnostic("note: no CMC plots, since no mate is enrolled; give the mates' set with --background")
        else:
            raise InputError(
                f"{dataset_paths[0]}: the index gives neither a flow nor, in a set of first impressions, a mate"
            )


def _report_flow_errors(
    session: EvaluationSession, dataset: Dataset, configurations: Sequence[FlowConfiguration]
) -> None:
    """Add Table 2 of Feng 2013, and the accuracy of the foreground that is found without a mask."""
    from ridgeflow.evaluation.flow import (
        estimate_mean_by_grade,
        group_by_grade,
        measure_flow_errors,
        measure_foreground_iou,
    )

    if latents := [sample for sample in dataset.samples if sample.flow]:
        counts = ", ".join(f"{grade} {len(indices)}" for grade, indices in group_by_grade(latents).items())
        for configuration in configurations:
            errors = estimate_mean_by_grade(measure_flow_errors(session.runner, latents, configuration), latents)
            session.add_row(
                f"RMSD of ridge flow in degrees: {dataset.name} ({counts})", {"Method": configuration.name} | errors
            )
    if masked := [sample for sample in dataset.samples if sample.mask and not sample.other_mask]:
        ious = estimate_mean_by_grade(measure_foreground_iou(session.runner, masked), masked)
        session.add_row(f"Automatic region against the mask, IoU: {dataset.name}", ious)


def _report_flow_ranks(
    session: EvaluationSession, dataset: Dataset, evaluation_gallery: EvaluationGallery, methods: list[str], top: int
) -> None:
    """Add Fig. 13 of Feng 2013 or, for overlapped latents, Fig. 18."""
    from ridgeflow.evaluation.flow import group_by_grade
    from ridgeflow.evaluation.identification import run_identification
    from ridgeflow.evaluation.runner import GROUND_TRUTH_FLOW
    from ridgeflow.visualization.plots import plot_cmc

    latents = [probe for probe in dataset.probes if probe.finger in evaluation_gallery.subjects]
    panels: dict[str, dict[str, Any]] = {}
    for method in methods + [GROUND_TRUTH_FLOW] * all(latent.flow for latent in latents):
        results = run_identification(session.runner, evaluation_gallery, latents, method=method, top=top)
        name = "given flow" if method == GROUND_TRUTH_FLOW else method
        ranks = {f"Rank-{rank} %": results.estimate_rank_rate(rank) for rank in (1, top)}
        session.add_row(f"Ranks among {results.gallery_size:,} prints: {dataset.name}", {"Method": name, **ranks})
        for grade, indices in group_by_grade(latents).items():
            panels.setdefault(f"{dataset.name}: {grade} ({len(indices)})", {})[name] = results.select(
                indices
            ).compute_cmc()
    session.write_plot(f"cmc-{dataset.name}.png", plot_cmc, panels)
