"""The side-by-side layout of two compared prints at one scale, with the probe rotated to match the candidate.

Lengths are in working pixels (500 dpi) unless stated otherwise. A position is the complex number x + iy.
"""

import base64
import io
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from ridgeflow.types.arrays import Array, Pixels
from ridgeflow.types.image import FingerImage, resample
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.ridge_map import CELL_SIZE
from ridgeflow.types.template import Template

_MARGIN = 28  # working pixels around the foreground
_MIN_PANE_SIDE = 400  # working pixels, so that a small latent is shown with its background
_MIN_RELIABLE_PAIR_COUNT = 6  # from this count on, the pairs determine the viewport and the scale
_MAX_IMAGE_SIDE = 800  # pixels of an embedded image
_MIN_ROTATION = np.radians(12)  # a smaller rotation is not applied, because resampling blurs the image
_JPEG_QUALITY = 70
_LABEL_DIRECTIONS = np.exp(1j * np.radians([180, 130, 230, 90, 270, 50, 310]))  # relative to the minutia's direction


class BoundingBox(NamedTuple):
    """An axis-aligned rectangle in working pixels."""

    left: float
    top: float
    width: float
    height: float


class InlineImage(NamedTuple):
    """The part `box` of a print's image, as a `data:` URL."""

    box: BoundingBox
    data_url: str


class MinutiaMarker(NamedTuple):
    """A minutia in pane coordinates. `degrees` is clockwise, as in SVG. `number` is 0 for an unpaired minutia."""

    x: float
    y: float
    degrees: int
    number: int
    label_x: float
    label_y: float


@dataclass(frozen=True)
class Pane:
    """A square viewport of `side` working pixels. The print's point `centre` is its origin, rotated by `degrees`."""

    side: float
    centre: complex
    degrees: float
    markers: list[MinutiaMarker]


def get_bounding_box(template: Template) -> BoundingBox:
    """Return the bounding box of a template's ridge map and minutiae, with a margin."""
    minutiae, texture = template.minutiae.rescale(template.scale), template.texture
    x, y = minutiae.x.tolist(), minutiae.y.tolist()
    if texture is not None:
        x += [texture.left * CELL_SIZE, (texture.left + texture.cells.shape[1]) * CELL_SIZE]
        y += [texture.top * CELL_SIZE, (texture.top + texture.cells.shape[0]) * CELL_SIZE]
    return BoundingBox(min(x) - _MARGIN, min(y) - _MARGIN, max(x) - min(x) + 2 * _MARGIN, max(y) - min(y) + 2 * _MARGIN)


def embed_image(image: FingerImage, template: Template) -> InlineImage | None:
    """Crop `image` to `template`, stretch its contrast and encode it as JPEG. Return None for an empty crop."""
    box, scale = get_bounding_box(template), template.scale
    half_side = max(box.width, box.height, _MIN_PANE_SIDE) / 2
    x, y = box.left + box.width / 2, box.top + box.height / 2
    edges = x - half_side, y - half_side, x + half_side, y + half_side
    left, top, right, bottom = (max(0, round(edge / scale)) for edge in edges)
    pixels = image.pixels[top:bottom, left:right]
    if not pixels.size:
        return None
    resized = resize_to_fit(pixels, min(scale * max(pixels.shape), _MAX_IMAGE_SIDE), allow_upscaling=True)
    stretched = np.asarray(ImageOps.autocontrast(Image.fromarray(resized), cutoff=0.2))
    crop_box = BoundingBox(left * scale - 0.5, top * scale - 0.5, pixels.shape[1] * scale, pixels.shape[0] * scale)
    return InlineImage(crop_box, encode_data_url(stretched, "jpeg"))


def resize_to_fit(pixels: Pixels, max_side: float, allow_upscaling: bool = False) -> Pixels:
    """Resize an image so that its longer side has `max_side` pixels; a smaller one only if `allow_upscaling`."""
    zoom = min(max_side / max(pixels.shape), math.inf if allow_upscaling else 1)
    return resample(np.ascontiguousarray(pixels), tuple(max(1, round(side * zoom)) for side in pixels.shape))


