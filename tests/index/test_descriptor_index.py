import numpy as np
import pytest

from ridgeflow.index.codebook import fit_codebook
from ridgeflow.index.descriptor_index import DescriptorIndex, DescriptorQuery
from ridgeflow.index.projection import fit_projection, project_descriptors
from ridgeflow.index.segment import DescriptorEntries, build_segment, merge_segments

PRINT_COUNT, POINT_COUNT = 300, 30


def count_differing_bits(first, second):
    return np.unpackbits((first ^ second).view(np.uint8), axis=-1).sum(axis=-1)


def slice_entries(entries, start, stop):
    points = slice(start * POINT_COUNT, stop * POINT_COUNT)
    return DescriptorEntries(entries.counts[start:stop], entries.points[points], entries.descriptors[points])


def make_query(entries, row, rotation=0.0, point_count=POINT_COUNT):
    """Return the first points of `row`, rotated and shifted, with 4 bits of each descriptor flipped."""
    _, points, descriptors = slice_entries(entries, row, row + 1)
    positions = (points[:, 0] + 1j * points[:, 1]) * np.exp(-1j * rotation) + (900 + 900j)
    moved = np.float32([positions.real, positions.imag, points[:, 2] + rotation, points[:, 3]]).T
    return DescriptorQuery([(moved[:point_count], descriptors[:point_count] ^ np.uint64(3 << 40))], 16, 2)


@pytest.fixture(scope="module")
def entries():
    rng, count = np.random.default_rng(0), PRINT_COUNT * POINT_COUNT
    points = rng.uniform(0, (400, 400, 2 * np.pi, 1), (count, 4)).astype(np.float32)
    descriptors = np.packbits(rng.normal(size=(count, 12)) @ rng.normal(size=(12, 128)) > 0, axis=1).view("<u8")
    return DescriptorEntries(np.full(PRINT_COUNT, POINT_COUNT), points, descriptors)


@pytest.fixture(scope="module")
def codebook(entries):
    return fit_codebook(np.random.default_rng(0), entries.descriptors, 64, 64)


@pytest.fixture
def index(codebook, entries):
    index = DescriptorIndex(codebook)
    index.add(entries)
    return index


def test_codebook_returns_the_nearest_leaves_in_order(codebook, entries):
    descriptors, leaves = entries.descriptors[:50], codebook.centroids[:, 1:].reshape(-1, 2)
    lists, distances = codebook.find_nearest_lists(descriptors, 64, 10)
    expected = count_differing_bits(descriptors[:, None], leaves)
    assert np.array_equal(distances, np.sort(expected)[:, :10])
    assert np.array_equal(distances, np.take_along_axis(expected, lists, axis=1))
    assert np.array_equal(codebook.assign_lists(descriptors), codebook.find_nearest_lists(descriptors, 1, 1)[0][:, 0])


@pytest.mark.parametrize("rotation", [0, 1, np.pi, 5])
def test_a_fragment_finds_its_print_at_any_pose(index, entries, rotation):
    queries = [make_query(entries, row, rotation, point_count=6) for row in range(PRINT_COUNT)]
    first_rows = np.array([neighbors.rows[0] for neighbors in index.search(queries, [1] * PRINT_COUNT)])
    assert np.mean(first_rows == np.arange(PRINT_COUNT)) >= 0.99


def test_equal_descriptors_in_another_arrangement_do_not_vote_together(index, entries):
    copied = slice_entries(entries, 7, 8)
    index.add(copied._replace(points=copied.points[::-1].copy()))
    scores = index.compute_scores(make_query(entries, 7), np.ones(PRINT_COUNT + 1, bool))
    assert scores[PRINT_COUNT] < scores[7] / 5


def test_repeated_probe_points_vote_once(index, entries):
    query, allowed = make_query(entries, 7), np.ones(PRINT_COUNT, bool)
    repeated = query._replace(hypotheses=[tuple(np.repeat(array, 3, axis=0) for array in query.hypotheses[0])])
    assert np.array_equal(index.compute_scores(repeated, allowed), index.compute_scores(query, allowed))


def test_distances_do_not_depend_on_how_the_rows_were_added(index, codebook, entries):
    incremental = DescriptorIndex(codebook)
    for start in range(0, PRINT_COUNT, 23):
        incremental.add(slice_entries(entries, start, start + 23))
    query = make_query(entries, 290)
    (expected,), (actual,) = (one.search([query], [PRINT_COUNT]) for one in (index, incremental))
    assert np.array_equal(actual, expected)


def test_removed_and_masked_rows_are_not_returned(index, entries):
    index.remove(np.array([5]))
    mask = np.arange(PRINT_COUNT) < 10
    unmasked, masked = index.search([make_query(entries, 5)] * 2, [PRINT_COUNT] * 2, [None, mask])
    assert (len(index), len(unmasked.rows), 5 in unmasked.rows) == (299, 299, False)
    assert sorted(masked.rows) == [0, 1, 2, 3, 4, 6, 7, 8, 9]


def test_the_best_hypothesis_counts(index, entries):
    query = make_query(entries, 5)._replace(hypotheses=[make_query(entries, row).hypotheses[0] for row in (5, 9)])
    assert sorted(index.search([query], [2])[0].rows) == [5, 9]


def test_a_merge_without_a_row_equals_a_segment_that_never_had_it(codebook, entries):
    parts = [build_segment(codebook, slice_entries(entries, *rows)) for rows in ((0, 100), (100, PRINT_COUNT))]
    is_kept = np.arange(PRINT_COUNT) != 150
    kept_points = is_kept.repeat(POINT_COUNT)
    remaining = DescriptorEntries(entries.counts * is_kept, *(array[kept_points] for array in entries[1:]))
    assert all(map(np.array_equal, merge_segments(parts, is_kept), build_segment(codebook, remaining)))


def test_projection_gives_the_signs_of_the_matrix_product():
    rng = np.random.default_rng(0)
    bits = rng.random((500, 256)) < 0.15
    descriptors = np.packbits(bits, axis=1, bitorder="little").view("<u8")
    weights = fit_projection(rng, descriptors)
    projected = np.unpackbits(project_descriptors(weights, descriptors).view(np.uint8), axis=1, bitorder="little")
    assert np.array_equal(projected, bits @ weights.astype(int) > 0)
    assert 0.45 < projected.mean() < 0.55
