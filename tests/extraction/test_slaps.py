import cv2
import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction.records import extract_record, single_prints

FINGERTIP_CENTRES = (290, 620), (630, 400), (970, 420), (1310, 680)


def make_hand(scans, fingers=range(4), degrees=0):
    pixels = np.full((1300, 1600), 255, np.uint8)
    oval = cv2.ellipse(np.zeros((512, 512), np.uint8), (256, 256), (140, 200), 0, 0, 360, 1, -1) > 0
    for finger in fingers:
        x, y = FINGERTIP_CENTRES[finger]
        pixels[y - 256 : y + 256, x - 256 : x + 256][oval] = scans[finger][1].pixels[oval]
        pixels[y + 250 : y + 470, x - 110 : x + 110] = scans[finger - 1][1].pixels[
            150:370, 150:370
        ]  # the middle phalanx
    rotation = cv2.getRotationMatrix2D((800, 650), degrees, 1)
    return rf.FingerImage(cv2.warpAffine(pixels, rotation, (1600, 1300), borderValue=255), name="hand")


def find_best_mates(records, templates):
    probes = map(extract_record, records)
    return [int(np.argmax([rf.compare(probe, pair[0]).score for pair in templates])) for probe in probes]


@pytest.mark.parametrize("degrees", [0, -25])
def test_slap_without_boxes_is_segmented_and_numbered(scans, templates, degrees):
    slap = rf.PrintRecord("hand", make_hand(scans, degrees=degrees), impression="slap", slap_fingers=(10, 9, 8, 7))
    records = single_prints([slap])
    assert [record.finger for record in records] == [10, 9, 8, 7]
    assert find_best_mates(records, templates) == [0, 1, 2, 3]


def test_slap_with_a_missing_finger_gets_no_finger_numbers(scans, tmp_path, caplog):
    slap = rf.PrintRecord("hand", make_hand(scans, (0, 2, 3)), impression="slap", slap_fingers=(2, 3, 4, 5))
    with rf.Gallery(tmp_path / "people") as gallery:
        gallery.add("alice", slap, finger=2)
        assert [holding[:3] for holding in gallery.holdings()] == [("alice", 0, 3)]
    assert "slap of 3 fingers" in caplog.text


def test_untagged_image_of_a_hand_is_segmented(scans, templates, caplog):
    record = rf.PrintRecord("hand", make_hand(scans))
    assert find_best_mates(single_prints([record]), templates) == [0, 1, 2, 3]
    assert single_prints([record], whole=True) == [record]
    rf.extract(record.image)
    assert "holds several prints" in caplog.text


def test_slap_fingers_of_a_real_card_match_their_rolled_prints(shared):
    records = single_prints(rf.read_prints(shared / "formats/ansi-nist/type-4-tpcard.an2"))
    rolled = [[extract_record(record)] for record in records[:10]]
    segmented = [record for record in records if record.from_slap]
    assert (
        [record.finger for record in segmented]
        == [mate + 1 for mate in find_best_mates(segmented, rolled)]
        == [10, 9, 8, 7, 2, 3, 4, 5]
    )


def test_one_finger_at_an_unstated_high_dpi_is_not_segmented(shared):
    for rolled in rf.read_prints(shared / "formats/ansi-nist/type-4-tpcard.an2")[5:9]:
        record = rf.PrintRecord(
            "scan", rf.FingerImage(cv2.resize(rolled.image.pixels, None, fx=2, fy=2), dpi_known=False)
        )
        assert single_prints([record]) == [record]
