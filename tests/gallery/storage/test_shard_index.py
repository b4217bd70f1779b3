import errno
import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.gallery.results import CheckResult
from ridgeflow.gallery.storage import index_files, shard_index
from ridgeflow.index import descriptor_index
from tests.gallery.synthetic_templates import describe_result, make_described_template, set_index_depth

PROBE_FINGERS = 3, 70, 85, 98


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr(shard_index, "SEGMENT_SIZES", (64, 16, 4))
    set_index_depth(monkeypatch, 6)


@pytest.fixture
def indexed_gallery(gallery):
    """99 prints, in files of 64, 16 and 16 and with 3 in memory."""
    for start in range(0, 99, 11):
        add_fingers(gallery, range(start, start + 11))
    return gallery


def add_fingers(gallery, fingers):
    gallery.add_many((f"s{finger}", make_described_template(finger)) for finger in fingers)


def list_index_files(directory):
    return sorted(directory.glob("columns-*.index_*"), key=lambda path: int(path.name.split("_")[2]))


def list_first_slots(directory):
    return [int(path.name.split("_")[2]) for path in list_index_files(directory)]


def search_probes(gallery, fingers=PROBE_FINGERS):
    results = gallery.search_many([make_described_template(finger, 1) for finger in fingers], top=3)
    assert [result[0].subject for result in results] == [f"s{finger}" for finger in fingers]
    assert all(result.compared <= 6 for result in results)
    return list(map(describe_result, results))


def test_enrolment_merges_small_files_and_leaves_large_ones_alone(indexed_gallery):
    paths = list_index_files(indexed_gallery.path)
    assert list_first_slots(indexed_gallery.path) == [0, 64, 80]
    search_probes(indexed_gallery)
    for finger in range(99, 105):
        add_fingers(indexed_gallery, [finger])
        search_probes(indexed_gallery, [finger, finger - 1])
    assert list_first_slots(indexed_gallery.path) == [0, 64, 80, 96, 100]
    assert list_index_files(indexed_gallery.path)[:3] == paths


def test_opening_maps_no_index_file(indexed_gallery, monkeypatch):
    monkeypatch.setattr(index_files, "map_segment", None)
    with rf.Gallery(indexed_gallery.path) as reopened:
        assert len(reopened) == 99


def test_first_search_builds_a_missing_index_with_progress(indexed_gallery, caplog):
    expected = search_probes(indexed_gallery)
    for path in list_index_files(indexed_gallery.path):
        path.unlink()
    with caplog.at_level(logging.INFO, "ridgeflow"):
        assert search_probes(indexed_gallery) == expected
    assert list_first_slots(indexed_gallery.path) == [0, 64, 80]
    assert "indexed 64 of 99 prints" in caplog.text


def test_enrolment_and_search_succeed_if_the_index_cannot_be_written(indexed_gallery, tmp_path, monkeypatch, caplog):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(index_files, "write_segment", raise_disk_full)
    with rf.Gallery(tmp_path / "other") as other:
        add_fingers(other, range(99))
        assert search_probes(other) == search_probes(indexed_gallery)
    assert "the index is incomplete" in caplog.text


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_crash_during_a_merge_loses_nothing(tmp_path, fork, is_renamed):
    directory, replace = tmp_path / "crashed", Path.replace
    with rf.Gallery(directory) as gallery:
        add_fingers(gallery, range(15))

    def crash_at_rename(path, target):
        if "index_draft" not in path.name:
            return replace(path, target)
        if is_renamed:
            replace(path, target)
        os._exit(9)

    def enrol_and_crash():
        Path.replace = crash_at_rename
        add_fingers(rf.Gallery(directory), [15])

    assert fork(enrol_and_crash)() == 9
    with rf.Gallery(directory) as gallery:
        search_probes(gallery, range(16))
        assert gallery.check() == CheckResult([], [])
    assert list_first_slots(directory) == [0]


def test_since_scans_only_the_segments_of_later_prints(indexed_gallery, monkeypatch):
    cursor, row_counts, raise_scores = indexed_gallery.moment(), [], descriptor_index.raise_scores
    add_fingers(indexed_gallery, range(99, 111))
    monkeypatch.setattr(
        descriptor_index,
        "raise_scores",
        lambda segment, *rest: row_counts.append(segment.row_count) or raise_scores(segment, *rest),
    )
    result = indexed_gallery.search(make_described_template(105, 1), top=1, since=cursor)
    assert (result[0].subject, result.compared, sum(row_counts)) == ("s105", 6, 15)


