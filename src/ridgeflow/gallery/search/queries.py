"""What a probe asks of the indexes."""

import numpy as np

from ridgeflow.extraction.embedding import compute_embeddings
from ridgeflow.extraction.pose import CONFIDENT_POSE_RELIABILITY, estimate_pose_hypotheses
from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.gallery.storage.index_segments import PrintClass
from ridgeflow.index import depth_policy
from ridgeflow.index.depth_policy import IndexEffort
from ridgeflow.index.descriptor_index import DescriptorQuery
from ridgeflow.index.model import load_index_model
from ridgeflow.index.projection import project_descriptors
from ridgeflow.matching.geometric_descriptors import GEOMETRIC_DESCRIPTOR_WORDS
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.matching.rescaling import get_rescaled_variants
from ridgeflow.types.arrays import Pixels
from ridgeflow.types.template import Template


def uses_learned_descriptors(probe: Template, print_class: PrintClass = PrintClass.FULL) -> bool:
    """Return whether the prints of `print_class` are ranked for `probe` by learned, and not geometric, descriptors."""
    is_current = probe.texture is not None and probe.extractor == get_extractor_version()
    return is_current and print_class >= PrintClass.PARTIAL


def get_class_effort(probe: Template, print_class: PrintClass) -> IndexEffort | None:
    """Return how the index ranks the prints of `print_class` for `probe`, or None if they are all prescreened."""
    if print_class == PrintClass.UNINDEXED:
        return None
    if uses_learned_descriptors(probe, print_class):
        return depth_policy.get_learned_effort(probe)
    return depth_policy.get_geometric_effort(probe)


def get_probe_depth(probe: Template, print_count: int, print_class: PrintClass = PrintClass.FULL) -> int:
    """Return how many prints are prescreened for `probe` in a gallery of `print_count` prints of `print_class`."""
    effort = get_class_effort(probe, print_class)
    return depth_policy.get_index_depth(effort, print_count) if effort else print_count


def build_descriptor_query(probe: Template, is_learned: bool, effort: IndexEffort) -> DescriptorQuery:
    """Return the points by which the prescreen matches `probe`, at each scale that it may have."""
    hypotheses = []
    for variant in map(prepare_template, (probe, *get_rescaled_variants(probe))):
        if not is_learned:
            points, words = variant.get_probe_points("geometry")
            words = words.reshape(-1, GEOMETRIC_DESCRIPTOR_WORDS)
            hypotheses.append((points, project_descriptors(load_index_model().projection, words)))
        elif variant.texture is not None:
            hypotheses.append(variant.get_probe_points("dense" if variant.is_dense else "scan"))
    return DescriptorQuery(hypotheses, effort.list_count, effort.margin)


def compute_query_embeddings(probe: Template) -> Pixels | None:
    """Compute an embedding for each pose and scale that a probe may have.

    Returns
    -------
    uint8 ndarray of shape (hypothesis_count, EMBEDDING_BYTES), or None
        None if `probe` cannot be given one that is comparable with those of the gallery.
    """
    has_descriptors = probe.texture is not None and len(probe.minutiae) > 0
    if not (probe.embedding is not None or has_descriptors) or probe.extractor != get_extractor_version():
        return None
    if probe.embedding is None or _has_uncertain_pose(probe):
        embeddings = _embed_pose_hypotheses(probe)
    else:
        embeddings = probe.embedding[None]
    rescaled = (_embed_pose_hypotheses(variant) for variant in get_rescaled_variants(probe) if variant.texture)
    return np.concatenate([embeddings, *rescaled])


def _has_uncertain_pose(probe: Template) -> bool:
    """Pose hypotheses are estimated from the ridge map, so a probe without one has no alternatives."""
    return probe.texture is not None and not (probe.pose and probe.pose.reliability >= CONFIDENT_POSE_RELIABILITY)


def _embed_pose_hypotheses(probe: Template) -> Pixels:
    assert probe.texture is not None
    minutiae = probe.get_working_minutiae()
    return compute_embeddings(probe.texture, minutiae, estimate_pose_hypotheses(probe.texture))
