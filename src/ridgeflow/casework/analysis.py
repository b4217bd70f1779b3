"""Extraction of a latent with its markup: the probe template, and the intermediate results that an examiner sees."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import cv2
import numpy as np

from ridgeflow.casework import marks, rows
from ridgeflow.casework.desk import Desk
from ridgeflow.casework.geometry import (
    build_scaling_matrix,
    compute_transform,
    prepare_image,
    transform_angles,
    transform_minutiae,
    transform_points,
)
from ridgeflow.casework.markup import Markup, Point, Polyline
from ridgeflow.casework.search_record import DpiSource, Interpretation
from ridgeflow.casework.strokes import correct_flow
from ridgeflow.extraction.flow_estimation import estimate_flow
from ridgeflow.extraction.ridge_network import render_ridges
from ridgeflow.extraction.stages import Stages, analyse
from ridgeflow.extraction.template_builder import build_template
from ridgeflow.runtime.diagnostics import collect_warnings
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import InputError, NoRidgesError
from ridgeflow.types.image import WORKING_DPI, FingerImage
from ridgeflow.types.masks import fill_polygon
from ridgeflow.types.minutiae import Minutia, Minutiae
from ridgeflow.types.template import Template, TemplateKind
from ridgeflow.visualization.comparison import encode_data_url
from ridgeflow.visualization.overlays import find_outlines, sample_flow

AffineRows = tuple[tuple[float, float, float], tuple[float, float, float]]

_REGION_TOLERANCE = 2.0  # pixels by which a minutia may lie outside its region
_OUTLINE_TOLERANCE = 9  # pixels at 500 dpi; more than a mask cell, or each cell's step would add vertices
_FLOW_SPACING = 14  # pixels at 500 dpi between flow samples
_CROP_MARGIN = 128  # pixels at 500 dpi of context around a crop
_DPI_SOURCE_PHRASES = {
    "set": "set",
    "file": "stated with the file",
    "estimated": "guessed from the ridge period",
    "assumed": "guessed, since the file states none",
}


@dataclass(frozen=True)
class Enhanced:
    """The enhanced ridges as a PNG data: URL, and the affine matrix from its (x, y, 1) to the original's (x, y)."""

    image: str
    matrix: AffineRows


@dataclass(frozen=True)
class Analysis:
    """Positions are in the pixels of the original. `flow` has rows of x, y, angle and strength.

    `outlines` bound the foreground, the largest first. `problem` is the reason why the latent cannot be searched.
    """

    dpi: float
    dpi_source: DpiSource
    interpretation: Interpretation
    kind: TemplateKind | None = None
    quality: int | None = None
    pattern: str | None = None
    cores: tuple[Point, ...] = ()
    deltas: tuple[Point, ...] = ()
    minutiae: tuple[Minutia, ...] = ()
    outlines: tuple[Polyline, ...] = ()
    flow: tuple[tuple[float, float, float, float], ...] = ()
    enhanced: Enhanced | None = None
    notes: tuple[str, ...] = ()
    problem: str | None = None


class AnalysisResult(NamedTuple):
    """`template` is in the pixels of the prepared image, and is None if `analysis.problem` is set."""

    analysis: Analysis
    template: Template | None

    def get_probe(self) -> Template:
        """Return the template. Raises `NoRidgesError` if there is none."""
        if self.template is None:
            raise NoRidgesError(self.analysis.problem)
        return self.template


def analyse_latent(desk: Desk, latent_id: int, markup: Markup | None = None) -> AnalysisResult:
    """Extract a latent with `markup`, by default its current one. Recent results are cached."""
    casework = desk.casework
    with desk.database.read_transaction() as connection:
        row = marks.get_latent_row(connection, latent_id)
        markup = replace(markup or Markup.from_json(row["markup"]), clarity=())
        # Warnings quote the name, which a rename or an erasure changes.
        key = rows.get_row(connection, "originals", latent_id)["checksum"], row["name"], markup
    with casework.analysis_lock:
        result: AnalysisResult | None = casework.analysis_cache.get(key)
    if result is None:
        record = marks.load_original(desk, latent_id)
        with collect_warnings() as warnings:
            result = (
                _analyse_image(record.image, markup) if record.image else _analyse_template(record.template, markup)
            )
        result = result._replace(analysis=replace(result.analysis, notes=tuple(warnings)))
        with casework.analysis_lock:
            casework.analysis_cache[key] = result
    return result


