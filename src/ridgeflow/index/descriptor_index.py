"""An approximate, pose-free index of local descriptors: inverted lists with geometric voting."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgeflow.index.base import Index, Neighbors
from ridgeflow.index.codebook import Codebook
from ridgeflow.index.segment import MAX_ROWS, SIGNATURE_BITS, DescriptorEntries, Segment, build_segment, merge_segments
from ridgeflow.index.selection import select_neighbors
from ridgeflow.index.voting import ListRequests, raise_scores
from ridgeflow.runtime.hamming import BLOCK_SIZE
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.types.arrays import Array, Floats, Mask
from ridgeflow.types.ridge_map import ANGLE_TABLE_SIZE

# A descriptor's rarity is its mean distance to this many nearest leaves. On the validation prints that predicts the
# distance within which it meets one impostor descriptor in 10,000, with a correlation of 0.9.
_RARITY_LEAF_COUNT = 16
_MIN_BRANCH_COUNT, _LISTS_PER_BRANCH = 8, 3


class DescriptorQuery(NamedTuple):
    """One probe.

    Attributes
    ----------
    hypotheses : sequence of (points, descriptors)
        The probe at each scale that it may have, with arrays as in `DescriptorEntries`. The best score counts.
    list_count : int
        The number of lists that each descriptor is compared with.
    margin : float
        An entry matches a descriptor if their distance is below the descriptor's rarity plus this, in bits of 128.
    """

    hypotheses: Sequence[tuple[Array, Array]]
    list_count: int
    margin: float


class DescriptorIndex(Index[DescriptorEntries, DescriptorQuery]):
    """Ranks rows by the support of their best alignment. A row's distance depends on no other row.

    Parameters
    ----------
    codebook : Codebook
    segments : sequence of Segment
        The initial rows. They are neither copied nor written to, so they may be memory-mapped.
    """

    def __init__(self, codebook: Codebook, segments: Sequence[Segment] = ()) -> None:
        self._codebook, self._segments = codebook, list(segments)
        self._removed = np.zeros(sum(segment.row_count for segment in segments), bool)

    def __len__(self) -> int:
        return len(self._removed) - int(np.count_nonzero(self._removed))

    def add(self, entries: DescriptorEntries) -> None:
        point_starts = np.append(0, entries.counts.cumsum())
        for start in range(0, len(entries.counts), MAX_ROWS):
            counts = entries.counts[start : start + MAX_ROWS]
            points = slice(point_starts[start], point_starts[start + len(counts)])
            part = DescriptorEntries(counts, entries.points[points], entries.descriptors[points])
            segment = build_segment(self._codebook, part)
            while self._segments and self._segments[-1].row_count <= min(
                segment.row_count, MAX_ROWS - segment.row_count
            ):
                segment = merge_segments([self._segments.pop(), segment])
            self._segments.append(segment)
        self._removed = np.pad(self._removed, (0, len(entries.counts)))

    def remove(self, rows: Array) -> None:
        self._removed[rows] = True

    def search(
        self, queries: Sequence[DescriptorQuery], depths: Sequence[int], masks: Sequence[Mask | None] | None = None
    ) -> list[Neighbors]:
        results = []
        for query, depth, mask in zip(queries, depths, masks or [None] * len(queries), strict=True):
            allowed = ~self._removed if mask is None else mask & ~self._removed
            results.append(select_neighbors(convert_to_distances(self.compute_scores(query, allowed)), depth, allowed))
        return results

    def compute_scores(self, query: DescriptorQuery, allowed: Mask) -> Floats:
        """Return the votes for each element of `allowed`, on all cores. They are valid where that is true."""
        hypotheses = [_plan_requests(self._codebook, query, *hypothesis) for hypothesis in query.hypotheses]
        scores = np.zeros(len(allowed), np.float32)

        def score_segment(task: tuple[int, Segment]) -> None:
            rows = slice(task[0], task[0] + task[1].row_count)
            for requests in hypotheses if allowed[rows].any() else ():
                raise_scores(task[1], requests, scores[rows])

        starts = np.cumsum([0, *(segment.row_count for segment in self._segments)]).tolist()
        tasks = list(zip(starts, self._segments, strict=False))
        deque((parallel_map if len(tasks) > 1 else map)(score_segment, tasks), maxlen=0)
        return scores


def convert_to_distances(scores: Floats) -> Floats:
    """Overwrite `scores`, which are not negative, with positive distances in the reverse order, and return them."""
    scores += 1
    return np.reciprocal(scores, out=scores)


def _plan_requests(codebook: Codebook, query: DescriptorQuery, points: Array, descriptors: Array) -> ListRequests:
    descriptors = np.array(descriptors, np.uint64).reshape(-1, 2)
    list_count = max(query.list_count, _RARITY_LEAF_COUNT)
    branch_count = min(max(_MIN_BRANCH_COUNT, list_count // _LISTS_PER_BRANCH), BLOCK_SIZE)
    lists, distances = codebook.find_nearest_lists(descriptors, branch_count, list_count)
    limits = (distances[:, :_RARITY_LEAF_COUNT].mean(axis=1) + query.margin) * (SIGNATURE_BITS / 128)
    lists = lists[:, : query.list_count].ravel()
    order = np.argsort(lists.astype(np.uint16), kind="stable")  # a list that several points request stays in the cache
    angles = np.rint(points[:, 2] * (ANGLE_TABLE_SIZE / (2 * np.pi))).astype(np.int64)
    point_indices = (order // query.list_count).astype(np.int32)
    return ListRequests(
        lists[order], point_indices, descriptors, np.rint(limits).astype(np.int64), points[:, :2].copy(), angles
    )
