"""Test-time augmentation: the eight rotations and reflections that need no resampling."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ridgeflow.preprocessing.contrast import NormalizedImage
from ridgeflow.types.angles import wrap_angle
from ridgeflow.types.arrays import Array
from ridgeflow.types.flow_field import FlowField


class DihedralTransform(NamedTuple):
    """Flip each axis whose sign is -1, then transpose if `is_transposed`."""

    is_transposed: bool
    y_sign: int
    x_sign: int

    def apply(self, planes: Array) -> Array:
        """Transform the last two axes of `planes` into a contiguous array."""
        flipped = planes[..., :: self.y_sign, :: self.x_sign]
        return np.ascontiguousarray(flipped.swapaxes(-1, -2) if self.is_transposed else flipped)

    def apply_to_image(self, image: NormalizedImage) -> NormalizedImage:
        """Transform all planes of `image`."""
        return NormalizedImage(self.apply(image.detail), self.apply(image.tone))

    def apply_to_flow(self, flow: FlowField) -> FlowField:
        """Transform the positions and the angles of `flow`, which must have a period."""
        assert flow.period is not None
        if self in IDENTITY_ONLY:
            return flow
        angles = flow.angles * (self.x_sign * self.y_sign)
        angles = wrap_angle(np.pi / 2 - angles if self.is_transposed else angles, np.pi)
        return FlowField(self.apply(angles), flow.step, *map(self.apply, (flow.strength, flow.region, flow.period)))

    def invert(self, planes: Array) -> Array:
        """Undo `apply`, as a view of `planes`."""
        return (planes.swapaxes(-1, -2) if self.is_transposed else planes)[..., :: self.y_sign, :: self.x_sign]

    def invert_orientation(self, cos2: Array, sin2: Array) -> tuple[Array, Array]:
        """Map the components of doubled-angle vectors back to the original axes, without moving them."""
        return -cos2 if self.is_transposed else cos2, sin2 * (self.x_sign * self.y_sign)

    def invert_direction(self, cos: Array, sin: Array) -> tuple[Array, Array]:
        """Map the components of direction vectors back to the original axes, without moving them."""
        cos, sin = (-sin, -cos) if self.is_transposed else (cos, sin)
        return cos * self.x_sign, sin * self.y_sign


Transforms = tuple[DihedralTransform, ...]

ALL_TRANSFORMS: Transforms = tuple(DihedralTransform(*fields) for fields in product((False, True), (1, -1), (1, -1)))
IDENTITY_ONLY = ALL_TRANSFORMS[:1]
