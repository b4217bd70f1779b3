"""The experiments of Jiang 2006, section V, by the paper's own rules.

Unlike `Gallery.retrieve`, they use the exact eq. 16, reject no print, drop the prints outside the bin of ridge
distances, and set the threshold by eq. 18. A penetration is a mean over the probes.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ridgeflow.baselines.jiang2006 import distances
from ridgeflow.baselines.jiang2006.clusters import Clusters, assign_clusters, fit_prototypes
from ridgeflow.baselines.jiang2006.ranking import OUTSIDE_BIN_PENALTY
from ridgeflow.evaluation.intervals import Estimate, estimate_mean, estimate_proportion
from ridgeflow.evaluation.retrieval import RetrievalExperiment
from ridgeflow.evaluation.retrieval_metrics import (
    Curve,
    compute_mate_ranks,
    compute_rank_curve,
    compute_threshold_curve,
    find_threshold_misses,
    subtract_nearest,
)
from ridgeflow.types.arrays import Floats, Mask, Pixels

TABLE_PENETRATIONS = (0.2, 0.2948, 0.28, 0.2969)  # of Table I: those of a perfect classifier into 5 or 4 classes
# Section V-C assumes a gallery of this size and a matcher with these error rates.
SYSTEM_GALLERY_SIZE, MATCHER_FMR, MATCHER_FNMR = 2000, 0.00005, 0.05
_BATCH_SIZE = 256  # enrolled prints compared at once; keeps the temporary arrays in the processor's cache


class PublishedRetrieval:
    """The paper's figures and tables for the prints, vectors and weights of `experiment`."""

    def __init__(self, experiment: RetrievalExperiment) -> None:
        self.experiment, self._is_mated, self._table = experiment, experiment.is_mated, experiment.index.table
        self._weighted_distance = partial(distances.weighted_distance, weights=experiment.index.weights)

    @cached_property
    def clusters(self) -> Clusters:
        """The clusters of all enrolled prints (section IV-B)."""
        elements, weights = self._table.elements, self.experiment.index.weights
        prototypes = fit_prototypes(elements, weights, self.experiment.cluster_count)
        return Clusters(prototypes, assign_clusters(prototypes, elements, weights))

    def estimate_miss_rate(self, penetration: float) -> Estimate:
        """Return the fraction of mates that continuous retrieval omits at the mean `penetration`."""
        return self._estimate_miss_rate(self._binned_distances, penetration)

    def estimate_cluster_miss_rate(self, penetration: float) -> Estimate:
        """Table I: retrieve whole clusters, by eq. 18 on their prototypes, and keep their prints within the bin."""
        return self._estimate_miss_rate(self._cluster_distances, penetration)

    def estimate_incremental_penetration(self) -> Estimate:
        """Section V-B: the mean penetration down to the mate. The prints outside the bin follow those within."""
        return self.experiment.estimate_incremental_penetration(self._ranks)

    def estimate_ridge_distance_variances(self) -> tuple[Estimate, float]:
        """Section II-C: the variance of the ridge distance within mated pairs, and that of the pairs' means.

        Both divide by the number of values, so the first is a quarter of the mean squared difference.
        """
        vectors = self.experiment.probe_vectors
        probe_distances = np.array([vector.ridge_distance if vector else 0 for vector in vectors])
        rows, columns = np.nonzero(self._is_mated & (probe_distances[:, None] > 0) & (self._table.ridge_distances > 0))
        pairs = np.column_stack([probe_distances[rows], self._table.ridge_distances[columns]])
        fingers = [self.experiment.fingers[row] for row in rows]
        return estimate_mean(pairs.var(axis=1), fingers), float(pairs.mean(axis=1).var())

    def compute_system_errors(self) -> dict[str, tuple[float, float, float]]:
        """Section V-C: for each search strategy, the penetration and the system's FMR and FNMR."""
        failure_rate = float(np.isinf(self._ranks).mean())
        deepest_rank = self._ranks.max(where=self._ranks < np.inf, initial=0)
        incremental = self.estimate_incremental_penetration().value * (1 - MATCHER_FNMR) + MATCHER_FNMR
        points = {
            "No retrieval": (1.0, failure_rate),
            "Retrieval of 20%": (0.2, self.estimate_miss_rate(0.2).value),
            "Retrieval down to the deepest mate": (deepest_rank / self.experiment.gallery_size, failure_rate),
            "Incremental": (incremental, failure_rate),
        }
        return {name: (float(point[0]), *compute_system_error_rates(*point)) for name, point in points.items()}

    def compute_curve(self) -> Curve:
        """Fig. 8-10: the miss rate of `estimate_miss_rate` against the penetration."""
        return _compute_margin_curve(self._binned_distances, self._is_mated)

    def compare_distances(self) -> dict[str, Curve]:
        """Fig. 3: each distance, then the last within the bin of ridge distances."""
        tables = {
            "Euclidean (eq. 6)": self._compute_distances(distances.euclidean_distance),
            "Manhattan (eq. 7)": self._compute_distances(distances.manhattan_distance),
            "Inconsistency (eq. 10)": self._compute_distances(distances.inconsistency_distance),
            "Weighted (eq. 16)": self._weighted_distances,
            "Weighted, with ridge distance": self._binned_distances,
        }
        return {name: _compute_margin_curve(table, self._is_mated) for name, table in tables.items()}

    def compare_thresholds(self) -> dict[str, Curve]:
        """Fig. 4: the three thresholds on eq. 16, without the ridge distance."""
        table = self._weighted_distances
        return {
            "Fixed distance": compute_threshold_curve(table, self._is_mated),
            "Fixed order": compute_rank_curve(table, self._is_mated),
            "Nearest plus c (eq. 18)": _compute_margin_curve(table, self._is_mated),
        }

    def compare_gallery_sizes(self, size_count: int) -> dict[int, Curve]:
        """Fig. 5 and 6: random parts of the gallery, in even steps up to the whole, each with its own probes."""
        rng, curves = np.random.default_rng(0), {}
        probe_count, gallery_size = self._is_mated.shape
        for size in np.unique(np.ceil(gallery_size * np.arange(1, size_count + 1) / size_count).astype(int)).tolist():
            rows = rng.permutation(gallery_size)[:size]
            # A probe whose mate could not be extracted stays in, as often as any other would.
            probes = self._is_mated[:, rows].any(axis=1) | (
                ~self._is_mated.any(axis=1) & (rng.random(probe_count) < size / gallery_size)
            )
            if probes.any():
                selection = np.ix_(probes, rows)
                curves[size] = _compute_margin_curve(self._binned_distances[selection], self._is_mated[selection])
        return curves

    def compute_size_curve(self, size_count: int, min_size: int) -> Curve:
        """Fig. 6: the gallery sizes from `min_size`, and the miss rate of each at a penetration of 10%."""
        curves = self.compare_gallery_sizes(size_count)
        sizes = [size for size in curves if size >= min(min_size, self.experiment.gallery_size)]
        return np.array(sizes), np.array([np.interp(0.1, *curves[size]) for size in sizes])

    @cached_property
    def _weighted_distances(self) -> Floats:
        return self._compute_distances(self._weighted_distance)

    @cached_property
    def _is_outside_bin(self) -> Floats:
        return self.experiment.compute_table(
            "Binning", lambda probe: self._table.is_outside_bin(probe.ridge_distance, slice(None))
        )

    @cached_property
    def _binned_distances(self) -> Floats:
        return np.where(self._is_outside_bin == 1, np.inf, self._weighted_distances)

    @cached_property
    def _cluster_distances(self) -> Floats:
        prototypes, labels = self.clusters
        table = self.experiment.compute_table(
            "Selecting clusters", lambda probe: self._weighted_distance(probe.elements, prototypes)[labels]
        )
        return np.where(self._is_outside_bin == 1, np.inf, table)

    @cached_property
    def _ranks(self) -> Floats:
        return compute_mate_ranks(self._weighted_distances + OUTSIDE_BIN_PENALTY * self._is_outside_bin, self._is_mated)

    def _compute_distances(self, distance: Callable[[Pixels, Pixels], Floats]) -> Floats:
        batches = np.array_split(self._table.elements, 1 + self.experiment.gallery_size // _BATCH_SIZE)
        return self.experiment.compute_table(
            "Measuring", lambda probe: np.concatenate([distance(probe.elements, batch) for batch in batches])
        )

    def _estimate_miss_rate(self, table: Floats, penetration: float) -> Estimate:
        _, (is_missed,) = find_threshold_misses(subtract_nearest(table), self._is_mated, np.array([penetration]))
        return estimate_proportion(is_missed, self.experiment.fingers)


def compute_system_error_rates(penetration: float, miss_rate: float) -> tuple[float, float]:
    """Return the false match and false non-match rates of a whole identification (section V-C)."""
    return 1 - (1 - MATCHER_FMR) ** (penetration * SYSTEM_GALLERY_SIZE), miss_rate + (1 - miss_rate) * MATCHER_FNMR


def _compute_margin_curve(table: Floats, is_mated: Mask) -> Curve:
    return compute_threshold_curve(subtract_nearest(table), is_mated)
