"""A template converted to the arrays that the matcher's kernels read."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ridgeflow.extraction.descriptors import build_minutia_table, compute_descriptors, get_cell_points
from ridgeflow.matching.correspondences import DescribedPoints, transpose_learned_descriptors
from ridgeflow.matching.geometric_descriptors import compute_geometric_descriptors
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import ComparisonMode
from ridgeflow.types.ridge_map import CELL_SIZE, CLARITY_WEIGHTS, encode_cells, get_cell_clarity
from ridgeflow.types.template import Template

_MARGIN_CELLS = 4  # around the minutiae of a template without a ridge map


class Covariates(NamedTuple):
    """The properties of one print that determine how well impostors can agree with it."""

    log_minutia_count: float  # weighted by reliability
    log_area: float  # in cells, weighted by clarity
    mean_clarity: float  # from 0 to 1


class PreparedTemplate:
    """The matcher's form of `template`. Descriptor sets are computed on first use.

    Attributes
    ----------
    minutiae : ndarray of float32, shape (n, 4)
        x and y in pixels at 500 dpi from the corner of `cells`, angle in radians, and reliability.
    cells : ndarray of uint16, shape (rows, columns)
        The ridge map or, if the template has none, the convex hull of its minutiae as clarity alone.
    left, top : int
        The column and row of ``cells[0, 0]`` in the cell grid of the whole image.
    is_dense : bool
        Whether the print is matched by dense descriptors, as a latent is.
    is_latent : bool
    """

    def __init__(self, template: Template) -> None:
        self.extractor, self.texture = template.extractor, template.texture
        self.is_dense, self.is_latent = template.matching_mode == "dense", template.kind == "mark"
        self._probe_blocks: dict[ComparisonMode, Array] = {}
        minutiae = template.get_working_minutiae()
        if self.texture is None:
            self.left, self.top = (int(axis.min() // CELL_SIZE) - _MARGIN_CELLS for axis in (minutiae.x, minutiae.y))
            self.minutiae = build_minutia_table(minutiae, self.left, self.top)
            # Other systems rate minutiae on scales of their own, or not at all.
            reliability, max_reliability = self.minutiae[:, 3], self.minutiae[:, 3].max()
            self.minutiae[:, 3] = 0.5 + 0.4 * (reliability / max_reliability if max_reliability else 1)
            self.cells = _estimate_foreground(self.minutiae)
        else:
            self.left, self.top = self.texture.left, self.texture.top
            self.minutiae = build_minutia_table(minutiae, self.left, self.top)
            self.cells = self.texture.cells

    def get_probe_points(self, mode: ComparisonMode) -> DescribedPoints:
        """Return the points by which this print is matched as the probe."""
        if mode == "geometry":
            return self._geometric_points
        return self._dense_points if mode == "dense" else self._minutia_points

    def get_probe_blocks(self, mode: ComparisonMode) -> Array:
        """Return `transpose_learned_descriptors` of the probe points."""
        if mode not in self._probe_blocks:
            self._probe_blocks[mode] = transpose_learned_descriptors(self.get_probe_points(mode))
        return self._probe_blocks[mode]

    def get_reference_points(self, mode: ComparisonMode) -> DescribedPoints:
        """Return the points by which this print is matched as the reference."""
        return self._stored_points if mode == "dense" else self.get_probe_points(mode)

    @cached_property
    def covariates(self) -> Covariates:
        """The inputs of score normalization."""
        minutia_count, area, cell_count = _sum_weights(self.minutiae, self.cells.ravel())
        return Covariates(math.log(minutia_count + 3), math.log(area + 30), area / (cell_count + 1))

    @cached_property
    def _geometric_points(self) -> DescribedPoints:
        return DescribedPoints(self.minutiae, compute_geometric_descriptors(self.minutiae))

    @cached_property
    def _minutia_points(self) -> DescribedPoints:
        assert self.texture is not None
        return DescribedPoints(self.minutiae, self.texture.minutia_descriptors.ravel())

    @cached_property
    def _stored_points(self) -> DescribedPoints:
        """The minutiae, and the grid points between them."""
        assert self.texture is not None
        return self._extend_minutiae(
            get_cell_points(self.cells, self.texture.grid_cells), self.texture.grid_descriptors
        )

    @cached_property
    def _dense_points(self) -> DescribedPoints:
        """The minutiae, and the clearest cells in both directions, so that one lies near each point of a mate."""
        clarity = get_cell_clarity(self.cells.ravel())
        indices = np.argsort(3 - clarity, kind="stable")[: min(np.count_nonzero(clarity), PARAMETERS.max_dense_cells)]
        points = np.tile(get_cell_points(self.cells, indices), (2, 1))
        points[len(indices) :, 2] += np.pi
        return self._extend_minutiae(points, compute_descriptors(self.cells, self.minutiae, points))

    def _extend_minutiae(self, points: Array, descriptors: Array) -> DescribedPoints:
        """Return the minutiae followed by `points`, which get reliability 0."""
        assert self.texture is not None
        all_points = np.zeros((len(self.minutiae) + len(points), 4), np.float32)
        all_points[: len(self.minutiae)], all_points[len(self.minutiae) :, :3] = self.minutiae, points
        return DescribedPoints(all_points, np.concatenate([self.texture.minutia_descriptors, descriptors]).ravel())


_cache: WeakKeyDictionary[Template, PreparedTemplate] = WeakKeyDictionary()


def prepare_template(template: Template) -> PreparedTemplate:
    """Return the `PreparedTemplate`, cached for the lifetime of `template`, since a probe is compared many times."""
    prepared = _cache.get(template)
    if prepared is None:
        prepared = _cache[template] = PreparedTemplate(template)
    return prepared


@exact_kernel
def _sum_weights(minutiae: Array, cells: Array) -> tuple[float, float, int]:
    """Return the total reliability of the minutiae, the total clarity of the cells, and the foreground cell count."""
    reliability, clarity, cell_count = 0.0, 0.0, 0
    for index in range(len(minutiae)):
        reliability += minutiae[index, 3]
    for index in range(len(cells)):
        clarity += CLARITY_WEIGHTS[get_cell_clarity(cells[index])]
        cell_count += cells[index] != 0
    return reliability, clarity, cell_count


def _estimate_foreground(minutiae: Array) -> Array:
    """Return cells of clarity 3 inside the convex hull of the minutiae, and of clarity 2 in a border of one cell."""
    import cv2  # slow to import, and a search with stored templates does not otherwise need it

    columns, rows = (minutiae[:, :2] // CELL_SIZE).astype(np.int32).T
    hull = np.zeros((rows.max() + _MARGIN_CELLS + 1, columns.max() + _MARGIN_CELLS + 1), np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.column_stack([columns, rows])), (1,))
    clarity = hull + 2 * cv2.dilate(hull, np.ones((3, 3), np.uint8)).astype(np.int32)
    zeros = np.zeros_like(clarity)
    return encode_cells(zeros, zeros, zeros, clarity)
