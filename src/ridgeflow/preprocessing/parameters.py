"""The tunable values of preprocessing, which `ExtractionParameters` inherits."""

from dataclasses import dataclass

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class PreprocessingParameters:
    """Thresholds of the steps before minutia extraction.

    Pixels are at 500 dpi. A flow cell is 8 x 8 pixels. `Periodicity` defines purity and evidence.
    """

    # Cropping
    max_uncropped_area: int = 1_100_000  # pixels; the box of a rolled print has 600,000
    tile_size: int = 1024  # pixels a side of one network pass over a page; bounds the memory
    crop_margin: int = 80  # pixels of context around a print
    max_blank_tile_range: int = 8  # grey levels between the darkest and the lightest pixel

    # Foreground and latent classification
    max_foreground_logit: float = 2.2  # log odds; caps the adaptive threshold where a latent fills its image
    max_flat_contrast: float = 0.05  # grey levels of mean absolute deviation; a flat area is never foreground
    min_latent_logit: float = 0.5  # log odds above which an image is classified as a latent
    min_clear_strength: float = 0.88  # flow strength of a clear cell, 0 to 1
    min_clear_contrast: float = 2.5  # grey levels of mean absolute deviation in a clear cell

    # A clear scan, which the fast networks read; chosen on the validation prints
    min_fast_area: float = 50_000  # pixels of foreground; infinity turns the fast networks off
    max_fast_logit: float = -1.0  # log odds of a latent
    min_fast_strength: float = 0.95  # mean over the foreground
    certain_foreground_logit: float = 1.5  # log odds, of either sign
    max_fast_uncertainty: float = 0.2  # cells with weaker odds, as a fraction of the foreground

    # Resolution: mean ridge periods of a print, in pixels. The training prints span about 6.8 to 13.4.
    adult_period: float = 9.7
    matchable_periods: Interval = (8.2, 10.9)  # within the matcher's scale tolerance of `adult_period`
    unbiased_periods: Interval = (7.5, 11.3)  # outside, the predicted period is biased towards the mean
    common_periods: Interval = (7.2, 12.6)
    adult_periods: Interval = (6.6, 12.8)
    tagged_periods: Interval = (6.6, 11.8)  # outside, a scanner's dpi tag is kept, and other scales are matched too
    weakly_tagged_periods: Interval = (8.2, 10.4)  # likewise for any other tag
    smudged_periods: Interval = (6.6, 11.8)  # under heavy ink the period of coarse ridges is underestimated
    human_periods: Interval = (4.6, 14.0)  # includes small children
    child_warning_period: float = 5.9  # a shorter period more often means a wrong tag than a child

    # Resolution: candidates
    trial_dpis: tuple[int, ...] = (250, 354, 500, 707, 1000, 1414, 2000)  # one gives any print an unbiased period
    scanner_dpis: tuple[int, ...] = (250, 500, 1000, 2000)
    scanner_dpi_tolerance: float = 0.12  # log ratio within which an estimate is rounded to a scanner's dpi
    software_default_dpis: tuple[int, ...] = (300, 350, 360)  # editors and cameras write these at any scale
    small_image_size: int = 600  # pixels a side; a larger image is upsampled only if its period is short
    rolled_box_size: int = 832  # pixels a side of a card's box for a rolled print
    large_image_size: int = 1000  # pixels a side; a larger image is seldom a single print at 500 dpi

    # Resolution: required support
    min_whole_print_cells: int = 800  # reliable flow cells; every training print has more, half the latents fewer
    max_latent_cells: int = 2000  # reliable flow cells
    clear_purity: float = 0.12  # from this purity, an unbiased period is accepted without trials
    weak_evidence: float = 0.4  # overrides the assumed dpi of a large image
    moderate_evidence: float = 1.5  # overrides any assumed dpi
    strong_evidence: float = 10.0  # overrides a dpi tag
    min_evidence_ratio: float = 3.0  # of a trial to the stated dpi, where that gives an unbiased period
    min_purity_ratio: float = 2.0  # likewise

    # Stretch along one axis, as a ratio of ridge periods
    typical_period_ratio: float = 1.05  # along the finger over across it; the median of the training scans
    min_screened_stretch: float = 1.2  # of the flow network's periods, which understate a stretch
    min_stretch: float = 1.45  # of the spectra; about 3% of the training scans reach it
    min_stretched_period: float = 14.5  # pixels, of the spectra; along y no training scan reaches it
    min_stretched_aspect_ratio: float = 1.5  # of the image, along the stretched axis over across it
    min_stretch_gain: float = 0.5  # ratio of the evidence after the correction to that before
    min_latent_stretch_gain: float = 1.5  # likewise, for an image that is classified as a latent

    # Polarity
    background_dilation_sizes: tuple[int, int] = (3, 11)  # flow cells; the background ring lies between the two
    min_background_cells: int = 60  # flow cells in that ring
    min_inverted_brightness: float = 0.6  # mean ridge deviations above the background; dark training prints: below 0.2

    # Bilevel images
    threshold_blur_sigma: float = 1.0  # pixels; preserves the thin valleys of a dark print
    dithering_blur_sigma: float = 1.5  # pixels; removes dithering and preserves a child's ridges
    min_dithered_run_fraction: float = 0.4  # of the runs along a row that are one pixel long
    saturation_tolerance: int = 4  # grey levels from pure black or white
    edge_density_sigma: float = 8  # pixels
    min_edge_density: float = 0.07  # fraction of unsaturated pixels from which an area has ridges
    max_saturated_ratio: float = 0.5  # solid black area over the predicted foreground area

    # Slaps
    max_slap_area: int = 3_200_000  # pixels; a live scanner's 3.2 x 3 inches have 2.4 million
    min_pad_radius: int = 8  # flow cells (3 mm) of a pad's inscribed circle; writing and card lines are narrower
    pad_neck_ratio: float = 0.75  # pads are split where they narrow to this fraction of their width
    pad_width_window: int = 25  # flow cells over which that width is measured
    max_finger_offset: int = 18  # flow cells sideways between pads of one finger; less than a little finger's width
    max_fingertip_length: int = 85  # flow cells (35 mm); more than the distal phalanx of a thumb
    min_crease_gap: int = 3  # flow cells
    max_hand_tilt_degrees: float = 45
    min_hand_fingers: int = 3
    max_phalanx_ratio: float = 0.85  # area of a pad below the fingertips of a hand, over a fingertip's
    hand_spans: Interval = (500, 1600)  # pixels between the centres of the first and the last fingertip
    min_other_print_cells: int = 700  # clear flow cells: a little fingertip, more than a neighbour's edge on a card

    # Pages and ten-print cards. The standard card's boxes are 100 x 94 flow cells (1.6 x 1.5 inches).
    flatbed_dpis: tuple[int, ...] = (200, 300, 400, 500, 600, 800, 1000, 1200)
    max_print_extent: int = 110  # flow cells
    max_pad_gap: int = 3  # flow cells between the bounding boxes of two parts of one print
    card_row_pitch: float = 94  # flow cells; half as much again is accepted
    card_column_pitches: Interval = (72, 130)  # flow cells
    min_card_rolled_prints: int = 7
    min_card_confirmations: int = 3  # plain prints that are identified with the rolled print of their number
    min_card_margin: float = 4.0  # bits of descriptor distance between the nearest rolled print and the next


DEFAULT_PREPROCESSING = PreprocessingParameters()
