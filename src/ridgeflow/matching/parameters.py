"""The tunable values of matching. Pixels are at 500 dpi.

The classes are named tuples because Numba compiles those into kernels as constants. The calibration was fitted with
these values, so changing one calls for ``ridgeflow train PRINTS WORK --model calibration``.
"""

from typing import NamedTuple

from ridgeflow.types.match_features import ComparisonMode


class ModeParameters(NamedTuple):
    """The values that differ between comparison modes."""

    max_alignments: int  # alignments that are consolidated
    correspondence_count: int  # best correspondences that vote; a multiple of `simd.LANE_COUNT`


class MatchingParameters(NamedTuple):
    """All tunable values of the matcher, by stage."""

    scan: ModeParameters = ModeParameters(max_alignments=3, correspondence_count=96)
    dense: ModeParameters = ModeParameters(max_alignments=5, correspondence_count=64)
    geometry: ModeParameters = ModeParameters(max_alignments=2, correspondence_count=32)

    # Template preparation
    max_dense_cells: int = 1000  # cells of a latent that get descriptors
    min_neighbour_reliability: float = 0.3  # fraction of the template's highest reliability

    # Correspondences
    max_descriptor_distance: int = 52  # bits of 128; at this Hamming distance the similarity is 0
    dice_regularization: int = 12  # bits added to the denominator, so that sparse descriptors count less

    # Alignment
    rotation_tolerance: float = 30.0  # degrees between two correspondences
    position_tolerance: float = 13.0  # pixels
    stretch_tolerance: float = 0.17  # fraction of the distance from the anchor
    independence_distance: float = 40.0  # pixels; nearer correspondences share part of their patch
    min_relative_support: float = 0.5  # fraction of the best alignment's support
    duplicate_vote_fraction: float = 0.3  # of its weight; a correspondence that votes more is no further anchor
    correspondence_sigma: float = 5.0  # pixels; position noise of a correspondence
    outlier_threshold: float = 7.0  # squared Mahalanobis distance; chi-squared with 2 degrees of freedom at 97%

    # Deformation model: standard deviations of the prior
    translation_sigma: float = 32.0  # pixels
    affine_strain_sigma: float = 0.06  # pixels per pixel
    local_strain_sigma: float = 0.045  # a radial basis function's amplitude over the grid spacing

    # Minutia pairing
    minutia_position_sigma: float = 3.0  # pixels between two impressions of one minutia
    minutia_direction_sigma: float = 0.16  # radians
    impostor_density: float = 4e-4  # minutiae per squared pixel and radian, where the ridge flow agrees
    density_radius: float = 40.0  # pixels; the neighbourhood in which the local density is estimated
    density_angle: float = 0.5  # radians
    repeatability: float = 0.85  # probability that a reliable minutia is detected again on clear ridges
    min_pair_probability: float = 0.3  # posterior probability above which two minutiae are paired

    # Dependent evidence
    min_guarded_score: float = 20.0  # points; a lower score is not checked
    identity_rotation_tolerance: float = 5.0  # degrees between an alignment and the identity transform
    identity_translation_tolerance: float = 12.0  # pixels, at the centroid of the paired minutiae
    min_identical_correlation: float = 0.6  # of the ridges in a window of 5 x 5 cells
    max_conflict_coherence: float = 0.4  # of the phase difference in such a window
    min_conflict_area: float = 20.0  # cells, weighted by the clarity of both prints
    min_conflict_fraction: float = 0.08  # of the overlap
    min_rest_pairs: float = 8.0  # outside the identical cells, weighted by reliability
    min_rest_paired_fraction: float = 0.65  # of the minutiae there; with both, the rest agrees after deformation
    identical_minutia_distance: float = 2.5  # pixels
    counterpart_distance: float = 10.0  # pixels within which another impression or extractor finds a minutia again
    counterpart_angle: float = 30.0  # degrees
    min_conflict_distance: float = 45.0  # pixels from the nearest identical minutia
    min_conflict_minutiae: int = 5  # in each print
    max_counterpart_fraction: float = 0.3  # of those; with more, the rest of the prints agrees
    min_row_minutiae: float = 7.0  # on one straight line, beyond those that chance puts there
    min_repeated_displacements: float = 5.0  # equal vectors between minutiae, likewise
    min_regular_fraction: float = 0.35  # of the minutia pairs; with fewer, the match does not rest on them
    min_surface_area: float = 120.0  # cells of overlap, weighted by clarity, in which a finger has several minutiae
    max_surface_minutia_density: float = 0.01  # of both prints together, per cell; a finger has ten times as many
    max_surface_paired_fraction: float = 0.5  # of the minutiae in the overlap; with more, no surface is looked for
    surface_window_radius: int = 7  # cells; the window in which one print is tested for that area and density
    min_shifted_surface_cells: int = 30  # identical in place, where the alignment is not the identity
    min_coherence_before_rigid_fit: float = 0.7  # under the deformation model, on `min_rigid_area`; saves time
    min_rigid_correlation: float = 0.95  # of the ridges in a window of 5 x 5 cells, under a rigid transform
    min_rigid_area: float = 45.0  # cells with that correlation, weighted by the clarity of both prints
    min_rigid_conflict_area: float = 25.0  # cells that disagree even under the deformation model, weighted likewise
    min_contradicting_area: float = 150.0  # such cells, with which a smaller rigid area suffices
    min_contradicted_rigid_area: float = 20.0
    # Without a conflict the ridges must be straight. The coherence is the length of their mean doubled-angle vector.
    surface_flow_coherences: tuple[float, ...] = (0.75, 0.85, 0.95)  # below the first, they curve as a fingertip's
    straight_rigid_areas: tuple[float, ...] = (400.0, 100.0, 45.0)  # the minimum rigid area at each of those
    min_copy_fraction: float = 0.96  # of a ridge map; if so much is shared, it may be a copy or a crop of the other
    max_finger_flow_coherence: float = 0.85  # of a whole ridge map from which a crop may be taken

    # Rescaling of a print whose resolution was estimated
    scale_step: float = 1.3  # ratio; with the matcher's 15% tolerance, one step covers 1.5 and two nearly 2
    rescaling_penalty: float = 10.0  # score points; with one retry a pair, false matches rise by at most 10%
    min_period_ratio: float = 1.12  # the ridge periods of mates at one scale are nearly always closer
    adult_period_range: tuple[float, float] = (6.5, 14.0)  # pixels


PARAMETERS = MatchingParameters()
MODE_PARAMETERS: dict[ComparisonMode, ModeParameters] = {
    "scan": PARAMETERS.scan,
    "dense": PARAMETERS.dense,
    "geometry": PARAMETERS.geometry,
}
