"""From an image to a template: `analyse` finds the minutiae and the ridge map, and `build_template` encodes them."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ridgeflow.baselines.jiang2006.features import extract_orientation_vector
from ridgeflow.extraction import descriptors, embedding, pose
from ridgeflow.extraction.clutter import is_clutter
from ridgeflow.extraction.orientation_field import JIANG_METHOD
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.extraction.pattern import classify_pattern
from ridgeflow.extraction.quality import estimate_quality, is_usable, needs_dense_matching
from ridgeflow.extraction.rectification import analyse_rectified, map_template_to_source
from ridgeflow.extraction.ridge_image import sample_ridge_image
from ridgeflow.extraction.stages import Stages, analyse
from ridgeflow.flow.ridge_period import compute_dominant_period
from ridgeflow.formats.images import ImageLike, to_finger_image
from ridgeflow.runtime.diagnostics import emit_warning
from ridgeflow.runtime.model_bundle import TEMPLATE_NETWORKS, get_model_path
from ridgeflow.types.errors import InputError, NoRidgesError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import MIN_MINUTIAE, Minutiae
from ridgeflow.types.pose import MIN_POSE_RELIABILITY
from ridgeflow.types.template import Template
from ridgeflow.types.texture import CELL_SIZE, MAX_CELLS_PER_SIDE, MAX_SPAN_TEXT, Texture

if TYPE_CHECKING:
    from ridgeflow.flow.dictionary import DictionaryOrPath

_REVISION = 1  # increment it when a change in the code makes new templates incomparable with stored ones
_MIN_NOTABLE_RELIABILITY = 0.5
_NETWORK_FILES = (*TEMPLATE_NETWORKS, pose.MODEL, embedding.MODEL)


def extract(
    image: ImageLike,
    latent: bool | None = None,
    mask: ArrayLike | FingerImage | None = None,
    other_mask: ArrayLike | FingerImage | None = None,
    flow: FlowField | ArrayLike | None = None,
    minutiae: Minutiae | Iterable[Iterable[float]] | None = None,
    *,
    method: str = "auto",
    dictionary: DictionaryOrPath | None = None,
) -> Template:
    """Extract the template of one print or latent.

    Parameters
    ----------
    image : FingerImage, path-like, bytes, binary file object, PIL.Image.Image or array_like
        An array is grey, RGB or RGBA, indexed ``[y, x]``, of integers or floats. Its resolution is unknown.
    latent : bool, optional
        Whether it is a latent. By default the image is classified.
    mask : array_like or FingerImage, optional
        The foreground: an array or image of the size of `image`, or a polygon. By default it is segmented.
    other_mask : array_like or FingerImage, optional
        The foreground of an overlapping pattern.
    flow : FlowField or array_like, optional
        Replaces the estimated ridge flow. An array holds radians for each pixel or block, and NaN where unknown.
    minutiae : Minutiae or iterable of rows, optional
        Replace the detected minutiae. A row is x, y, angle and, optionally, kind and reliability.
    method, dictionary
        As in `estimate_flow`.

    Returns
    -------
    Template
        Positions are in the pixels of `image`. Its `dpi` is estimated where the image has none, or a tag that
        contradicts the ridge period. Without `latent` or markup, a photograph of a finger or a stretched swipe is
        rectified first.

    Raises
    ------
    NoRidgesError
        If there is nothing to compare.
    InputError
        If an argument is invalid.
    """
    image = to_finger_image(image)
    user_minutiae = None if minutiae is None else Minutiae.of(minutiae)
    if user_minutiae is not None:
        _check_bounds(user_minutiae, image)
    has_markup = any(markup is not None for markup in (mask, other_mask, flow, minutiae))
    if has_markup or (latent is not None and latent is not False):
        stages = analyse(image, latent, mask, other_mask, flow, method, dictionary, user_minutiae)
        return build_template(stages, user_minutiae)
    stages, map_to_source = analyse_rectified(image, latent, partial(analyse, method=method, dictionary=dictionary))
    template = build_template(stages)
    return map_template_to_source(template, map_to_source, image) if map_to_source else template


def build_template(
    stages: Stages, minutiae: Minutiae | None = None, parameters: ExtractionParameters = DEFAULT_PARAMETERS
) -> Template:
    """Compute the descriptors, pose, embedding, quality and pattern class of an analysed image.

    Parameters
    ----------
    stages : Stages
    minutiae : Minutiae, optional
        Those that `analyse` was given, which the template keeps exactly.
    parameters : ExtractionParameters

    Returns
    -------
    Template
    """
    crop, image = stages.crop, stages.crop.image
    height, width = image.pixels.shape
    if not is_usable(stages.cells, parameters) or (minutiae is None and is_clutter(stages, parameters)):
        if minutiae is None or len(minutiae) < MIN_MINUTIAE:
            raise NoRidgesError(f"{image.name}: no usable ridges were found")
        return Template(minutiae, (height, width), image.dpi)

    if not stages.is_latent and not (stages.minutiae.reliability > _MIN_NOTABLE_RELIABILITY).any():
        emit_warning(f"{image.name}: has no reliable minutiae, so it can hardly be found or identified")

    is_dense = stages.is_latent or needs_dense_matching(stages.cells, stages.minutiae, parameters)
    ridge_image = sample_ridge_image(stages.prediction.normalized.detail, stages.region) if is_dense else None

    # The descriptor, pose and embedding networks, in the pixels of the crop
    texture = descriptors.build_texture(stages.cells, stages.minutiae, parameters, ridge_image)
    _check_span(texture, image)
    finger_pose = pose.estimate_pose(texture, parameters)
    has_embedding = not stages.is_latent and finger_pose.reliability >= MIN_POSE_RELIABILITY
    vector = embedding.compute_embeddings(texture, stages.minutiae, [finger_pose])[0] if has_embedding else None
    ridge_period, orientation_elements = compute_dominant_period(stages.flow), None
    if stages.method == JIANG_METHOD:  # `stages.flow` was completed by the flow network, so these start from the pixels
        features = extract_orientation_vector(crop.pixels, crop.mask)
        finger_pose, ridge_period, orientation_elements = features.reference, features.ridge_distance, features.elements

    # From the corner of the crop to that of the image
    texture = replace(texture, left=texture.left + crop.left // CELL_SIZE, top=texture.top + crop.top // CELL_SIZE)
    return Template(
        minutiae=crop.map_minutiae_to_image(stages.minutiae) if minutiae is None else minutiae,
        shape=(height, width),
        dpi=image.dpi,
        scale_unsure=stages.scale_unsure,
        kind="mark" if stages.is_latent else "scan",
        matching_mode="dense" if is_dense else "sparse",
        extractor=get_extractor_version(),
        texture=texture,
        pose=finger_pose._replace(x=finger_pose.x + crop.left, y=finger_pose.y + crop.top),
        embedding=vector,
        orientation_elements=orientation_elements,
        ridge_period=ridge_period,
        quality=estimate_quality(stages.cells, stages.minutiae),
        pattern=classify_pattern(texture, image.scale, parameters),
    )


def get_extractor_version() -> int:
    """Return a CRC-32 of the extraction networks. Descriptors and embeddings of two versions are not comparable."""
    return _checksum(*map(get_model_path, _NETWORK_FILES))


@cache
def _checksum(*paths: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in paths), _REVISION)


def _check_bounds(minutiae: Minutiae, image: FingerImage) -> None:
    height, width = image.pixels.shape
    for x, y, *_ in minutiae:
        if not (-1 <= x <= width and -1 <= y <= height):
            raise InputError(f"{image.name}: the minutia at ({x:g}, {y:g}) lies outside the {width} x {height} image")


def _check_span(texture: Texture, image: FingerImage) -> None:
    if max(texture.cells.shape) >= MAX_CELLS_PER_SIDE:
        raise InputError(
            f"{image.name}: the ridges span more than {MAX_SPAN_TEXT} at {image.dpi:g} dpi; give the dpi or a mask"
        )
