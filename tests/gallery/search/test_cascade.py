import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.gallery.search.queries import get_probe_depth
from ridgeflow.matching.compare import compare_all
from ridgeflow.matching.version import get_matcher_version
from ridgeflow.scoring.thresholds import compute_hit_threshold
from tests.gallery.synthetic_templates import (
    make_described_template,
    make_minutiae_template,
    make_template,
    set_index_depth,
)


@pytest.fixture
def large_gallery(gallery, monkeypatch):
    """100 prints, with an index depth of 10."""
    set_index_depth(monkeypatch, 10)
    gallery.add_many((f"s{n}", make_template(n)) for n in range(100))
    return gallery


def test_empty_gallery_has_no_candidates(gallery):
    assert gallery.search(make_minutiae_template(1)) == []
    assert gallery.retrieve(make_template(1), 1.0) == []


def test_candidates_are_sorted_and_only_the_mate_is_a_hit(large_gallery):
    probe = make_minutiae_template(42, 1)
    result = large_gallery.search(probe, top=5)
    assert [c.hit for c in result] == [True, False, False, False, False]
    assert [c.score for c in result] == sorted((c.score for c in result), reverse=True)
    assert (result[0].subject, result[0].score) == ("s42", rf.compare(probe, make_minutiae_template(42)).score)
    assert result.threshold == compute_hit_threshold(100)
    assert not any(c.hit for c in large_gallery.search(make_minutiae_template(1000)))


def test_results_carry_the_matcher_version(large_gallery):
    probe = make_template(42, 1)
    for result in (large_gallery.search(probe), large_gallery.search_person([probe])):
        assert result.matcher_version == result.as_json("probe")["matcher_version"] == get_matcher_version()


def test_many_impressions_of_one_finger_do_not_displace_other_fingers(gallery):
    gallery.add_many(("repeated", make_minutiae_template(0, n), 1) for n in range(150))
    gallery.add_many((f"s{n}", make_minutiae_template(n)) for n in range(1, 30))
    subjects = [c.subject for c in gallery.search(make_minutiae_template(0, 999), top=20)]
    assert (subjects[0], len(subjects), len(set(subjects))) == ("repeated", 20, 20)


def test_depth_grows_as_the_probe_shows_less(templates):
    full, million = templates[0][0], 1_000_000
    partial, stripped = replace(full, minutiae=full.minutiae[:15]), rf.Template(full.minutiae[:20], full.shape)
    depths = [get_probe_depth(probe, million) for probe in (full, partial, stripped)]
    assert depths == sorted(set(depths))
    assert depths[0] < get_probe_depth(replace(full, matching_mode="dense"), million) < depths[-1] < million
    assert get_probe_depth(full, 900) == 900
    assert get_probe_depth(full, 1000 * million) == get_probe_depth(full, 100 * million) < million / 10


def test_probe_too_poor_for_the_index_prescreens_every_print(large_gallery, templates):
    full = templates[0][0]
    tiny = replace(full, matching_mode="dense", texture=replace(full.texture, cells=full.texture.cells[20:27, 20:27]))
    assert get_probe_depth(tiny, 10**6) == 10**6
    mate = make_minutiae_template(42, 1)
    result = large_gallery.search(rf.Template(mate.minutiae[:19], mate.shape), top=1)
    assert (result[0].subject, result.compared) == ("s42", 100)


def test_result_reports_the_compared_count(large_gallery):
    search, probe = large_gallery.search, make_minutiae_template(42, 1)
    results = search(probe, 5), search(probe, 5, exhaustive=True)
    assert [(r[0].subject, r.compared, r.enrolled) for r in results] == [("s42", n, 100) for n in (10, 100)]


def test_rotated_or_cropped_probe_ranks_its_mate_first(gallery, scans, templates, monkeypatch):
    set_index_depth(monkeypatch, 1)
    gallery.add_many((str(number), first) for number, (first, _) in enumerate(templates))
    for pixels in (np.rot90(scans[2][1].pixels), scans[2][1].pixels[90:420, 130:380]):
        result = gallery.search(rf.extract(rf.FingerImage(pixels)), top=1)
        assert (result[0].subject, result.compared) == ("2", 1)


