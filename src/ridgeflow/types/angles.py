"""Angle arithmetic.

Angles are radians, counter-clockwise from +x as seen on screen, so the unit vector of an angle is (cos, -sin).
"""

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.arrays import Floats
from ridgeflow.types.precision import evaluate_in_float64


def wrap_angle(angles: ArrayLike, period: float = 2 * np.pi) -> Floats:
    """Reduce `angles` (radians) to `float32` values in [0, `period`)."""
    wrapped = np.asarray(np.mod(angles, period), np.float32)
    # The cast to float32 can round a remainder up to `period`.
    return np.where(wrapped >= np.float32(period), np.float32(0), wrapped)


def subtract_angles(a: ArrayLike, b: ArrayLike, period: float = 2 * np.pi) -> Floats:
    """Compute the signed rotation from `b` to `a`.

    Parameters
    ----------
    a, b : array_like
        Angles in radians.
    period : float
        2*pi for directions, pi for ridge orientations.

    Returns
    -------
    ndarray
        Radians in [-period / 2, period / 2).
    """
    return np.asarray(np.mod(np.subtract(a, b) + period / 2, period) - period / 2)


def halve_doubled_angle(cos2: ArrayLike, sin2: ArrayLike) -> Floats:
    """Convert doubled-angle vectors to ridge orientations.

    Parameters
    ----------
    cos2, sin2 : array_like
        The components of the vectors, of any magnitude.

    Returns
    -------
    ndarray of float32
        Radians in [0, pi).
    """
    half = evaluate_in_float64(np.arctan2, sin2, cos2) / 2
    angles = np.asarray(half + (half < 0).astype(half.dtype) * np.pi, np.float32)  # five times faster than wrap_angle
    return np.where(angles >= np.float32(np.pi), np.float32(0), angles)
