"""The tunable values of a search."""

# ruff: noqa: RUF009  # the defaults are named tuples, which are immutable

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class PiecewiseLinear(NamedTuple):
    """A function that interpolates `outputs` at ascending `inputs`, and is constant beyond them."""

    inputs: tuple[float, ...]
    outputs: tuple[float, ...]

    def __call__(self, value: float) -> float:
        return float(np.interp(value, self.inputs, self.outputs))


class ShortlistRule(NamedTuple):
    """A shortlist has `base_length` prints plus one for every `prints_per_entry` prescreened, up to `max_length`.

    It always has at least `top_factor` times the number of candidates requested.
    """

    base_length: int
    prints_per_entry: int
    max_length: int
    top_factor: int = 1


@dataclass(frozen=True)
class SearchParameters:
    """Every tunable value of a search, by stage. docs/scale.md has the miss rates that the depths were chosen by."""

    # Index stage: the depth for a full, clear probe is a fraction of the gallery, within bounds.
    depth_fraction: float = 0.001
    min_depth: int = 1_000  # prints
    max_depth: int = 20_000  # prints
    min_class_depth_fraction: float = 0.25  # of the depth, for a class of prints however small its share
    probe_batch_size: int = 16  # probes of one session; each holds its depth of slots in memory

    # A sparsely matched scan. The input is the sum of its minutiae's reliabilities.
    scan_depth_factor: PiecewiseLinear = PiecewiseLinear((10, 25, 50, 65), (12, 6, 3, 1))
    scan_list_count: PiecewiseLinear = PiecewiseLinear((15, 30, 55, 90), (96, 48, 16, 7))
    scan_margin: PiecewiseLinear = PiecewiseLinear((15, 30, 55), (6, 4, 2))  # bits
    scan_min_embedding_votes: PiecewiseLinear = PiecewiseLinear((15, 25), (0, 12))

    # A densely matched probe, such as a latent. The input is its number of cells with ridges.
    dense_depth_factor: PiecewiseLinear = PiecewiseLinear((100, 300, 600), (10, 5, 3))
    dense_list_count: PiecewiseLinear = PiecewiseLinear((100, 200, 400, 1000), (96, 48, 24, 10))
    dense_margin: float = 2  # bits
    min_dense_cell_count: int = 50  # with fewer, every print is prescreened

    # An embedding adds votes in proportion as it is nearer than this. A far one costs none: its pose may be wrong.
    max_embedding_distance: float = 0.51  # impostors have a mean of 0.55 and a standard deviation of 0.03
    embedding_weight: float = 500  # votes for a unit of distance

    # A probe or a print without learned descriptors. The input is the probe's number of minutiae.
    geometric_depth_factor: PiecewiseLinear = PiecewiseLinear((20, 40, 70), (100, 30, 10))
    geometric_list_count: PiecewiseLinear = PiecewiseLinear((30, 100), (160, 64))
    geometric_margin: float = 7  # bits
    min_geometric_minutia_count: int = 20  # with fewer in either print, the pair is always prescreened

    # With `stop_at_hit`: the first increment of the depth, which then doubles (Jiang 2006, section IV-A).
    first_increment_fraction: float = 0.002  # of the gallery
    min_first_increment: int = 8  # prints

    # Prescreen stage: the number of prints that get the full comparison.
    full_print_shortlist: ShortlistRule = ShortlistRule(20, 400, 200)
    partial_print_shortlist: ShortlistRule = ShortlistRule(50, 200, 500)
    latent_shortlist: ShortlistRule = ShortlistRule(500, 25, 5000, top_factor=2)
    min_full_print_quality: int = 30  # 0 to 100; for a probe with a ridge map
    min_full_print_minutia_count: int = 60  # for a probe without a ridge map
    max_sorted_ties: int = 5000  # prints of equal prescreen score that are ordered by subject

    # Full comparison.
    rerank_count: int = 48  # best candidates of a densely matched probe that are reranked
    cohort_size: int = 12  # best candidates from which the probe's own impostor tail is fitted
    same_finger_paired_fraction: float = 0.5  # of the minutiae in the overlap of two candidates that are duplicates

    # Searches for a person, and for duplicates.
    max_person_prints: int = 100  # all are compared with each other
    same_finger_score: float = 30.0  # points; two prints of a person with this score count as one finger
    initial_duplicate_top: int = 3  # candidates; more are requested while all of them are hits


SEARCH_PARAMETERS = SearchParameters()
