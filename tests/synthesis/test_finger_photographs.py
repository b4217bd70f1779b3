import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction.rectification import PHOTOGRAPH_NOTICE
from ridgeflow.synthesis.finger_photographs import simulate_photograph
from ridgeflow.synthesis.marks import Source


@pytest.mark.parametrize("seed", range(2))
def test_simulated_photograph_is_recognized_and_matches_its_finger_only(labelled_scan, templates, caplog, seed):
    source = Source(labelled_scan.image.pixels, labelled_scan.mask)
    template = rf.extract(simulate_photograph(np.random.default_rng(seed), source))
    assert PHOTOGRAPH_NOTICE in caplog.text
    assert [rf.compare(template, pair[0]).hit for pair in templates] == [True, False, False, False]
