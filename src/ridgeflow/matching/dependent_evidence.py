"""Agreement that is no evidence of one finger: a shared residue, surface or sensor artefact.

Such content is identical in both images under a rigid transform while the rest of them disagrees, or it is unlike a
finger: straight, without minutiae, or with regular ones. `compare` removes it from both templates and scores what
remains. Two copies of one image have no part that disagrees, so they still match.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ridgeflow.extraction.descriptors import build_texture
from ridgeflow.matching.deformation_model import RIGID
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.prepared_template import PreparedTemplate
from ridgeflow.matching.regularity import find_regular_minutiae
from ridgeflow.matching.rigid_surface import find_rigid_surface
from ridgeflow.matching.window_sums import sum_windows
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.match_features import ComparisonMode, Feature
from ridgeflow.types.minutiae import MIN_MINUTIAE
from ridgeflow.types.ridge_map import CELL_SIZE, FLOW_LEVELS, PHASE_LEVELS, decode_cells, get_cell_weights
from ridgeflow.types.template import Template

_MIN_IDENTITY_COS = math.cos(math.radians(PARAMETERS.identity_rotation_tolerance))
_MIN_COUNTERPART_COS = math.cos(math.radians(PARAMETERS.counterpart_angle))
_MAX_FLOW_DIFFERENCE = 5  # flow levels: 14 degrees
_PHASE_DIFFERENCES = np.arange(-PHASE_LEVELS, 2 * PHASE_LEVELS) * (2 * np.pi / PHASE_LEVELS)  # radians
_PHASE_COSINES = np.cos(_PHASE_DIFFERENCES)


class EvidenceMask(NamedTuple):
    """The minutiae and the cells of a `PreparedTemplate` that are dependent evidence."""

    minutiae: Mask
    cells: Mask


def find_dependent_evidence(
    probe: PreparedTemplate,
    reference: PreparedTemplate,
    mode: ComparisonMode,
    state: Array,
    pairs: Array,
    paired_fraction: float,
) -> tuple[EvidenceMask, EvidenceMask] | None:
    """Return what to remove from each print, or None if the match does not rest on dependent evidence.

    Parameters
    ----------
    probe, reference : PreparedTemplate
    mode : ComparisonMode
    state, pairs : ndarray
        The deformation model and the minutia pairs of their strongest alignment.
    paired_fraction : float
        As in `Match`.
    """
    paired = np.flatnonzero(pairs >= 0)
    is_identity = _is_identity(probe, reference, state, paired)
    if mode != "geometry":
        cells = _find_unmoved_surface(probe, reference, pairs, paired_fraction, is_identity)
        surface = find_rigid_surface(probe, reference, state, pairs)
        if surface and not _is_rest_paired(probe, pairs, surface.probe_rest):
            cells = cells[0] | surface.probe_cells, cells[1] | surface.reference_cells
        if cells[0].any() or cells[1].any():
            return _mask_cells(probe, cells[0]), _mask_cells(reference, cells[1])
    if is_identity and (masks := _find_identical_minutiae(probe, reference)):
        return masks
    if len(paired) < MIN_MINUTIAE:
        return None
    is_regular = _find_regular(probe)
    if np.count_nonzero(is_regular[paired]) < PARAMETERS.min_regular_fraction * len(paired):
        return None
    is_other_regular = _find_regular(reference)
    is_other_regular[pairs[paired[is_regular[paired]]]] = True
    return _mask_minutiae(probe, is_regular), _mask_minutiae(reference, is_other_regular)


def is_surface_overlap(features: Array) -> Mask:
    """Return for each row of `features` whether its overlap is too large to be skin and yet have so few minutiae."""
    count = features[:, Feature.PROBE_MINUTIAE_IN_OVERLAP] + features[:, Feature.REFERENCE_MINUTIAE_IN_OVERLAP]
    return _is_surface(features[:, Feature.RIDGE_OVERLAP], count)


def remove_evidence(template: Template, mask: EvidenceMask) -> Template | None:
    """Return `template` without the masked part and with new descriptors, or None if too little remains."""
    is_kept, rectified, texture = ~mask.minutiae, template.rectified_minutiae, template.texture
    if texture is None and np.count_nonzero(is_kept) < MIN_MINUTIAE:
        return None
    rest = replace(template, minutiae=template.minutiae[is_kept], rectified_minutiae=rectified and rectified[is_kept])
    if texture is None:
        return rest
    cells = texture.cells * ~mask.cells
    if not cells.any():
        return None
    minutiae = rest.get_working_minutiae().translate(-texture.left * CELL_SIZE, -texture.top * CELL_SIZE)
    ridge_image = None if texture.ridge_image is None else texture.ridge_image * ~mask.cells
    rebuilt = build_texture(cells, minutiae, ridge_image=ridge_image)
    return replace(rest, texture=replace(rebuilt, left=rebuilt.left + texture.left, top=rebuilt.top + texture.top))


def _is_identity(probe: PreparedTemplate, reference: PreparedTemplate, state: Array, paired: Array) -> bool:
    """Return whether the rigid part of the alignment is nearly the identity between the two images."""
    cos, sin, translation_x, translation_y = state[RIGID, :4].tolist()
    if cos < _MIN_IDENTITY_COS:
        return False
    height, width = probe.cells.shape
    centre = probe.minutiae[paired, :2].mean(axis=0) if len(paired) else (width * CELL_SIZE / 2, height * CELL_SIZE / 2)
    position = complex(*centre)
    mapped = position * complex(cos, sin) + complex(translation_x, translation_y)
    displacement = mapped + _get_origin(reference) - position - _get_origin(probe)
    return abs(displacement) < PARAMETERS.identity_translation_tolerance


def _find_unmoved_surface(
    probe: PreparedTemplate, reference: PreparedTemplate, pairs: Array, paired_fraction: float, is_identity: bool
) -> tuple[Mask, Mask]:
    """Return each print's cells that are identical in place or have no minutiae; none if the rest is paired."""
    empty_masks = np.zeros(probe.cells.shape, bool), np.zeros(reference.cells.shape, bool)
    may_be_surface = paired_fraction < PARAMETERS.max_surface_paired_fraction
    if not is_identity and not may_be_surface:
        return empty_masks
    # Parallel lines also match when shifted, so a shared surface does not imply the identity alignment.
    shared = _find_identical_cells(probe, reference, 1 if is_identity else PARAMETERS.min_shifted_surface_cells)
    cells = shared, _copy_to_grid(shared, probe, reference)
    # In one print alone, ridges without minutiae may be a latent in which none were marked.
    if may_be_surface and (first := _find_surface_cells(probe)).any():
        second = _find_surface_cells(reference)
        cells = (cells[0] | first, cells[1] | second) if second.any() else cells
    if not cells[0].any() and not cells[1].any():
        return empty_masks
    rest = ~cells[0] & (_copy_to_grid(reference.cells, reference, probe) > 0)
    return empty_masks if _is_rest_paired(probe, pairs, rest) else cells


