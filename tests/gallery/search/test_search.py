import json
from dataclasses import replace

import pytest

import ridgeflow as rf
from ridgeflow.gallery.search import ranking, stages
from ridgeflow.scoring.thresholds import compute_hit_threshold
from ridgeflow.types.pattern import Pattern
from tests.gallery.synthetic_templates import (
    describe_result,
    make_template,
    make_tied_items,
    set_index_depth,
)


@pytest.fixture
def shallow_depth(monkeypatch):
    set_index_depth(monkeypatch, 30)


def list_subjects(result):
    return sorted(c.subject for c in result)


def test_finger_filter_keeps_unknown_fingers_and_the_threshold_of_the_whole_gallery(gallery):
    gallery.add_many((f"f{n}", make_template(1, n), n) for n in (0, 2, 3, 7))
    probe = make_template(1, 99)
    assert list_subjects(gallery.search(probe, finger="Right Index")) == ["f0", "f2"]
    assert list_subjects(gallery.search(probe, finger=[2, "left index"])) == ["f0", "f2", "f7"]
    assert all(len(gallery.search(probe, finger=any_finger)) == 4 for any_finger in (None, 0, [], [0, 2]))
    result = gallery.search(probe, finger=9)
    assert (result.compared, result.enrolled, result.threshold) == (1, 4, compute_hit_threshold(4))


def test_pattern_filter_keeps_every_print_that_may_be_of_the_class(gallery):
    patterns = {
        "whorl": Pattern("whorl", ("whorl",)),
        "either": Pattern("whorl", ("left loop", "whorl")),
        "right": Pattern("right loop", ("right loop",)),
        "unknown": Pattern(),
    }
    gallery.add_many((name, replace(make_template(1), pattern=pattern)) for name, pattern in patterns.items())
    probe = replace(make_template(1, 1), pattern=patterns["right"])
    assert len(gallery.search(probe)) == 4
    for spelling in ("left-loop", "Left Loop", ["LEFT_LOOP", "arch"]):
        assert list_subjects(gallery.search(probe, pattern=spelling)) == ["either", "unknown"]
    assert list_subjects(gallery.search(probe, pattern="loop")) == ["either", "right", "unknown"]
    assert list_subjects(gallery.search(probe, pattern=probe.pattern)) == ["right", "unknown"]


def test_filter_applies_before_the_depth_cut(gallery, shallow_depth):
    gallery.add_many(
        [(f"s{n}", make_template(1), 1) for n in range(40)] + [(f"t{n}", make_template(n + 2), 2) for n in range(40)]
    )
    result = gallery.search(make_template(1, 1), finger=2)
    assert (result.compared, {c.finger for c in result}) == (30, {2})


@pytest.mark.parametrize("shards", [1, 3])
def test_since_selects_only_later_prints(tmp_path, shards):
    with rf.Gallery(tmp_path / "people", shards=shards) as gallery:
        start = gallery.moment()
        gallery.add_many((f"old{n}", make_template(1, n)) for n in range(6))
        cursor = json.loads(json.dumps(gallery.search(make_template(1)).moment))
        assert (cursor, gallery.search(make_template(1), since=cursor)) == (gallery.moment(), [])
        gallery.backup(tmp_path / "copy")
        gallery.remove("old5")
        gallery.check()
        gallery.add_many((f"new{n}", make_template(1, n)) for n in range(9))
        later = gallery.search(make_template(1), since=cursor)
        assert (list_subjects(later), later.threshold) == ([f"new{n}" for n in range(9)], compute_hit_threshold(14))
        assert len(gallery.search(make_template(1), since=start)) == 14
    with rf.Gallery(tmp_path / "copy") as restored:
        assert len(restored.search(make_template(1), since=later.moment)) == 6


def test_batch_equals_single_searches_and_shares_round_trips(gallery, shallow_depth, monkeypatch):
    gallery.add_many(make_tied_items())
    probes = [make_template(n, 1) for n in range(0, 200, 10)]
    single_results = [describe_result(gallery.search(probe, 3, finger=1)) for probe in probes]
    batch_sizes, rank_prints = [], ranking.rank_prints
    monkeypatch.setattr(
        ranking,
        "rank_prints",
        lambda session, batch, depths: batch_sizes.append(len(batch)) or rank_prints(session, batch, depths),
    )
    assert list(map(describe_result, gallery.search_many(iter(probes), 3, finger=1))) == single_results
    assert (batch_sizes, gallery.search_many([])) == ([16, 4], [])


def test_prints_that_all_tie_in_the_index_are_still_searched(gallery, shallow_depth):
    gallery.add_many((f"s{n}", make_template(1)) for n in range(50))
    assert gallery.search(make_template(1, 99))[0].hit


def test_default_retrieval_sorts_by_prescreen_score_within_the_depth(gallery, shallow_depth):
    gallery.add_many((f"s{n}", make_template(n)) for n in range(100))
    by_embedding = [r.subject for r in gallery.retrieve(make_template(7), 1, "code")]
    probe = replace(make_template(7), minutiae=make_template(int(by_embedding[60][1:]), 1).minutiae)
    order = [r.subject for r in gallery.retrieve(probe, 1)]
    assert (order[0], order[30:]) == (by_embedding[60], [name for name in by_embedding if name not in order[:30]])
    assert [r.subject for r in gallery.retrieve(probe, 0.05)] == order[:5]
    assert [r.subject for r in gallery.retrieve(replace(make_template(77, 1), pose=None), 0.01)] == ["s77"]


