"""The stages of a search in one shard. Between them, `cascade` merges the shards' lists and cuts them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgeflow.gallery import listing
from ridgeflow.gallery.results import Candidate, RetrievedPrint
from ridgeflow.gallery.search.filters import compute_filter_mask
from ridgeflow.gallery.search.queries import compute_query_embeddings
from ridgeflow.gallery.search.ranking import measure_embedding_distances
from ridgeflow.gallery.search_session import SearchProbe, ShardSearchSession
from ridgeflow.gallery.storage import tables
from ridgeflow.gallery.storage.database import make_corruption_error
from ridgeflow.gallery.storage.tables import PrintIdentity, PrintKey
from ridgeflow.index.depth_policy import RankRange
from ridgeflow.index.embedding_index import EmbeddingEntries, EmbeddingIndex
from ridgeflow.index.parameters import SEARCH_PARAMETERS
from ridgeflow.index.selection import select_nearest
from ridgeflow.matching.compare import Match, compare_all
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.prescreen import prescreen_records
from ridgeflow.matching.prescreen_record import find_malformed_records
from ridgeflow.runtime.thread_pool import parallel_slices
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.template import Template

_COMPARISONS_PER_TASK = 10  # enough to amortize waking a thread


class ShardStatistics(NamedTuple):
    """The state of one shard. `eligible_counts` has, for each probe, the number of prints that pass its filter.

    `mismatched_extractor` is the extractor of a probe if the shard holds prints of another extractor, and otherwise 0.
    """

    print_count: int
    eligible_counts: list[int]
    last_print_id: int
    has_corrupt_prints: bool
    mismatched_extractor: int


class ShortlistEntry(NamedTuple):
    """A prescreened print. Entries sort by descending prescreen score and then by identity, whatever the sharding."""

    negated_score: float
    subject: str
    finger: int
    digest: bytes
    shard_index: int
    print_id: int


def filter_prints(session: ShardSearchSession, probes: Sequence[SearchProbe]) -> ShardStatistics:
    """Stage 1: keep `probes` in `session`, apply their filters, and count the prints."""
    snapshot, last_print_id = session.snapshot, listing.get_last_print_id(session.connection)
    if not snapshot.has_valid_slots:
        raise make_corruption_error(session.store.name, "a column")
    session.probes = probes
    session.filter_masks = {
        search_filter: compute_filter_mask(snapshot, search_filter, session.shard_index, session.connection)
        for search_filter in {probe.filter for probe in probes}
    }
    eligible_counts = {
        search_filter: len(snapshot.occupied) if mask is None else int(np.count_nonzero(mask))
        for search_filter, mask in session.filter_masks.items()
    }
    extractors = {probe.template.extractor for probe in probes if probe.template.texture is not None}
    mismatched = (extractor for extractor in extractors if listing.has_other_extractor(session.connection, extractor))
    return ShardStatistics(
        print_count=snapshot.state.prints,
        eligible_counts=[eligible_counts[probe.filter] for probe in probes],
        last_print_id=last_print_id,
        has_corrupt_prints=len(snapshot.occupied) != snapshot.state.prints,
        mismatched_extractor=next(mismatched, 0),
    )


def prescreen_prints(
    session: ShardSearchSession, probe_index: int, rank_range: RankRange, length: int, by_subject: bool
) -> list[ShortlistEntry]:
    """Stage 3: prescreen this shard's part of `rank_range`, and return its shortlist as `select_shortlist` does."""
    probe = session.probes[probe_index]
    slots = _select_slots(session, probe_index, rank_range)
    scores = _compute_prescreen_scores(session, probe.template, slots)
    return select_shortlist(_iterate_by_score(session, slots, scores, length), length, by_subject)


