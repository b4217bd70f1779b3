"""Preparing and marking up a latent. The results are read back through the API."""

import math

import numpy as np
import pytest
from playwright.sync_api import expect

SQUARE = [(-150, -150), (150, -150), (150, 150), (-150, 150)]


@pytest.fixture
def open_editor(open_browser, import_latent):
    def open_step(step):
        ann = open_browser(f"marks/{import_latent(as_image=True)}/{step}")
        ann.expect_text("of 100")
        ann.press_keys("0")  # the markup step zooms to the automatic region
        return ann

    return open_step


def get_fitted_zoom(examiner, image):
    return 0.96 * examiner.page.locator("canvas").bounding_box()["height"] / (image.pixels.shape[0] - 1)


def test_scale_frame_and_contrast(open_editor, get_saved_markup, scans):
    ann = open_editor("prepare")
    zoom = get_fitted_zoom(ann, scans[0][1])
    ann.expect_text("500 dpi, from the file")
    ann.click("Scale")
    ann.drag((-100, 0))
    ann.drag((100, 0))
    ann.fill_field("Distance in millimetres", "9")
    ann.click("Set the scale")
    ann.expect_text("set by an examiner")
    assert get_saved_markup(ann)["dpi"] == pytest.approx(200 / zoom / 9 * 25.4, rel=0.01)

    original_view = ann.capture_canvases()
    ann.click("Turn left", "Mirror", "Invert", "Crop")
    ann.drag((-150, -100), (150, 100))
    ann.fill_field("Black", "30")
    markup = get_saved_markup(ann)
    assert (markup["turn"], markup["mirror"], markup["invert"], markup["black"]) == (-math.pi / 2, True, True, 30)
    assert np.ptp(markup["crop"], axis=0) == pytest.approx(np.array([200, 300]) / zoom, rel=0.2)
    assert ann.capture_canvases() != original_view
    ann.press_keys(*["Control+z"] * 5)  # the focus is still on the slider
    assert ann.capture_canvases() == original_view


def test_minutiae_are_edited_and_the_next_type_leaves_the_last_unchanged(open_editor, get_saved_markup, api):
    ann = open_editor("markup")
    ann.click("Clear all", "Minutiae")
    for x, y in ((-80, 0), (0, 0), (80, 0)):
        ann.drag((x, y), (x, y - 30))
    ann.click("□ Bifurcation")
    ann.drag((0, 80), (0, 50))
    placed = np.array(get_saved_markup(ann)["minutiae"])
    assert placed[:, 3].tolist() == [1, 1, 1, 2]
    assert placed[:, 2] == pytest.approx(math.pi / 2, abs=0.02)

    ann.drag((-80, 0), (-80, 40))  # move the first
    ann.drag((0, -19), (30, 0))  # rotate the second by its tail
    ann.press_keys("t", "n", "Delete")
    first, second, _ = get_saved_markup(ann)["minutiae"]
    assert (first[1] > placed[0, 1] + 15, math.cos(second[2]) > 0.99, second[3]) == (True, True, 2)
    ann.press_keys("Control+z")
    ann.click("Search")
    ann.expect_text("Rank 1 of 3")
    assert len(api.get("searches/1/candidates/1").json()["mark"]["minutiae"]) == 4
    ann.expect_no_text("The markup has changed")


def test_open_outline_survives_undo_escape_a_tool_change_and_a_search(open_editor, get_saved_markup, api):
    ann = open_editor("markup")
    ann.page.get_by_label("Flow method").select_option("gradient")
    ann.click("Overlap")
    for corner in [(200, -200), (300, -200), (300, -100), (250, -50), (200, -100)]:
        ann.drag(corner)
    ann.press_keys("Control+z", "Escape", "Control+z", "r")  # remove a vertex, cancel, restore, change the tool
    markup = get_saved_markup(ann)
    assert (len(markup["other_region"]), markup["method"]) == (4, "gradient")

    ann.drag(SQUARE[0])
    ann.drag(SQUARE[1])
    ann.press_keys("v", "r")  # two vertices are no polygon yet, and are kept
    ann.drag(SQUARE[2])
    ann.drag(SQUARE[3])
    ann.click("Search")
    ann.expect_text("Rank 1 of 3")
    assert len(api.get("marks/1/searches").json()[0]["markup"]["region"]) == 4


