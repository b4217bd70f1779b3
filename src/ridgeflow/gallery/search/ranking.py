"""Stage 2 of a search in one shard: the indexes rank each class of prints for a probe."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgeflow.gallery.search import queries
from ridgeflow.gallery.search_session import SearchProbe, ShardSearchSession
from ridgeflow.gallery.storage.index_segments import PrintClass, SlotSegment
from ridgeflow.index.base import Neighbors
from ridgeflow.index.depth_policy import IndexEffort
from ridgeflow.index.descriptor_index import DescriptorIndex, convert_to_distances
from ridgeflow.index.embedding_index import NO_EMBEDDING_DISTANCE, compute_embedding_distances
from ridgeflow.index.model import load_index_model
from ridgeflow.index.parameters import SEARCH_PARAMETERS
from ridgeflow.index.selection import select_neighbors
from ridgeflow.types.arrays import Array, Floats, Mask
from ridgeflow.types.template import Template


class ClassRanking(NamedTuple):
    """The number of eligible prints of one class, and the ascending distances of the nearest, as in `Neighbors`."""

    eligible_count: int
    distances: Floats


def rank_prints(
    session: ShardSearchSession, probe_indices: Sequence[int], depths: Sequence[Sequence[int]]
) -> list[list[ClassRanking]]:
    """Rank the eligible prints for each probe and each `PrintClass`, to the depth ``depths[probe][class]``."""
    snapshot = session.snapshot
    segments = session.store.index.get_segments(snapshot.state.generation, snapshot.columns)
    classes = np.concatenate([np.empty(0, np.uint8), *(segment.classes for segment in segments)])[
        : len(snapshot.vacant)
    ]
    session.rankings, replies = {}, []
    for probe_index, class_depths in zip(probe_indices, depths, strict=True):
        ranked = _rank_classes(session, segments, classes, session.probes[probe_index], class_depths)
        session.rankings[probe_index] = [neighbors for _, neighbors in ranked]
        replies.append([ClassRanking(count, neighbors.distances) for count, neighbors in ranked])
    return replies


def measure_embedding_distances(session: ShardSearchSession, probe: Template, slots: Array) -> Floats:
    """Return the distance from `probe` to each of `slots`; `NO_EMBEDDING_DISTANCE` where either has no embedding."""
    if not len(slots) or (query := queries.compute_query_embeddings(probe)) is None:
        return np.full(len(slots), NO_EMBEDDING_DISTANCE, np.float32)
    columns = session.snapshot.columns
    return np.asarray(compute_embedding_distances([query], columns.embeddings, columns.slots["reliability"], slots)[0])


def _rank_classes(
    session: ShardSearchSession,
    segments: Sequence[SlotSegment],
    classes: Array,
    probe: SearchProbe,
    depths: Sequence[int],
) -> list[tuple[int, Neighbors]]:
    """Return each class's eligible count and ranking. The classes that use the same index share one scan."""
    filter_mask = session.filter_masks[probe.filter]
    eligible = ~session.snapshot.vacant if filter_mask is None else filter_mask
    masks = [eligible & (classes == print_class.value) for print_class in PrintClass]
    uses_learned = [queries.uses_learned_descriptors(probe.template, print_class) for print_class in PrintClass]
    distances: dict[bool, Floats] = {}
    ranked = []
    for print_class, mask, is_learned, depth in zip(PrintClass, masks, uses_learned, depths, strict=True):
        count, effort = int(np.count_nonzero(mask)), queries.get_class_effort(probe.template, print_class)
        if not (count and effort):
            rows = np.flatnonzero(mask) if count else np.empty(0, np.int64)
            ranked.append((count, Neighbors(rows, np.full(count, -1, np.float32))))
            continue
        if is_learned not in distances:
            shared = [
                masks[other] for other in PrintClass if other >= print_class and uses_learned[other] == is_learned
            ]
            allowed = np.logical_or.reduce(shared)
            distances[is_learned] = _measure_distances(session, segments, probe.template, is_learned, effort, allowed)
        ranked.append((count, select_neighbors(distances[is_learned], depth, mask)))
    return ranked


def _measure_distances(
    session: ShardSearchSession,
    segments: Sequence[SlotSegment],
    probe: Template,
    is_learned: bool,
    effort: IndexEffort,
    allowed: Mask,
) -> Floats:
    model, query = load_index_model(), queries.build_descriptor_query(probe, is_learned, effort)
    if is_learned:
        index = DescriptorIndex(model.learned, [segment.learned for segment in segments])
    else:
        index = DescriptorIndex(model.geometric, [segment.geometric for segment in segments])
    scores = index.compute_scores(query, allowed)
    if effort.min_embedding_votes is not None:
        slots = np.flatnonzero(allowed & (scores >= effort.min_embedding_votes))
        distances = measure_embedding_distances(session, probe, slots)
        margins = np.where(distances < 0, 0, np.maximum(SEARCH_PARAMETERS.max_embedding_distance - distances, 0))
        scores[slots] += margins * SEARCH_PARAMETERS.embedding_weight
    scores += session.snapshot.tie_breakers  # less than one bit of one match
    return convert_to_distances(scores)
