from dataclasses import replace

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction.descriptors import build_texture
from ridgeflow.matching.mirroring import mirror_template
from ridgeflow.synthesis.template_warp import warp_ridge_map
from ridgeflow.types.ridge_map import CELL_SIZE


@pytest.mark.parametrize("mirror", [False, True])
def test_a_warp_changes_the_descriptors_but_still_matches_its_source(templates, mirror):
    source = templates[0][0]
    texture = source.texture
    minutiae = source.minutiae.translate(-texture.left * CELL_SIZE, -texture.top * CELL_SIZE)
    cells, minutiae = warp_ridge_map(np.random.default_rng(0), texture.cells, minutiae, mirror)
    warped = replace(source, minutiae=minutiae, texture=build_texture(cells, minutiae))
    expected = mirror_template(source) if mirror else source
    assert rf.compare(warped, expected).score > 100
    differences = warped.texture.minutia_descriptors ^ expected.texture.minutia_descriptors
    assert 2 < np.unpackbits(differences.view(np.uint8), axis=1).sum(axis=1).mean() < 30
