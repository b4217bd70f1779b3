import pytest

from tests.gallery.synthetic_templates import set_index_depth


@pytest.mark.parametrize("top", [1, 10])
def test_a_probe_that_matches_many_fingers_gets_no_hit(gallery, make_contaminated_template, caplog, top):
    gallery.add_many((f"s{finger}", make_contaminated_template(finger)) for finger in range(1, 9))
    probe = make_contaminated_template(0)
    for result in (gallery.search(probe, top), gallery.search_person([probe], top)):
        assert result[0].score > result.threshold and result[0].vetoed
        assert not any(candidate.hit for candidate in result)
        assert result.as_json("probe")["cohort_threshold"] > result[0].score
    assert "vetoed" in caplog.text


def test_the_index_passes_on_the_cohort(gallery, make_contaminated_template, make_template, monkeypatch):
    set_index_depth(monkeypatch, 20)
    gallery.add_many((f"s{finger}", make_contaminated_template(finger)) for finger in range(1, 9))
    gallery.add_many((f"clean{finger}", make_template(finger)) for finger in range(100, 300))
    indexed, complete = (gallery.search(make_contaminated_template(0), 1, exhaustive) for exhaustive in (False, True))
    assert indexed.compared <= 20 and indexed[0].vetoed
    assert indexed.cohort_threshold == complete.cohort_threshold


def test_a_finger_enrolled_under_many_subjects_still_hits(gallery, make_template):
    gallery.add_many((f"alias{impression}", make_template(1, impression)) for impression in range(1, 16))
    result = gallery.search(make_template(1), 15)
    assert [candidate.hit for candidate in result] == [True] * 15
    assert result.cohort_threshold is None


def test_a_candidate_says_whether_its_score_is_extrapolated(gallery, make_template):
    gallery.add_many((f"s{finger}", make_template(finger, 1)) for finger in (1, 2))
    assert [(one.extrapolated, one.match.extrapolated) for one in gallery.search(make_template(1))] == [
        (True, True),
        (False, False),
    ]
