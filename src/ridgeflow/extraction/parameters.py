"""The tunable values of extraction.

A value that a network was trained with, such as the layout of its input, is a constant beside that network.
"""

from dataclasses import dataclass

from ridgeflow.preprocessing.parameters import PreprocessingParameters


@dataclass(frozen=True, kw_only=True)
class ExtractionParameters(PreprocessingParameters):
    """The thresholds from an image to a template, including the inherited ones of preprocessing.

    The score calibration assumes the defaults.
    Pixels are at 500 dpi. A cell of the ridge map is 12 x 12 pixels, and its clarity runs from 0 to 1.
    """

    # Orientation field
    external_flow_strength: float = 0.7  # 0 to 1; the minimum given to a flow that is not the flow network's
    min_doubtful_logit: float = -0.8  # log odds of a latent, above which a scan gets the hypotheses of a latent too
    hypothesis_count: int = 2  # 0 to 3 further passes of both networks over a latent
    feedback_gain: float = 0.25  # amplitude of the enhanced ridges that a further pass adds to the image
    hypothesis_weight: float = 0.6  # of each further pass, against all earlier ones

    # Minutiae
    max_minutiae: int = 150  # bounds the size of a template; the least reliable are dropped
    min_minutia_reliability: float = 0.1  # 0 to 1
    min_peak_probability: float = 0.03  # of the smoothed heat map
    saturated_peak_mass: float = 3.8  # the sum of the 3 x 3 heat map values around a certain minutia
    suppression_radius: float = 6.0  # pixels; closer peaks are one plateau

    # Ridge map
    clarity_thresholds: tuple[float, float, float] = (0.14, 0.4, 0.72)  # fractions of a certain ridge's amplitude
    min_clear_area: float = 12.0  # cells weighted by clarity: about 4 square millimetres
    min_orientation_spread_degrees: float = 2.5  # straighter ridges are artificial stripes

    # An image without a finger; chosen so that no validation latent that finds its mate is refused
    max_clutter_minutiae: float = 0.65  # count, weighted by reliability
    max_clutter_logit: float = 3.0  # mean log odds of the foreground, with so few minutiae
    max_surface_logit: float = 1.9  # likewise, where ridges continue outside the foreground
    max_surface_foreground: float = 0.5  # fraction of the image
    max_surface_strength: float = 0.93  # mean flow strength in the foreground
    min_surface_strength: float = 0.55  # flow strength of such ridges
    min_surface_fraction: float = 0.25  # of the flow cells outside the foreground that have them
    min_surface_cells: int = 250  # their count; a small sensor's image has fewer

    # Descriptors
    grid_step: int = 3  # cells between grid points
    min_grid_clarity_level: int = 2  # 0 to 3
    min_grid_distance: float = 20.0  # pixels from the nearest minutia, whose descriptor covers anything closer
    max_descriptors: int = 200  # of minutiae and grid points together

    # A scan below either of these is matched densely, as a latent is
    min_sparse_minutiae: float = 10.0  # count, weighted by reliability
    min_sparse_clarity: float = 0.7  # mean over the cells with ridges

    # Pose, chosen on the validation prints
    confident_pose_reliability: float = 0.88  # 0 to 1; from this, other rotations are not tried
    upright_pose_bonus: float = 0.1  # reliability added to the unrotated hypothesis when ranking
    min_pose_distance: float = 35.0  # pixels between distinct hypotheses

    # Pattern class, chosen on the training fingers of NIST SD4
    min_singularity_clarity: float = 0.3  # around a core or delta that is reported
    reliable_singularity_clarity: float = 0.55  # around one that may exclude a class
    min_pattern_clarity: float = 0.7  # mean over the print; below it no class is excluded
    foreground_clarity: float = 0.15  # from which a position is on the print
    min_naming_coverage: float = 0.75  # fraction of a core's surroundings on the print, to name a class
    min_excluding_coverage: float = 0.9  # likewise, to exclude classes
    min_core_extent: int = 5  # cells of print in front of a core that show the direction of its ridges
    min_loop_offset: float = 2.3  # cells across the ridges from core to delta; less is a tented arch
    max_tented_offset: float = 6.0  # likewise; more excludes a tented arch
    max_opposite_offset: float = 1.0  # likewise; more excludes a loop to the other side
    max_arch_separation: float = 3.5  # cells between a core and a delta that may be noise in an arch
    min_delta_cosine: float = -0.7  # of the angle between the axis of a core and its delta; less is behind it
    min_apex_curvature: float = 0.45  # a core has 1.4; the side of any print reaches this
    min_loop_curvature: float = 0.7
    min_tented_curvature: float = 0.88
    max_arch_curvature: float = 1.2
    min_loop_asymmetry: float = 0.2  # of an apex that is a small loop
    max_opposite_asymmetry: float = 0.1  # more excludes a loop to the other side

    # `enhance(filter="gabor")`; the period and the sigmas are from Feng 2013, section 5.2
    gabor_period: float = 9.0  # pixels
    gabor_sigmas: tuple[float, float] = (4.0, 4.0)  # pixels along and across the ridges
    gabor_gain: float = 3.0  # scales the filter response to about -1 to 1


DEFAULT_PARAMETERS = ExtractionParameters()
