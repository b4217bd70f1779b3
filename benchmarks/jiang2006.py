"""Reproduce section V of Jiang 2006 on NIST SD4, without any network, beside the paper's values.

python -m benchmarks.jiang2006 [--data DIRECTORY] [--part test] [-o DIRECTORY]

The paper's protocol needs more fingers than one part has, so each figure is given for the fingers of `sd4` and
`sd4-rest` in both parts, and in the measured part alone. The weights are the shipped ones. Plots go to `-o`.
"""

import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.data import BenchmarkData, create_argument_parser
from ridgeflow.baselines.jiang2006.weights import compute_entropy_weights, load_regional_weights
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.evaluation.published_retrieval import TABLE_PENETRATIONS, PublishedRetrieval
from ridgeflow.evaluation.retrieval import RetrievalExperiment, sample_natural_distribution
from ridgeflow.evaluation.retrieval_metrics import Curve
from ridgeflow.evaluation.retrieval_vectors import VectorExtractor
from ridgeflow.extraction.orientation_field import JIANG_METHOD
from ridgeflow.visualization.retrieval_plots import plot_misses, plot_misses_by_size, plot_weights

WHOLE, NATURAL = "All fingers", "Natural mix"
PAPER_MISS_RATES = {0.1: "about 7%", 0.2: "2.87%", 0.4: "1%"}  # by penetration; sections V-A and V-C
PAPER_TABLE_I = ("5.3%; 4.7%", "3.3%; 2.9%", "3.5%; 3.2%", "3.2%; 2.8%")  # all fingers; natural mix
PAPER_SYSTEM_ERRORS = ("100; 9.52; 5", "20; 1.98; 7.73", "74.96; 7.22; 5", "7.78; 0.78; 5")  # section V-C
SECOND_HALF_START = 1001  # the first finger number of Fig. 9
FVC_DATASETS = "fvc2000-db2", "fvc2000-db3"
CURVE_PENETRATIONS = 0.05, 0.1, 0.2, 0.4


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"### {title}\n\n{format_markdown_table(header, rows)}\n", flush=True)


def print_main_table(experiments: dict[str, PublishedRetrieval]) -> None:
    rows: list[list[str]] = []

    def add_row(name: str, paper_value: str, measure: Callable[[PublishedRetrieval], str]) -> None:
        rows.append([name, *map(measure, experiments.values()), paper_value])

    add_row("Fingers", "2,000; 1,204", lambda one: f"{one.experiment.gallery_size:,}")
    for penetration, paper_value in PAPER_MISS_RATES.items():
        add_row(
            f"Missed at {penetration:.0%}",
            paper_value,
            lambda one, p=penetration: one.estimate_miss_rate(p).format_percent(2),
        )
    add_row("Incremental penetration", "2.93%", lambda one: one.estimate_incremental_penetration().format_percent(2))
    add_row("Table I: clusters", "78; 55", lambda one: str(len(one.clusters.prototypes)))
    for penetration, paper_value in zip(TABLE_PENETRATIONS, PAPER_TABLE_I, strict=True):
        add_row(
            f"Table I: missed at {penetration:.1%}",
            paper_value,
            lambda one, p=penetration: one.estimate_cluster_miss_rate(p).format_percent(2),
        )
    add_row(
        "Ridge distance: variance within",
        "0.028",
        lambda one: one.estimate_ridge_distance_variances()[0].format_value(3),
    )
    add_row(
        "Ridge distance: variance between", "0.665", lambda one: f"{one.estimate_ridge_distance_variances()[1]:.3f}"
    )
    for penetration in (0.1, 0.2):
        add_row(
            f"`retrieve`: missed at {penetration:.0%}",
            "",
            lambda one, p=penetration: one.experiment.estimate_miss_rate(p).format_percent(2),
        )
    add_row("`retrieve`: processor time for 10%", "67 ms", measure_search_time)
    print_table("Sections II-C, V-A, V-B and V-E", ["Figure", *experiments, "The paper"], rows)