def test_erasure_leaves_no_entry_in_any_file(indexed_gallery, read_all_bytes):
    directory, (_, *later_paths) = indexed_gallery.path, list_index_files(indexed_gallery.path)
    # What a crash can leave: a draft, a replaced file, and the file of other models.
    (path,) = set(list_index_files(directory)) - set(later_paths)
    for suffix in (".index_draft", f"{path.suffix}0", ".index_00000000_0_0"):
        shutil.copy(path, path.with_suffix(suffix))
    signatures = [word.tobytes() for word in make_described_template(5).texture.minutia_descriptors[:, 0]]
    assert all(signature in path.read_bytes() for signature in signatures)
    with rf.Gallery(directory) as other:
        search_probes(other)
        indexed_gallery.remove("s5")
        search_probes(other)
    stored = read_all_bytes(directory)
    assert not any(signature in stored for signature in signatures)
    rewritten, *others = list_index_files(directory)
    assert others == later_paths
    segment = index_files.map_segment(rewritten, int(rewritten.name.split("_")[1], 16)).segment
    assert [len(lists.entries) for lists in (segment.learned, segment.geometric)] == [63 * 40] * 2


@pytest.mark.parametrize("fraction", [0, 0.0001, 0.5, 0.9999])
def test_check_rebuilds_a_corrupt_file(indexed_gallery, flip_bits, fraction):
    path = list_index_files(indexed_gallery.path)[0]
    valid_bytes = path.read_bytes()
    flip_bits(path, int(fraction * len(valid_bytes)) // 64 * 64)
    assert indexed_gallery.check() == CheckResult(
        [f"{indexed_gallery.path}: the index was corrupt, and has been rebuilt"], []
    )
    assert list_index_files(indexed_gallery.path)[0].read_bytes() == valid_bytes
    assert indexed_gallery.check() == CheckResult([], [])


def test_a_truncated_file_is_not_searched(indexed_gallery, tmp_path):
    expected = search_probes(indexed_gallery)
    indexed_gallery.backup(tmp_path / "copy")
    for path, size in zip(list_index_files(tmp_path / "copy"), (0, 100, 340_000), strict=True):
        path.write_bytes(path.read_bytes()[:size])
    with rf.Gallery(tmp_path / "copy") as copy:
        assert search_probes(copy) == expected


def test_a_merge_does_not_copy_corrupt_entries(indexed_gallery):
    path = list_index_files(indexed_gallery.path)[1]
    with path.open("r+b") as file:
        file.seek(-20_000, 2)
        file.write(bytes(20_000))
    add_fingers(indexed_gallery, range(99, 128))
    assert list_first_slots(indexed_gallery.path) == [0, 64]
    search_probes(indexed_gallery, range(64, 80))


def test_files_of_slots_that_were_later_overwritten_are_not_used(gallery, tmp_path):
    add_fingers(gallery, range(10))
    gallery.backup(tmp_path / "old")
    add_fingers(gallery, range(10, 16))
    (path,) = list_index_files(gallery.path)
    with rf.Gallery(tmp_path / "old") as old:
        add_fingers(old, range(110, 117))
    list_index_files(tmp_path / "old")[0].unlink()
    shutil.copy(path, tmp_path / "old")
    with rf.Gallery(tmp_path / "old") as old:
        search_probes(old, range(110, 117))


def test_every_shard_has_its_own_index_and_the_results_are_equal(indexed_gallery, tmp_path):
    with rf.Gallery(tmp_path / "sharded", shards=2) as sharded:
        add_fingers(sharded, np.random.default_rng(0).permutation(99).tolist())
        assert all(map(list_index_files, sharded.path.glob("shard-*")))
        assert search_probes(sharded) == search_probes(indexed_gallery)


def test_prints_of_an_earlier_extractor_are_indexed_by_their_minutiae(indexed_gallery, upgrade_extractor):
    probe, old_paths = make_described_template(70, 1), list_index_files(indexed_gallery.path)
    upgrade_extractor()
    result = indexed_gallery.search(probe, top=1)
    assert (result[0].subject, result.compared) == ("s70", 6)
    assert not set(old_paths) & set(list_index_files(indexed_gallery.path))