def encode_for_browser(pixels: Pixels, image_format: Literal["png", "jpeg"]) -> bytes:
    """Encode an image, favouring speed over size."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, quality=_JPEG_QUALITY, compress_level=1)
    return buffer.getvalue()


def encode_data_url(pixels: Pixels, image_format: Literal["png", "jpeg"]) -> str:
    """Encode an image as a `data:` URL."""
    return f"data:image/{image_format};base64,{base64.b64encode(encode_for_browser(pixels, image_format)).decode()}"


def make_thumbnail(pixels: Pixels, max_side: int = 160) -> str:
    """Return a JPEG of at most `max_side` pixels a side, as a `data:` URL."""
    return encode_data_url(resize_to_fit(pixels, max_side), "jpeg")


def sort_pairs(pairs: Array, candidate: Template) -> Array:
    """Sort (n, 2) minutia index pairs into the order of their labels: by the y coordinate in `candidate`."""
    return np.asarray(pairs[np.argsort(candidate.minutiae.y[pairs[:, 1]], kind="stable")])


def estimate_alignment(probe: Template, candidate: Template, pairs: Array) -> Array:
    """Fit a similarity transform to the paired minutiae.

    Parameters
    ----------
    probe, candidate : Template
    pairs : (n, 2) int array
        Indices into the minutiae of `probe` and of `candidate`. With few pairs the scale is the ratio of the
        resolutions; with none, the image centres are aligned.

    Returns
    -------
    (3, 3) float array
        The homogeneous transform from the probe's image pixels to the candidate's.
    """
    scale = probe.scale / candidate.scale
    if len(pairs):
        return align_minutiae(probe.minutiae, candidate.minutiae, pairs, scale)
    source, target = (complex(*template.shape[::-1]) / 2 for template in (probe, candidate))
    return _build_similarity(scale, target - scale * source)


def align_minutiae(probe: Minutiae, candidate: Minutiae, pairs: Array, default_scale: float = 1) -> Array:
    """Return the transform of `estimate_alignment` for one pair or more. Few pairs keep `default_scale`."""
    source, target = (
        minutiae.x[indices].astype(float) + 1j * minutiae.y[indices]
        for minutiae, indices in zip((probe, candidate), pairs.T, strict=True)
    )
    factor = np.exp(-1j * _estimate_rotation(probe, candidate, pairs)) * default_scale
    if len(pairs) >= _MIN_RELIABLE_PAIR_COUNT and source.var():
        factor = np.mean((target - target.mean()) * (source - source.mean()).conj()) / source.var()
    return _build_similarity(factor, target.mean() - factor * source.mean())


def _build_similarity(factor: complex, shift: complex) -> Array:
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]])


def layout_panes(probe: Template, candidate: Template, pairs: Array) -> tuple[Pane, Pane]:
    """Lay out a probe and a candidate in two panes of equal size.

    Parameters
    ----------
    probe, candidate : Template
    pairs : (n, 2) int array
        Indices into the minutiae of `probe` and of `candidate`. Given enough pairs, both viewports are fitted to
        them, so that a feature has the same position in both panes.

    Returns
    -------
    probe_pane, candidate_pane : Pane
    """
    pairs, probe_rotation = sort_pairs(pairs, candidate), _estimate_rotation(probe.minutiae, candidate.minutiae, pairs)
    if abs(probe_rotation) < _MIN_ROTATION:
        probe_rotation = 0.0
    prints = [(probe, probe_rotation, pairs[:, 0]), (candidate, 0.0, pairs[:, 1])]
    viewports = [_fit_viewport(*arguments) for arguments in prints]
    side = max(_MIN_PANE_SIDE, *(required_side for _, required_side in viewports))
    panes = []
    for (template, rotation, paired_indices), (centre, _) in zip(prints, viewports, strict=True):
        positions = (_get_positions(template) - centre) * np.exp(-1j * rotation)
        markers = _layout_markers(positions, template.minutiae.angle + rotation, paired_indices, side)
        panes.append(Pane(side, centre, -math.degrees(rotation), markers))
    return panes[0], panes[1]


def _estimate_rotation(probe: Minutiae, candidate: Minutiae, pairs: Array) -> float:
    """The circular mean of the pairs' angle differences, in radians."""
    differences = candidate.angle[pairs[:, 1]] - probe.angle[pairs[:, 0]]
    return float(np.angle(np.exp(1j * differences).sum()))


def _get_positions(template: Template) -> Array:
    minutiae = template.minutiae.rescale(template.scale)
    return np.asarray(minutiae.x.astype(float) + 1j * minutiae.y)


def _fit_viewport(template: Template, rotation: float, paired_indices: Array) -> tuple[complex, float]:
    """The centre and side of a square that contains the rotated pairs, or the whole print if it has few pairs."""
    box, rotator = get_bounding_box(template), np.exp(-1j * rotation)
    corners = box.left + box.width * np.array([0, 1, 0, 1]) + 1j * (box.top + box.height * np.array([0, 0, 1, 1]))
    fits_pairs = len(paired_indices) >= _MIN_RELIABLE_PAIR_COUNT
    points = (_get_positions(template)[paired_indices] if fits_pairs else corners) * rotator
    low, high = (complex(extreme(points.real), extreme(points.imag)) for extreme in (np.min, np.max))
    return complex((low + high) / 2 / rotator), max((high - low).real, (high - low).imag) + 3 * _MARGIN * fits_pairs


def _layout_markers(positions: Array, angles: Array, paired_indices: Array, side: float) -> list[MinutiaMarker]:
    """Place each label greedily, at the largest clearance from the paired minutiae and the earlier labels."""
    numbers, labels = np.zeros(len(positions), int), positions.copy()
    numbers[paired_indices] = np.arange(1, len(paired_indices) + 1)
    occupied = positions[paired_indices]
    for index in paired_indices:
        options = positions[index] + _LABEL_DIRECTIONS * np.exp(-1j * angles[index]) * side / 34
        clearances = np.minimum(np.abs(options[:, None] - occupied).min(axis=1), side / 36)
        labels[index] = options[clearances.argmax()]
        occupied = np.append(occupied, labels[index])
    columns = positions.real, positions.imag, -np.degrees(angles).astype(int), numbers, labels.real, labels.imag
    return [MinutiaMarker(*row) for row in zip(*(column.round(1).tolist() for column in columns), strict=True)]