def test_latent_is_found_among_scans_and_a_scan_among_latents(gallery, templates, simulated_latent, monkeypatch):
    set_index_depth(monkeypatch, 1)
    latent = rf.extract(rf.FingerImage(simulated_latent.pixels), latent=True)
    gallery.add_many((str(number), first) for number, (first, _) in enumerate(templates))
    result = gallery.search(latent, top=1)
    assert (result[0].subject, result.compared) == ("0", 1)
    assert result[0].score == rf.compare(latent, templates[0][0]).score
    gallery.remove("0")
    gallery.add("latent", latent)
    gallery.add_many((f"other{n}", replace(templates[n][1], matching_mode="dense")) for n in (1, 2, 3))
    result = gallery.search(templates[0][0], top=1)
    assert (result[0].subject, result.compared) == ("latent", 2)  # one scan and one latent


def test_scans_and_templates_without_an_image_find_each_other(large_gallery, templates):
    (first, second), (third, fourth) = templates[:2]
    large_gallery.add_many([("stripped", rf.Template(first.minutiae, first.shape)), ("scan", third)])
    large_gallery.add_many((f"d{n}", make_described_template(n + 200)) for n in range(100))
    for probe, subject in ((second, "stripped"), (rf.Template(fourth.minutiae, fourth.shape), "scan")):
        result = large_gallery.search(probe, top=1)
        assert result[0].subject == subject and result.compared <= 12


def test_enrolled_print_with_too_few_minutiae_for_the_index_is_always_prescreened(large_gallery):
    enrolled = make_minutiae_template(500)
    large_gallery.add("unranked", rf.Template(enrolled.minutiae[:19], enrolled.shape))
    assert large_gallery.search(make_template(42, 1), top=1).compared == 11
    assert large_gallery.search(make_template(500, 1), top=1)[0].subject == "unranked"


def test_retrieval_respects_the_penetration_and_omits_removed_prints(large_gallery):
    probe = make_template(42, 1)
    counts = [len(large_gallery.retrieve(probe, penetration)) for penetration in (0, 0.009, 0.29, 0.295, 1)]
    assert counts == [0, 0, 29, 29, 100]
    large_gallery.remove("s42")
    assert {r.subject for r in large_gallery.retrieve(probe, 1)} == {f"s{n}" for n in range(100)} - {"s42"}
    assert large_gallery.search(probe, top=5).compared == 10


def test_stop_at_hit_ends_at_the_first_hit_or_at_the_depth(large_gallery):
    search, probe = large_gallery.search, make_template(42, 1)
    early, complete = (search(probe, exhaustive=True, stop_at_hit=stop) for stop in (True, False))
    assert (early.compared, early[0], early.threshold) == (8, complete[0], complete.threshold)
    assert search(make_template(1000), exhaustive=True, stop_at_hit=True).compared == 100
    assert search(make_template(1000), top=5, stop_at_hit=True).compared == 10
    assert search(make_minutiae_template(42, 1), stop_at_hit=True)[0].subject == "s42"


def test_long_shortlist_returns_guarded_scores(gallery, make_contaminated_template):
    """Copies of a contaminant at the same position outscore the mate until the guard removes it."""
    probe = make_contaminated_template(0)
    probe = replace(probe, minutiae=probe.minutiae[:59])  # a partial print's shortlist holds the whole gallery
    enrolled = {
        f"s{n}": rf.Template(make_contaminated_template(n).minutiae.translate(-25 * n, 0), probe.shape)
        for n in range(1, 31)
    }
    enrolled["mate"] = rf.Template(probe.minutiae[-7:].translate(40, 40), probe.shape)
    gallery.add_many(enrolled.items())
    unguarded = dict(zip(enrolled, compare_all(probe, list(enrolled.values()), guard=False), strict=True))
    assert sum(match.score > unguarded["mate"].score for match in unguarded.values()) > 12
    result = gallery.search(probe, top=3)
    assert result[0].subject == "mate"
    assert [c.score for c in result] == [rf.compare(probe, enrolled[c.subject]).score for c in result]


def test_local_cluster_searches_two_shards_without_importing_ray(tmp_path):
    program = """if True:
        import sys
        import ridgeflow as rf
        with rf.open_gallery(sys.argv[1], cluster="local") as gallery:
            print(gallery.summary().shards, gallery.search_many([]), "ray" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split() == ["2", "[]", "False"]
