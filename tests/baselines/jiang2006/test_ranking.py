import csv
from dataclasses import replace

import numpy as np

from ridgeflow.baselines.jiang2006.feature_table import FeatureTable
from ridgeflow.baselines.jiang2006.features import extract_orientation_vector
from ridgeflow.baselines.jiang2006.orientation_index import OrientationIndex
from ridgeflow.baselines.jiang2006.orientation_vector import (
    ELEMENT_COUNT,
    ORIENTATION_LEVELS,
    OrientationVector,
)
from ridgeflow.formats.images import read_image
from ridgeflow.types.pose import Pose


def test_rows_outside_the_bin_rank_last_and_unknown_ridge_distances_are_inside():
    noise = np.random.default_rng(0).normal(size=ELEMENT_COUNT)
    elements = (np.outer([0, 10, 20, 30, 40], noise).round() % ORIENTATION_LEVELS).astype(np.uint8)
    probe = OrientationVector(Pose(0, 0, 0, 1), elements[0], 9.0)
    ridge_distances = np.array([10.1, 0, 7.5, np.nan, 8.1], np.float32)
    index = OrientationIndex.fit(FeatureTable(elements, ridge_distances, np.ones(5), np.zeros(5, bool)))
    assert index.retrieve(probe, 9)[0].tolist() == [1, 3, 4, 0, 2]
    assert index.retrieve(replace(probe, ridge_distance=0), 3)[0].tolist() == [0, 1, 2]
    assert OrientationIndex.fit(FeatureTable.from_vectors([]), True, 5).retrieve(probe, 3)[0].tolist() == []


def compute_published_vector(path):
    return extract_orientation_vector(read_image(path, dpi=500).pixels)


def test_published_features_retrieve_real_mates(shared):
    directory = shared / "prints/train/sd4"
    index = csv.DictReader((directory / "index.csv").read_text().splitlines())
    files = {(row["finger"], int(row["impression"])): directory / row["file"] for row in index}
    fingers = [finger for finger, impression in files if impression == 2][:40]
    index = OrientationIndex.fit(
        FeatureTable.from_vectors([compute_published_vector(files[finger, 1]) for finger in fingers])
    )
    found = [
        row in index.retrieve(compute_published_vector(files[finger, 2]), 8)[0] for row, finger in enumerate(fingers)
    ]
    assert np.mean(found) >= 0.85