def _is_rest_paired(probe: PreparedTemplate, pairs: Array, rest: Mask) -> bool:
    """Return whether most minutiae are paired in `rest`: the probe's cells that overlap but are not shared.

    Two impressions at one position of a sensor are identical in part. Elsewhere they differ only by a deformation.
    """
    is_rest = _mask_cells(probe, rest).minutiae
    weights, is_paired = probe.minutiae[is_rest, 3], pairs[np.flatnonzero(is_rest)] >= 0  # a batch pads `pairs`
    min_weight = max(PARAMETERS.min_rest_pairs, PARAMETERS.min_rest_paired_fraction * weights.sum())
    return bool(weights[is_paired].sum() >= min_weight)


def _cache_by_print(function: Callable[[PreparedTemplate], Mask]) -> Callable[[PreparedTemplate], Mask]:
    """Keep the result for the lifetime of a print, since a search checks its probe against every candidate."""
    masks: WeakKeyDictionary[PreparedTemplate, Mask] = WeakKeyDictionary()

    def get_mask(print_: PreparedTemplate) -> Mask:
        if (mask := masks.get(print_)) is None:
            mask = masks[print_] = function(print_)
        return mask.copy()

    return get_mask


@_cache_by_print
def _find_surface_cells(print_: PreparedTemplate) -> Mask:
    """Return the cells of every window that has too many clear ridges to be skin and yet have so few minutiae."""
    radius = PARAMETERS.surface_window_radius
    areas = sum_windows(get_cell_weights(print_.cells), radius)
    counts = sum_windows(_sum_per_cell(print_, print_.minutiae[:, 3]), radius)
    return np.asarray(sum_windows(_is_surface(areas, 2 * counts), radius) > 0)


def _is_surface(areas: Array, counts: Array) -> Mask:
    """`areas` are in cells, and `counts` are the minutiae of two prints in them."""
    return np.asarray((areas > PARAMETERS.min_surface_area) & (counts < PARAMETERS.max_surface_minutia_density * areas))


def _find_identical_cells(probe: PreparedTemplate, reference: PreparedTemplate, min_cell_count: int) -> Mask:
    """Correlate the ridge maps in place, on the probe's grid. Fewer than `min_cell_count` cells agree by chance."""
    first, second = probe.cells, _copy_to_grid(reference.cells, reference, probe)
    (flow, phase, _, _), (other_flow, other_phase, _, _) = decode_cells(first), decode_cells(second)
    weights, flow_difference = get_cell_weights(first) * get_cell_weights(second), np.abs(flow - other_flow)
    # The ridge normal reverses where the flow wraps around, and with it the sign of the phase.
    is_wrapped = flow_difference > FLOW_LEVELS // 2
    difference = phase - np.where(is_wrapped, -other_phase, other_phase) + PHASE_LEVELS
    agreement = weights * (np.minimum(flow_difference, FLOW_LEVELS - flow_difference) <= _MAX_FLOW_DIFFERENCE)
    total = sum_windows(weights) + 1
    correlation = sum_windows(agreement * _PHASE_COSINES.take(difference)) / total
    is_identical = (correlation > PARAMETERS.min_identical_correlation) & (weights > 0)
    if np.count_nonzero(is_identical) < min_cell_count:
        return np.zeros(first.shape, bool)

    normal = np.exp(1j * np.pi * flow / FLOW_LEVELS)
    quadrature = sum_windows(agreement * np.sin(_PHASE_DIFFERENCES.take(difference)) * normal)
    coherence = np.hypot(correlation, np.abs(quadrature) / total)
    is_shared = sum_windows(is_identical) > 0
    conflict_area = weights[(coherence < PARAMETERS.max_conflict_coherence) & ~is_shared].sum()
    min_area = max(PARAMETERS.min_conflict_area, PARAMETERS.min_conflict_fraction * weights.sum())
    return np.asarray(is_shared & (conflict_area >= min_area))


