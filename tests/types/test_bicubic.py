import cv2
import numpy as np
import pytest

from ridgeflow.types.bicubic import resize_bicubic


@pytest.mark.parametrize(("source", "target"), [((103, 96), (303, 282)), ((300, 40), (264, 35)), ((1, 2), (3, 5))])
def test_resize_is_within_one_grey_level_of_opencv(source, target):
    pixels = np.random.default_rng(0).integers(256, size=source, dtype=np.uint8)
    expected = cv2.resize(pixels, target[::-1], interpolation=cv2.INTER_CUBIC)
    assert cv2.absdiff(resize_bicubic(pixels, target), expected).max() <= 1
