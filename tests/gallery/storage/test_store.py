import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import ridgeflow as rf
from ridgeflow.gallery import enrolment
from ridgeflow.gallery.storage import column_files, columns


def test_a_full_disk_leaves_the_gallery_intact(gallery, make_template, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    gallery.add("alice", make_template(1))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(rf.GalleryError, match="no space left"):
            gallery.add("bob", make_template(2))
    assert (len(gallery), gallery.check()) == (1, ([], []))
    assert gallery.add("bob", make_template(2))
    assert gallery.search(make_template(2, 1))[0].subject == "bob"


def test_ctrl_c_keeps_what_was_prepared(gallery, make_template):
    def generate_items():
        yield from ((f"s{seed}", make_template(seed)) for seed in range(3))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gallery.add_many(generate_items())
    assert (len(gallery), gallery.check()) == (3, ([], []))


def test_nothing_is_written_after_a_failed_batch(gallery, make_template, monkeypatch):
    write_prints, successes = gallery._store.write_prints, iter([True, False, True, True])

    def fail_once(batch):
        if not next(successes):
            raise rf.GalleryError("the disk is full")
        return write_prints(batch)

    monkeypatch.setattr(enrolment, "MAX_BATCH_PRINTS", 2)
    monkeypatch.setattr(gallery._store, "write_prints", fail_once)
    with pytest.raises(rf.GalleryError, match="full"):
        gallery.add_many((f"s{seed}", make_template(seed)) for seed in range(7))
    assert [holding.subject for holding in gallery.holdings()] == ["s0", "s1"]


def test_columns_of_another_layout_are_rebuilt(gallery, make_template, monkeypatch):
    gallery.add_many((f"s{seed}", make_template(seed)) for seed in range(5))
    old_paths = set(gallery.path.glob("columns-*"))
    monkeypatch.setattr(columns, "LAYOUT", columns.LAYOUT + 1)
    with rf.Gallery(gallery.path) as upgraded:
        assert upgraded.search(make_template(3, 1))[0].subject == "s3"
    assert not old_paths & set(gallery.path.glob("columns-*"))


def test_an_enrolment_remaps_no_file_that_has_room(gallery, make_template, monkeypatch):
    monkeypatch.setattr(column_files, "_PREALLOCATION_MIN_BYTES", 0)
    monkeypatch.setattr(column_files, "_PREALLOCATION_STEP_BITS", 0)
    gallery.add_many((f"s{index}", make_template(index + 2)) for index in range(9))
    with gallery._store.open_snapshot() as (_, before):
        gallery.add("new", make_template(1), 4)
    with gallery._store.open_snapshot() as (_, after):
        assert all(old is new for old, new in zip(before.files, after.files, strict=True))
        assert (len(before.occupied), after.fingers.tolist()) == (9, [0] * 9 + [4])


def test_after_an_upgrade_templates_stay_and_their_embeddings_are_ignored(gallery, templates, upgrade_extractor):
    gallery.add_many([("old", templates[0][0]), ("foreign", replace(templates[1][0], extractor=7))])
    with gallery._store.open_snapshot() as (_, snapshot):
        assert snapshot.columns.embeddings.any(axis=1).tolist() == [True, False]
    upgrade_extractor()
    with gallery._store.open_snapshot() as (_, snapshot):
        assert not snapshot.columns.embeddings.any()
    assert gallery.prints("old")[0].template.to_bytes() == templates[0][0].to_bytes()
    assert gallery.check() == ([], [])


def test_threads_search_while_others_enrol_remove_and_rebuild(gallery, make_template):
    gallery.add_many((f"s{seed}", make_template(seed)) for seed in range(10))
    is_done = threading.Event()

    def search_repeatedly(handle):
        while True:
            result = handle.search(make_template(3, 1))
            assert (result[0].subject, result.compared) == ("s3", result.enrolled)
            if is_done.wait(0.002):
                return

    def enrol_and_remove(handle, first_seed):
        for seed in range(first_seed, first_seed + 8):
            assert handle.add(f"s{seed}", make_template(seed))
            assert handle.search(make_template(seed, 1))[0].subject == f"s{seed}"
            assert handle.remove(f"s{seed}") == 1
            if seed % 4 == 0:
                handle.reindex()

    with rf.Gallery(gallery.path) as other, ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(search_repeatedly, handle) for handle in (gallery, other)]
        try:
            list(pool.map(enrol_and_remove, (gallery, other), (100, 200)))
        finally:
            is_done.set()
        for reader in readers:
            reader.result()
    assert (len(gallery), gallery.check()) == (10, ([], []))
