"""Grouping the pads of a page into prints, and numbering them by the layout of a ten-print card.

The standard card has the rolled fingers 1 to 5 in one row and 6 to 10 in the next. Below them are the left slap, the
left thumb, the right thumb and the right slap. Positions are in flow cells, and a pad is an array of rows of x, y.
"""

from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np

from ridgeflow.preprocessing.parameters import PreprocessingParameters
from ridgeflow.preprocessing.slap_segmentation import group_fingertips, select_largest
from ridgeflow.types.arrays import Array

_ROW_COUNT, _COLUMN_COUNT = 2, 5
# The boxes below the rolled prints: the column at which each ends, and its fingers from left to right.
_SLAP_BOXES = ((1.5, (10, 9, 8, 7)), (2.0, (6,)), (2.5, (1,)), (np.inf, (2, 3, 4, 5)))
_COLUMN_SHIFTS = (0, -0.12, 0.12, -0.25, 0.25)
_SKEW_DEGREES = (0, -3, 3, -6, 6, -10, 10)


class PagePrint(NamedTuple):
    """The flow `cells` of one print, as rows of x, y. `finger` is 0 where the layout does not determine it."""

    cells: Array
    finger: int = 0
    is_rolled: bool = False


class _Grid(NamedTuple):
    """The fractional `rows` and `columns` of the pads, on a card whose x axis is the unit vector `direction`."""

    support: float
    direction: complex
    rows: Array
    columns: Array


def split_touching_pads(pads: list[Array], parameters: PreprocessingParameters) -> list[Array]:
    """Cut each pad that is longer than a rolled print's box into equal parts."""
    parts = []
    for pad in pads:
        extents = np.ptp(pad, axis=0)
        ordered = pad[np.argsort(pad[:, extents.argmax()], kind="stable")]
        parts += np.array_split(ordered, ceil(extents.max() / parameters.max_print_extent))
    return parts


def merge_adjacent_pads(pads: list[Array], parameters: PreprocessingParameters) -> list[PagePrint]:
    """Join the pads that a crease or a smudge separates, and return the prints in reading order."""
    groups: list[Array] = []
    for pad in sorted(pads, key=len, reverse=True):
        for index, group in enumerate(groups):
            gaps = np.maximum(pad.min(axis=0) - group.max(axis=0), group.min(axis=0) - pad.max(axis=0))
            merged = np.concatenate([group, pad])
            if gaps.max() <= parameters.max_pad_gap and np.ptp(merged, axis=0).max() <= parameters.max_print_extent:
                groups[index] = merged
                break
        else:
            groups.append(pad)
    groups.sort(key=lambda cells: cells[:, 1].mean())
    centres = np.array([cells.mean(axis=0) for cells in groups])
    rows = np.cumsum(np.diff(centres[:, 1], prepend=0) > parameters.max_print_extent / 3)
    return [PagePrint(groups[index]) for index in np.lexsort((centres[:, 0], rows))]