def to_affine_rows(matrix: Array) -> AffineRows:
    """Return the first two rows of a 3 x 3 affine matrix as tuples."""
    (a, b, c), (d, e, f) = matrix[:2].tolist()
    return (a, b, c), (d, e, f)


def _analyse_image(original: FingerImage, markup: Markup) -> AnalysisResult:
    to_prepared, _ = compute_transform(markup, original.pixels.shape)
    image, to_original = prepare_image(original, markup), np.linalg.inv(to_prepared)
    mask, other_mask = (
        transform_points(to_prepared, polygon) if polygon else None for polygon in (markup.region, markup.other_region)
    )
    if mask is None and markup.crop:
        mask = _segment_within_crop(original, markup)
    minutiae = None
    if markup.minutiae is not None:
        minutiae = _filter_minutiae(Minutiae.of(markup.minutiae), markup, original.pixels.shape)
        minutiae = transform_minutiae(to_prepared, minutiae)
    flow = None
    if markup.strokes:
        strokes = [transform_points(to_prepared, stroke) for stroke in markup.strokes]
        flow = correct_flow(estimate_flow(image, markup.method, mask, other_mask), strokes, image.scale)
    is_polarity_set = markup.invert is not None
    stages = analyse(
        image, markup.latent, mask, other_mask, flow, markup.method, minutiae=minutiae, ridges_are_dark=is_polarity_set
    )
    dpi = stages.crop.image.dpi
    dpi_source: DpiSource = "set" if markup.dpi else "file" if image.dpi_known else "assumed"
    analysis = _start_analysis(markup, dpi, dpi_source if dpi == image.dpi else "estimated", stages)
    analysis = _add_overlays(analysis, stages, to_original)
    try:
        return _add_template(analysis, build_template(stages, minutiae), to_original)
    except (NoRidgesError, InputError) as error:
        return AnalysisResult(replace(analysis, problem=str(error)), None)


def _start_analysis(markup: Markup, dpi: float, dpi_source: DpiSource, stages: Stages | None) -> Analysis:
    """`stages` is None for a template, which has no polarity."""
    is_inverted = stages is not None and bool(markup.invert or stages.is_inverted)
    polarity_source: Literal["set", "detected"] = "detected" if markup.invert is None else "set"
    uncertainty = ", uncertain" if stages and stages.scale_unsure else ""
    phrases = [f"{dpi:.0f} dpi ({_DPI_SOURCE_PHRASES[dpi_source]}{uncertainty})"]
    if stages:
        phrases.append(f"{'light' if is_inverted else 'dark'} ridges ({polarity_source})")
    phrases.append("mirrored" if markup.mirror else "not mirrored")
    text = ", ".join(phrases)
    return Analysis(
        dpi, dpi_source, Interpretation(float(dpi), dpi_source, is_inverted, polarity_source, markup.mirror, text)
    )


def _segment_within_crop(original: FingerImage, markup: Markup) -> Array | None:
    """Segment the crop with a margin, since the network needs background to find a latent, and clip the mask to it.

    Returns None if most of the foreground lies outside the crop, as a print that the examiner cropped away would.
    """
    assert markup.crop
    margin = _CROP_MARGIN * (markup.dpi or original.dpi) / WORKING_DPI
    vertices = np.clip(markup.crop, 0, original.pixels.shape[::-1])
    minimum, maximum = np.maximum(vertices.min(axis=0) - margin, 0), vertices.max(axis=0) + margin
    (left, top), (right, bottom) = minimum.astype(int).tolist(), maximum.astype(int).tolist()
    context = replace(original, pixels=original.pixels[top:bottom, left:right], source=None)
    if min(context.pixels.shape) < margin:
        return None
    flow = estimate_flow(prepare_image(context, replace(markup, crop=None, turn=0.0, mirror=False)))
    to_prepared, (height, width) = compute_transform(markup, original.pixels.shape)
    cells_to_prepared = to_prepared @ build_scaling_matrix(1, left, top) @ build_scaling_matrix(flow.step)
    mask = cv2.warpAffine(flow.region * np.uint8(255), cells_to_prepared[:2], (width, height)) > 127
    mask &= fill_polygon(transform_points(to_prepared, markup.crop), (height, width))
    return mask if mask.sum() > 0.5 * flow.region.sum() * flow.step**2 else None


