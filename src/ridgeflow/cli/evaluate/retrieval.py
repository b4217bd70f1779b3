"""`ridgeflow evaluate retrieval`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ridgeflow.cli.evaluate.session import (
    DEFAULT_OUTPUT_DIRECTORY,
    BackgroundOption,
    DatasetsArgument,
    EvaluationSession,
    OutputOption,
    ReportRequest,
    open_session,
    validate_methods,
)
from ridgeflow.cli.options import Json
from ridgeflow.cli.report_options import CaseName, Examiner, ReportPath

if TYPE_CHECKING:
    from ridgeflow.evaluation.datasets import Sample
    from ridgeflow.evaluation.published_retrieval import PublishedRetrieval
    from ridgeflow.evaluation.retrieval import RetrievalExperiment
    from ridgeflow.evaluation.retrieval_metrics import Curve

_FRONT_ENDS = {"auto": "default", "gradient": "published"}
_PENETRATIONS = 0.02, 0.1, 0.2


def retrieval(
    context: typer.Context,
    dataset_paths: DatasetsArgument,
    background: BackgroundOption = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME",
            callback=validate_methods,
            help="A flow method, in place of auto and gradient; repeatable.",
        ),
    ] = None,
    natural: Annotated[
        bool, typer.Option("--natural-mix", help="Keep fingers so that the index's patterns have their natural shares.")
    ] = False,
    fit_weights: Annotated[bool, typer.Option("--fit-weights", help="Fit the weights to the enrolled prints.")] = False,
    clusters: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many clusters to start with.")] = None,
    output: OutputOption = DEFAULT_OUTPUT_DIRECTORY,
    as_json: Json = False,
    report_path: ReportPath = None,
    case: CaseName = None,
    examiner: Examiner = None,
) -> None:
    """Mates missed by the coarse stage, with the figures and tables of Jiang 2006.

    The first impressions of all the sets are enrolled in one gallery, and the other rows are retrieved from it.
    """
    from ridgeflow.evaluation.published_retrieval import PublishedRetrieval
    from ridgeflow.evaluation.retrieval import RetrievalExperiment, sample_natural_distribution
    from ridgeflow.evaluation.retrieval_vectors import VectorExtractor

    report = ReportRequest(report_path, case, examiner, context)
    with open_session(dataset_paths, background, output, as_json, report=report) as session:
        references = sample_natural_distribution(session.references) if natural else session.references
        kept, probes = set(references), [probe for dataset in session.datasets for probe in dataset.probes]
        published_experiments, curves_by_dataset = {}, {}
        for method in dict.fromkeys(methods or _FRONT_ENDS):
            name, extractor = _FRONT_ENDS.get(method, method), VectorExtractor(session.runner, method)
            experiment = RetrievalExperiment(extractor, references, probes, fit_weights, clusters)
            published = published_experiments[name] = PublishedRetrieval(experiment)
            _report_gallery_tables(session, name, experiment)
            _report_system_errors(session, name, published)
            curves = curves_by_dataset[name] = {
                "Whole gallery": experiment.compute_curve(),
                "Whole gallery, by clusters": experiment.compute_cluster_curve(),
            }
            for dataset in session.datasets if len(session.datasets) > 1 else ():
                enrolled = [sample for sample in dataset.references if sample in kept]
                vectors = zip(enrolled, extractor.extract_vectors(enrolled, use_masks=False), strict=True)
                if {sample.finger for sample, vector in vectors if vector} & {one.finger for one in dataset.probes}:
                    alone = RetrievalExperiment(extractor, enrolled, dataset.probes, fit_weights)
                    curves[f"{dataset.name} alone"] = alone.compute_curve()
        _report_embedding_retrieval(session, references, probes)
        for name, published in published_experiments.items():
            _report_published_table(session, name, published)
        _plot_figures(session, published_experiments, curves_by_dataset)


def _report_embedding_retrieval(
    session: EvaluationSession, references: Sequence[Sample], probes: Sequence[Sample]
) -> None:
    from ridgeflow.evaluation.identification import enroll_references, measure_retrieval_miss_rate

    with enroll_references(session.runner, references) as evaluation_gallery:
        for method in ("auto", "code"):
            measure_miss_rate = partial(
                measure_retrieval_miss_rate,
                session.runner,
                evaluation_gallery,
                probes,
                session.runner.extract_templates(probes),
            )
            rates = {
                f"Missed at {penetration:.0%}": measure_miss_rate(penetration, method) for penetration in _PENETRATIONS
            }
            session.add_row("Retrieval by the learned code", {"Method": method, **rates})


def _report_gallery_tables(session: EvaluationSession, name: str, experiment: RetrievalExperiment) -> None:
    """Add the figures of `Gallery.retrieve`."""
    from ridgeflow.evaluation.published_retrieval import TABLE_PENETRATIONS

    row: dict[str, Any] = {"Front end": name, "Gallery": experiment.gallery_size, "Probes": len(experiment.fingers)}
    row |= {f"Missed at {penetration:.0%}": experiment.estimate_miss_rate(penetration) for penetration in _PENETRATIONS}
    session.add_row(
        "Continuous retrieval", row | {"Incremental: searched %": experiment.estimate_incremental_penetration()}
    )

    clusters = experiment.clustered.clusters
    row = {"Front end": name, "Clusters": len(clusters.prototypes) if clusters else 0}
    row |= {
        f"Missed at {penetration:.1%}": experiment.estimate_cluster_miss_rate(penetration)
        for penetration in TABLE_PENETRATIONS
    }
    session.add_row("Retrieval by clusters (Jiang 2006, Table I)", row)


def _report_published_table(session: EvaluationSession, name: str, published: PublishedRetrieval) -> None:
    row: dict[str, Any] = {"Front end": name}
    row |= {f"Missed at {penetration:.0%}": published.estimate_miss_rate(penetration) for penetration in _PENETRATIONS}
    row["Incremental: searched %"] = published.estimate_incremental_penetration()
    row["Clusters: missed at 20%"] = published.estimate_cluster_miss_rate(0.2)
    session.add_row("Retrieval as published: eq. 18, no rejection", row)


def _report_system_errors(session: EvaluationSession, name: str, published: PublishedRetrieval) -> None:
    from ridgeflow.evaluation import published_retrieval as paper
    from ridgeflow.evaluation.intervals import Estimate

    title = (
        f"System errors among {paper.SYSTEM_GALLERY_SIZE:,} prints, assuming a matcher with "
        f"{paper.MATCHER_FMR:.3%} false "
        f"matches and {paper.MATCHER_FNMR:.0%} false non-matches (section V-C)"
    )
    for strategy, rates in published.compute_system_errors().items():
        columns = zip(("Penetration %", "False matches %", "False non-matches %"), rates, strict=True)
        session.add_row(
            title,
            {"Front end": name, "Search": strategy} | {column: Estimate(rate, rate, rate) for column, rate in columns},
        )


def _plot_figures(
    session: EvaluationSession,
    experiments: dict[str, PublishedRetrieval],
    curves_by_dataset: dict[str, dict[str, Curve]],
) -> None:
    from ridgeflow.baselines.jiang2006.orientation_index import MAX_FIT_SAMPLE_SIZE
    from ridgeflow.baselines.jiang2006.weights import compute_entropy_weights, load_regional_weights
    from ridgeflow.visualization.retrieval_plots import plot_misses, plot_misses_by_size, plot_weights

    fitted = {
        f"Fitted, {name} front end": compute_entropy_weights(
            published.experiment.index.table.sample_elements(MAX_FIT_SAMPLE_SIZE)
        )
        for name, published in experiments.items()
    }
    session.write_plot("fig-2-weights.png", plot_weights, {"Shipped": load_regional_weights(), **fitted})
    figures = {
        "fig-3-distances.png": {name: experiment.compare_distances() for name, experiment in experiments.items()},
        "fig-4-thresholds.png": {name: experiment.compare_thresholds() for name, experiment in experiments.items()},
        "fig-5-sizes.png": {
            name: {f"{size:,} prints": curve for size, curve in experiment.compare_gallery_sizes(5).items()}
            for name, experiment in experiments.items()
        },
        "fig-10-sets.png": curves_by_dataset,
    }
    for file, panels in figures.items():
        session.write_plot(
            file, plot_misses, {f"{name.capitalize()} front end": curves for name, curves in panels.items()}
        )
    lines = {
        f"{name.capitalize()} front end": experiment.compute_size_curve(40, 10)
        for name, experiment in experiments.items()
    }
    session.write_plot("fig-6-size.png", plot_misses_by_size, {"The effect of the gallery's size": lines})
