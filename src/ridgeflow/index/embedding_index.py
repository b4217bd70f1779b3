"""An exact index of the prints' fixed-length embeddings: one masked Hamming scan serves a batch of probes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgeflow.index.base import Index, Neighbors
from ridgeflow.index.selection import select_neighbors
from ridgeflow.runtime.jit import kernel
from ridgeflow.runtime.simd import popcount, prefetch
from ridgeflow.runtime.thread_pool import parallel_slices
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels
from ridgeflow.types.embedding import EMBEDDING_BYTES, MAX_ZONE_WEIGHT, ZONE_BITS, ZONE_COUNT, ZONE_WEIGHTS_OFFSET

NO_EMBEDDING_DISTANCE = -1.0  # the distance to a row of zeros
# A zone counts in favor of a pair if fewer bits than this differ. That is well below chance, so two prints that share
# many zones and agree in none rank after two that share few. Training uses this constant and the next.
NEUTRAL_BITS = 50
PRIOR_ZONES = 0.85  # full zones added to every pair's overlap, so that a tiny overlap cannot rank first
# A row with an unreliable pose gets a discount of up to one standard deviation of the impostor distances. On the
# validation prints that halves the mates that rank beyond the depth.
MAX_POSE_DISCOUNT = np.float32(0.02)
_FULL_DISCOUNT_RELIABILITY, _NO_DISCOUNT_RELIABILITY = 0.7, 0.92

_BLOCK_ROWS = 64  # rows that stay in the L1 cache while every query is compared with them
_PREFETCHED_ROWS = 16
_ROWS_PER_TASK = 8192


class EmbeddingEntries(NamedTuple):
    """`embeddings` is `uint8[n, EMBEDDING_BYTES]`, zero for a print without one; `pose_reliabilities` `float32[n]`."""

    embeddings: Pixels
    pose_reliabilities: Floats


class EmbeddingIndex(Index[EmbeddingEntries, Pixels | None]):
    """Ranks rows by `compute_embedding_distances`. A query of None leaves every row unranked.

    Parameters
    ----------
    entries : EmbeddingEntries
        The initial rows. They are neither copied nor written to, so they may be a gallery's memory-mapped columns.
    removed : bool ndarray of shape (n,), optional
        The initial rows that hold no print.
    """

    def __init__(self, entries: EmbeddingEntries, removed: Mask | None = None) -> None:
        self._entries = entries
        self._removed = np.zeros(len(entries.embeddings), bool) if removed is None else removed

    def __len__(self) -> int:
        return len(self._removed) - int(np.count_nonzero(self._removed))

    def add(self, entries: EmbeddingEntries) -> None:
        self._entries = EmbeddingEntries(
            np.concatenate([self._entries.embeddings, entries.embeddings]),
            np.concatenate([self._entries.pose_reliabilities, entries.pose_reliabilities]),
        )
        self._removed = np.pad(self._removed, (0, len(entries.embeddings)))

    def remove(self, rows: Array) -> None:
        self._removed = self._removed.copy()
        self._removed[rows] = True

    def search(
        self, queries: Sequence[Pixels | None], depths: Sequence[int], masks: Sequence[Mask | None] | None = None
    ) -> list[Neighbors]:
        embedded = [query for query in queries if query is not None]
        scanned = iter(compute_embedding_distances(embedded, *self._entries) if embedded else ())
        row_count, results = len(self._removed), []
        for query, depth, mask in zip(queries, depths, masks or [None] * len(queries), strict=True):
            distances = np.full(row_count, NO_EMBEDDING_DISTANCE, np.float32) if query is None else next(scanned)
            results.append(
                select_neighbors(distances, depth, ~self._removed if mask is None else mask & ~self._removed)
            )
        return results


def compute_embedding_distances(
    queries: Sequence[Pixels], embeddings: Pixels, pose_reliabilities: Floats | None = None, rows: Array | None = None
) -> Floats:
    """Compute the distance from each query to each row, over the zones that both prints show, on all cores.

    Parameters
    ----------
    queries : sequence of uint8 ndarray of shape (hypothesis_count, EMBEDDING_BYTES)
        One embedding for each pose hypothesis of a probe. The smallest distance counts.
    embeddings : uint8 ndarray of shape (row_count, EMBEDDING_BYTES)
    pose_reliabilities : float32 ndarray of shape (row_count,), optional
        From 0 to 1; by default 1.
    rows : int ndarray, optional
        The rows to measure, which must be in range; by default all.

    Returns
    -------
    float32 ndarray of shape (len(queries), len(rows))
        Above 0, and about 0.5 for impostors; `NO_EMBEDDING_DISTANCE` for a row of zeros.
    """
    hypotheses = np.concatenate(queries)
    query_indices = np.repeat(np.arange(len(queries)), [len(query) for query in queries])
    words, weights = hypotheses.view(np.uint64), hypotheses[:, ZONE_WEIGHTS_OFFSET:].astype(np.uint32)
    row_bytes = np.ascontiguousarray(embeddings).view()
    row_bytes.flags.writeable = False  # one compiled signature for arrays and read-only maps
    row_words, row_count = row_bytes.view(np.uint64), len(row_bytes)
    selected = np.arange(row_count) if rows is None else np.asarray(rows, np.int64)
    distances = np.empty((len(queries), len(selected)), np.float32)
    reliabilities = np.broadcast_to(np.float32(1) if pose_reliabilities is None else pose_reliabilities, row_count)

    def scan_slice(part: slice) -> None:
        arrays = words, weights, query_indices, row_words, row_bytes, reliabilities[selected[part]], selected
        _scan_rows(*arrays, part.start, part.stop, distances)

    parallel_slices(scan_slice, len(selected), max(_BLOCK_ROWS, _ROWS_PER_TASK // len(hypotheses)))
    return distances


@kernel
def _scan_rows(
    words: Array,
    weights: Array,
    query_indices: Array,
    row_words: Array,
    row_bytes: Pixels,
    reliabilities: Floats,
    rows: Array,
    start: int,
    stop: int,
    distances: Floats,
) -> None:
    """Fill `distances[:, start:stop]` for `rows[start:stop]`, which have the `reliabilities`.

    The casts keep the sums in 32-bit vector lanes.
    """
    agreements, overlaps = np.empty(_BLOCK_ROWS, np.int32), np.empty(_BLOCK_ROWS, np.uint32)
    discounts = np.empty(_BLOCK_ROWS, np.float32)
    for block in range(start, stop, _BLOCK_ROWS):
        for offset in range(min(_BLOCK_ROWS, stop - block)):
            shortfall = _NO_DISCOUNT_RELIABILITY - reliabilities[np.uint64(block + offset - start)]
            uncertainty = shortfall * (1 / (_NO_DISCOUNT_RELIABILITY - _FULL_DISCOUNT_RELIABILITY))
            discounts[offset] = MAX_POSE_DISCOUNT * min(max(uncertainty, 0.0), 1.0)
        for hypothesis in range(len(words)):
            query_words, query_weights = words[hypothesis], weights[hypothesis]
            nearest = distances[query_indices[hypothesis], block : min(block + _BLOCK_ROWS, stop)]
            for offset in range(len(nearest)):
                row, agreement, overlap = np.uint64(rows[block + offset]), np.int32(0), np.int32(0)
                later_row = rows[min(block + offset + _PREFETCHED_ROWS, stop - 1)]
                for word in range(0, EMBEDDING_BYTES // 8 + 7, 8):  # the hardware prefetcher stops at page boundaries
                    prefetch(row_words, later_row * (EMBEDDING_BYTES // 8) + word)
                for zone in range(ZONE_COUNT):
                    bits = popcount(query_words[zone] ^ row_words[row, zone])
                    bits += popcount(query_words[ZONE_COUNT + zone] ^ row_words[row, ZONE_COUNT + zone])
                    weight = np.int32(query_weights[zone] * row_bytes[row, ZONE_WEIGHTS_OFFSET + zone])
                    agreement = np.int32(agreement + np.int32(weight * np.int32(NEUTRAL_BITS - bits)))
                    overlap = np.int32(overlap + np.int32(weight * weight))
                agreements[offset], overlaps[offset] = agreement, overlap
            is_first = hypothesis == 0 or query_indices[hypothesis] != query_indices[hypothesis - 1]
            for offset in range(len(nearest)):
                # In 64 bits, so that vector and scalar code give the same value.
                norm = np.sqrt(overlaps[offset] + PRIOR_ZONES * MAX_ZONE_WEIGHT**4)
                distance = np.float32(0.5 - agreements[offset] / (norm * (4 * ZONE_BITS)) - discounts[offset])
                nearest[offset] = distance if is_first else min(distance, nearest[offset])
            for offset in range(len(nearest)):
                if overlaps[offset] == 0:
                    weight_bits = np.uint64(0)
                    for word in range(2 * ZONE_COUNT, row_words.shape[1]):
                        weight_bits |= row_words[rows[block + offset], word]
                    if not weight_bits:
                        nearest[offset] = NO_EMBEDDING_DISTANCE