@pytest.mark.parametrize("shards", [1, 3])
def test_subjects_are_paginated(tmp_path, shards):
    names = sorted(["a", "a%", "a_b", "ab", "ab\U0010ffffz", "abc", "ac", "b", "é", "A"])
    with rf.Gallery(tmp_path / "people", shards=shards) as gallery:
        gallery.add_many((name, make_template(n), number) for n, name in enumerate(names) for number in (10, 2))
        pages = [gallery.subjects(limit=4)]
        while pages[-1]:
            pages.append(gallery.subjects(pages[-1][-1].subject, limit=4))
        assert [item for page in pages for item in page] == [(name, 2, 0, (2, 10)) for name in names]
        for after, prefix in (("", "ab"), ("ab", "ab"), ("a", "a_"), ("b", "a"), ("", "a%")):
            expected = [name for name in names if name > after and name.startswith(prefix)]
            assert [item.subject for item in gallery.subjects(after, prefix)] == expected


def test_stored_candidate_is_found_again_until_it_is_removed(gallery, scans, templates):
    gallery.add_many([("alice", scans[0][0], 2), ("alice", templates[1][0], 3)])
    (candidate,) = gallery.search(templates[0][1], top=1)
    found = gallery.find(candidate.subject, candidate.finger, candidate.digest)
    assert (found, found.template.to_bytes()) == (gallery.prints("alice")[0], candidate.template.to_bytes())
    assert [(p.has_image, gallery.image(p) is None) for p in gallery.prints("alice")] == [(True, False), (False, True)]
    gallery.remove("alice")
    assert (gallery.find("alice", 2, candidate.digest), gallery.prints("alice")) == (None, [])


def test_invalid_argument_is_named(gallery):
    for call, cause in (
        (lambda: gallery.search("b.png"), "extract"),
        (lambda: gallery.search(make_template(1), top=0), "top"),
        (lambda: gallery.search(make_template(1), finger=11), "no finger"),
        (lambda: gallery.search(make_template(1), pattern="spiral"), "spiral"),
        (lambda: gallery.search(make_template(1), pattern=3), "no pattern class"),
        (lambda: gallery.search(make_template(1), since="1-2"), "no moment of this gallery"),
        (lambda: gallery.search(make_template(1), since=7), "no moment"),
        (lambda: gallery.search_many(make_template(1)), "iterable"),
        (lambda: gallery.search_many([make_template(1), "b.png"]), "extract"),
        (lambda: gallery.search_person([]), "1 to 100 prints"),
        (lambda: gallery.search_person([(make_template(1), "toe")]), "no finger"),
        (lambda: gallery.duplicates(false_hit_rate=2), "between 0 and 1"),
        (lambda: gallery.subjects(limit=0), "limit"),
        (lambda: gallery.subjects(prefix="\ud800"), "not valid text"),
        (lambda: gallery.find("alice", 1, "00"), "bytes"),
    ):
        with pytest.raises(rf.InputError, match=cause):
            call()


@pytest.mark.parametrize("shards", [1, 3])
def test_failed_probe_keeps_its_position_and_reports_its_cause(tmp_path, shards):
    probes, errors = [make_template(1, 1)] * 17 + ["b.png", make_template(2, 1)], []
    with rf.Gallery(tmp_path, shards=shards) as gallery:
        gallery.add_many((f"s{n}", make_template(n)) for n in range(4))
        with pytest.raises(rf.InputError, match=r"extract.*probe at index 17"):
            gallery.search_many(probes)
        *_, before, failed, after = results = gallery.search_many(probes, on_error=errors.append)
        assert (len(results), before[0].subject, after[0].subject, after.error) == (19, "s1", "s2", None)
        assert [(type(error), str(error)) for error in errors] == [
            (rf.InputError, f"{failed.error} (probe at index 17)")
        ]
        assert (failed, failed.compared, failed.as_json("b.png")["error"]) == ([], 0, failed.error)
        assert len(gallery.search(probes[0], since=failed.moment)) == 4


def test_failure_inside_a_batch_is_attributed_to_its_probe(gallery, monkeypatch):
    probes, errors, compare = [make_template(n, 1) for n in range(3)], [], stages.compare_in_parallel

    def fail_for_second_probe(probe, references, **options):
        if probe is probes[1]:
            raise rf.GalleryError("a template is corrupt")
        return compare(probe, references, **options)

    gallery.add_many((f"s{n}", make_template(n)) for n in range(3))
    monkeypatch.setattr(stages, "compare_in_parallel", fail_for_second_probe)
    results = gallery.search_many(probes, top=1, on_error=errors.append)
    assert [(list_subjects(r), r.error) for r in results] == [
        (["s0"], None),
        ([], "a template is corrupt"),
        (["s2"], None),
    ]
    assert [type(error) for error in errors] == [rf.GalleryError]
