"""Error rates of one-to-many searches. FPIR and FNIR are those of ISO/IEC 19795-1."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgeflow.evaluation.curves import Curve, CurveKind
from ridgeflow.evaluation.intervals import Estimate, estimate_proportion
from ridgeflow.evaluation.verification_metrics import FAILED_SCORE, WHOLE_GALLERY, PairScores, estimate_fnmr
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.errors import InputError

DEFAULT_MAX_RANK = 20  # ranks of a CMC curve, as in Feng 2013, Fig. 13
OPEN_SET_FPIRS = {f"FNIR (FPIR {rate})": rate for rate in (0.1, 0.01, 0.001)}


class SearchOutcome(NamedTuple):
    """One probe's search. The defaults are those of a probe that could not be extracted: a miss.

    `rank` counts every impostor that ties with the mate as ahead of it. `impostor_score` and `impostor_hit` are those
    of the best impostor, which is what the search would return if the mate were not enrolled.
    """

    finger: str
    has_mate: bool
    was_searched: bool = False
    rank: float = np.inf
    score: float = -np.inf
    hit: bool = False
    impostor_score: float = -np.inf
    impostor_hit: bool = False


@dataclass(frozen=True)
class IdentificationResults:
    """The outcomes of searches for the `top` candidates in a gallery of `gallery_size` prints."""

    outcomes: Sequence[SearchOutcome]
    gallery_size: int
    top: int

    @property
    def mated(self) -> list[SearchOutcome]:
        return [outcome for outcome in self.outcomes if outcome.has_mate]

    @property
    def mate_ranks(self) -> Array:
        return np.array([outcome.rank for outcome in self.mated])

    def select(self, indices: Array) -> IdentificationResults:
        return IdentificationResults([self.outcomes[index] for index in indices], self.gallery_size, self.top)

    def estimate_rank_rate(self, rank: int) -> Estimate:
        """Return the fraction of mated probes whose mate is among the first `rank`."""
        return estimate_proportion(
            [outcome.rank <= rank for outcome in self.mated], [outcome.finger for outcome in self.mated]
        )

    def compute_cmc(self) -> Floats:
        """Return the cumulative match characteristic for the ranks 1 to `top`."""
        return np.asarray((self.mate_ranks[:, None] <= np.arange(1, self.top + 1)).mean(axis=0))

    def estimate_hit_rate(self) -> Estimate:
        """Return the fraction of mates returned with `hit`."""
        return estimate_proportion([outcome.hit for outcome in self.mated], [outcome.finger for outcome in self.mated])

    def estimate_false_hit_rate(self) -> Estimate | None:
        """Return the fraction of searches in which an impostor is a hit, or None if no probe could be searched."""
        searched = [outcome for outcome in self.outcomes if outcome.was_searched]
        return (
            estimate_proportion(
                [outcome.impostor_hit for outcome in searched], [outcome.finger for outcome in searched]
            )
            if searched
            else None
        )

    @cached_property
    def open_set_scores(self) -> PairScores:
        """The searches as pairs whose FMR is the FPIR, and whose FNMR is the FNIR at rank `top`.

        Each search that ran is also one without a mate, by its best impostor. A probe that failed is only a miss.
        """
        _, fingers = np.unique([outcome.finger for outcome in self.outcomes], return_inverse=True)
        pairs = []
        for finger, outcome in zip(fingers.tolist(), self.outcomes, strict=True):
            if outcome.has_mate:
                pairs.append((outcome.score if outcome.rank <= self.top else FAILED_SCORE, finger, finger))
            if outcome.was_searched:
                pairs.append((outcome.impostor_score, finger, WHOLE_GALLERY))
        scores, probe_fingers, reference_fingers = map(np.array, zip(*pairs, strict=True))
        return PairScores(scores.astype(float), probe_fingers, reference_fingers, keep_failed_impostors=True)

    def estimate_fnirs(self) -> dict[str, Estimate]:
        """Return the lowest FNIR of any threshold whose FPIR is at most each of `OPEN_SET_FPIRS`."""
        return {name: estimate_fnmr(self.open_set_scores, rate) for name, rate in OPEN_SET_FPIRS.items()}

    def compute_curve(self, kind: CurveKind, name: str) -> Curve:
        """Return one curve. "penetration" needs the rank of every mate, not only of those among the first `top`."""
        if kind == "open-set":
            return Curve(kind, name, *self.open_set_scores.rates.remove_collinear_points())
        if kind == "cmc":
            return Curve(kind, name, np.arange(1, self.top + 1), self.compute_cmc())
        if kind != "penetration":
            raise InputError(f"kind must be 'det', 'open-set', 'cmc' or 'penetration', got {kind!r}")
        counts, ranks = np.arange(1, self.gallery_size + 1), np.sort(self.mate_ranks)
        miss_rates = (len(ranks) - np.searchsorted(ranks, counts, side="right")) / len(ranks)
        return Curve(kind, name, counts / self.gallery_size, miss_rates)
