"""Analysing an image whose geometry may not be a scan's: a photograph of a finger, or a stretched swipe."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.extraction.stages import Stages
from ridgeflow.preprocessing.periodicity import measure_periodicity
from ridgeflow.preprocessing.photographs import rectify_photograph
from ridgeflow.preprocessing.stretch import find_stretched_axis, remove_stretch
from ridgeflow.runtime.diagnostics import collect_warnings, emit_warning
from ridgeflow.types.image import FingerImage
from ridgeflow.types.pattern import Point
from ridgeflow.types.rectification import PointMap, map_minutiae
from ridgeflow.types.template import Template

Analyser = Callable[[FingerImage, bool | None], Stages]  # `analyse`, with the arguments image and latent

PHOTOGRAPH_NOTICE = "read as a photograph of a finger: flattened, mirrored and scaled by its ridge period"


def analyse_rectified(
    image: FingerImage, latent: bool | None, analyse: Analyser, parameters: ExtractionParameters = DEFAULT_PARAMETERS
) -> tuple[Stages, PointMap | None]:
    """Analyse `image`, or its rectified version if it is a photograph or is stretched.

    Parameters
    ----------
    image : FingerImage
    latent : False or None
    analyse : callable
    parameters : ExtractionParameters

    Returns
    -------
    stages : Stages
    map_to_source : callable or None
        From the pixels of the rectified image to those of `image`; None if `image` itself was analysed.
    """
    if fingertips := rectify_photograph(image):
        emit_warning(f"{image.name}: {PHOTOGRAPH_NOTICE}")
        if len(fingertips) > 1:
            emit_warning(f"{image.name}: holds several prints, and only the clearest is used; single_prints gives all")
        return replace(analyse(fingertips[0].image, False), scale_unsure=True), fingertips[0].map_to_source

    stages = analyse(image, latent)
    if image.dpi_known and not image.dpi_tagged:  # the user vouches for both axes
        return stages, None
    may_be_stretched = find_stretched_axis(stages.cells, image.pixels.shape, parameters) is not None
    is_doubtful = may_be_stretched or stages.scale_unsure or stages.is_latent
    if is_doubtful and (unstretched := _analyse_unstretched(image, stages, analyse, parameters)):
        emit_warning(f"{image.name}: the ridges are stretched along one axis, as by a swipe; that was corrected")
        return unstretched
    # The matcher tries such a print unstretched too. With a tag that is left to a search that misses.
    return replace(stages, scale_unsure=True) if may_be_stretched and not image.dpi_known else stages, None


def map_template_to_source(template: Template, map_to_source: PointMap, image: FingerImage) -> Template:
    """Convert the positions of a rectified image's `template` to the pixels of its source, `image`."""

    def map_points(points: tuple[Point, ...]) -> tuple[Point, ...]:
        mapped = map_to_source(np.array([complex(*point) for point in points], complex))
        return tuple(zip(mapped.real.tolist(), mapped.imag.tolist(), strict=True))

    pattern, (height, width) = template.pattern, image.pixels.shape
    return replace(
        template,
        minutiae=map_minutiae(template.minutiae, map_to_source),
        rectified_minutiae=template.minutiae,
        shape=(height, width),
        pattern=pattern._replace(cores=map_points(pattern.cores), deltas=map_points(pattern.deltas)),
    )


def _analyse_unstretched(
    image: FingerImage, stages: Stages, analyse: Analyser, parameters: ExtractionParameters
) -> tuple[Stages, PointMap] | None:
    """Undo a stretch if the ridges then are clear, relative to `stages`. No reference is involved in the choice."""
    if not stages.crop.is_whole or not (rectification := remove_stretch(image, parameters)):
        return None
    with collect_warnings():
        unstretched = analyse(rectification.image, False)
    before, after = (measure_periodicity(result.prediction) for result in (stages, unstretched))
    min_gain = parameters.min_latent_stretch_gain if stages.is_latent else parameters.min_stretch_gain
    if after.evidence < max(parameters.strong_evidence, min_gain * before.evidence):
        return None
    return replace(unstretched, scale_unsure=True), rectification.map_to_source
