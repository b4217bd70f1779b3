"""Estimates with their 95% confidence intervals."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.arrays import Array

BOOTSTRAP_REPLICATES = 1000
_Z_95 = 1.959964  # standard deviations that hold 95%


class Estimate(NamedTuple):
    """A measured value, and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def format_value(self, digits: int = 1, unit: str = "", scale: float = 1) -> str:
        """Return text such as "10.9 (9.9 to 11.9)", with every number multiplied by `scale`."""
        value, low, high = (f"{number * scale:.{digits}f}" for number in self)
        return f"{value}{unit} ({low} to {high})" if self.low < self.high else value + unit  # one finger has no spread

    def format_percent(self, digits: int = 1) -> str:
        """Return a fraction as text such as "1.2% (0.8 to 1.9)"."""
        return self.format_value(digits, "%", 100)


def compute_wilson_interval(rate: float, trial_count: int) -> Estimate:
    """Return Wilson's score interval, which has a positive width also at a `rate` of 0 or 1."""
    correction = _Z_95**2 / trial_count
    centre, half_width = rate + correction / 2, math.sqrt(correction * rate * (1 - rate) + correction**2 / 4)
    return Estimate(
        rate, max(0.0, (centre - half_width) / (1 + correction)), min(1.0, (centre + half_width) / (1 + correction))
    )


def estimate_proportion(outcomes: ArrayLike, fingers: Sequence[str]) -> Estimate:
    """Return the fraction of true `outcomes`, with Wilson's interval, widened by a bootstrap if a finger repeats."""
    rate = float(np.mean(np.asarray(outcomes)))
    independent = compute_wilson_interval(rate, len(fingers))
    return (
        independent
        if len(set(fingers)) == len(fingers)
        else merge_intervals(estimate_mean(outcomes, fingers), independent)
    )


def estimate_mean(values: ArrayLike, fingers: Sequence[str]) -> Estimate:
    """Return the mean of `values`, with a bootstrap that resamples whole fingers."""
    _, finger_indices = np.unique(fingers, return_inverse=True)
    sums, counts = np.bincount(finger_indices, np.asarray(values, float)), np.bincount(finger_indices)
    replicates = np.array([weights @ sums / (weights @ counts) for weights in sample_bootstrap_weights(len(counts))])
    return compute_percentile_interval(sums.sum() / counts.sum(), replicates)


def sample_bootstrap_weights(finger_count: int, seed: int = 0) -> Iterator[Array]:
    """Yield, for each bootstrap replicate, how often each finger is drawn."""
    rng = np.random.default_rng(seed)
    return (
        np.bincount(rng.integers(finger_count, size=finger_count), minlength=finger_count).astype(float)
        for _ in range(BOOTSTRAP_REPLICATES)
    )


def compute_percentile_interval(value: float, replicates: Array) -> Estimate:
    """Return `value` with the central 95% of its bootstrap `replicates`."""
    low, high = np.percentile(replicates, (2.5, 97.5))
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def merge_intervals(first: Estimate, second: Estimate) -> Estimate:
    """Return the value of `first` with the union of both intervals. A bootstrap alone has no width without errors."""
    return Estimate(first.value, min(first.low, second.low), max(first.high, second.high))


def build_difference_estimate(bootstrap: Estimate, trial_count: int) -> Estimate:
    """Widen the paired `bootstrap` of a difference of rates, which has no width if the two systems never disagree.

    The half width is at least Wilson's bound on the rate of a disagreement that `trial_count` trials did not show.
    """
    value, margin = bootstrap.value, compute_wilson_interval(0, trial_count).high
    return merge_intervals(bootstrap, Estimate(value, max(-1.0, value - margin), min(1.0, value + margin)))
