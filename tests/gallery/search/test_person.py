import numpy as np
import pytest

from ridgeflow.gallery.search import queries
from tests.gallery.synthetic_templates import (
    make_template,
    set_index_depth,
)


@pytest.fixture
def populated_gallery(gallery):
    """Finger f of person p is `make_template(10 * p + f)`."""
    gallery.add_many((f"p{p}", make_template(10 * p + f), f) for p in range(12) for f in (1, 2, 3))
    return gallery


def test_person_gets_one_candidate_for_each_subject(populated_gallery):
    hand = [(make_template(50 + f, 1), f) for f in (3, 1, 2)]
    for prints in (hand, [template for template, _ in hand]):
        result = populated_gallery.search_person(prints, top=5)
        assert [c.hit for c in result] == [True, False, False, False, False]
        assert (result[0].subject, len({c.subject for c in result})) == ("p5", 5)
        assert sorted((probe, c.finger) for probe, c in result[0].fingers) == [(0, 3), (1, 1), (2, 2)]
        assert result[0].score > 1.5 * max(c.score for _, c in result[0].fingers)
    assert populated_gallery.search_person(hand[:1])[0].score == pytest.approx(
        populated_gallery.search(hand[0][0])[0].score
    )


def test_known_fingers_are_compared_only_with_the_same_or_unknown_fingers(populated_gallery):
    swapped = [(make_template(51, 1), 2), (make_template(52, 1), 1)]
    assert not any(c.hit for c in populated_gallery.search_person(swapped))
    populated_gallery.add_many(("unnumbered", make_template(50 + f)) for f in (1, 2))
    assert [(c.subject, len(c.fingers)) for c in populated_gallery.search_person(swapped) if c.hit] == [
        ("unnumbered", 2)
    ]
    assert [c.subject for c in populated_gallery.search_person([(make_template(51, 1), 9)])] == ["unnumbered"]


def test_impressions_of_one_finger_do_not_add_up(gallery):
    gallery.add_many(("alice", make_template(1, n)) for n in range(3))
    probes = [make_template(1, n) for n in range(3, 6)]
    best = max(gallery.search(probe)[0].score for probe in probes)
    (candidate,) = gallery.search_person(probes)
    assert (len(candidate.fingers), candidate.score) == (1, pytest.approx(best - 10 * np.log10(9)))


def test_subject_that_one_finger_finds_is_compared_on_all(populated_gallery, monkeypatch):
    set_index_depth(monkeypatch, 2)
    misindexed, build_query = make_template(52, 1), queries.build_descriptor_query
    monkeypatch.setattr(
        queries,
        "build_descriptor_query",
        lambda probe, *rest: build_query(make_template(72) if probe is misindexed else probe, *rest),
    )
    assert not populated_gallery.search(misindexed, top=1, finger=2)[0].hit
    (candidate,) = populated_gallery.search_person([(make_template(51, 1), 1), (misindexed, 2)], top=1)
    assert [c.hit for _, c in candidate.fingers] == [True, True]


def test_duplicates_are_listed_once_however_many_names_a_person_has(populated_gallery):
    assert populated_gallery.duplicates() == []
    populated_gallery.add_many(("alias", make_template(30 + f, 1), 0) for f in (2, 3))
    populated_gallery.add_many((f"twin{n}", make_template(500, n)) for n in range(7))
    steps = []
    pairs = populated_gallery.duplicates(progress=lambda names: steps.extend(names) or names)
    assert (len(steps), len(pairs), pairs[0][:2]) == (20, 1 + 21, ("alias", "p3"))
    assert sorted(pair[:2] for pair in pairs[0].fingers) == [(0, 2), (0, 3)]
    assert populated_gallery.duplicates(false_hit_rate=1e-200) == []


def test_empty_gallery_has_no_candidates_or_duplicates(gallery):
    assert (gallery.search_person([make_template(1)]), gallery.duplicates()) == ([], [])
