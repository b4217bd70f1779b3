from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.index.depth_policy import (
    IndexEffort,
    cut_ranking,
    get_class_depth,
    get_incremental_depths,
    get_index_depth,
    get_shortlist_length,
)
from ridgeflow.index.parameters import SearchParameters
from tests.gallery.synthetic_templates import make_template


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-1, 6), st.integers(0, 2)), max_size=30), st.integers(1, 30))
def test_cut_selects_the_same_distances_for_any_sharding(prints, depth):
    merged = np.array(sorted(distance for distance, _ in prints), np.float32)
    shards = [np.array(sorted(d for d, shard in prints if shard == index), np.float32) for index in range(3)]
    (stop,) = cut_ranking([merged], depth)
    selected = [shard[:count] for shard, count in zip(shards, cut_ranking(shards, depth), strict=True)]
    assert sorted(np.concatenate(selected)) == merged[:stop].tolist()
    assert (merged[stop:] >= 0).all()
    assert 2 * (merged[:stop] >= 0).sum() >= min(depth, (merged >= 0).sum())


def test_incremental_depths_double_up_to_the_depth():
    assert get_incremental_depths(100, 1000) == [8, 16, 32, 64, 100]
    assert get_incremental_depths(4000, 1_000_000) == [2000, 4000]
    assert get_incremental_depths(5, 1000) == [5]


def test_shortlist_length_follows_the_probe_and_is_bounded():
    partial = make_template(1)
    full = replace(partial, minutiae=partial.minutiae[np.arange(60) % 40])
    probes = full, partial, replace(partial, matching_mode="dense")
    assert [get_shortlist_length(probe, 4000, 20) for probe in probes] == [30, 70, 660]
    assert [get_shortlist_length(probe, 10**7, 20) for probe in probes] == [200, 500, 5000]
    assert [get_shortlist_length(probe, 4000, 1000) for probe in probes] == [1000, 1000, 2000]


def test_index_depth_follows_the_effort_and_the_parameters():
    effort, parameters = IndexEffort(4, 16, 2), SearchParameters(depth_fraction=0.002)
    assert [get_index_depth(effort, count) for count in (900, 10**5, 10**7, 10**9)] == [900, 4000, 40_000, 80_000]
    assert get_index_depth(effort, 10**7, parameters) == 80_000


def test_a_class_gets_its_share_of_the_depth_but_at_least_a_quarter():
    assert [get_class_depth(1000, share) for share in (1, 0.6, 0.001)] == [1000, 600, 250]
