"""The retrieval features of many prints, one row each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgeflow.baselines.jiang2006.orientation_vector import (
    ELEMENT_COUNT,
    INVALID_ELEMENT,
    OrientationVector,
    compute_template_vector,
)
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels
from ridgeflow.types.pose import MIN_POSE_RELIABILITY
from ridgeflow.types.template import Template

BIN_HALF_WIDTH = np.float32(1)  # pixels; the paper's bin of ridge distances is 2 wide


def compute_retrieval_vector(template: Template) -> OrientationVector | None:
    """Return `compute_template_vector`, with reliability 0 for a latent, which shows too little flow to be ranked."""
    vector = compute_template_vector(template)
    # A scan is matched densely if its ridge map is poor, which says nothing about a stored vector.
    is_sampled = template.orientation_elements is None
    if vector is None or not (template.matching_mode == "dense" if is_sampled else template.kind == "mark"):
        return vector
    return replace(vector, reference=vector.reference._replace(reliability=0))


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """The orientation vectors of n prints, as arrays.

    Attributes
    ----------
    elements : uint8 ndarray of shape (n, ELEMENT_COUNT)
    ridge_distances : float32 ndarray of shape (n,)
        Pixels at 500 dpi; 0 or NaN if unknown.
    reliabilities : float32 ndarray of shape (n,)
        Of the reference points, from 0 to 1.
    vacant : bool ndarray of shape (n,)
        The rows that hold no print.
    """

    elements: Pixels
    ridge_distances: Floats
    reliabilities: Floats
    vacant: Mask

    @classmethod
    def allocate(cls, vacant: Mask) -> FeatureTable:
        """Create a table without features, with one row for each value of `vacant`."""
        elements = np.full((len(vacant), ELEMENT_COUNT), INVALID_ELEMENT, np.uint8)
        return cls(elements, np.zeros(len(vacant), np.float32), np.zeros(len(vacant), np.float32), vacant.copy())

    @classmethod
    def from_vectors(cls, vectors: Sequence[OrientationVector | None]) -> FeatureTable:
        """Create a table with one row for each of `vectors`. None gives a rejected row."""
        table = cls.allocate(np.zeros(len(vectors), bool))
        for row, vector in enumerate(vectors):
            if vector is not None:
                table.elements[row], table.ridge_distances[row] = vector.elements, vector.ridge_distance
                table.reliabilities[row] = vector.reference.reliability
        return table

    def copy_rows(self, rows: Array, source: FeatureTable, source_rows: Array | slice) -> None:
        """Fill `rows` of a table that has not been searched yet with `source_rows` of `source`."""
        self.elements[rows] = source.elements[source_rows]
        self.ridge_distances[rows] = source.ridge_distances[source_rows]
        self.reliabilities[rows] = source.reliabilities[source_rows]

    @cached_property
    def rejected(self) -> Mask:
        """Which rows hold a print with an unreliable reference point (Jiang 2006, section VI)."""
        return np.asarray(~(self.reliabilities >= MIN_POSE_RELIABILITY) & ~self.vacant)

    @cached_property
    def reliable_rows(self) -> Array:
        """The rows that are neither rejected nor vacant."""
        return np.flatnonzero(~(self.rejected | self.vacant))

    def sample_elements(self, max_count: int) -> Pixels:
        """Return the elements of up to `max_count` reliable rows, evenly spaced."""
        rows = self.reliable_rows
        count = min(max_count, len(rows))
        return np.asarray(self.elements[rows[np.arange(count) * len(rows) // max(count, 1)]])

    def find_rows_in_bin(self, ridge_distance: float) -> Array:
        """Find, by bisection, the reliable rows whose ridge distance is in this one's bin or unknown (section IV-A)."""
        if not ridge_distance > 0:
            return self.reliable_rows
        rows, keys = self._sorted_by_ridge_distance
        low, high = _get_bin_bounds(ridge_distance)
        unknown_count, stop = np.searchsorted(keys, np.array([0, high], np.float32), "right")
        return np.concatenate([rows[:unknown_count], rows[max(unknown_count, np.searchsorted(keys, low)) : stop]])

    def is_outside_bin(self, ridge_distance: float, rows: Array | slice) -> Mask:
        """Return which of `rows` are known to have a ridge distance outside the bin of `ridge_distance`."""
        distances, (low, high) = self.ridge_distances[rows], _get_bin_bounds(ridge_distance)
        return np.asarray(((distances < low) | (distances > high)) & (distances > 0) & (ridge_distance > 0))

    @cached_property
    def _sorted_by_ridge_distance(self) -> tuple[Array, Floats]:
        keys = np.nan_to_num(self.ridge_distances[self.reliable_rows])
        order = np.argsort(keys)
        return self.reliable_rows[order], keys[order]


def _get_bin_bounds(ridge_distance: float) -> tuple[np.float32, np.float32]:
    return np.float32(ridge_distance) - BIN_HALF_WIDTH, np.float32(ridge_distance) + BIN_HALF_WIDTH
