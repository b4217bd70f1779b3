"""Error curves as data."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ridgeflow.types.arrays import Array
from ridgeflow.types.drawable import Drawable

CurveKind = Literal["det", "open-set", "cmc", "penetration"]


@dataclass(frozen=True, eq=False)
class Curve(Drawable):
    """An error curve. Rates are fractions.

    Attributes
    ----------
    kind : {"det", "open-set", "cmc", "penetration"}
    name : str
        Its entry in a legend.
    x, y : ndarray
        By `kind`: FMR and FNMR; FPIR and FNIR; rank and identification rate; penetration and miss rate.
    thresholds : ndarray or None
        For the first two kinds, the lowest accepted score at each point.
    """

    kind: CurveKind
    name: str
    x: Array = field(repr=False)
    y: Array = field(repr=False)
    thresholds: Array | None = field(default=None, repr=False)


class ErrorRates(NamedTuple):
    """The false positive and false negative rates when scores at or above each ascending threshold are accepted."""

    false_positive: Array
    false_negative: Array
    thresholds: Array

    def remove_collinear_points(self) -> "ErrorRates":
        """Return the same polyline without the interior points of its horizontal and vertical segments."""
        is_corner = np.ones(len(self.thresholds), bool)
        for rates in self.false_positive, self.false_negative:
            is_corner[1:-1] &= rates[:-2] != rates[2:]
        return ErrorRates(*(values[is_corner] for values in self))


def compute_error_rates(mated_scores: Array, impostor_scores: Array) -> ErrorRates:
    """Return the exact rates at every distinct finite score and at infinity. No threshold accepts minus infinity."""
    mated, impostors = np.sort(mated_scores), np.sort(impostor_scores)
    thresholds = np.unique(np.concatenate([mated, impostors, [np.inf]]))
    thresholds = thresholds[thresholds > -np.inf]
    return ErrorRates(
        (len(impostors) - np.searchsorted(impostors, thresholds)) / max(len(impostors), 1),
        np.searchsorted(mated, thresholds) / max(len(mated), 1),
        thresholds,
    )
