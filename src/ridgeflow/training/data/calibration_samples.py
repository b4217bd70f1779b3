"""The templates on which scores are calibrated. `extract` makes them exactly as it does in a search."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.random import Generator

import ridgeflow
from ridgeflow.evaluation import partial_prints
from ridgeflow.evaluation.partial_prints import sample_crop, sample_minutia_cluster, strip_ridge_map
from ridgeflow.extraction.template_builder import extract, get_extractor_version
from ridgeflow.formats.images import to_finger_image
from ridgeflow.matching.mirroring import mirror_template
from ridgeflow.preprocessing.photographs import rectify_photograph
from ridgeflow.runtime.diagnostics import collect_warnings
from ridgeflow.runtime.model_bundle import TEMPLATE_NETWORKS, get_model_path
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.synthesis.finger_photographs import simulate_photograph
from ridgeflow.synthesis.marks import Source, simulate_mark
from ridgeflow.training.data.prints import TrainingPrint
from ridgeflow.training.storage import hash_files, hash_values, load_arrays, save_arrays
from ridgeflow.types.arrays import Mask, Pixels
from ridgeflow.types.errors import NoRidgesError
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.template import Template
from ridgeflow.types.texture import CELL_SIZE

SampleKind = Literal[
    "print",
    "low resolution",
    "reference",  # of a finger that trained the networks, so it is compared only with fingers that did not
    "degraded",
    "crop",
    "photograph",  # real, or rendered from a scan
    "latent",
    "real latent",
    "minutiae",
    "low-resolution minutiae",
    "latent minutiae",
    "cluster",
    "outdated",  # of another extractor, so it has a ridge map but is matched by geometry
]

_MAX_MIRRORED_IMPRESSION = 2
_MAX_PHOTOGRAPHED_IMPRESSION, _PHOTOGRAPH_PROBABILITY = 2, 0.7
_CROP_COUNT, _CLUSTER_COUNT = 2, 2  # of each print
_DEGRADED_PROBABILITY, _LATENT_PROBABILITY, _MARKUP_PROBABILITY, _MASK_PROBABILITY = 0.3, 0.8, 0.1, 0.3
_SIMULATED_SHAPE = 416, 416  # pixels


class CalibrationSample(NamedTuple):
    """A template made from `origin`. A mirror image counts as another finger."""

    origin: TrainingPrint
    kind: SampleKind
    is_mirrored: bool
    template: Template


def load_calibration_samples(
    prints: Sequence[TrainingPrint], references: Sequence[TrainingPrint], cache_directory: Path
) -> list[CalibrationSample]:
    """Return all kinds of samples of `prints`, and those of the kind "reference" of `references`.

    The extractions are cached in `cache_directory`, by network and by code.
    """
    # A comparison reads neither the pose nor the embedding, so retraining those keeps the cache valid.
    networks = map(get_model_path, TEMPLATE_NETWORKS)
    inputs = hash_files(Path(__file__), Path(partial_prints.__file__), *networks)
    directory = cache_directory / "templates" / hash_values(ridgeflow.__version__, inputs)

    def load_print_samples(print_: TrainingPrint, is_reference: bool) -> list[CalibrationSample]:
        path, seed = directory / f"{print_.digest}-{is_reference:d}.npz", int(print_.digest, 16)
        if not path.exists():
            with collect_warnings():  # they concern the simulated images, not the user's files
                extracted = list(enumerate(_extract_samples(np.random.default_rng(seed), print_, is_reference)))
            arrays = {
                f"{index},{kind},{is_mirrored:d}": np.frombuffer(template.to_bytes(), np.uint8)
                for index, (kind, is_mirrored, template) in extracted
                if template is not None
            }
            save_arrays(path, arrays)
        samples = []
        for name, data in load_arrays(path).items():
            _, kind, is_mirrored = name.split(",")
            template = Template.from_bytes(data.tobytes())
            template = replace(template, extractor=get_extractor_version()) if template.texture else template
            samples.append(CalibrationSample(print_, cast(SampleKind, kind), is_mirrored == "1", template))
        rng = np.random.default_rng(seed)
        return samples + [
            sample._replace(kind=kind, template=template)
            for sample in samples
            for kind, template in _derive_geometric_templates(rng, sample)
            if template is not None
        ]

    tasks = [(print_, False) for print_ in prints] + [(print_, True) for print_ in references]
    return [sample for samples in parallel_map(lambda task: load_print_samples(*task), tasks) for sample in samples]


def _extract_samples(
    rng: Generator, print_: TrainingPrint, is_reference: bool
) -> Iterator[tuple[SampleKind, bool, Template | None]]:
    """Yield the kind, whether it is mirrored, and the template, which is None if the extraction fails."""
    image = print_.read_image()
    if print_.markup:
        mirrored = replace(image, pixels=image.pixels[:, ::-1], source=None)
        mask = print_.markup.read_masks()[0]
        assert mask is not None
        yield "real latent", False, _try_extract(image)
        yield "real latent", True, _try_extract(mirrored, True, mask[:, ::-1])
        return
    if rectify_photograph(image):
        yield "photograph", False, None if is_reference else _try_extract(image)
        return

    kind: SampleKind = "reference" if is_reference else "low resolution" if print_.is_low_resolution else "print"
    template = _try_extract(image)
    yield kind, False, template
    if template is not None and print_.impression <= _MAX_MIRRORED_IMPRESSION:
        yield kind, True, mirror_template(template)
    if kind == "print" and template is not None and template.dpi == image.dpi and template.rectified_minutiae is None:
        for _ in range(_CROP_COUNT):
            yield "crop", False, sample_crop(rng, image, template)
        pixels = image.get_working_pixels()
        source = Source(pixels, _get_foreground(template, pixels))
        for kind, simulated in _simulate_impressions(rng, source):
            yield kind, False, simulated
        if print_.impression <= _MAX_PHOTOGRAPHED_IMPRESSION and rng.random() < _PHOTOGRAPH_PROBABILITY:
            yield "photograph", False, _try_extract(to_finger_image(simulate_photograph(rng, source)))


def _simulate_impressions(rng: Generator, source: Source) -> Iterator[tuple[SampleKind, Template | None]]:
    if rng.random() < _DEGRADED_PROBABILITY:
        scan = simulate_mark(rng, source, severity=rng.uniform(0, 0.4), shape=_SIMULATED_SHAPE, max_turn=0.5)
        yield "degraded", _try_extract(FingerImage(255 - scan.pixels if scan.light_on_dark else scan.pixels), False)
    if rng.random() < _LATENT_PROBABILITY:
        latent = simulate_mark(rng, source, severity=rng.uniform(0.2, 0.95), shape=_SIMULATED_SHAPE)
        image, contact = FingerImage(latent.pixels), latent.touches[0].mask
        mask = contact if rng.random() < _MASK_PROBABILITY and contact.any() else None
        template = _try_extract(image, None, mask)
        yield "latent", template
        if template is not None and rng.random() < _MARKUP_PROBABILITY:
            # An examiner marks some of the reliable minutiae, perhaps none, and does not rate them.
            is_kept = (template.minutiae.reliability > 0.5) & (rng.random(len(template.minutiae)) < rng.random())
            kept = template.minutiae[is_kept]
            yield "latent", _try_extract(image, True, mask, Minutiae.from_arrays(kept.x, kept.y, kept.angle))


def _derive_geometric_templates(
    rng: Generator, sample: CalibrationSample
) -> Iterator[tuple[SampleKind, Template | None]]:
    template = sample.template
    if sample.kind == "low resolution":
        yield "low-resolution minutiae", strip_ridge_map(template)
    elif sample.kind in ("latent", "real latent"):
        yield "latent minutiae", strip_ridge_map(template)
    elif sample.kind == "print":
        yield "minutiae", strip_ridge_map(template)
        if not sample.is_mirrored:
            yield "outdated", replace(template, extractor=template.extractor ^ 1)
            yield from (("cluster", sample_minutia_cluster(rng, template)) for _ in range(_CLUSTER_COUNT))


def _try_extract(
    image: FingerImage, latent: bool | None = None, mask: Mask | None = None, minutiae: Minutiae | None = None
) -> Template | None:
    with suppress(NoRidgesError):
        return extract(image, latent, mask, minutiae=minutiae)
    return None


def _get_foreground(template: Template, pixels: Pixels) -> Mask:
    """Return the cells of the ridge map as a mask of `pixels`."""
    texture, foreground = template.texture, np.zeros(pixels.shape, bool)
    assert texture is not None
    cells = (texture.cells > 0).repeat(CELL_SIZE, axis=0).repeat(CELL_SIZE, axis=1)
    foreground[texture.top * CELL_SIZE :, texture.left * CELL_SIZE :][: cells.shape[0], : cells.shape[1]] = cells
    return foreground
