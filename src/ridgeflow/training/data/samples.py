"""The extractor's output for each print, its mirror image, a degraded copy, a small crop and latents.

The descriptor, the pose, the embedding, the reranker and the calibration are trained on these samples.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from ridgeflow.extraction.descriptors import build_texture
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.quality import compute_clear_area, needs_dense_matching
from ridgeflow.extraction.ridge_image import sample_ridge_image
from ridgeflow.extraction.stages import analyse
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.training.data.augmentation import augment_as_scan
from ridgeflow.training.data.augmented_image import AugmentedImage
from ridgeflow.training.data.labels import LabelledDataset, LabelledPrint
from ridgeflow.training.data.latent_augmentation import (
    augment_real_latent,
    simulate_developed_latent,
    simulate_procedural_latent,
)
from ridgeflow.training.storage import hash_values, load_arrays, save_arrays
from ridgeflow.types.arrays import Array, Pixels
from ridgeflow.types.errors import NoRidgesError
from ridgeflow.types.flow_field import get_cell_centres
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.ridge_map import CELL_SIZE
from ridgeflow.types.template import Template

SampleKind = Literal["print", "degraded", "crop", "latent"]

MIRROR_SUFFIX = "~"
IMAGE_SIZE = 416  # pixels
_CROP_SIZES = (128, 160, 160, 192, 256)  # pixels, as small sensors give
_LATENTS_PER_CELL = 1 / 500  # of confidently labelled flow; about 6 latents from a rolled print
_POOR_LATENT_FRACTION = 0.5  # the reranker learns from the mates that the matcher barely finds
_REAL_LATENT_COPY_COUNT = 8
_MIN_CLEAR_AREA = 20  # in the unit of `compute_clear_area`
_MIN_RELIABILITY = 0.3
_PARAMETERS = replace(DEFAULT_PARAMETERS, hypothesis_count=0)  # gives more latents in the time, and harder ones


@dataclass(frozen=True, eq=False)
class ExtractedSample:
    """The ridge map and minutiae of one image.

    Attributes
    ----------
    finger, print_id : str
        Of the source print. A mirror image counts as another finger: both end in `MIRROR_SUFFIX`.
    cells : ndarray of uint16, shape (rows, columns)
        The ridge map.
    ridge_image : ndarray of uint32, shape (rows, columns)
    is_dense : bool
        Whether its template is matched densely.
    records : ndarray
        The minutiae.
    source_positions : ndarray of complex, shape (rows, columns)
        Each cell's centre in the source print, mirrored if the sample is, as ``x + 1j * y``.
    """

    finger: str
    print_id: str
    dataset: str
    is_held_out: bool
    kind: SampleKind
    cells: Array
    ridge_image: Array
    is_dense: bool
    records: Array
    source_positions: Array

    @property
    def minutiae(self) -> Minutiae:
        return Minutiae(self.records)

    @property
    def reliable_minutiae(self) -> Minutiae:
        return self.minutiae[self.minutiae.reliability > _MIN_RELIABILITY]

    def simulate_markup(self, rng: Generator) -> ExtractedSample:
        """Return the sample as an examiner might mark it: some reliable minutiae, perhaps none, at full reliability."""
        is_kept = (self.minutiae.reliability > 0.5) & (rng.random(len(self.records)) < rng.uniform(-0.1, 1))
        records = self.records[is_kept]
        records["reliability"] = 255
        return replace(self, records=records)

    def build_template(self, with_texture: bool = True) -> Template:
        """Return a template with the descriptors of the active bundle, or with the reliable minutiae alone."""
        shape = self.cells.shape[0] * CELL_SIZE, self.cells.shape[1] * CELL_SIZE
        if not with_texture:
            return Template(self.reliable_minutiae, shape)
        texture = build_texture(self.cells, self.minutiae, ridge_image=self.ridge_image if self.is_dense else None)
        return Template(
            self.minutiae,
            shape,
            kind="mark" if self.kind == "latent" else "scan",
            matching_mode="dense" if self.is_dense else "sparse",
            texture=texture,
        )


def group_by_finger(samples: Iterable[ExtractedSample]) -> list[list[ExtractedSample]]:
    """Return the samples of each finger."""
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.finger].append(sample)
    return list(groups.values())


def get_cell_positions(cells: Array) -> Array:
    """Return the centre of each cell of a ridge map in pixels, as ``x + 1j * y``."""
    x, y = get_cell_centres(cells.shape, CELL_SIZE)
    return np.asarray(x + 1j * y)


def load_samples(
    prints: Sequence[LabelledPrint], dataset: LabelledDataset, cache_directory: Path
) -> list[ExtractedSample]:
    """Return the samples of all `prints`, with surfaces and residues from `dataset`.

    `cache_directory` must be specific to the networks that extract them.
    """
    names = [field.name for field in fields(ExtractedSample)]

    def load_print_samples(item: LabelledPrint) -> list[ExtractedSample]:
        key = hash_values(item.origin.digest, item.origin.finger, item.origin.dataset)
        path = cache_directory / f"{key}.npz"
        if not path.exists():
            samples = enumerate(_extract_samples(np.random.default_rng(int(key, 16)), dataset, item))
            save_arrays(path, {f"{index}-{name}": getattr(sample, name) for index, sample in samples for name in names})
        arrays = load_arrays(path)
        rows: Iterable[list[Any]] = (
            [arrays[f"{index}-{name}"] for name in names] for index in range(len(arrays) // len(names))
        )
        return [ExtractedSample(*(value if value.ndim else value.item() for value in row)) for row in rows]

    return [sample for samples in parallel_map(load_print_samples, prints) for sample in samples]


def _extract_samples(rng: Generator, dataset: LabelledDataset, item: LabelledPrint) -> list[ExtractedSample]:
    images: list[tuple[SampleKind, AugmentedImage]] = []
    if item.surface:
        images += [
            ("latent", augment_real_latent(rng, dataset, item, IMAGE_SIZE)) for _ in range(_REAL_LATENT_COPY_COUNT)
        ]
    else:
        images.append(("degraded", augment_as_scan(rng, dataset, item, IMAGE_SIZE)))
        images.append(("crop", augment_as_scan(rng, dataset, item, int(rng.choice(_CROP_SIZES)))))
        for _ in range(rng.poisson(_LATENTS_PER_CELL * item.flow.strength.sum() * (item.flow.step / FLOW_STEP) ** 2)):
            images.append(("latent", _simulate_latent(rng, dataset, item)))
    samples = [
        _extract_sample(item, "print", item.pixels, False),
        _extract_sample(item, "print", item.pixels[:, ::-1], True),
    ]
    samples += [_extract_sample(item, kind, image.pixels, image.warp.mirrored, image) for kind, image in images]
    return [sample for sample in samples if sample]


def _simulate_latent(rng: Generator, dataset: LabelledDataset, item: LabelledPrint) -> AugmentedImage:
    is_poor = rng.random() < _POOR_LATENT_FRACTION
    if rng.random() < 0.6:
        return simulate_developed_latent(rng, dataset, item, IMAGE_SIZE, rng.uniform(0.65 if is_poor else 0.15, 1.1))
    return simulate_procedural_latent(rng, [item], IMAGE_SIZE, rng.uniform(0.7 if is_poor else 0.35, 1.1))


def _extract_sample(
    item: LabelledPrint, kind: SampleKind, pixels: Pixels, is_mirrored: bool, augmented: AugmentedImage | None = None
) -> ExtractedSample | None:
    """Return None if the extractor finds too little."""
    mask = augmented.mask if augmented and augmented.mask is not None and augmented.mask.any() else None
    try:
        stages = analyse(
            FingerImage(pixels), latent=kind == "latent" or bool(item.surface), mask=mask, parameters=_PARAMETERS
        )
    except NoRidgesError:
        return None
    reliable_count = (stages.minutiae.reliability > _MIN_RELIABILITY).sum()
    if compute_clear_area(stages.cells) <= _MIN_CLEAR_AREA or (kind != "latent" and reliable_count < 3):
        return None
    positions = get_cell_positions(stages.cells)
    if augmented:
        positions = augmented.warp.map_to_source(positions)
        positions = item.pixels.shape[1] - 1 - positions.conj() if is_mirrored else positions
    origin, suffix = item.origin, MIRROR_SUFFIX * is_mirrored
    identity = origin.finger + suffix, origin.digest + suffix, origin.dataset, origin.is_held_out
    ridge_image = sample_ridge_image(stages.prediction.normalized.detail, stages.region)
    is_dense = stages.is_latent or needs_dense_matching(stages.cells, stages.minutiae, DEFAULT_PARAMETERS)
    return ExtractedSample(
        *identity, kind, stages.cells, ridge_image, is_dense, stages.minutiae.records, positions.astype(np.complex64)
    )
