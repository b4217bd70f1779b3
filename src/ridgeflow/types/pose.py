"""The pose of a print: the position and direction of its finger."""

from typing import NamedTuple

import numpy as np

# The minimum reliability of a pose for ranking a gallery with it. Chosen on the training prints: nearly all prints
# whose mates were missed lie below it, and few complete prints do.
MIN_POSE_RELIABILITY = np.float32(0.3)

ORIENTATION_ELEMENT_COUNT = 192  # orientations sampled around a pose (Jiang 2006, eq. 3), one byte each


class Pose(NamedTuple):
    """The frame of a finger.

    Attributes
    ----------
    x, y : float
        The centre of the pattern in pixels at 500 dpi. It may lie outside the print.
    angle : float
        The direction from the centre towards the joint, in radians.
    reliability : float
        From 0 to 1.
    """

    x: float
    y: float
    angle: float
    reliability: float
