"""The matcher's stages: two prepared templates in; alignments, minutia pairs and features out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgeflow.matching.alignment import Alignment
from ridgeflow.matching.consolidation import consolidate
from ridgeflow.matching.correspondences import TABLE_ROWS, WORKSPACE_SHAPE, find_correspondences
from ridgeflow.matching.deformation_model import STATE_SHAPE
from ridgeflow.matching.parameters import MODE_PARAMETERS, PARAMETERS
from ridgeflow.matching.prepared_template import PreparedTemplate
from ridgeflow.types.arrays import Array
from ridgeflow.types.match_features import FEATURE_COUNT, ComparisonMode, Feature
from ridgeflow.types.ridge_map import CELL_SIZE


class MatchResult(NamedTuple):
    """The alignments that were evaluated, in descending order of support.

    Attributes
    ----------
    alignments : list of Alignment
        Empty if no correspondence has any weight. `pairs` and `features` then have one row, of -1 and of 0.
    pairs : ndarray of int32, shape (alignments, probe minutiae)
        The index of the reference minutia that each probe minutia is paired with, or -1.
    features : ndarray of float32, shape (alignments, FEATURE_COUNT)
        `Feature` names the columns.
    """

    alignments: list[Alignment]
    pairs: Array
    features: Array

    def get_named_features(self, rank: int = 0) -> dict[str, float]:
        """Return the features of the alignment `rank` by their names in lower case."""
        return {feature.name.lower(): float(self.features[rank, feature]) for feature in Feature}


def match_templates(probe: PreparedTemplate, reference: PreparedTemplate, mode: ComparisonMode) -> MatchResult:
    """Align `probe` to `reference`, pair their minutiae and measure their agreement.

    Parameters
    ----------
    probe, reference : PreparedTemplate
    mode : {"scan", "dense", "geometry"}
        Usually that of `select_mode`.

    Returns
    -------
    MatchResult
    """
    (states,), (pairs,), (features,) = match_batch([(probe, reference)], mode)
    count = int(np.count_nonzero(features[:, Feature.SUPPORT]))
    height, width = (float(side * CELL_SIZE) for side in probe.cells.shape)
    alignments = [Alignment(state, width, height) for state in states[:count]]
    return MatchResult(alignments, pairs[: max(count, 1)], features[: max(count, 1)])


def match_batch(
    comparisons: Sequence[tuple[PreparedTemplate, PreparedTemplate]], mode: ComparisonMode
) -> tuple[Array, Array, Array]:
    """Run the stages on each (probe, reference) of `comparisons`, with shared buffers.

    Returns
    -------
    states : ndarray of float32, shape (comparisons, max_alignments, *STATE_SHAPE)
        The deformation models; undefined for an alignment that was not evaluated.
    pairs : ndarray of int32, shape (comparisons, max_alignments, max probe minutiae)
    features : ndarray of float32, shape (comparisons, max_alignments, FEATURE_COUNT)
        Zero for an alignment that was not evaluated.
    """
    max_alignments, correspondence_count = MODE_PARAMETERS[mode]
    max_minutiae = max(len(probe.minutiae) for probe, _ in comparisons)
    all_features = np.zeros((len(comparisons), max_alignments, FEATURE_COUNT), np.float32)
    all_pairs = np.full((len(comparisons), max_alignments, max_minutiae), -1, np.int32)
    all_states = np.empty((len(comparisons), max_alignments, *STATE_SHAPE), np.float32)
    table, workspace = np.empty((TABLE_ROWS, correspondence_count), np.float32), np.empty(WORKSPACE_SHAPE, np.int64)

    for (probe, reference), states, features, pairs in zip(
        comparisons, all_states, all_features, all_pairs, strict=True
    ):
        probe_points = probe.get_probe_points(mode)
        if not len(probe_points.points):
            continue
        reference_points = reference.get_reference_points(mode)
        find_correspondences(*probe_points, probe.get_probe_blocks(mode), *reference_points, workspace, table)
        prints = probe.minutiae, probe.cells, reference.minutiae, reference.cells
        consolidate(table, *prints, mode != "geometry", PARAMETERS.min_relative_support, states, features, pairs)
    return all_states, all_pairs, all_features


def select_mode(probe: PreparedTemplate, reference: PreparedTemplate) -> ComparisonMode:
    """Return the mode of a comparison. Ridge maps and learned descriptors compare only within one extractor."""
    if probe.texture is None or reference.texture is None or probe.extractor != reference.extractor:
        return "geometry"
    return "dense" if probe.is_dense or reference.is_dense else "scan"


def get_normalization_covariates(probe: PreparedTemplate, reference: PreparedTemplate) -> tuple[float, ...]:
    """Return a constant 1 and the covariates of both prints. `PooledAlignments.covariates` has the others."""
    return 1.0, float(probe.is_latent), *probe.covariates, *reference.covariates
