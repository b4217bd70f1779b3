from dataclasses import replace

import numpy as np
import pytest

from ridgeflow.extraction.hypotheses import HYPOTHESES, fuse_hypotheses
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.stages import analyse
from ridgeflow.synthesis.marks import Source, simulate_mark
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.image import FingerImage

SINGLE_PASS = replace(DEFAULT_PARAMETERS, hypothesis_count=0)
ALL_HYPOTHESES = replace(DEFAULT_PARAMETERS, hypothesis_count=len(HYPOTHESES))


def measure_flow_error(flow, expected, cells):
    return np.degrees(np.sqrt(np.mean(subtract_angles(flow.angles, expected.angles, np.pi)[cells] ** 2)))


@pytest.mark.parametrize("shape", [(40, 300), (150, 150), (333, 270), (480, 400)])
def test_hypotheses_agree_with_the_first_pass_on_a_clear_print_of_any_shape(labelled_scan, shape):
    top, left = (np.subtract(labelled_scan.mask.shape, shape) // 2).clip(0)
    pixels = labelled_scan.image.pixels[top : top + shape[0], left : left + shape[1]].copy()
    stages = analyse(FingerImage(pixels, 500), latent=True, parameters=SINGLE_PASS)
    first, fused = stages.flow, fuse_hypotheses(stages.crop, stages.prediction, ALL_HYPOTHESES).flow
    cells = first.region & (first.strength > 0.9)
    assert cells.sum() > 20
    assert measure_flow_error(fused, first, cells) < 5
    assert np.median(fused.period[cells] / first.period[cells]) == pytest.approx(1, abs=0.04)


def test_hypotheses_lower_the_flow_error_of_poor_latents(labelled_scan):
    rng, errors = np.random.default_rng(0), []
    for _ in range(8):
        latent = simulate_mark(
            rng, Source(labelled_scan.image.pixels, labelled_scan.mask), severity=0.85, shape=(384, 384)
        )
        (contact,) = latent.touches
        expected = contact.warp.transform_flow(labelled_scan.flow, 8)
        flows = (
            analyse(FingerImage(latent.pixels, 500), True, contact.mask, parameters=parameters).flow
            for parameters in (SINGLE_PASS, DEFAULT_PARAMETERS)
        )
        errors.append([measure_flow_error(flow, expected, contact.mask[4::8, 4::8]) for flow in flows])
    single_error, fused_error = np.mean(errors, axis=0)
    assert fused_error < single_error