def _analyse_template(original: Template | None, markup: Markup) -> AnalysisResult:
    """Descriptors cannot be transformed, so a template that the markup changes keeps only its minutiae."""
    assert original
    to_prepared, shape = compute_transform(markup, original.shape)
    analysis = _start_analysis(markup, markup.dpi or original.dpi, "set" if markup.dpi else "file", None)
    minutiae = original.minutiae if markup.minutiae is None else Minutiae.of(markup.minutiae)
    if markup.crop or markup.region:
        minutiae = _filter_minutiae(minutiae, markup, original.shape)
    minutiae = transform_minutiae(to_prepared, minutiae)
    try:
        is_unchanged = minutiae == original.minutiae and analysis.dpi == original.dpi
        template = original if is_unchanged else Template(minutiae, shape, analysis.dpi)
    except (NoRidgesError, InputError) as error:
        return AnalysisResult(replace(analysis, problem=str(error)), None)
    return _add_template(analysis, template, np.linalg.inv(to_prepared))


def _filter_minutiae(minutiae: Minutiae, markup: Markup, shape: tuple[int, ...]) -> Minutiae:
    """Return the minutiae that lie within the image, the crop and the region."""
    bounds = ((0, 0), (shape[1], 0), (shape[1], shape[0]), (0, shape[0]))
    polygons = [np.array(vertices, np.float32) for vertices in (bounds, markup.crop, markup.region) if vertices]
    is_inside = [
        all(cv2.pointPolygonTest(polygon, (minutia.x, minutia.y), True) >= -_REGION_TOLERANCE for polygon in polygons)
        for minutia in minutiae
    ]
    return minutiae[np.array(is_inside, bool)]


def _add_overlays(analysis: Analysis, stages: Stages, to_original: Array) -> Analysis:
    crop = stages.crop
    crop_to_original = to_original @ build_scaling_matrix(1 / crop.image.scale, crop.left, crop.top)
    x, y, angles, strengths = sample_flow(stages.flow, stages.pixels.shape, _FLOW_SPACING)
    positions = transform_points(crop_to_original, np.column_stack([x, y]))
    flow = np.column_stack([positions, transform_angles(crop_to_original, angles) % np.pi, strengths]).round(2)
    outlines = sorted(find_outlines(stages.region, _OUTLINE_TOLERANCE), key=cv2.contourArea, reverse=True)
    return replace(
        analysis,
        outlines=tuple(_to_polyline(crop_to_original, outline) for outline in outlines if len(outline) > 2),
        flow=tuple(map(tuple, flow.tolist())),
        enhanced=Enhanced(encode_data_url(render_ridges(stages.ridges), "png"), to_affine_rows(crop_to_original)),
    )


def _add_template(analysis: Analysis, template: Template, to_original: Array) -> AnalysisResult:
    analysis = replace(
        analysis,
        kind=template.kind,
        quality=None if template.kind == "minutiae" else template.quality,
        pattern=template.pattern.name,
        cores=_to_polyline(to_original, np.array(template.pattern.cores)),
        deltas=_to_polyline(to_original, np.array(template.pattern.deltas)),
        minutiae=tuple(transform_minutiae(to_original, template.minutiae)),
    )
    return AnalysisResult(analysis, template)


def _to_polyline(matrix: Array, points: Array) -> Polyline:
    return tuple((x, y) for x, y in transform_points(matrix, points).round(1).tolist())