def fit_card_layout(pads: list[Array], parameters: PreprocessingParameters) -> list[PagePrint]:
    """Assign `pads` to the boxes of a ten-print card, which may be rotated by any multiple of 90 degrees and skewed.

    Parameters
    ----------
    pads : list of int arrays, shape (cell_count, 2)
    parameters : PreprocessingParameters

    Returns
    -------
    list of PagePrint
        The rolled prints by finger, then the fingertips of the slaps and the plain thumbs. Empty for another layout.
    """
    if len(pads) < parameters.min_card_rolled_prints:
        return []
    centres, areas = np.array([pad.mean(axis=0) @ (1, 1j) for pad in pads]), np.array([len(pad) for pad in pads])
    directions = (1j**quadrant * np.exp(1j * np.radians(skew)) for quadrant, skew in product(range(4), _SKEW_DEGREES))
    grids = [grid for direction in directions if (grid := _fit_grid(centres, areas, direction, parameters))]
    if not grids:
        return []
    _, direction, rows, columns = max(grids, key=lambda grid: grid.support)

    is_rolled = rows < _ROW_COUNT - 0.5
    if np.count_nonzero(~is_rolled) < parameters.min_card_confirmations:
        return []
    fingers = np.rint(rows).clip(0) * _COLUMN_COUNT + np.rint(columns).clip(0, _COLUMN_COUNT - 1) + 1
    is_plain, prints = ~is_rolled, []
    for finger in np.unique(fingers[is_rolled]):
        largest, *others = sorted(np.flatnonzero(is_rolled & (fingers == finger)), key=lambda index: -areas[index])
        cells = pads[largest]
        for index in others:  # a fingertip of a slap may reach into the box above it
            merged = np.concatenate([cells, pads[index]])
            if np.ptp(merged, axis=0).max() <= parameters.card_row_pitch:
                cells = merged
            else:
                is_plain[index] = rows[index] > _ROW_COUNT - 1
        prints.append(PagePrint(cells, int(finger), True))
    plain_pads = [pads[index] for index in np.flatnonzero(is_plain)]
    # The columns were fitted to the rolled prints, which may all lie to one side of their boxes.
    options = [_number_slaps(plain_pads, columns[is_plain] + shift, direction, parameters) for shift in _COLUMN_SHIFTS]
    return prints + max(options, key=_rate_numbering)


def _rate_numbering(prints: list[PagePrint]) -> tuple[int, int]:
    """Return the count and the area of the numbered prints. A phalanx that passes for a thumb is smaller than one."""
    areas = [len(found.cells) for found in prints if found.finger]
    return len(areas), sum(areas)


def _number_slaps(
    pads: list[Array], columns: Array, direction: complex, parameters: PreprocessingParameters
) -> list[PagePrint]:
    """Return the fingertips in the boxes below the rolled prints. Those of an incomplete slap get no number."""
    to_card = np.array([[direction.real, -direction.imag], [direction.imag, direction.real]])
    boxes = np.searchsorted([last_column for last_column, _ in _SLAP_BOXES], columns)
    prints = []
    for box, (_, fingers) in enumerate(_SLAP_BOXES):
        box_pads = [pads[index] @ to_card for index in np.flatnonzero(boxes == box)]
        fingertips = select_largest(group_fingertips(box_pads, parameters), len(fingers))
        is_complete = len(fingertips) == len(fingers)
        for index, cells in enumerate(fingertips):
            prints.append(PagePrint(np.rint(cells @ to_card.T).astype(int), fingers[index] if is_complete else 0))
    return prints


def _fit_grid(centres: Array, areas: Array, direction: complex, parameters: PreprocessingParameters) -> _Grid | None:
    """Fit two rows of five to the topmost pads. The support is their area, weighted by how central they lie."""
    x, y = (centres / direction).real, (centres / direction).imag
    row_pitch = parameters.card_row_pitch
    y = y - np.median(y[y < y.min() + row_pitch / 2])
    is_second_row = np.abs(y - row_pitch) < row_pitch / 2
    if not is_second_row.any():
        return None
    rows = y / np.median(y[is_second_row])
    is_rolled = rows < _ROW_COUNT - 0.5
    column_pitch = np.ptp(x[is_rolled]) / (_COLUMN_COUNT - 1)
    if not parameters.card_column_pitches[0] <= column_pitch <= parameters.card_column_pitches[1]:
        return None
    indices = np.rint((x[is_rolled] - x[is_rolled].min()) / column_pitch)
    column_pitch, left = np.polyfit(indices, x[is_rolled], 1, w=np.sqrt(areas[is_rolled]))
    columns = (x - left) / column_pitch
    positions = (columns + 1j * rows)[is_rolled]
    if len(np.unique(positions.round())) < parameters.min_card_rolled_prints:
        return None
    support = areas[is_rolled] @ np.exp(-(np.abs(positions - positions.round()) ** 2) / (2 * 0.2**2))
    return _Grid(float(support), direction, rows, columns)
