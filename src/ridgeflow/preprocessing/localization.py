"""Resampling an image to 500 dpi, and locating the print on a page."""

from dataclasses import replace
from itertools import pairwise, product
from math import ceil, prod
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.preprocessing.bilevel import is_bilevel, smooth_bilevel
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FLOW_STEP, FlowPrediction, find_clear_cells, predicts_latent
from ridgeflow.preprocessing.parameters import PreprocessingParameters
from ridgeflow.preprocessing.periodicity import Periodicity, measure_periodicity
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.image import FingerImage, check_image
from ridgeflow.types.masks import build_working_mask
from ridgeflow.types.minutiae import Minutiae

_MIN_EFFECTIVE_SIDE = 64  # pixels; a narrower image is padded, and costs about as much
_CROP_ALIGNMENT = 144  # pixels; a common multiple of the cell sizes of all estimators and of the ridge map


class FlowPredictor(Protocol):
    """Runs the flow network on a crop, as `flow.network.predict_crop_flow` does."""

    def __call__(self, crop: Crop, parameters: PreprocessingParameters) -> FlowPrediction: ...


class TileScan(NamedTuple):
    """The result of `scan_tiles`.

    Attributes
    ----------
    centre : array, shape (1, 2)
        The x and y of the clearest print.
    clear_cells : bool array
        `find_clear_cells` of the whole page.
    scan_periodicities : list of Periodicity
        Of each tile that is neither blank nor classified as a latent.
    """

    centre: Array
    clear_cells: Mask
    scan_periodicities: list[Periodicity]


def resample_image(
    image: FingerImage,
    mask: ArrayLike | FingerImage | None,
    other_mask: ArrayLike | FingerImage | None,
    parameters: PreprocessingParameters,
) -> Crop:
    """Resample all of `image` and its masks from `image.dpi` to 500 dpi. A bilevel image is smoothed.

    Parameters
    ----------
    image : FingerImage
    mask, other_mask : array_like, FingerImage or None
        As in `extract`.
    parameters : PreprocessingParameters

    Returns
    -------
    Crop
    """
    check_image(image)
    pixels = image.get_working_pixels()
    if is_bilevel(image.pixels):
        pixels = smooth_bilevel(pixels, parameters)
    return Crop(image, pixels, build_working_mask(mask, image), build_working_mask(other_mask, image, True))


def crop_to_print(
    page: Crop, minutiae: Minutiae | None, predictor: FlowPredictor, parameters: PreprocessingParameters
) -> Crop:
    """Crop a large image to its mask and the given minutiae or, without those, to its clearest print.

    Parameters
    ----------
    page : Crop
        The result of `resample_image`. It is returned as it is up to `parameters.max_uncropped_area`.
    minutiae : Minutiae or None
        An examiner's minutiae, in the pixels of `page.image`.
    predictor : FlowPredictor
        Called only to search a large image: once for each tile that is not blank, and once around the best.
    parameters : PreprocessingParameters

    Returns
    -------
    Crop
    """
    if prod(max(side, _MIN_EFFECTIVE_SIDE) for side in page.pixels.shape) <= parameters.max_uncropped_area:
        return page
    points = [] if page.mask is None else [_get_bounding_box(page.mask, 1)]
    if minutiae:
        resampled = page.map_minutiae_from_image(minutiae)
        points.append(np.column_stack([resampled.x, resampled.y]))
    if points:
        return _crop_around(page, np.concatenate(points), parameters.crop_margin)

    centre, clear_cells, _ = scan_tiles(page, predictor, parameters)
    # A tile's edge may cut the print, so its extent is measured on a tile centred on it.
    centred_tile = _crop_around(page, centre, parameters.tile_size // 2)
    foreground = predictor(centred_tile, parameters).flow.region
    extent = _get_foreground_box(centred_tile, foreground) if foreground.any() else centre
    return replace(_crop_around(page, extent, parameters.crop_margin), page_clear_cells=clear_cells)


def scan_tiles(page: Crop, predictor: FlowPredictor, parameters: PreprocessingParameters) -> TileScan:
    """Call `predictor` on each tile of `page` that is not blank."""
    clear_cells = np.zeros([ceil(side / FLOW_STEP) for side in page.pixels.shape], bool)
    edges = [
        np.linspace(0, cell_count, ceil(cell_count * FLOW_STEP / parameters.tile_size) + 1).round().astype(int)
        for cell_count in clear_cells.shape
    ]
    best_score, centre = -1.0, np.array([page.pixels.shape[::-1]]) / 2
    scan_periodicities = []
    for (top, bottom), (left, right) in product(*map(pairwise, edges)):
        tile = _crop_box(page, left * FLOW_STEP, top * FLOW_STEP, right * FLOW_STEP, bottom * FLOW_STEP)
        if np.ptp(tile.pixels) <= parameters.max_blank_tile_range:
            continue
        prediction = predictor(tile, parameters)
        flow = prediction.flow
        clear_cells[top:bottom, left:right] = find_clear_cells(prediction, parameters)[: bottom - top, : right - left]
        periodicity = measure_periodicity(prediction)
        if not predicts_latent(prediction, parameters):
            scan_periodicities.append(periodicity)
        # The second term breaks the tie between faint latents, whose evidence is zero.
        score = periodicity.evidence + 1e-3 * float((flow.strength[flow.region] ** 4).sum())
        if flow.region.any() and score > best_score:
            best_score, centre = score, _get_foreground_box(tile, flow.region).mean(axis=0, keepdims=True)
    return TileScan(centre, clear_cells, scan_periodicities)


def _crop_around(page: Crop, points: Array, margin: int) -> Crop:
    left, top = (np.maximum(points.min(axis=0) - margin, 0) // _CROP_ALIGNMENT * _CROP_ALIGNMENT).astype(int).tolist()
    right, bottom = (points.max(axis=0) + margin).astype(int).tolist()
    return _crop_box(page, left, top, right, bottom)


def _crop_box(page: Crop, left: int, top: int, right: int, bottom: int) -> Crop:
    box = np.s_[top:bottom, left:right]
    mask, other_mask = (None if mask is None else mask[box].copy() for mask in (page.mask, page.other_mask))
    return Crop(page.image, page.pixels[box].copy(), mask, other_mask, left, top)


def _get_foreground_box(tile: Crop, foreground: Mask) -> Array:
    """Return the bounding box of the flow cells `foreground` of `tile`, in the pixels of the page."""
    return np.asarray(np.add(_get_bounding_box(foreground, FLOW_STEP), (tile.left, tile.top)))


def _get_bounding_box(mask: Mask, step: int) -> Array:
    """Return [[left, top], [right, bottom]] in pixels, for a mask with cells of `step` pixels."""
    return np.column_stack([(np.flatnonzero(mask.any(axis=axis))[[0, -1]] + (0, 1)) * step for axis in (0, 1)])
