"""The retrieval protocol of Jiang 2006, section V, applied to the orders of `Gallery.retrieve`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ridgeflow.baselines.jiang2006.clusters import check_cluster_count, get_default_cluster_count
from ridgeflow.baselines.jiang2006.feature_table import FeatureTable
from ridgeflow.baselines.jiang2006.orientation_index import OrientationIndex
from ridgeflow.baselines.jiang2006.orientation_vector import OrientationVector
from ridgeflow.baselines.jiang2006.ranking import compute_binned_distances
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.intervals import Estimate, estimate_mean, estimate_proportion
from ridgeflow.evaluation.retrieval_metrics import Curve, compute_mate_ranks, compute_rank_curve
from ridgeflow.evaluation.retrieval_vectors import VectorExtractor
from ridgeflow.index.depth_policy import get_retrieval_count
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.errors import InputError

MAX_PAIRS = 20_000_000  # of a probe and an enrolled print; all of NIST SD4 has 4 million
NATURAL_CLASS_FREQUENCIES = {"A": 0.037, "T": 0.029, "L": 0.338, "R": 0.317, "W": 0.279}  # section I
_CLUSTER_PENETRATIONS = np.linspace(0.02, 0.5, 17)  # each takes a retrieval for every probe


class RetrievalExperiment:
    """Retrieval of the probes whose finger is among `references`, with the vectors of `extractor`.

    A print that could not be extracted is a miss at every penetration, and so is a tie with the last print retrieved.

    Attributes
    ----------
    fingers : list of str
        Of each probe.
    probe_vectors : list of OrientationVector or None
    is_mated : bool ndarray of shape (len(fingers), gallery_size)
    index : OrientationIndex
        Without clusters.
    cluster_count : int
        The initial number of clusters.
    """

    def __init__(
        self,
        extractor: VectorExtractor,
        references: Sequence[Sample],
        probes: Sequence[Sample],
        fit_weights: bool = False,
        cluster_count: int | None = None,
    ) -> None:
        references = list(dict.fromkeys(references))
        enrolled_fingers = {sample.finger for sample in references}
        probes = [probe for probe in probes if probe.finger in enrolled_fingers]
        if not probes:
            raise InputError("no probe has a first impression to retrieve; give the mates' set, or --background")
        if (pair_count := len(probes) * len(references)) > MAX_PAIRS:
            raise InputError(f"{pair_count:,} pairs are more than the limit of {MAX_PAIRS:,}; use a part of the sets")
        if cluster_count is not None:
            check_cluster_count(cluster_count, len(references), "the sets")
        vectors = zip(references, extractor.extract_vectors(references, use_masks=False), strict=True)
        enrolled = {sample: vector for sample, vector in vectors if vector}
        if not enrolled:
            raise InputError("there is no usable first impression to enrol")
        self._runner, self._fit_weights = extractor.runner, fit_weights
        self.probe_vectors = extractor.extract_vectors(probes, use_masks=True)
        self.fingers, self.gallery_size = [probe.finger for probe in probes], len(enrolled)
        self.is_mated = np.array(self.fingers)[:, None] == np.array([sample.finger for sample in enrolled])
        self.index = OrientationIndex.fit(FeatureTable.from_vectors(list(enrolled.values())), fit_weights)
        self.cluster_count = cluster_count or get_default_cluster_count(len(self.index.table.reliable_rows))

    @cached_property
    def clustered(self) -> OrientationIndex:
        """`index` with clusters."""
        return OrientationIndex.fit(self.index.table, self._fit_weights, self.cluster_count)

    def estimate_miss_rate(self, penetration: float) -> Estimate:
        """Return the fraction of mates that ``method="orientation"`` omits at `penetration`."""
        return estimate_proportion(self._ranks > get_retrieval_count(penetration, self.gallery_size), self.fingers)

    def estimate_cluster_miss_rate(self, penetration: float) -> Estimate:
        """Return the fraction of mates that ``method="clusters"`` omits at `penetration`."""
        return estimate_proportion(self._find_cluster_misses(penetration), self.fingers)

    def estimate_incremental_penetration(self, ranks: Floats | None = None) -> Estimate:
        """Return the mean penetration down to the mate (section V-B), by default in the order of "orientation"."""
        return estimate_mean(np.minimum((self._ranks if ranks is None else ranks) / self.gallery_size, 1), self.fingers)

    def compute_curve(self) -> Curve:
        return compute_rank_curve(self._binned_distances, self.is_mated)

    def compute_cluster_curve(self) -> Curve:
        return _CLUSTER_PENETRATIONS, np.array(
            [self._find_cluster_misses(penetration).mean() for penetration in _CLUSTER_PENETRATIONS]
        )

    def compute_table(self, label: str, compute_row: Callable[[OrientationVector], Array]) -> Floats:
        """Return a row for each probe, with a value for each enrolled print; NaN for a probe without a vector."""
        failure_row = np.full(self.gallery_size, np.nan)
        rows = self._runner.map(
            label, lambda probe: (compute_row(probe) if probe else failure_row).astype(np.float32), self.probe_vectors
        )
        return np.array(rows)

    @cached_property
    def _binned_distances(self) -> Floats:
        return self.compute_table(
            "Retrieving", lambda probe: compute_binned_distances(probe, self.index.table, self.index.weights)
        )

    @cached_property
    def _ranks(self) -> Floats:
        return compute_mate_ranks(self._binned_distances, self.is_mated)

    def _find_cluster_misses(self, penetration: float) -> Array:
        count = get_retrieval_count(penetration, self.gallery_size)
        pairs = zip(self.probe_vectors, self.is_mated, strict=True)
        return np.array(
            [not (probe and mates[self.clustered.retrieve(probe, count)[0]].any()) for probe, mates in pairs]
        )


def sample_natural_distribution(references: Sequence[Sample]) -> list[Sample]:
    """Return the largest random subset of `references` with natural class frequencies: the paper's data set 2."""
    patterns = {sample.finger: sample.pattern[0].upper() for sample in references if sample.pattern}
    if not patterns:
        raise InputError("the natural mix needs an index with a column named 'pattern'")
    classes = {name: [finger for finger in patterns if patterns[finger] == name] for name in NATURAL_CLASS_FREQUENCIES}
    if missing := [name for name, members in classes.items() if not members]:
        raise InputError(f"the natural mix needs fingers of every pattern, and there is none of {', '.join(missing)}")
    total, rng = (
        min(len(classes[name]) / fraction for name, fraction in NATURAL_CLASS_FREQUENCIES.items()),
        np.random.default_rng(0),
    )
    kept = {
        finger
        for name, fraction in NATURAL_CLASS_FREQUENCIES.items()
        for finger in rng.permutation(classes[name])[: round(total * fraction)]
    }
    return [sample for sample in references if sample.finger in kept]
