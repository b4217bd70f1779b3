"""The codebooks of the descriptor indexes, clustered from the descriptors of randomly warped training prints."""

from collections.abc import Sequence

import numpy as np

from ridgeflow.extraction.descriptors import build_minutia_table, build_texture
from ridgeflow.index.codebook import fit_codebook
from ridgeflow.index.model import MODEL
from ridgeflow.index.projection import fit_projection, project_descriptors
from ridgeflow.matching.geometric_descriptors import GEOMETRIC_DESCRIPTOR_WORDS, compute_geometric_descriptors
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.synthesis.template_warp import warp_ridge_map
from ridgeflow.training.data.samples import ExtractedSample
from ridgeflow.training.job import TrainingJob
from ridgeflow.training.storage import save_arrays
from ridgeflow.types.arrays import Array

MAX_WARP_COUNT = 8000  # about a million descriptors
_WARPS_PER_SAMPLE = 4
_LEARNED_SHAPE, _GEOMETRIC_SHAPE = (256, 256), (256, 64)  # branches, and leaves of each; at most 65,536 lists
_PROJECTION_STRIDE = 8  # the projection is fitted to every eighth descriptor


def train(job: TrainingJob) -> None:
    """Write ``codebook.npz``."""
    samples = [sample for sample in job.corpus.load_samples() if sample.kind == "print"]
    save_arrays(job.output_directory / MODEL, fit_arrays(samples, job.options.seed))


def fit_arrays(samples: Sequence[ExtractedSample], seed: int) -> dict[str, Array]:
    """Return the arrays that `load_index_model` reads."""

    def describe_warp(index: int) -> tuple[Array, Array]:
        sample, warp_rng = samples[index % len(samples)], np.random.default_rng([seed, index])
        cells, minutiae = warp_ridge_map(warp_rng, sample.cells, sample.minutiae, mirror=warp_rng.random() < 0.5)
        texture = build_texture(cells, minutiae)
        geometric = compute_geometric_descriptors(build_minutia_table(minutiae, 0, 0))
        return np.concatenate([texture.minutia_descriptors, texture.grid_descriptors]), geometric

    warps = parallel_map(describe_warp, range(min(MAX_WARP_COUNT, _WARPS_PER_SAMPLE * len(samples))))
    learned, geometric = map(np.concatenate, zip(*warps, strict=True))
    geometric, rng = geometric.reshape(-1, GEOMETRIC_DESCRIPTOR_WORDS), np.random.default_rng(seed)
    projection = fit_projection(rng, geometric[::_PROJECTION_STRIDE].copy())
    return {
        "learned": fit_codebook(rng, learned, *_LEARNED_SHAPE).centroids,
        "geometric": fit_codebook(rng, project_descriptors(projection, geometric), *_GEOMETRIC_SHAPE).centroids,
        "projection": projection,
    }
