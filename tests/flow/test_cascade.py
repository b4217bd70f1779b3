import math
from dataclasses import replace

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.stages import analyse
from ridgeflow.extraction.template_builder import build_template
from ridgeflow.synthesis import contamination

WITHOUT_FAST_NETWORKS = replace(DEFAULT_PARAMETERS, min_fast_area=math.inf)


def test_fast_networks_find_the_ridges_and_minutiae_of_the_full_ones(scans):
    fast, full = (analyse(scans[0][0], parameters=one) for one in (DEFAULT_PARAMETERS, WITHOUT_FAST_NETWORKS))
    assert (fast.prediction.is_clear_scan, full.prediction.is_clear_scan) == (True, False)
    assert np.corrcoef(fast.ridges.ravel(), full.ridges.ravel())[0, 1] > 0.95
    expected = full.minutiae[full.minutiae.reliability > 0.5]
    distances = np.hypot(expected.x[:, None] - fast.minutiae.x, expected.y[:, None] - fast.minutiae.y)
    assert np.mean(distances.min(axis=1) < 4) > 0.9
    assert rf.compare(build_template(fast), build_template(full)).score > 200


def test_latents_masks_and_small_prints_get_the_full_networks(scans, simulated_latent):
    image = scans[0][0]
    results = (
        analyse(rf.FingerImage(simulated_latent.pixels)),
        analyse(image, latent=True),
        analyse(image, mask=np.ones(image.pixels.shape, bool)),
        analyse(rf.FingerImage(image.pixels[150:350, 150:350])),
    )
    assert [stages.prediction.is_clear_scan for stages in results] == [False] * 4


@pytest.mark.parametrize(
    "generate_surface",
    [contamination.generate_grain, contamination.generate_knotted_grain, contamination.generate_rings],
)
def test_a_ridge_like_surface_beside_a_print_is_not_foreground(scans, generate_surface):
    rng, shape = np.random.default_rng(0), (520, 680)
    ink = contamination.place_print(scans[0][0].pixels, shape, 250, 0)
    pixels = contamination.render_layers(rng, 0.9 * ink, 0.35 * generate_surface(rng, shape))
    foreground = analyse(rf.FingerImage(pixels)).region
    assert foreground[:, :240].mean() < 0.05
    assert foreground[150:400, 350:600].all()
