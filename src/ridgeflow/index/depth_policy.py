"""How many prints each stage of a search passes to the next."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from ridgeflow.index.parameters import SEARCH_PARAMETERS, SearchParameters
from ridgeflow.types.arrays import Floats
from ridgeflow.types.template import Template


class RankRange(NamedTuple):
    """`print_count` prints to prescreen: the half-open range `[starts[c][i], stops[c][i])` of ranking c in shard i.

    Empty `starts` and `stops` select every eligible print, without a ranking.
    """

    print_count: int
    starts: Sequence[Sequence[int]] = ()
    stops: Sequence[Sequence[int]] = ()


class IndexEffort(NamedTuple):
    """How thoroughly a probe searches a descriptor index. The less it shows, the more.

    Attributes
    ----------
    depth_factor : float
        Relative to the depth of a full, clear scan.
    list_count, margin
        As in `DescriptorQuery`.
    min_embedding_votes : float, optional
        The similarity of the embeddings is added for the prints that have this many votes.
    """

    depth_factor: float
    list_count: int
    margin: float
    min_embedding_votes: float | None = None


def get_learned_effort(probe: Template, parameters: SearchParameters = SEARCH_PARAMETERS) -> IndexEffort | None:
    """Return the effort for a `probe` with a ridge map, or None if it shows too little for the index."""
    assert probe.texture is not None
    if probe.matching_mode == "dense":
        cell_count = int(np.count_nonzero(probe.texture.cells))
        if cell_count < parameters.min_dense_cell_count:
            return None
        factor, list_count = parameters.dense_depth_factor(cell_count), parameters.dense_list_count(cell_count)
        return IndexEffort(factor, round(list_count), parameters.dense_margin, min_embedding_votes=0)
    count = float(probe.minutiae.reliability.sum())
    if len(probe.minutiae) < parameters.scan_depth_factor.inputs[0]:
        return None
    factor, list_count = parameters.scan_depth_factor(count), round(parameters.scan_list_count(count))
    return IndexEffort(factor, list_count, parameters.scan_margin(count), parameters.scan_min_embedding_votes(count))


def get_geometric_effort(probe: Template, parameters: SearchParameters = SEARCH_PARAMETERS) -> IndexEffort | None:
    """Return the effort for a search by the minutiae of `probe` alone, or None if they are too few for the index."""
    count = len(probe.minutiae)
    if count < parameters.min_geometric_minutia_count:
        return None
    factor, list_count = parameters.geometric_depth_factor(count), round(parameters.geometric_list_count(count))
    return IndexEffort(factor, list_count, parameters.geometric_margin)


def get_index_depth(effort: IndexEffort, print_count: int, parameters: SearchParameters = SEARCH_PARAMETERS) -> int:
    """Return how many of the `print_count` prints of the whole gallery pass from the index to the prescreen."""
    base_depth = min(max(parameters.min_depth, parameters.depth_fraction * print_count), parameters.max_depth)
    return min(print_count, int(effort.depth_factor * base_depth))


def get_class_depth(depth: int, share: float, parameters: SearchParameters = SEARCH_PARAMETERS) -> int:
    """Return the part of `depth` for a class of prints that is the fraction `share` of the eligible ones."""
    return ceil(depth * max(share, parameters.min_class_depth_fraction))


def get_shortlist_length(
    probe: Template, prescreened_count: int, top: int, parameters: SearchParameters = SEARCH_PARAMETERS
) -> int:
    """Choose how many prints pass from the prescreen to the full comparison.

    Parameters
    ----------
    probe : Template
        The less it shows, the longer the shortlist.
    prescreened_count : int
        The number of prints that were prescreened, in all shards.
    top : int
        The number of candidates requested.
    parameters : SearchParameters

    Returns
    -------
    int
        At least `top`.
    """
    if probe.texture is None:
        is_full = len(probe.minutiae) >= parameters.min_full_print_minutia_count
    else:
        is_full = probe.quality >= parameters.min_full_print_quality
    scan_rule = parameters.full_print_shortlist if is_full else parameters.partial_print_shortlist
    rule = parameters.latent_shortlist if probe.matching_mode == "dense" else scan_rule
    length = min(rule.base_length + prescreened_count // rule.prints_per_entry, rule.max_length)
    return max(rule.top_factor * top, length)


def get_incremental_depths(depth: int, print_count: int, parameters: SearchParameters = SEARCH_PARAMETERS) -> list[int]:
    """Return doubling depths that end at `depth`, for a search of `print_count` prints that stops at a hit."""
    first = max(parameters.min_first_increment, int(parameters.first_increment_fraction * print_count))
    return [*(first << step for step in range((max(depth - 1, 0) // first).bit_length())), depth]


def get_retrieval_count(penetration: float, print_count: int) -> int:
    """Return the fraction `penetration` of `print_count`, rounded down."""
    return floor(penetration * print_count + 1e-9)  # 0.29 * 100 is just below 29


def split_rankings(rankings: Sequence[Sequence[Floats]], depths: Sequence[Sequence[int]]) -> list[RankRange]:
    """Cut several rankings in steps.

    Parameters
    ----------
    rankings : sequence
        For each ranking, the `distances` of `cut_ranking`.
    depths : sequence
        For each step, the depth of each ranking. They do not decrease from step to step.
    """
    cuts = [[[0] * len(distances) for distances in rankings]]
    cuts += [list(map(cut_ranking, rankings, step)) for step in depths]
    return [RankRange(int(np.sum(stops) - np.sum(starts)), starts, stops) for starts, stops in pairwise(cuts)]


def cut_ranking(distances: Sequence[Floats], depth: int) -> list[int]:
    """Count each shard's prints among the `depth` nearest of all shards.

    Prints that tie across the cut are all excluded, unless less than half of `depth` would remain; then they are all
    included. So the selection does not depend on which shard holds a print.

    Parameters
    ----------
    distances : sequence of float ndarray
        Each shard's ascending distances, to a depth of at least `depth + 1`. Unranked prints have a negative distance,
        and are included in addition to `depth`.
    depth : int

    Returns
    -------
    list of int
        The length of the included prefix of each array.
    """
    ranked = [shard[shard.searchsorted(shard.dtype.type(0)) :][: depth + 1] for shard in distances]
    if sum(map(len, ranked)) <= depth:
        return [len(shard) for shard in distances]
    limit = ranked[0][depth] if len(ranked) == 1 else np.partition(np.concatenate(ranked), depth)[depth]
    excludes_ties = 2 * sum(int(shard.searchsorted(limit)) for shard in ranked) >= depth
    return [int(shard.searchsorted(limit, "left" if excludes_ties else "right")) for shard in distances]
