import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.index.embedding_index import (
    MAX_POSE_DISCOUNT,
    NEUTRAL_BITS,
    NO_EMBEDDING_DISTANCE,
    PRIOR_ZONES,
    EmbeddingEntries,
    EmbeddingIndex,
    compute_embedding_distances,
)
from ridgeflow.types.embedding import EMBEDDING_BYTES, MAX_ZONE_WEIGHT, ZONE_BITS, ZONE_COUNT, ZONE_WEIGHTS_OFFSET

quick_settings = settings(max_examples=25, derandomize=True, deadline=None)


def make_embeddings(seed, count):
    embeddings = np.random.default_rng(seed).integers(0, 256, (count, EMBEDDING_BYTES), np.uint8)
    embeddings[:, ZONE_WEIGHTS_OFFSET:] %= MAX_ZONE_WEIGHT + 1
    return embeddings


def compute_reference_distance(probe, row):
    bits = (
        np.unpackbits(probe[:ZONE_WEIGHTS_OFFSET] ^ row[:ZONE_WEIGHTS_OFFSET])
        .reshape(2, ZONE_COUNT, 64)
        .sum((0, 2), dtype=int)
    )
    weights = probe[ZONE_WEIGHTS_OFFSET:] / MAX_ZONE_WEIGHT * row[ZONE_WEIGHTS_OFFSET:] / MAX_ZONE_WEIGHT
    return 0.5 - weights @ (NEUTRAL_BITS - bits) / np.sqrt(weights @ weights + PRIOR_ZONES) / (4 * ZONE_BITS)


@quick_settings
@given(st.integers(0, 1000), st.integers(0, 150), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_distance_is_the_minimum_over_pose_hypotheses(seed, row_count, hypothesis_counts):
    embeddings, probes = (
        make_embeddings(seed, row_count),
        [make_embeddings(seed + 1 + index, count) for index, count in enumerate(hypothesis_counts)],
    )
    expected = [
        [min(compute_reference_distance(hypothesis, row) for hypothesis in probe) for row in embeddings]
        for probe in probes
    ]
    assert np.allclose(compute_embedding_distances(probes, embeddings), expected, atol=1e-6)


def test_selected_rows_get_the_distances_of_a_whole_scan():
    rng = np.random.default_rng(0)
    embeddings, reliabilities = rng.integers(0, 64, (200, EMBEDDING_BYTES), np.uint8), rng.random(200, np.float32)
    embeddings[7] = 0
    arguments, rows = ([embeddings[:2]], embeddings, reliabilities), np.arange(1, 200, 2)
    assert np.array_equal(
        compute_embedding_distances(*arguments, rows), compute_embedding_distances(*arguments)[:, rows]
    )


def test_distance_does_not_depend_on_the_row_number():
    embeddings, probe = make_embeddings(1, 20_000), [make_embeddings(2, 2)]
    assert np.array_equal(
        compute_embedding_distances(probe, embeddings)[:, 13:], compute_embedding_distances(probe, embeddings[13:])
    )


def test_zone_missing_from_one_print_is_ignored():
    embeddings = make_embeddings(3, 1).repeat(2, axis=0)
    probe = embeddings[:1].copy()
    probe[0, ZONE_WEIGHTS_OFFSET] = 0
    embeddings[1, :8] ^= 255
    assert np.ptp(compute_embedding_distances([probe], embeddings)) == 0


def test_unreliable_pose_gets_a_discount():
    embeddings, reliabilities = make_embeddings(4, 1).repeat(4, axis=0), np.array([1, 0.95, 0.81, 0.3], np.float32)
    (distances,) = compute_embedding_distances([make_embeddings(5, 1)], embeddings, reliabilities)
    assert np.allclose(distances[0] - distances, MAX_POSE_DISCOUNT * np.array([0, 0, 0.5, 1]), atol=1e-6)


def test_only_a_row_of_zeros_has_a_negative_distance():
    embeddings = np.full((3, EMBEDDING_BYTES), MAX_ZONE_WEIGHT, np.uint8)
    embeddings[1], embeddings[2, ZONE_WEIGHTS_OFFSET + 1 :] = 0, 0
    disjoint_probe = embeddings[:1].copy()
    disjoint_probe[0, ZONE_WEIGHTS_OFFSET] = 0
    same, disjoint = compute_embedding_distances([embeddings[:1], disjoint_probe], embeddings, np.zeros(3, np.float32))
    assert 0 < same[0] < 0.05
    assert disjoint[1:].tolist() == pytest.approx([NO_EMBEDDING_DISTANCE, 0.5 - MAX_POSE_DISCOUNT])


@quick_settings
@given(st.integers(0, 1000), st.integers(0, 40), st.sets(st.integers(0, 39)))
def test_index_searches_the_added_rows_without_the_removed_and_masked_ones(seed, depth, removed_rows):
    embeddings, query, reliabilities = make_embeddings(seed, 40), make_embeddings(seed + 1, 2), np.ones(40, np.float32)
    embeddings[7] = 0
    index = EmbeddingIndex(EmbeddingEntries(embeddings[:25], reliabilities[:25]))
    index.add(EmbeddingEntries(embeddings[25:], reliabilities[25:]))
    index.remove(np.array(sorted(removed_rows), int))
    mask = np.arange(40) % 3 > 0
    ranked, unranked = index.search([query, None], [depth, depth], [mask, None])
    (distances,) = compute_embedding_distances([query], embeddings)
    expected = [row for row in np.argsort(distances, kind="stable") if mask[row] and row not in removed_rows]
    assert ranked.rows.tolist() == expected[: depth + (7 not in removed_rows)]
    assert np.array_equal(ranked.distances, distances[ranked.rows])
    assert (len(index), unranked.rows.tolist()) == (40 - len(removed_rows), sorted(set(range(40)) - removed_rows))


def test_removal_leaves_the_callers_mask_unchanged():
    removed = np.zeros(3, bool)
    EmbeddingIndex(EmbeddingEntries(make_embeddings(0, 3), np.ones(3, np.float32)), removed).remove(np.array([1]))
    assert not removed.any()
