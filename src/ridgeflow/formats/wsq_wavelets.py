"""The wavelet transform of WSQ, between an image and its 64 subbands."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array

# A node splits into top left, top right, bottom left and bottom right; a leaf, (), is a subband. Read depth first,
# the leaves are subbands 0 to 59 in the order of the file, and then 60 to 63 as one, which are never coded.
Node = tuple["Node", ...]
_ONE_LEVEL: Node = ((),) * 4
_TWO_LEVELS: Node = (_ONE_LEVEL,) * 4
_TREE: Node = (
    (((_ONE_LEVEL, (), (), ()), _ONE_LEVEL, _ONE_LEVEL, _ONE_LEVEL), _TWO_LEVELS, _TWO_LEVELS, ()),
    _ONE_LEVEL,
    _ONE_LEVEL,
    (),
)
MIN_SIDE = 32  # pixels; the tree is five splits deep


class Filters(NamedTuple):
    """The right halves of the analysis filters, from the centre out. Their lengths are both odd or both even."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    odd: bool


class _Axis(NamedTuple):
    """One axis of a node. In the second half of a split, the high-pass coefficients come first."""

    length: int
    high_first: bool = False

    def split_halves(self) -> tuple["_Axis", "_Axis"]:
        first = self.length // 2 if self.high_first else (self.length + 1) // 2
        return _Axis(first), _Axis(self.length - first, True)


def _split_quadrants(node: Node, rows: _Axis, columns: _Axis) -> Iterator[tuple[Node, _Axis, _Axis]]:
    (top, bottom), (left, right) = rows.split_halves(), columns.split_halves()
    return zip(node, (top, top, bottom, bottom), (left, right, left, right), strict=True)


@lru_cache(maxsize=64)
def get_subband_shapes(height: int, width: int) -> tuple[tuple[int, int], ...]:
    """Return the rows and columns of subbands 0 to 59, and of the uncoded remainder."""

    def list_leaf_shapes(node: Node, rows: _Axis, columns: _Axis) -> list[tuple[int, int]]:
        if not node:
            return [(rows.length, columns.length)]
        return [shape for quadrant in _split_quadrants(node, rows, columns) for shape in list_leaf_shapes(*quadrant)]

    return tuple(list_leaf_shapes(_TREE, _Axis(height), _Axis(width)))


def reconstruct_image(subbands: Iterator[Array | float], height: int, width: int, filters: Filters) -> Array:
    """Synthesize the `float32` image from `subbands`, each a constant or an array of its `get_subband_shapes`."""

    def synthesize_node(node: Node, rows: _Axis, columns: _Axis) -> Array:
        plane = np.empty((rows.length, columns.length), np.float32)
        top, left = rows.split_halves()[0].length, columns.split_halves()[0].length
        views = plane[:top, :left], plane[:top, left:], plane[top:, :left], plane[top:, left:]
        for view, quadrant in zip(views, _split_quadrants(node, rows, columns), strict=True):
            view[...] = synthesize_node(*quadrant) if quadrant[0] else next(subbands)
        for axis in rows, columns:  # whole rows are filtered at a time, which vectorises
            filtered = np.zeros(plane.shape, np.float32)
            _filter_rows(plane, *_compute_synthesis_taps(axis, filters), filtered)
            plane = np.asarray(cv2.transpose(filtered, plane.reshape(plane.shape[::-1])))
        return plane

    return synthesize_node(_TREE, _Axis(height), _Axis(width))


def decompose_image(image: Array, filters: Filters) -> list[Array]:
    """Invert `reconstruct_image` for a `float32` image and filters of odd length."""

    def analyse_node(node: Node, plane: Array, rows: _Axis, columns: _Axis) -> list[Array]:
        if not node:
            return [plane]
        for axis in rows, columns:
            filtered = np.zeros(plane.shape, np.float32)
            _filter_rows(np.ascontiguousarray(plane), *_compute_analysis_taps(axis, filters), filtered)
            plane = filtered.T
        top, left = rows.split_halves()[0].length, columns.split_halves()[0].length
        views = plane[:top, :left], plane[:top, left:], plane[top:, :left], plane[top:, left:]
        quadrants = zip(views, _split_quadrants(node, rows, columns), strict=True)
        return [subband for view, (child, *axes) in quadrants for subband in analyse_node(child, view, *axes)]

    return analyse_node(_TREE, image, _Axis(image.shape[0]), _Axis(image.shape[1]))


def _compute_analysis_taps(axis: _Axis, filters: Filters) -> tuple[Array, Array]:
    """For each coefficient along `axis`, return the indices of its samples, reflected at the ends, and the weights."""
    even, odd = np.arange(0, axis.length, 2), np.arange(1, axis.length, 2)
    centres = np.concatenate((odd, even) if axis.high_first else (even, odd))[:, None]
    radius = max(len(filters.low), len(filters.high)) - 1
    offsets, period = np.arange(-radius, radius + 1), 2 * axis.length - 2
    halves = np.array([np.pad(half, (0, radius + 1 - len(half))) for half in (filters.low, filters.high)], np.float32)
    samples = (centres + offsets) % period
    return np.minimum(samples, period - samples).astype(np.int32), halves[centres % 2, np.abs(offsets)]


@lru_cache(maxsize=256)
def _compute_synthesis_taps(axis: _Axis, filters: Filters) -> tuple[Array, Array]:
    """For each sample along `axis`, return the indices of its coefficients, reflected at the ends, and the weights."""
    length = axis.length
    radius = max(len(filters.low), len(filters.high)) // 2 + 1
    sample = np.arange(length)[:, None]
    pair = sample // 2 + np.arange(-radius, radius + 1)
    starts = (length // 2, 0) if axis.high_first else (0, (length + 1) // 2)
    sources, weights = [], []
    for is_high, analysis in enumerate((filters.high, filters.low)):  # each band uses the other's filter
        half = np.zeros(2 * radius + 3)
        half[: len(analysis)] = analysis
        half[1::2] *= -1
        if filters.odd:  # low and high coefficients lie on even and odd samples
            centre = 2 * pair + is_high
            weight = half[np.abs(sample - centre)]
            centre %= 2 * length - 2
            index = np.minimum(centre, 2 * length - 2 - centre) // 2
        else:  # both lie between two samples, and the high-pass ones are antisymmetric at the ends
            offset = sample - 2 * pair - 0.5
            weight = -half[np.abs(offset).astype(int)]
            wrapped_pair = pair % length
            index = np.minimum(wrapped_pair, length - 1 - wrapped_pair)
            if is_high:
                weight *= np.sign(offset) * np.sign(2 * wrapped_pair + 1 - length)
        sources.append(np.minimum(index + starts[is_high], length - 1))
        weights.append(weight)
    return np.hstack(sources).astype(np.int32), np.hstack(weights).astype(np.float32)


@exact_kernel
def _filter_rows(plane: Array, sources: Array, weights: Array, output: Array) -> None:
    """The ``float64`` product is exact, so every CPU rounds as one with fused multiply-add does.

    Galleries store digests of pixels that were decoded with that rounding.
    """
    for row in range(output.shape[0]):
        target = output[row]
        for tap in range(sources.shape[1]):
            weight = weights[row, tap]
            if weight != 0:
                source = plane[sources[row, tap]]
                for column in range(target.size):
                    target[column] += np.float64(weight) * source[column]
