"""The search cascade: indexes, prescreen, full comparison, reranking. Each stage passes on a bounded number.

Every cut is made in the merged lists of all shards, by keys that do not depend on where a print is stored, so the
candidates are the same for any number of shards.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ridgeflow.gallery.results import Candidate, RetrievedPrint, SearchResult
from ridgeflow.gallery.search import ranking, stages
from ridgeflow.gallery.search.filters import format_cursor
from ridgeflow.gallery.search.queries import get_probe_depth
from ridgeflow.gallery.search.ranking import ClassRanking
from ridgeflow.gallery.search.stages import ShardStatistics
from ridgeflow.gallery.search.veto import apply_veto, find_cohort_threshold
from ridgeflow.gallery.search_session import SearchProbe
from ridgeflow.gallery.shards import ShardBroadcaster
from ridgeflow.gallery.storage.index_segments import PrintClass
from ridgeflow.index import depth_policy
from ridgeflow.index.depth_policy import RankRange
from ridgeflow.index.parameters import SEARCH_PARAMETERS
from ridgeflow.matching.version import get_matcher_version
from ridgeflow.scoring.thresholds import DEFAULT_FALSE_HIT_RATE, compute_hit_threshold
from ridgeflow.types.template import Template


class SearchOptions(NamedTuple):
    """The arguments of one search, as in `Gallery.search`.

    `on_statistics` is called with the state of the shards. `by_subject` gives one candidate for each subject instead
    of one for each finger.
    """

    top: int
    exhaustive: bool
    false_hit_rate: float
    on_statistics: Callable[[Sequence[ShardStatistics]], None]
    stop_at_hit: bool = False
    by_subject: bool = False


def search_probes(
    broadcast: ShardBroadcaster, probes: Sequence[SearchProbe], options: SearchOptions
) -> list[SearchResult]:
    """Run the cascade for each of `probes`. `broadcast` runs a stage on the snapshot of every shard."""
    top, by_subject, results = options.top, options.by_subject, []

    # 1. Filter and count the prints. The hit threshold depends on the size of the whole gallery.
    statistics = broadcast(stages.filter_prints, probes)
    options.on_statistics(statistics)
    print_count = sum(shard.print_count for shard in statistics)
    threshold = compute_hit_threshold(print_count, options.false_hit_rate)
    cursor = format_cursor([shard.last_print_id for shard in statistics])

    # 2. Rank them with the indexes, and cut the ranking at each probe's depth.
    for probe_index, rank_ranges in enumerate(_select_rank_ranges(broadcast, probes, options, statistics)):
        candidates: list[Candidate] = []
        template, compared_count, cohort_threshold = probes[probe_index].template, 0, None
        is_dense = template.matching_mode == "dense"
        kept = max(top, SEARCH_PARAMETERS.rerank_count if is_dense else SEARCH_PARAMETERS.cohort_size)
        for rank_range in rank_ranges:  # a single range, unless `stop_at_hit`
            # 3. Prescreen the prints within the cut, and keep a shortlist.
            length = depth_policy.get_shortlist_length(template, rank_range.print_count, top)
            shard_shortlists = broadcast(stages.prescreen_prints, probe_index, rank_range, length, by_subject)
            shortlist = stages.select_shortlist(heapq.merge(*shard_shortlists), length, by_subject)

            # 4. Compare the shortlist in full, and keep the best candidates.
            shard_candidates = broadcast(stages.compare_shortlist, probe_index, shortlist, kept, threshold, by_subject)
            best = stages.select_top_candidates(chain(*shard_candidates), kept, by_subject)
            compared_count += rank_range.print_count

            # 5. Rerank them, and check the hits against the probe's other scores.
            reranked = stages.rerank_candidates(template, best, threshold)
            candidates = stages.select_top_candidates(chain(candidates, reranked), kept, by_subject)
            cohort_threshold = find_cohort_threshold(candidates, print_count, options.false_hit_rate)
            if candidates and apply_veto(candidates[0], cohort_threshold).hit:
                break
        candidates = [apply_veto(candidate, cohort_threshold) for candidate in candidates[:top]]
        counts, version = (compared_count, print_count), get_matcher_version()
        results.append(SearchResult(candidates, *counts, threshold, cursor, version, None, cohort_threshold))
    return results


def retrieve_prints(
    broadcast: ShardBroadcaster, probe: Template, penetration: float, prescreen: bool
) -> list[RetrievedPrint]:
    """Return the first fraction `penetration` of the gallery in the order of the embedding index.

    With `prescreen`, the prints within the depth of a search come first, in the order of their prescreen scores.
    """
    probes = [SearchProbe(probe)]
    statistics = broadcast(stages.filter_prints, probes)
    if not (count := depth_policy.get_retrieval_count(penetration, sum(shard.print_count for shard in statistics))):
        return []
    options = SearchOptions(1, False, DEFAULT_FALSE_HIT_RATE, lambda _: None)
    rank_ranges = next(_select_rank_ranges(broadcast, probes, options, statistics)) if prescreen else []
    shard_lists = broadcast(stages.list_ranked_prints, rank_ranges[0] if rank_ranges else None, count)
    merged = heapq.merge(*shard_lists, key=lambda pair: (pair[0], pair[1].distance))
    return [retrieved for _, retrieved in islice(merged, count)]


def _select_rank_ranges(
    broadcast: ShardBroadcaster,
    probes: Sequence[SearchProbe],
    options: SearchOptions,
    statistics: Sequence[ShardStatistics],
) -> Iterator[list[RankRange]]:
    """Yield each probe's non-empty ranges to prescreen. Lazy, as a shard keeps the rankings of one batch at a time."""
    print_count = sum(shard.print_count for shard in statistics)
    eligible_counts = [sum(counts) for counts in zip(*(shard.eligible_counts for shard in statistics), strict=True)]
    for start in range(0, len(probes), SEARCH_PARAMETERS.probe_batch_size):
        batch = range(len(probes))[start : start + SEARCH_PARAMETERS.probe_batch_size]
        depths = {index: _get_class_depths(probes[index].template, print_count, options) for index in batch}
        # A probe whose depth covers all its eligible prints needs no ranking.
        ranked = [index for index in batch if options.stop_at_hit or min(depths[index]) < eligible_counts[index]]
        # One print beyond the depth shows whether there is a tie across the cut.
        requested = [[depth + 1 for depth in depths[index]] for index in ranked]
        replies = broadcast(ranking.rank_prints, ranked, requested) if ranked else []
        rankings = dict(zip(ranked, zip(*replies, strict=True), strict=True))
        for index in batch:
            if index in rankings:
                rank_ranges = _cut_rankings(rankings[index], depths[index], print_count, options)
            else:
                rank_ranges = [RankRange(eligible_counts[index])]
            yield [rank_range for rank_range in rank_ranges if rank_range.print_count]


def _get_class_depths(probe: Template, print_count: int, options: SearchOptions) -> list[int]:
    """Return the depth for each `PrintClass`, if the gallery held no other."""
    return [
        print_count if options.exhaustive else max(get_probe_depth(probe, print_count, print_class), options.top)
        for print_class in PrintClass
    ]


def _cut_rankings(
    shard_rankings: Sequence[Sequence[ClassRanking]], depths: Sequence[int], print_count: int, options: SearchOptions
) -> list[RankRange]:
    """Divide the depth among the classes by their sizes, and cut the merged ranking of each."""
    class_rankings = list(zip(*shard_rankings, strict=True))
    counts = [sum(shard.eligible_count for shard in shards) for shards in class_rankings]
    depths = [
        max(depth_policy.get_class_depth(depth, count / sum(counts)), options.top) if count else 0
        for depth, count in zip(depths, counts, strict=True)
    ]
    cuts = depth_policy.get_incremental_depths(max(depths), print_count) if options.stop_at_hit else [max(depths)]
    distances = [[shard.distances for shard in shards] for shards in class_rankings]
    return depth_policy.split_rankings(distances, [[min(cut, depth) for depth in depths] for cut in cuts])
