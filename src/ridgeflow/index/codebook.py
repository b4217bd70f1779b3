"""A two-level k-majority tree of 128-bit descriptors. Each leaf is one inverted list."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from ridgeflow.runtime.hamming import BLOCK_SIZE, find_nearest_in_block, store_block_distances, transpose_descriptors
from ridgeflow.runtime.jit import kernel
from ridgeflow.types.arrays import Array

_DESCRIPTOR_BITS = 128
_FIT_ITERATIONS = 8


class Codebook:
    """Assigns descriptors, ``uint64`` arrays of shape (n, 2), to lists.

    Parameters
    ----------
    centroids : uint64 ndarray of shape (branch_count, 1 + leaves_per_branch, 2)
        Each branch's centroid, followed by those of its leaves. Both counts are multiples of `BLOCK_SIZE`.
    """

    def __init__(self, centroids: Array) -> None:
        self.centroids = centroids
        self.list_count = centroids.shape[0] * (centroids.shape[1] - 1)

    @cached_property
    def _blocks(self) -> tuple[Array, Array]:
        return transpose_descriptors(self.centroids[:, 0]), transpose_descriptors(self.centroids[:, 1:])

    def assign_lists(self, descriptors: Array) -> Array:
        """Return the list of each descriptor: the nearest leaf of its nearest branch."""
        lists = np.empty(len(descriptors), np.int32)
        _assign_lists(*self._blocks, descriptors, lists)
        return lists

    def find_nearest_lists(self, descriptors: Array, branch_count: int, list_count: int) -> tuple[Array, Array]:
        """Return the `list_count` nearest leaves of each descriptor's `branch_count` nearest branches.

        Returns
        -------
        lists, distances : int32 ndarray of shape (n, list_count)
            In ascending order of distance.
        """
        lists, distances = np.empty((2, len(descriptors), list_count), np.int32)
        _find_nearest_lists(*self._blocks, descriptors, branch_count, lists, distances)
        return lists, distances


def fit_codebook(rng: Generator, descriptors: Array, branch_count: int, leaves_per_branch: int) -> Codebook:
    """Cluster `descriptors` into branches, and those of each branch into leaves."""
    branches, labels = _cluster_descriptors(rng, descriptors, branch_count)
    centroids = np.repeat(branches[:, None], 1 + leaves_per_branch, axis=1)
    for branch in np.unique(labels):
        centroids[branch, 1:], _ = _cluster_descriptors(rng, descriptors[labels == branch], leaves_per_branch)
    return Codebook(centroids)


def _cluster_descriptors(rng: Generator, descriptors: Array, cluster_count: int) -> tuple[Array, Array]:
    """Lloyd's algorithm with bitwise majorities. Returns the centroids and the label of each descriptor."""
    centroids = descriptors[rng.choice(len(descriptors), cluster_count, replace=len(descriptors) < cluster_count)]
    for _ in range(_FIT_ITERATIONS):
        sums = _sum_signs(descriptors, _label_descriptors(transpose_descriptors(centroids), descriptors), cluster_count)
        previous_bits = np.unpackbits(centroids.view(np.uint8), axis=1, bitorder="little")  # they decide ties
        centroids = np.packbits(sums + previous_bits > 0, axis=1, bitorder="little").view("<u8")
    return centroids, _label_descriptors(transpose_descriptors(centroids), descriptors)


@kernel
def _sum_signs(descriptors: Array, labels: Array, cluster_count: int) -> Array:
    sums = np.zeros((cluster_count, _DESCRIPTOR_BITS), np.int32)
    for index in range(len(descriptors)):
        for word in range(2):
            bits, row = np.int64(descriptors[index, word]), sums[labels[index], 64 * word :]
            for bit in range(64):
                row[bit] += 2 * (bits >> bit & 1) - 1
    return sums


@kernel
def _label_descriptors(blocks: Array, descriptors: Array) -> Array:
    labels = np.empty(len(descriptors), np.int32)
    for index in range(len(descriptors)):
        labels[index] = _find_nearest(blocks, 0, len(blocks), descriptors[index, 0], descriptors[index, 1])
    return labels


@kernel
def _find_nearest(blocks: Array, first_block: int, block_count: int, low: int, high: int) -> int:
    """Return the index of the nearest descriptor, counted from `first_block`."""
    best = 1 << 60
    for block in range(block_count):
        best = min(best, find_nearest_in_block(blocks, first_block + block, low, high) + block * BLOCK_SIZE)
    return best & 0xFFFF


@kernel
def _assign_lists(branch_blocks: Array, leaf_blocks: Array, descriptors: Array, lists: Array) -> None:
    block_count = len(leaf_blocks) // (len(branch_blocks) * BLOCK_SIZE)  # of one branch
    branches = _label_descriptors(branch_blocks, descriptors)
    for index in range(len(descriptors)):
        first_block = branches[index] * block_count
        leaf = _find_nearest(leaf_blocks, first_block, block_count, descriptors[index, 0], descriptors[index, 1])
        lists[index] = first_block * BLOCK_SIZE + leaf


@kernel
def _find_nearest_lists(
    branch_blocks: Array, leaf_blocks: Array, descriptors: Array, branch_count: int, lists: Array, distances: Array
) -> None:
    block_count = len(leaf_blocks) // (len(branch_blocks) * BLOCK_SIZE)
    leaf_count = block_count * BLOCK_SIZE
    branch_distances = np.empty(len(branch_blocks) * BLOCK_SIZE, np.uint8)
    leaf_distances = np.empty(branch_count * leaf_count, np.uint8)
    branches, positions = np.empty(branch_count, np.int32), np.empty(_DESCRIPTOR_BITS + 1, np.int32)
    for index in range(len(descriptors)):
        low, high = descriptors[index, 0], descriptors[index, 1]
        for block in range(len(branch_blocks)):
            store_block_distances(branch_blocks, block, low, high, branch_distances, block * BLOCK_SIZE)
        _select_smallest(branch_distances, positions, branches)
        for block in range(branch_count * block_count):
            leaf_block = branches[block // block_count] * block_count + block % block_count
            store_block_distances(leaf_blocks, leaf_block, low, high, leaf_distances, block * BLOCK_SIZE)
        _select_smallest(leaf_distances, positions, lists[index])
        for rank in range(lists.shape[1]):
            leaf = lists[index, rank]
            distances[index, rank] = leaf_distances[leaf]
            lists[index, rank] = branches[leaf // leaf_count] * leaf_count + leaf % leaf_count


@kernel
def _select_smallest(distances: Array, positions: Array, indices: Array) -> None:
    """Fill `indices` with those of the smallest `distances`, in order: a counting sort. `positions` is scratch."""
    for distance in range(len(positions)):
        positions[distance] = 0
    for index in range(len(distances)):
        positions[distances[index]] += 1
    total = limit = 0
    while total < len(indices):
        total, positions[limit] = total + positions[limit], total
        limit += 1
    for index in range(len(distances)):
        distance = distances[index]
        if distance < limit and positions[distance] < len(indices):
            indices[positions[distance]] = index
            positions[distance] += 1
