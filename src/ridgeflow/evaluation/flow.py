"""The accuracy of ridge flow and of the automatic foreground, on latents with a known flow (Feng 2013, section 5.2)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.flow_metrics import GROUND_TRUTH_BLOCK_SIZE, compute_rmsd
from ridgeflow.evaluation.intervals import Estimate, estimate_mean
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.extraction.flow_estimation import estimate_flow
from ridgeflow.flow.dictionary import PUBLISHED_10, DictionarySettings
from ridgeflow.types.angles import wrap_angle
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.flow_field import FlowField, get_cell_centres
from ridgeflow.types.flow_methods import DICTIONARY_METHODS
from ridgeflow.types.image import FingerImage, resample
from ridgeflow.types.masks import build_working_mask

RANDOM_FLOW_RMSD = 90 / 3**0.5  # degrees; the error of a latent that fails
_GRADE_ORDER = ("good", "bad", "ugly")


class FlowConfiguration(NamedTuple):
    """A flow method with its `settings`, or a `function` of an image and its mask that replaces it."""

    name: str
    method: str
    settings: DictionarySettings | None = None
    function: Callable[[FingerImage, Array | None], FlowField] | None = None


def list_ablations(methods: Sequence[str]) -> list[FlowConfiguration]:
    """Return both dictionary methods without their context term (Fig. 8) or diversity rule (Fig. 10).

    The list is empty unless `methods` has a dictionary method, and includes the other one if `methods` lacks it.
    """
    if not set(methods) & set(DICTIONARY_METHODS):
        return []
    configurations = [FlowConfiguration(method, method) for method in DICTIONARY_METHODS if method not in methods]
    for method, settings in (("dictionary-published", PUBLISHED_10), ("dictionary", DictionarySettings())):
        configurations += [
            FlowConfiguration(f"{method}, no context term", method, replace(settings, context=False)),
            FlowConfiguration(f"{method}, no diversity rule", method, replace(settings, diversity_rule=False)),
        ]
    return configurations


def group_by_grade(samples: Sequence[Sample]) -> dict[str, Array]:
    """Return the indices of "all" samples and, if there are several grades, of each grade."""
    grades = np.array([sample.grade for sample in samples])
    present = [grade for grade in dict.fromkeys((*_GRADE_ORDER, *grades.tolist())) if grade and grade in grades]
    groups = {grade: np.flatnonzero(grades == grade) for grade in present if len(present) > 1}
    return {"all": np.arange(len(samples)), **groups}


def estimate_mean_by_grade(values: Floats, samples: Sequence[Sample]) -> dict[str, Estimate]:
    """Return the mean of `values`, one for each sample, in each group of `group_by_grade`."""
    return {
        grade: estimate_mean(values[indices], [samples[index].finger for index in indices])
        for grade, indices in group_by_grade(samples).items()
    }


def measure_flow_errors(
    runner: EvaluationRunner, latents: Sequence[Sample], configuration: FlowConfiguration, rotate: bool = False
) -> Floats:
    """Return each latent's RMSD in degrees, masks given. `rotate` first rotates each by a seeded random angle."""
    dictionary = runner.dictionary if configuration.method in DICTIONARY_METHODS else None

    def estimate_field(image: FingerImage, mask: Array | None, other_mask: Array | None) -> FlowField:
        if configuration.function is not None:
            return configuration.function(image, mask)
        method, settings = configuration.method, configuration.settings
        return estimate_flow(image, method, mask, other_mask, dictionary=dictionary, settings=settings)

    def measure_error(index: int) -> float:
        image, masks = latents[index].read_image(), latents[index].read_masks()
        truth = latents[index].read_true_flow(image)
        if not rotate:
            return compute_rmsd(estimate_field(image, *masks), truth)
        rotation = _ImageRotation(image, np.random.default_rng(index).uniform(0, 2 * np.pi))
        return compute_rmsd(
            rotation.unrotate_flow(
                estimate_field(rotation.rotate_image(), *map(rotation.rotate_mask, masks)), truth.shape
            ),
            truth,
        )

    errors = runner.try_map(f"Flow by {configuration.name}", measure_error, range(len(latents)))
    return np.array([RANDOM_FLOW_RMSD if value is None else value for value in errors])


def measure_foreground_iou(runner: EvaluationRunner, latents: Sequence[Sample], method: str = "auto") -> Floats:
    """Return each latent's intersection over union between its mask and the foreground found without one."""

    def measure_iou(latent: Sample) -> float:
        image = latent.read_image()
        truth = np.asarray(build_working_mask(latent.read_masks()[0], image))
        flow = estimate_flow(image, method).rescale(image.scale)
        y, x = np.ogrid[: truth.shape[0], : truth.shape[1]]
        foreground = flow.sample(flow.region, x, y) >= 0.5
        return float((foreground & truth).sum() / (foreground | truth).sum())

    return np.array([value or 0.0 for value in runner.try_map("Regions", measure_iou, latents)])


class _ImageRotation:
    """Rotates an image counter-clockwise by `angle` radians, on a canvas that contains all of it."""

    def __init__(self, image: FingerImage, angle: float) -> None:
        height, width = image.pixels.shape
        cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
        self._source, self._angle = image, angle
        self._size = round(width * cos + height * sin), round(width * sin + height * cos)
        centre = (width - 1) / 2, (height - 1) / 2
        self._matrix = np.asarray(cv2.getRotationMatrix2D(centre, float(np.degrees(angle)), 1), np.float64)
        self._matrix[:, 2] += np.subtract(self._size, (width, height)) / 2

    def rotate_image(self) -> FingerImage:
        source = self._source
        pixels = cv2.warpAffine(source.pixels, self._matrix, self._size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        return FingerImage(np.asarray(pixels, np.uint8), source.dpi, source.name)

    def rotate_mask(self, mask: Array | None) -> Array | None:
        foreground = build_working_mask(mask, self._source, may_be_empty=True)
        if foreground is None:
            return None
        return cv2.warpAffine(resample(foreground * np.uint8(255), self._source.pixels.shape), self._matrix, self._size)

    def unrotate_flow(self, flow: FlowField, block_shape: tuple[int, ...]) -> FlowField:
        """Return the flow of the rotated image on the blocks of the original."""
        x, y = get_cell_centres(block_shape, GROUND_TRUTH_BLOCK_SIZE)
        rotated_positions = np.tensordot(self._matrix, np.array([x, y, np.ones_like(x)]), 1)
        return FlowField.from_angles(
            wrap_angle(flow.at(*rotated_positions) - self._angle, np.pi), GROUND_TRUTH_BLOCK_SIZE
        )