def _find_identical_minutiae(
    probe: PreparedTemplate, reference: PreparedTemplate
) -> tuple[EvidenceMask, EvidenceMask] | None:
    """The rest disagrees if the minutiae away from the identical ones have few counterparts in the other print."""
    positions = [_get_image_positions(print_) for print_ in (probe, reference)]
    distances = np.abs(positions[0][:, None] - positions[1])
    distances[np.cos(probe.minutiae[:, 2, None] - reference.minutiae[:, 2]) < _MIN_COUNTERPART_COS] = np.inf
    nearest = distances.min(axis=1, initial=np.inf), distances.min(axis=0, initial=np.inf)
    is_identical = [values < PARAMETERS.identical_minutia_distance for values in nearest]
    if np.count_nonzero(is_identical[0]) < MIN_MINUTIAE:
        return None
    for side, other in enumerate((reference, probe)):
        separations = np.abs(positions[side][:, None] - positions[side][is_identical[side]]).min(axis=1)
        is_rest = separations > PARAMETERS.min_conflict_distance
        is_rest &= _sample_cells(other.cells, positions[side] - _get_origin(other)) > 0
        has_counterpart = nearest[side][is_rest] < PARAMETERS.counterpart_distance
        if len(has_counterpart) < PARAMETERS.min_conflict_minutiae:
            return None
        if has_counterpart.mean() > PARAMETERS.max_counterpart_fraction:
            return None
    is_shared = [values < PARAMETERS.counterpart_distance for values in nearest]
    return _mask_minutiae(probe, is_shared[0]), _mask_minutiae(reference, is_shared[1])


@_cache_by_print
def _find_regular(print_: PreparedTemplate) -> Mask:
    is_regular = np.zeros(len(print_.minutiae), bool)
    find_regular_minutiae(print_.minutiae, is_regular)
    return is_regular


def _mask_cells(print_: PreparedTemplate, cells: Mask) -> EvidenceMask:
    """Return `cells` with the minutiae in them."""
    return EvidenceMask(_sample_cells(cells, _get_image_positions(print_) - _get_origin(print_)), cells)


def _mask_minutiae(print_: PreparedTemplate, minutiae: Mask) -> EvidenceMask:
    """Return `minutiae` with the cells around them."""
    return EvidenceMask(minutiae, sum_windows(_sum_per_cell(print_, minutiae)) > 0)


def _sum_per_cell(print_: PreparedTemplate, values: Array) -> Array:
    """Add `values`, one for each minutia, to the cell nearest to that minutia."""
    columns, rows = (print_.minutiae[:, :2] // CELL_SIZE).astype(int).T
    indices = np.ravel_multi_index((rows, columns), print_.cells.shape, mode="clip")
    return np.bincount(indices, values, print_.cells.size).reshape(print_.cells.shape)


def _get_origin(print_: PreparedTemplate) -> complex:
    return complex(print_.left, print_.top) * CELL_SIZE


def _get_image_positions(print_: PreparedTemplate) -> Array:
    return np.asarray(print_.minutiae[:, 0] + 1j * print_.minutiae[:, 1] + _get_origin(print_))


def _sample_cells(cells: Array, positions: Array) -> Array:
    """Return the cell at each complex position, in pixels from the corner of `cells`; 0 outside them."""
    rows, columns = (
        (axis // CELL_SIZE).astype(int).clip(-1, size) + 1
        for axis, size in zip((positions.imag, positions.real), cells.shape, strict=True)
    )
    return np.asarray(np.pad(cells, 1)[rows, columns])


def _copy_to_grid(values: Array, source: PreparedTemplate, target: PreparedTemplate) -> Array:
    """Move `values` from the cell grid of `source` to that of `target`, under the identity between their images."""
    moved, top, left = np.zeros(target.cells.shape, values.dtype), source.top - target.top, source.left - target.left
    destination, overlap = moved[max(top, 0) :, max(left, 0) :], values[max(-top, 0) :, max(-left, 0) :]
    row_count, column_count = map(min, destination.shape, overlap.shape)
    destination[:row_count, :column_count] = overlap[:row_count, :column_count]
    return moved
