"""The orientation field: ridge flow on a grid of square cells."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.angles import halve_doubled_angle
from ridgeflow.types.arrays import Array, Floats, Mask
from ridgeflow.types.drawable import Drawable
from ridgeflow.types.errors import InputError
from ridgeflow.types.precision import compute_cos_sin


@dataclass(frozen=True, eq=False)
class FlowField(Drawable):
    """Ridge flow on square cells that tile an image from its top left corner.

    Attributes
    ----------
    angles : ndarray of float, shape (rows, columns)
        The ridge orientation in radians, in [0, pi). It is finite everywhere.
    step : float
        The side of a cell in pixels.
    strength : ndarray of float, shape (rows, columns)
        The confidence in `angles`, from 0 (extrapolated) to 1 (clear ridges).
    region : ndarray of bool, shape (rows, columns)
        The foreground mask.
    period : ndarray of float, shape (rows, columns), or None
        The ridge period in pixels, if the estimator measures it.
    """

    angles: Floats
    step: float
    strength: Floats
    region: Mask
    period: Floats | None = None

    @classmethod
    def from_angles(cls, angles: ArrayLike, step: float = 1) -> FlowField:
        """Build a field from given orientations, such as an examiner's.

        Parameters
        ----------
        angles : array_like, shape (rows, columns)
            Radians. A NaN cell is background, and takes the orientation of the nearest known cell.
        step : float
            The side of a cell in pixels.
        """
        import cv2  # deferred for start-up time

        values = np.asarray(angles, np.float32)
        if values.ndim != 2:
            raise InputError(f"the flow must be a two-dimensional array of radians, not of shape {values.shape}")
        known = np.isfinite(values)
        filled_angles = np.zeros_like(values)
        if known.any():
            _, nearest_labels = cv2.distanceTransformWithLabels(
                (~known).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            filled_angles = values[known][nearest_labels.astype(np.intp) - 1]
        return cls(
            halve_doubled_angle(*compute_cos_sin(2 * filled_angles)),
            step,
            known.astype(np.float32),
            known,
        )

    def at(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Interpolate the ridge orientation, in radians in [0, pi), at the pixel positions `x`, `y`."""
        try:
            np.broadcast(np.asarray_chkfinite(x, float), np.asarray_chkfinite(y, float))
        except (TypeError, ValueError) as error:
            raise InputError("x and y must be finite pixel positions, in arrays of matching shapes") from error
        cos2, sin2 = compute_cos_sin(2 * self.angles)
        doubled = self.sample(cos2 + 1j * sin2, x, y)
        return halve_doubled_angle(doubled.real, doubled.imag)

    def sample(self, values_per_cell: Array, x: ArrayLike, y: ArrayLike) -> Array:
        """Interpolate `values_per_cell` bilinearly at the pixel positions `x`, `y`, clamped to the grid."""
        rows, columns = values_per_cell.shape
        u = np.clip((np.asarray(x) + 0.5) / self.step - 0.5, 0, columns - 1)
        v = np.clip((np.asarray(y) + 0.5) / self.step - 0.5, 0, rows - 1)
        left, top = u.astype(np.intp), v.astype(np.intp)
        right, bottom = np.minimum(left + 1, columns - 1), np.minimum(top + 1, rows - 1)
        u, v = u - left, v - top
        upper = values_per_cell[top, left] * (1 - u) + values_per_cell[top, right] * u
        lower = values_per_cell[bottom, left] * (1 - u) + values_per_cell[bottom, right] * u
        return np.asarray(upper * (1 - v) + lower * v)

    def resample_grid(self, step: float, shape: tuple[int, ...]) -> FlowField:
        """Interpolate the field on a grid of `shape` cells of `step` pixels."""
        if step == self.step and shape == self.angles.shape:
            return self
        x, y = get_cell_centres(shape, step)
        return FlowField(
            self.at(x, y),
            step,
            self.sample(self.strength, x, y).astype(np.float32),
            self.sample(self.region, x, y) >= 0.5,
            None if self.period is None else self.sample(self.period, x, y).astype(np.float32),
        )

    def rescale(self, factor: float) -> FlowField:
        """Return the field of the same image enlarged by `factor`."""
        return replace(self, step=self.step * factor, period=None if self.period is None else self.period * factor)


def get_cell_centres(shape: tuple[int, ...], step: float) -> tuple[Floats, Floats]:
    """Return the pixel positions x, y of the centres of a grid of `shape` cells of `step` pixels."""
    y, x = (np.indices(shape, np.float32) + 0.5) * step - 0.5
    return x, y
