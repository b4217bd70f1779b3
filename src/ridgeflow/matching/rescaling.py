"""Alternative scales for a print whose resolution was estimated from its ridge period, or that may be stretched.

The matcher tolerates a scale error of about 15%, but adults' ridge periods differ from their mean by more than that.
"""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from ridgeflow.extraction.descriptors import build_texture
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING
from ridgeflow.preprocessing.stretch import find_stretched_axis
from ridgeflow.types.arrays import Array
from ridgeflow.types.image import WORKING_DPI
from ridgeflow.types.rectification import map_minutiae, scale_points
from ridgeflow.types.ridge_map import (
    CELL_SIZE,
    FLOW_LEVELS,
    PERIOD_LEVELS,
    PHASE_LEVELS,
    RIDGE_PERIODS,
    decode_cells,
    encode_cells,
)
from ridgeflow.types.template import Template

_MIN_ENLARGED_PERIOD = 9.2  # pixels; the finest ridges of adults, enlarged 1.4 times
_COARSE_PERIOD = 10.5  # pixels; all but the finest exceed it when so enlarged, and the flow network understates it
_COARSE_LATENT_PERIOD = 12.5  # pixels; a small, enlarged scan can be classified as a latent, whose search is costly
_MAX_SMALL_GALLERY_PRINTS = 10_000  # up to here a second search costs less than an extraction
_MIN_RELATIVE_ASPECT_RATIO = 1.2  # of two images whose ridge periods both suggest a stretch

_cache: WeakKeyDictionary[Template, dict[tuple[int, int], Template]] = WeakKeyDictionary()
_stretched_axes: WeakKeyDictionary[Template, int | None] = WeakKeyDictionary()


def get_fallback_variants(template: Template, print_count: int) -> list[Template]:
    """Return what to search after `template`, whose scale is trusted, missed among `print_count` prints.

    That is the print one step smaller if its dpi may be understated, and unstretched if it may be stretched.
    """
    if template.scale_unsure or template.texture is None:
        return []
    if template.kind == "mark":
        min_period = _COARSE_LATENT_PERIOD
    else:
        min_period = _COARSE_PERIOD if print_count > _MAX_SMALL_GALLERY_PRINTS else _MIN_ENLARGED_PERIOD
    variants = [_get_rescaled(template, -1, -1)] if template.ridge_period > min_period else []
    return variants if _get_stretched_axis(template) is None else [*variants, _get_unstretched(template)]


def get_rescaled_variants(template: Template) -> list[Template]:
    """Return `template` one and two steps larger and smaller, where that gives an adult's ridge period.

    One that may be stretched is also returned unstretched. The list is empty unless `template.scale_unsure` is set.
    """
    if not template.scale_unsure:
        return []
    min_period, max_period = PARAMETERS.adult_period_range
    variants = [
        _get_rescaled(template, steps, steps)
        for steps in (1, -1, 2, -2)
        if min_period < template.ridge_period * PARAMETERS.scale_step**steps < max_period
    ]
    return variants if _get_stretched_axis(template) is None else [*variants, _get_unstretched(template)]


def is_stretched_relative_to(template: Template, target: Template) -> bool:
    """Return whether `template` may be stretched along an axis along which `target` is not, or is less elongated."""
    if not template.scale_unsure or (axis := _get_stretched_axis(template)) is None:
        return False
    aspect_ratio, target_aspect_ratio = (max(one.shape) / min(one.shape) for one in (template, target))
    return axis != _get_stretched_axis(target) or aspect_ratio > _MIN_RELATIVE_ASPECT_RATIO * target_aspect_ratio


def rescale_towards(template: Template, target: Template) -> Template | None:
    """Return `template` unstretched if only it may be stretched, or else nearer to the ridge period of `target`.

    The result is None if the resolution of `template` is reliable, a period is unknown, or the periods agree and
    are not coarse. A coarse period is understated, so that of an enlarged print can equal its mate's.
    """
    if is_stretched_relative_to(template, target):
        return _get_unstretched(template)
    shorter, longer = sorted((template.ridge_period, target.ridge_period))
    if not template.scale_unsure or not shorter:
        return None
    if longer <= PARAMETERS.min_period_ratio * shorter:
        return _get_rescaled(template, -1, -1) if template.ridge_period > _COARSE_PERIOD else None
    steps = 1 if longer < PARAMETERS.scale_step**1.5 * shorter else 2
    steps = steps if template.ridge_period == shorter else -steps
    return _get_rescaled(template, steps, steps)