def compare_shortlist(
    session: ShardSearchSession,
    probe_index: int,
    shortlist: Sequence[ShortlistEntry],
    top: int,
    threshold: float,
    by_subject: bool,
) -> list[Candidate]:
    """Stage 4: compare a probe in full with this shard's part of `shortlist`; return `top` candidates, not reranked."""
    entries = [entry for entry in shortlist if entry.shard_index == session.shard_index]
    templates = session.store.load_templates(session.connection, [entry.print_id for entry in entries])
    probe = session.probes[probe_index].template
    references = {
        (entry.subject, entry.finger, entry.digest): one for entry, one in zip(entries, templates, strict=True)
    }

    def compare_prints(keys: Sequence[PrintKey], guard: bool) -> dict[PrintKey, Candidate]:
        matches = compare_in_parallel(probe, [references[key] for key in keys], rerank=False, guard=guard)
        return {
            key: Candidate(*key[:2], match.score, bool(match.score >= threshold), match, references[key], key[2])
            for key, match in zip(keys, matches, strict=True)
        }

    # The guard against dependent evidence costs several comparisons, and only lowers a score. So in a long shortlist
    # it checks the best candidates, until all of those are checked.
    is_long = len(entries) > 2 * top
    candidates = compare_prints(list(references), guard=not is_long)
    unchecked = {key for key, one in candidates.items() if is_long and one.score >= PARAMETERS.min_guarded_score}
    while True:
        best = select_top_candidates(candidates.values(), top, by_subject)
        if not (keys := unchecked & {(one.subject, one.finger, one.digest) for one in best}):
            return best
        candidates |= compare_prints(list(keys), guard=True)
        unchecked -= keys


def rerank_candidates(probe: Template, candidates: Sequence[Candidate], threshold: float) -> list[Candidate]:
    """Stage 5, on the merged candidates of all shards: give each one the score that `compare` gives it."""
    pending = [candidate for candidate in candidates if not candidate.match.is_final]
    matches = compare_in_parallel(probe, [candidate.template for candidate in pending]) if pending else []
    return [candidate for candidate in candidates if candidate.match.is_final] + [
        replace(candidate, score=match.score, hit=bool(match.score >= threshold), match=match)
        for candidate, match in zip(pending, matches, strict=True)
    ]


def list_ranked_prints(
    session: ShardSearchSession, rank_range: RankRange | None, count: int
) -> list[tuple[float, RetrievedPrint]]:
    """List `count` prints for probe 0: those of `rank_range` by prescreen score, then the others by embedding.

    Each comes with its negated prescreen score, which is infinite for a print that was not prescreened.
    """
    probe = session.probes[0].template
    prescreened = _select_slots(session, 0, rank_range) if rank_range else np.empty(0, np.int64)
    distances = measure_embedding_distances(session, probe, prescreened)
    order, columns = np.argsort(distances, kind="stable"), session.snapshot.columns
    index = EmbeddingIndex(EmbeddingEntries(columns.embeddings, columns.slots["reliability"]), session.snapshot.vacant)
    index.remove(prescreened := prescreened[order])
    (others,) = index.search([compute_query_embeddings(probe)], [count])
    slots, distances = np.append(prescreened, others.rows), np.append(distances[order], others.distances)
    negated_scores = np.full(len(slots), np.inf, np.float32)
    negated_scores[: len(prescreened)] = -_compute_prescreen_scores(session, probe, prescreened)
    rows = select_nearest(negated_scores, count)
    retrieved = identify_prints(session, slots[rows], distances[rows])
    return list(zip(negated_scores[rows].tolist(), retrieved, strict=True))


def identify_prints(session: ShardSearchSession, slots: Array, distances: Floats) -> list[RetrievedPrint]:
    """Look up the subject and finger of each of `slots`, and pair them with `distances`."""
    identities = _get_identities(session, slots, verify=False)  # they are many, and none is reported as a hit
    pairs = zip(identities, distances.tolist(), strict=True)
    return [RetrievedPrint(identity.subject, identity.finger, distance) for identity, distance in pairs]


