"""Reprint the speed figures beside their targets, with the peers timed in the same run. Needs Linux.

    python -m benchmarks.speed [SECTION...] [--data DIRECTORY] [--part test]

The peers come with the extra `benchmarks`. Times on one core are CPU times, warm, with 95% confidence intervals.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from benchmarks.peers import create_nbis_system, create_pyfing_system
from benchmarks.process import RIDGEFLOW, measure_process
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.intervals import compute_percentile_interval, sample_bootstrap_weights
from ridgeflow.evaluation.verification import strip_to_minutiae
from ridgeflow.extraction.flow_estimation import estimate_flow
from ridgeflow.extraction.template_builder import extract
from ridgeflow.formats.images import decode_image, encode_image
from ridgeflow.gallery.gallery import Gallery
from ridgeflow.types.arrays import Array
from ridgeflow.types.template import Template

PRINT_COUNT, LATENT_COUNT, PROBE_COUNT, RUNS = 100, 10, 40, 5  # how many are timed
LARGE_GALLERY, COMMAND_GALLERY, REFERENCE_PRINTS = 5000, 1000, 50


@contextmanager
def limit_to_one_core() -> Iterator[None]:
    """CPU time counts every thread, so a library that starts some all the same gains nothing."""
    cores, threads = os.sched_getaffinity(0), cv2.getNumThreads()
    os.sched_setaffinity(0, {max(cores)})
    cv2.setNumThreads(1)
    try:
        with patch.dict(os.environ, RIDGEFLOW_THREADS="1"):
            yield
    finally:
        os.sched_setaffinity(0, cores)
        cv2.setNumThreads(threads)


def measure_cpu_times(items: Sequence[Any], *functions: Callable[[Any], object]) -> Array:
    """Return CPU seconds `[function, item]`. Calls are interleaved to share noise; the first item is a warm-up."""
    seconds = np.zeros((len(functions), len(items)))
    with limit_to_one_core():
        for column, item in enumerate(items):
            for row, function in enumerate(functions):
                start = time.process_time()
                function(item)
                seconds[row, column] = time.process_time() - start
    return seconds[:, 1:]


def _format_duration(seconds: Array) -> str:
    value = float(np.mean(seconds))
    return f"{value * 1e6:.1f} µs" if value < 1e-3 else f"{value * 1e3:.1f} ms"


def build_ratio_row(metric: str, ours: Array, peer: Array, peer_name: str, *targets: float) -> ResultRow:
    """The first of `targets` is the one to meet; a second is the earlier, easier one."""
    replicates = [
        np.array([*sample_bootstrap_weights(len(side), seed)]) @ side / len(side)
        for seed, side in enumerate((peer, ours))
    ]
    ratio = compute_percentile_interval(peer.mean() / ours.mean(), replicates[0] / replicates[1])
    speedup = ratio.format_value(0 if ratio.value > 20 else 2, " times")
    measured = f"{speedup}: {_format_duration(ours)}, {peer_name} {_format_duration(peer)}"
    if not targets:
        return ResultRow(metric, measured)
    easier = "".join(f" (first step: {target:g})" for target in targets[1:])
    return ResultRow(metric, measured, f"{targets[0]:g} times as fast{easier}", ratio.value >= targets[0])


def _select_usable(data: BenchmarkData, samples: Sequence[Sample], count: int) -> list[Sample]:
    """One more than `count`, for the warm-up, less those that cannot be extracted."""
    first = samples[: count + 1]
    return [
        sample for sample, template in zip(first, data.runner.extract_templates(first, False), strict=True) if template
    ]


def measure_extraction(data: BenchmarkData) -> Iterator[ResultRow]:
    """Extraction at default settings on one core. For a rolled print, both programs start from the same PNG bytes."""
    samples, nbis = _select_usable(data, data.read_dataset("sd4").references, PRINT_COUNT), create_nbis_system()
    images = [decode_image(encode_image(sample.read_image(), "png")) for sample in samples]
    ours, peer = measure_cpu_times(images, lambda png: extract(png.source), lambda png: nbis.extractor(png, None))
    yield build_ratio_row("A rolled print", ours, peer, "MINDTCT", 3)
    (seconds,) = measure_cpu_times(
        [latent.read_image() for latent in _select_usable(data, data.read_dataset("latents").samples, LATENT_COUNT)],
        extract,
    )
    ratio = float(seconds.mean() / peer.mean())
    measured = f"{_format_duration(seconds)}: {ratio:.2f} times MINDTCT's time for a rolled print"
    yield ResultRow("A mark, no mask", measured, "at most 2.5 times", ratio <= 2.5)


def measure_latent_flow(data: BenchmarkData) -> Iterator[ResultRow]:
    """Ridge flow of a latent on one core, its mask given."""
    pyfing, latents = create_pyfing_system(), data.read_dataset("latents").samples[: LATENT_COUNT + 1]
    peer, dictionary, default = measure_cpu_times(
        [(latent.read_image(), latent.read_masks()[0] > 127) for latent in latents],
        lambda item: pyfing.flow(*item),
        lambda item: estimate_flow(item[0], "dictionary", item[1]),
        lambda item: estimate_flow(item[0], "auto", item[1]),
    )
    yield build_ratio_row('`method="dictionary"`', dictionary, peer, "pyfing", 5)
    yield build_ratio_row("The default method", default, peer, "pyfing")


@contextmanager
def _create_gallery(templates: Sequence[Template], count: int) -> Iterator[tuple[Path, Gallery]]:
    with TemporaryDirectory() as directory, Gallery(Path(directory) / "gallery") as gallery:
        gallery.add_many((str(number), created) for number, created in enumerate(islice(cycle(templates), count)))
        yield Path(directory) / "gallery", gallery


def extract_usable_templates(data: BenchmarkData, samples: Sequence[Sample]) -> list[Template]:
    return [template for template in data.runner.extract_templates(samples) if template]


def copy_templates(probes: Sequence[Template]) -> list[Template]:
    """Copies, so that nothing that a search prepares for its probe is left from an earlier one."""
    return [Template.from_bytes(probe.to_bytes()) for probe in probes]


def _strip_templates(templates: Sequence[Template]) -> list[Template]:
    return list(filter(None, map(strip_to_minutiae, templates)))


def measure_comparison(data: BenchmarkData) -> Iterator[ResultRow]:
    """Time for each enrolled print in `search(exhaustive=True)` on one core. The larger gallery repeats the prints."""
    probes, peer = _select_usable(data, data.read_dataset("sd4").probes, PROBE_COUNT), create_nbis_system()
    enrolled = data.list_rolled_references()
    first, second = (
        [peer.extractor(one.read_image(), None) for one in side] for side in (probes, enrolled[:PRINT_COUNT])
    )
    (bozorth,) = measure_cpu_times(first, lambda probe: [peer.matcher(probe, other) for other in second]) / len(second)
    for kind, prepare in (("templates of images", list), ("minutiae alone", _strip_templates)):
        templates = prepare(extract_usable_templates(data, enrolled))
        for count in (len(templates), LARGE_GALLERY):
            copies = copy_templates(prepare(extract_usable_templates(data, probes)))
            with _create_gallery(templates, count) as (_, gallery):
                (ours,) = measure_cpu_times(copies, lambda probe: gallery.search(probe, exhaustive=True)) / count
            yield build_ratio_row(f"{count:,} prints, {kind}", ours, bozorth, "Bozorth3", 500, 300)


def _measure_command(*arguments: object) -> Array:
    """Seconds on the clock, seconds of CPU and peak MB of one run of the installed command."""
    return np.array(measure_process(*RIDGEFLOW, *arguments)[:3])


def _build_process_rows(metric: str, cost: Array, max_seconds: float, max_megabytes: float) -> Iterator[ResultRow]:
    seconds, cpu, megabytes = cost.tolist()
    measured = f"{seconds:.2f} s ({cpu:.2f} s of CPU; cores: {len(os.sched_getaffinity(0))})"
    yield ResultRow(f"{metric}: time", measured, f"at most {max_seconds:g} s", seconds <= max_seconds)
    yield ResultRow(
        f"{metric}: peak memory", f"{megabytes:.0f} MB", f"at most {max_megabytes:g} MB", megabytes <= max_megabytes
    )


def measure_search_command(data: BenchmarkData) -> Iterator[ResultRow]:
    """`ridgeflow search` as a whole process on all cores: the median of several probes, compiled kernels on disk."""
    probes = _select_usable(data, data.read_dataset("sd4").probes, RUNS)
    with _create_gallery(extract_usable_templates(data, data.list_rolled_references()), COMMAND_GALLERY) as (
        directory,
        _,
    ):
        costs = [_measure_command("search", directory, probe.path) for probe in probes]
    yield from _build_process_rows(f"A search among {COMMAND_GALLERY:,} prints", np.median(costs[1:], axis=0), 1.5, 400)


def measure_dictionary_build(data: BenchmarkData) -> Iterator[ResultRow]:
    """`ridgeflow dictionary build` as a whole process on all cores, from rolled training prints."""
    prints = [sample.path for sample in data.read_dataset("sd4", "train").references[:REFERENCE_PRINTS]]
    with TemporaryDirectory() as directory:
        cost = _measure_command("dictionary", "build", *prints, "-o", Path(directory) / "dictionary.npz")
    yield from _build_process_rows(f"A dictionary from {len(prints)} prints", cost, 60, 2000)


SECTIONS: dict[str, Section] = {
    "extraction": measure_extraction,
    "comparison": measure_comparison,
    "search-command": measure_search_command,
    "mark-flow": measure_latent_flow,
    "dictionary-build": measure_dictionary_build,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