def test_tracing_from_the_automatic_outline_draws_a_new_one(open_editor, get_saved_markup, api, scans):
    ann = open_editor("markup")
    automatic_outline = api.get("marks/1/analysis").json()["outlines"][0]
    start = min(automatic_outline, key=sum)
    centre = np.subtract(scans[0][1].pixels.shape[::-1], 1) / 2
    ann.click("Region")
    ann.drag((start - centre) * get_fitted_zoom(ann, scans[0][1]), *SQUARE[1:])
    region = get_saved_markup(ann)["region"]
    assert (len(region), region[0]) == (4, pytest.approx(start, abs=2))
    ann.drag(SQUARE[2], (170, 170))
    assert np.sign(np.subtract(get_saved_markup(ann)["region"], region)).tolist() == [[0, 0], [0, 0], [1, 1], [0, 0]]
    ann.click("Use the automatic region")
    ann.expect_no_text("Reading the ridges")
    ann.click("Correct the automatic outline")
    assert len(get_saved_markup(ann)["region"]) > 4


def test_shortcut_after_choosing_a_method_only_selects_the_tool(open_editor, get_saved_markup):
    ann = open_editor("markup")
    views = set()
    for key in "321":
        ann.press_keys(key)
        views.update(ann.capture_canvases())
    assert len(views) == 3
    method_select = ann.page.get_by_label("Flow method")
    method_select.select_option("gradient")
    method_select.focus()
    ann.press_keys("f", "s")
    expect(ann.page.get_by_role("toolbar").get_by_role("button", name="Flow")).to_have_attribute("aria-pressed", "true")
    ann.drag((-60, 100), (-20, 100), (20, 100))
    markup = get_saved_markup(ann)
    assert (markup["method"], len(markup["strokes"])) == ("gradient", 1)


def test_one_action_makes_the_overlapping_latent(open_editor, api):
    ann = open_editor("markup")
    ann.click("Region")
    ann.drag((-170, -200), (40, -200), (40, 200), (-170, 200))
    ann.click("Overlap")
    ann.drag((-40, -180), (170, -180), (170, 180), (-40, 180))
    ann.click("Make it a second mark")
    ann.expect_text("Rank 1 of 3")
    first, second = (api.get(f"marks/{latent_id}/markup").json()["markup"] for latent_id in (1, 2))
    assert (first["region"], first["other_region"]) == (second["other_region"], second["region"])
    assert [latent["status"] for latent in api.get("marks").json()] == ["unsolved"] * 2
    assert "#/marks/2/" in ann.page.url


def test_analysis_stage_records_value_clarity_and_later_minutiae(open_editor, get_saved_markup, api):
    ann = open_editor("markup")
    ann.click("Assess…")
    ann.page.get_by_role("dialog").get_by_role("combobox").select_option("exclusion only")
    ann.click("Record the value")
    ann.expect_text("Of value for exclusion only · Ann, before comparison")
    ann.page.get_by_label("Clarity level").select_option("2")
    ann.drag(*SQUARE)
    (area,) = get_saved_markup(ann)["clarity"]
    assert (area["level"], len(area["outline"])) == (2, 4)

    ann.click("Search", "Identification", "Record decision")
    expect(ann.page.locator("#toasts")).to_contain_text("exclusion only")
    ann.follow_link("Mark up")
    ann.click("Minutiae")
    ann.press_keys("n", "ArrowLeft", "ArrowLeft", "ArrowLeft")
    ann.expect_text("1 added or moved after comparison")