def measure_search_time(published: PublishedRetrieval) -> str:
    experiment = published.experiment
    probes = [vector for vector in experiment.probe_vectors if vector]
    start = time.process_time()
    for probe in probes:
        experiment.index.retrieve(probe, experiment.gallery_size // 10)
    return f"{(time.process_time() - start) * 1000 / len(probes):.2f} ms"


def print_system_errors(published: PublishedRetrieval) -> None:
    errors = zip(published.compute_system_errors().items(), PAPER_SYSTEM_ERRORS, strict=True)
    rows = [[name, "; ".join(f"{100 * rate:.2f}" for rate in rates), paper] for (name, rates), paper in errors]
    print_table(
        "Section V-C: penetration; false matches; false non-matches, in %", ["Search", WHOLE, "The paper"], rows
    )


def report_curves(path: Path, title: str, curves: dict[str, Curve]) -> None:
    """Plot `curves`, and print their miss rates at `CURVE_PENETRATIONS`."""
    plot_misses(path, {title: curves})
    rates = {name: np.interp(CURVE_PENETRATIONS, *curve, left=np.nan) for name, curve in curves.items()}
    rows = [[name, *("-" if np.isnan(rate) else f"{rate:.2%}" for rate in rates[name])] for name in curves]
    print_table(title, ["Missed at", *(f"{penetration:.0%}" for penetration in CURVE_PENETRATIONS)], rows)


def parse_finger_number(sample: Sample) -> int:
    """Return NIST's number from a file name such as ``f0502_02.wsq``."""
    return int(re.findall(r"\d+", sample.path.name)[0])


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("ridgeflow-plots"), help="the directory for plots")
    args = parser.parse_args()
    data, output_directory = BenchmarkData(args.data, args.part), args.output
    output_directory.mkdir(parents=True, exist_ok=True)
    extractor = VectorExtractor(data.runner, JIANG_METHOD)

    def run_experiment(samples: Sequence[Sample], is_natural: bool = False) -> PublishedRetrieval:
        references = [sample for sample in samples if sample.is_reference]
        references = sample_natural_distribution(references) if is_natural else references
        probes = [sample for sample in samples if not sample.is_reference]
        return PublishedRetrieval(RetrievalExperiment(extractor, references, probes))

    by_part = {
        part: [sample for name in ("sd4", "sd4-rest") for sample in data.read_dataset(name, part).samples]
        for part in (args.part, "train")
    }
    samples = [sample for part_samples in by_part.values() for sample in part_samples]
    whole, natural = run_experiment(samples), run_experiment(samples, is_natural=True)
    experiments = {WHOLE: whole, NATURAL: natural}
    for name, is_natural in ((WHOLE, False), (NATURAL, True)):
        experiments[f"{name}, {args.part}"] = run_experiment(by_part[args.part], is_natural)
    print_main_table(experiments)
    print_system_errors(whole)

    weights = {
        name: compute_entropy_weights(experiments[name].experiment.index.table.elements) for name in (WHOLE, NATURAL)
    }
    plot_weights(output_directory / "fig-2-weights.png", weights | {"Shipped": load_regional_weights()})
    report_curves(output_directory / "fig-3-distances.png", "Fig. 3: natural mix", natural.compare_distances())
    report_curves(output_directory / "fig-4-thresholds.png", "Fig. 4: natural mix", natural.compare_thresholds())
    sizes = {f"{size:,} prints": curve for size, curve in whole.compare_gallery_sizes(5).items()}
    report_curves(output_directory / "fig-5-sizes.png", "Fig. 5: gallery sizes", sizes)
    plot_misses_by_size(output_directory / "fig-6-size.png", {"Fig. 6": {WHOLE: whole.compute_size_curve(40, 10)}})
    second_half = run_experiment([sample for sample in samples if parse_finger_number(sample) >= SECOND_HALF_START])
    subsets = {NATURAL: natural.compute_curve(), "Second half of SD4": second_half.compute_curve()}
    report_curves(output_directory / "fig-8-9-subsets.png", "Fig. 8 and 9: the proposed method", subsets)
    fvc = {name: data.read_dataset(name, "test").samples for name in FVC_DATASETS}
    fvc["Both"] = tuple(sample for fvc_samples in fvc.values() for sample in fvc_samples)
    curves = {name: run_experiment(fvc_samples).compute_curve() for name, fvc_samples in fvc.items()}
    report_curves(output_directory / "fig-10-fvc.png", "Fig. 10: FVC2000, sets B", curves)
    for failure in data.runner.failures:
        print(f"Counted as a miss: {failure}", file=sys.stderr)


if __name__ == "__main__":
    main()
