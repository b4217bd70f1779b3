"""The coarse stage's figures, beside their targets."""

from collections.abc import Iterator

import numpy as np

from benchmarks.data import BenchmarkData, ResultRow
from benchmarks.variants import rotate_image
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.identification import enroll_references, measure_retrieval_miss_rate
from ridgeflow.evaluation.retrieval import RetrievalExperiment
from ridgeflow.evaluation.retrieval_vectors import VectorExtractor
from ridgeflow.extraction.template_builder import extract
from ridgeflow.types.image import FingerImage
from ridgeflow.types.template import Template

_PLAIN_SHAPE = 360, 260  # pixels at 500 dpi: the height and width of a usual plain impression


def measure_retrieval(data: BenchmarkData) -> Iterator[ResultRow]:
    """The orders of Jiang 2006 in `Gallery.retrieve`, with default templates of `sd4`."""
    probes = data.read_dataset("sd4").probes
    experiment = RetrievalExperiment(VectorExtractor(data.runner), data.list_rolled_references(), probes)
    for metric, rate, target in (
        ('`"orientation"` missed at 10%', experiment.estimate_miss_rate(0.1), 3.5),
        ('`"orientation"` missed at 20%', experiment.estimate_miss_rate(0.2), 1.5),
        ("Incremental: share searched", experiment.estimate_incremental_penetration(), 1.5),
        ('`"clusters"` missed at 20%', experiment.estimate_cluster_miss_rate(0.2), 3),
    ):
        is_met = round(rate.value * 100, 9) <= target
        yield ResultRow(f"{metric} of {experiment.gallery_size}", rate.format_percent(2), f"at most {target}%", is_met)


def measure_learned_retrieval(data: BenchmarkData) -> Iterator[ResultRow]:
    """The learned code alone, and `"auto"`, which puts what a search would screen in the screen's order."""
    rolled, rng = data.read_dataset("sd4").probes, np.random.default_rng(0)
    rotated = data.runner.try_map("Turning", _extract_rotated, [(sample, rng.uniform(0, 360)) for sample in rolled])
    plain = data.runner.try_map("Cutting", _extract_central_crop, rolled)
    latents = data.read_dataset("latents").samples
    with enroll_references(data.runner, data.list_rolled_references()) as evaluation_gallery:
        for name, samples, probes, penetration in (
            ("`sd4`", rolled, data.runner.extract_templates(rolled), 0.02),
            ("`sd4` turned by a random angle", rolled, rotated, 0.02),
            ("`sd4` cut to a plain print's size", rolled, plain, 0.02),
            ("`latents`", latents, data.runner.extract_templates(latents), 0.02),
            ("`latents`", latents, data.runner.extract_templates(latents), 0.2),
        ):
            for method in ("auto", "code"):
                rate = measure_retrieval_miss_rate(
                    data.runner, evaluation_gallery, samples, probes, penetration, method
                )
                target_columns = ("at most 1%", rate.value <= 0.01) if (name, method) == ("`sd4`", "auto") else ()
                yield ResultRow(
                    f'{name}: `"{method}"` missed at {penetration:.0%}', rate.format_percent(2), *target_columns
                )


def _extract_rotated(item: tuple[Sample, float]) -> Template:
    sample, degrees = item
    return extract(rotate_image(sample.read_image(), degrees))


def _extract_central_crop(sample: Sample) -> Template:
    image = sample.read_image()
    top, left = (
        max(0, (side - expected) // 2) for side, expected in zip(image.pixels.shape, _PLAIN_SHAPE, strict=True)
    )
    return extract(FingerImage(image.pixels[top:, left:][: _PLAIN_SHAPE[0], : _PLAIN_SHAPE[1]], image.dpi))
