import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from PIL import Image

import ridgeflow as rf
from ridgeflow.evaluation import ScoreTable, compute_curve
from ridgeflow.formats.provenance import VISUALIZATION_MARKER, detect_marker
from ridgeflow.visualization.overlays import BLUE, VERMILION


@pytest.fixture
def axes():
    return Figure().add_subplot()


def get_segments(axes):
    """Return the start and the end of each line as x + iy, for each collection."""
    collections = [one.get_segments() for one in axes.collections if isinstance(one, LineCollection)]
    return [np.reshape(segments, (-1, 2, 2)) @ [1, 1j] for segments in collections]


def count_pixels(png, colour):
    return (np.abs(np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int) - colour).max(axis=2) < 30).sum()


def build_search_result(match, template, *subjects):
    candidates = [
        rf.Candidate(subject, 2, 80 / rank, rank == 1, match, template, b"") for rank, subject in enumerate(subjects, 1)
    ]
    return rf.SearchResult(candidates, 3, 3, 45.0, "")


def test_each_public_type_renders_a_png_that_is_marked_as_a_visualization(scans, templates):
    match = rf.compare(*templates[0])
    for value, colour in (
        (scans[0][0], (60, 60, 60)),
        (templates[0][0], VERMILION),
        (rf.FlowField.from_angles(np.full((20, 20), 0.5), 16), VERMILION),
        (match, BLUE),
        (build_search_result(match, templates[0][0], r"$\broken$", "x" * 1000), BLUE),
        (compute_curve(ScoreTable.from_matrix([[3, 1], [2, 0]], "ab", "ab")), BLUE),
    ):
        png = value._repr_png_()
        assert count_pixels(png, colour) > 200, type(value)
        assert detect_marker(png) == VISUALIZATION_MARKER


def test_empty_results_render(templates):
    unrelated = [rf.Template(rf.Minutiae.of([(0, 0, 0), (size, 0, 1), (0, size, 2)]), (500, 500)) for size in (9, 400)]
    assert rf.compare(*unrelated).pairs == []
    for value in (
        rf.compare(*unrelated),
        rf.FlowField.from_angles(np.full((2, 2), np.nan)),
        rf.SearchResult([], 0, 0, 30.0, ""),
        rf.SearchResult([], 0, 0, np.inf, "", error="failed"),
    ):
        assert count_pixels(value._repr_png_(), BLUE) < 400


def test_overlays_use_image_pixels_and_counter_clockwise_angles(axes):
    assert rf.FingerImage(np.zeros((200, 300), np.uint8), dpi=1000).plot(axes) is axes
    rf.FlowField.from_angles(np.full((13, 19), np.pi / 4), 16).plot(axes)
    rf.Template(rf.Minutiae.of([(250, 20, np.pi / 2), (10, 10, 0), (30, 90, 0)]), (200, 300), 1000).plot(axes)
    flow_lines, _, directions = get_segments(axes)
    assert np.angle(flow_lines[:, 1] - flow_lines[:, 0]) == pytest.approx(-np.pi / 4, abs=1e-4)  # y points down
    assert directions[0] == pytest.approx([250 + 20j, 250 + 9.5j], abs=1e-4)
    assert (axes.get_xlim(), axes.get_ylim()) == ((-0.5, 299.5), (199.5, -0.5))


def test_match_is_drawn_in_the_pixels_of_the_reference(axes, templates):
    reference = rf.Template(templates[0][0].minutiae, (600, 600))
    x, y, angles = reference.minutiae.x, reference.minutiae.y, reference.minutiae.angle
    match = rf.compare(rf.Template(rf.Minutiae.from_arrays(y, 600 - x, angles + np.pi / 2), (600, 600)), reference)
    match.plot(axes)
    _, reference_directions, _, probe_directions, links = get_segments(axes)
    assert links[:, 0] == pytest.approx([complex(pair.reference.x, pair.reference.y) for pair in match.pairs], abs=0.1)
    assert probe_directions == pytest.approx(reference_directions, abs=0.1) and len(links) > 10


def test_search_result_shows_the_scores_and_the_threshold(axes, templates):
    build_search_result(None, templates[0][0], "alice", "bob").plot(axes)
    assert [bar.get_width() for bar in axes.patches] == [80, 40] and axes.lines[0].get_xdata()[0] == 45
    assert [label.get_text() for label in axes.get_yticklabels()] == ["alice, finger 2", "bob, finger 2"]


def test_curves_accumulate_on_the_current_axes_of_pyplot():
    pyplot.switch_backend("agg")
    for name in "first", "second":
        axes = compute_curve(ScoreTable.from_matrix(np.eye(2), "ab", "ab", name)).plot()
    assert axes is pyplot.gca() and [text.get_text() for text in axes.get_legend().get_texts()] == ["first", "second"]
    pyplot.close()
