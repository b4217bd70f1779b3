"""Minimum accuracy on real prints of the training split; the test split is reserved for measurement."""

import csv

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.scoring.thresholds import compute_hit_threshold


def extract_mated_pairs(directory, count):
    with (directory / "index.csv").open(newline="") as file:
        files = {(row["finger"], row["impression"]): directory / row["file"] for row in csv.DictReader(file)}
    fingers = [finger for finger, impression in files if impression == "2" and (finger, "1") in files][:count]
    return [[rf.extract(rf.read_image(files[finger, impression], 500)) for impression in "12"] for finger in fingers]


@pytest.mark.parametrize("name", ["sd4", "minex"])
def test_mates_hit_and_impostor_scores_are_calibrated(shared, name):
    pairs = extract_mated_pairs(shared / "prints" / "train" / name, 40)
    scores = np.array([[rf.compare(probe, reference).score for reference, _ in pairs] for _, probe in pairs])
    impostor_scores = scores[~np.eye(len(pairs), dtype=bool)]
    assert np.mean(scores.diagonal() > compute_hit_threshold(1000)) > 0.9
    assert 0.003 < np.mean(impostor_scores >= 20) < 0.025
    assert 0.05 < np.mean(impostor_scores >= 10) < 0.17
    assert impostor_scores.max() < compute_hit_threshold(1000)


def test_real_latent_hits_its_mate(shared):
    latent, mate = (r.image for r in rf.read_prints(shared / "formats" / "ansi-nist" / "type-13-14-latent-match.an2"))
    latent, mate = rf.extract(latent), rf.extract(mate)
    assert (latent.kind, mate.kind) == ("mark", "scan")
    assert rf.compare(latent, mate).score > compute_hit_threshold(1000)