def select_shortlist(entries: Iterable[ShortlistEntry], length: int, by_subject: bool) -> list[ShortlistEntry]:
    """Keep the first `length` of the sorted `entries`, then one of each further finger up to `length` fingers.

    So many impressions of one finger cannot displace the others. With `by_subject`, subjects count instead of fingers.
    """
    shortlist: list[ShortlistEntry] = []
    seen_keys: set[tuple[str, int]] = set()
    for entry in entries:
        key = entry.subject, 0 if by_subject else entry.finger
        if len(shortlist) < length or key not in seen_keys:
            shortlist.append(entry)
            seen_keys.add(key)
        if len(seen_keys) == length:
            break
    return shortlist


def select_top_candidates(candidates: Iterable[Candidate], top: int, by_subject: bool) -> list[Candidate]:
    """Keep the best candidate of each finger, or with `by_subject` of each subject, and return the best `top`."""
    best_by_key: dict[tuple[str, int], Candidate] = {}
    for candidate in sorted(candidates, key=lambda item: (-item.score, item.subject, item.finger, item.digest)):
        best_by_key.setdefault((candidate.subject, 0 if by_subject else candidate.finger), candidate)
    return list(best_by_key.values())[:top]


def compare_in_parallel(
    probe: Template, references: list[Template], rerank: bool = True, guard: bool = True
) -> list[Match]:
    """Run `compare_all` on all cores."""
    matches_by_start: dict[int, list[Match]] = {}

    def compare_slice(indices: slice) -> None:
        matches_by_start[indices.start] = compare_all(probe, references[indices], rerank, guard)

    parallel_slices(compare_slice, len(references), _COMPARISONS_PER_TASK)
    return [match for start in sorted(matches_by_start) for match in matches_by_start[start]]


def _select_slots(session: ShardSearchSession, probe_index: int, rank_range: RankRange) -> Array:
    """Return this shard's slots within `rank_range`, ascending, for sequential memory access."""
    if not rank_range.stops:
        mask = session.filter_masks[session.probes[probe_index].filter]
        return session.snapshot.occupied if mask is None else np.flatnonzero(mask)
    shard, ranges = session.shard_index, zip(session.rankings[probe_index], *rank_range[1:], strict=True)
    return np.sort(np.concatenate([ranking.rows[starts[shard] : stops[shard]] for ranking, starts, stops in ranges]))


def _compute_prescreen_scores(session: ShardSearchSession, probe: Template, slots: Array) -> Floats:
    if not len(slots):
        return np.empty(0, np.float32)
    slot_table, words = session.snapshot.columns.slots, session.snapshot.columns.words
    starts = slot_table["start"][slots]
    if starts.view(np.uint64).max() >= len(words):
        raise make_corruption_error(session.store.name, "a column")
    scores = prescreen_records(probe, words, starts)
    scores[find_malformed_records(words, starts, slot_table["length"][slots])] = np.inf  # the full comparison decides
    return scores


def _iterate_by_score(
    session: ShardSearchSession, slots: Array, scores: Floats, first_batch_size: int
) -> Iterator[ShortlistEntry]:
    """Yield the entries of `slots` in sorted order. Identities are looked up lazily, in batches of growing size."""
    negated_scores, yielded_count = -scores, 0
    while yielded_count < len(slots):
        depth = min(4 * yielded_count or first_batch_size, len(slots))
        limit = np.partition(negated_scores, depth - 1)[depth - 1]
        rows = np.flatnonzero(negated_scores <= limit)  # includes all that tie with the last
        order = np.argsort(negated_scores[rows], kind="stable")
        rows = rows[order[yielded_count : depth + SEARCH_PARAMETERS.max_sorted_ties]]
        pairs = zip(negated_scores[rows].tolist(), _get_identities(session, slots[rows], verify=True), strict=True)
        yield from sorted(
            ShortlistEntry(key, identity.subject, identity.finger, identity.digest, session.shard_index, identity.id)
            for key, identity in pairs
        )
        yielded_count += len(rows) or len(slots)


def _get_identities(session: ShardSearchSession, slots: Array, verify: bool) -> list[PrintIdentity]:
    try:
        return tables.get_identities(session.connection, session.snapshot.columns.slots["id"][slots].tolist(), verify)
    except KeyError as error:
        raise make_corruption_error(session.store.name, "a name or a column") from error
