"""Ridge endings and bifurcations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.angles import wrap_angle
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.errors import InputError

UNKNOWN, ENDING, BIFURCATION = 0, 1, 2  # the type codes of ISO/IEC 19794-2
MIN_MINUTIAE = 3  # the minimum for a geometric comparison, in a template without a ridge map
MAX_MINUTIAE = 1000  # a rolled print has about 100, and seldom 200
MAX_POSITION = 1 << 16  # pixels

MINUTIA_DTYPE = np.dtype([("x", "<f4"), ("y", "<f4"), ("angle", "<f4"), ("kind", "u1"), ("reliability", "u1")])


class Minutia(NamedTuple):
    """Position in pixels, direction in radians as in ISO/IEC 19794-2, type, and reliability from 0 to 1."""

    x: float
    y: float
    angle: float
    kind: int = UNKNOWN
    reliability: float = 1.0


class Minutiae:
    """A sequence of `Minutia` whose fields are also arrays: `minutiae[3].x` or `minutiae.x[3]`."""

    def __init__(self, records: Array) -> None:
        self.records = records

    @classmethod
    def from_arrays(
        cls, x: ArrayLike, y: ArrayLike, angle: ArrayLike, kind: ArrayLike = UNKNOWN, reliability: ArrayLike = 1.0
    ) -> Minutiae:
        """Build minutiae from arrays that broadcast to one length.

        Parameters
        ----------
        x, y : array_like
            Pixels.
        angle : array_like
            Radians.
        kind : array_like
            `UNKNOWN`, `ENDING` or `BIFURCATION`.
        reliability : array_like
            From 0 to 1; it is stored in 8 bits.
        """
        table = np.column_stack(np.broadcast_arrays(x, y, angle, kind, reliability)).astype(np.float64)
        if len(table) > MAX_MINUTIAE:
            raise InputError(f"{len(table)} minutiae are more than the limit of {MAX_MINUTIAE}")
        if not np.isfinite(table).all() or (np.abs(table[:, :2]) > MAX_POSITION).any():
            raise InputError(f"minutiae must be finite numbers, with positions below {MAX_POSITION}")
        if not np.isin(table[:, 3], (UNKNOWN, ENDING, BIFURCATION)).all():
            raise InputError("a minutia's kind must be 0 (unknown), 1 (ending) or 2 (bifurcation)")
        if ((table[:, 4] < 0) | (table[:, 4] > 1)).any():
            raise InputError("a minutia's reliability must be from 0 to 1")
        records = np.zeros(len(table), MINUTIA_DTYPE)
        records["x"], records["y"], records["angle"] = table[:, 0], table[:, 1], wrap_angle(table[:, 2])
        records["kind"], records["reliability"] = table[:, 3], np.round(table[:, 4] * 255)
        return cls(records)

    @classmethod
    def of(cls, rows: Minutiae | Iterable[Iterable[float]]) -> Minutiae:
        """Build minutiae from rows of x, y, angle and, optionally, kind and reliability."""
        if isinstance(rows, Minutiae):
            return rows
        try:
            table = np.array([Minutia(*row) for row in rows], np.float64).reshape(-1, 5)  # type: ignore[arg-type]
        except (TypeError, ValueError) as error:
            raise InputError("each minutia is x, y, angle and, optionally, kind and reliability") from error
        return cls.from_arrays(*table.T)

    @property
    def x(self) -> Floats:
        """The horizontal positions in pixels."""
        return self.records["x"]

    @property
    def y(self) -> Floats:
        """The vertical positions in pixels."""
        return self.records["y"]

    @property
    def angle(self) -> Floats:
        """The directions in radians."""
        return self.records["angle"]

    @property
    def kind(self) -> Array:
        """0 for unknown, 1 for an ending and 2 for a bifurcation."""
        return self.records["kind"]

    @property
    def reliability(self) -> Floats:
        """From 0 to 1."""
        return np.asarray(self.records["reliability"] / np.float32(255))

    def rescale(self, factor: float) -> Minutiae:
        """Return the minutiae of the same image enlarged by `factor`."""
        if factor == 1:
            return self
        records = self.records.copy()
        for axis in "xy":
            records[axis] = (records[axis] + 0.5) * factor - 0.5
        return Minutiae(records)

    def translate(self, x: float, y: float) -> Minutiae:
        """Return the minutiae translated by `x`, `y` pixels."""
        records = self.records.copy()
        records["x"] += x
        records["y"] += y
        return Minutiae(records)

    def __len__(self) -> int:
        return len(self.records)

    @overload
    def __getitem__(self, index: int) -> Minutia: ...
    @overload
    def __getitem__(self, index: slice | Array) -> Minutiae: ...
    def __getitem__(self, index: int | slice | Array) -> Minutia | Minutiae:
        selected = self.records[index]
        if selected.ndim:
            return Minutiae(selected)
        x, y, angle, kind, reliability = selected.item()
        return Minutia(x, y, angle, kind, reliability / 255)

    def __iter__(self) -> Iterator[Minutia]:
        return (self[index] for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Minutiae) and self.records.tobytes() == other.records.tobytes()

    def __hash__(self) -> int:
        return hash(self.records.tobytes())

    def __repr__(self) -> str:
        return f"<{len(self)} minutiae>"
