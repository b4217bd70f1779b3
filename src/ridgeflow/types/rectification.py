"""An image that was warped into the geometry of a scan, with the mapping back to its source."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ridgeflow.types.arrays import Array
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae

PointMap = Callable[[Array], Array]  # between arrays of complex positions x + iy


class Rectification(NamedTuple):
    """A flattened photograph or an unstretched swipe.

    Attributes
    ----------
    image : FingerImage
    map_to_source : callable
        From the pixels of `image` to those of the image that it was made from.
    """

    image: FingerImage
    map_to_source: PointMap


def scale_points(x_factor: float, y_factor: float, points: Array) -> Array:
    """Map complex `points` to the same image enlarged by the factors. Integer positions are pixel centres."""
    return np.asarray((points.real + 0.5) * x_factor + 1j * (points.imag + 0.5) * y_factor - (0.5 + 0.5j))


def map_minutiae(minutiae: Minutiae, map_points: PointMap) -> Minutiae:
    """Apply `map_points` to the positions and the directions of `minutiae`."""
    points = minutiae.x.astype(float) + 1j * minutiae.y
    mapped = map_points(points)
    angles = -np.angle(map_points(points + np.exp(-1j * minutiae.angle)) - mapped)
    return Minutiae.from_arrays(mapped.real, mapped.imag, angles, minutiae.kind, minutiae.reliability)