def _get_stretched_axis(template: Template) -> int | None:
    """Cache `find_stretched_axis`. The shape of a rectified template is not that of its ridge map's image."""
    if template.texture is None or template.rectified_minutiae is not None:
        return None
    if template not in _stretched_axes:
        _stretched_axes[template] = find_stretched_axis(template.texture.cells, template.shape, DEFAULT_PREPROCESSING)
    return _stretched_axes[template]


def _get_unstretched(template: Template) -> Template:
    """Shorten the stretched axis by two steps relative to the other. An estimated dpi has shortened both by one."""
    across = int(template.dpi > WORKING_DPI)
    return _get_rescaled(template, *((across, across - 2) if _get_stretched_axis(template) else (across - 2, across)))


def _get_rescaled(template: Template, x_steps: int, y_steps: int) -> Template:
    """Cache `_rescale_template` for the lifetime of `template`."""
    variants, key = _cache.setdefault(template, {}), (x_steps, y_steps)
    if key not in variants:
        variants[key] = _rescale_template(template, PARAMETERS.scale_step**x_steps, PARAMETERS.scale_step**y_steps)
    return variants[key]


def _rescale_template(template: Template, x_factor: float, y_factor: float) -> Template:
    """Return the template of the image enlarged by the factors, with new descriptors and no embedding."""
    result = replace(template, dpi=template.dpi / x_factor, scale_unsure=False, embedding=None)
    if x_factor != y_factor:
        minutiae = template.minutiae if template.rectified_minutiae is None else template.rectified_minutiae
        stretched = map_minutiae(minutiae, partial(scale_points, 1, y_factor / x_factor))
        result = replace(result, rectified_minutiae=stretched)
    if (texture := template.texture) is None:
        return result
    old_origin, factors = np.array([texture.top, texture.left]), np.array([y_factor, x_factor])
    top, left = origin = (old_origin * factors).astype(int)
    shape = np.ceil((old_origin + texture.cells.shape) * factors).astype(int) - origin
    y, x = ((np.indices(shape.tolist()).T + origin + 0.5) / factors - old_origin).T
    cells = _resample_cells(texture.cells, x, y, x_factor, y_factor)
    if not cells.any():
        return replace(result, texture=None)
    texture = build_texture(cells, result.get_working_minutiae().translate(-left * CELL_SIZE, -top * CELL_SIZE))
    return replace(result, texture=replace(texture, left=texture.left + int(left), top=texture.top + int(top)))


def _resample_cells(cells: Array, x: Array, y: Array, x_factor: float, y_factor: float) -> Array:
    """Return cells centred at (x, y), in units of the old cells. Each extrapolates the phase of its nearest one."""
    row, column = (np.clip(axis.astype(int), 0, size - 1) for axis, size in zip((y, x), cells.shape, strict=True))
    flow, phase, period, clarity = decode_cells(cells[row, column])
    normal_x, normal_y = np.sin(flow * (np.pi / FLOW_LEVELS)), np.cos(flow * (np.pi / FLOW_LEVELS))
    normal_offset = ((x - column - 0.5) * normal_x + (y - row - 0.5) * normal_y) * CELL_SIZE
    phase = np.rint(phase + normal_offset / RIDGE_PERIODS[period] * PHASE_LEVELS).astype(int) % PHASE_LEVELS
    wave_vectors = normal_y / y_factor + 1j * normal_x / x_factor  # in units of the old frequency
    # The clipping keeps the orientation from wrapping to 0, which would reverse the normal.
    flow = np.minimum(np.rint(np.angle(wave_vectors) * (FLOW_LEVELS / np.pi)).astype(int), FLOW_LEVELS - 1)
    period = period - np.rint(np.log(np.abs(wave_vectors)) / np.log(RIDGE_PERIODS[1] / RIDGE_PERIODS[0])).astype(int)
    return encode_cells(flow, phase, np.clip(period, 0, PERIOD_LEVELS - 1), clarity)
