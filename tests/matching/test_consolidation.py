"""Correspondences, alignment and minutia pairing against NumPy references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeflow as rf
from ridgeflow.matching.alignment import score_alignment
from ridgeflow.matching.correspondences import (
    TABLE_ROWS,
    WEIGHT,
    WORKSPACE_SHAPE,
    DescribedPoints,
    find_correspondences,
    transpose_learned_descriptors,
)
from ridgeflow.matching.matcher import match_templates
from ridgeflow.matching.parameters import MODE_PARAMETERS, PARAMETERS
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.types.match_features import Feature
from ridgeflow.types.ridge_map import CELL_SIZE
from tests.matching.reference import BatchRegression, sample_clarity

seeded = settings(derandomize=True, deadline=None, max_examples=10)


def build_table(probe_points, reference_points, column_count=32):
    table = np.empty((TABLE_ROWS, column_count), np.float32)
    blocks = transpose_learned_descriptors(DescribedPoints(*probe_points))
    find_correspondences(*probe_points, blocks, *reference_points, np.empty(WORKSPACE_SHAPE, np.int64), table)
    return table


def unpack_table(table):
    """Return probe positions, reference positions and rotations as complex numbers, and the weights."""
    return *(table[0:6:2] + 1j * table[1:6:2].astype(float)), table[WEIGHT].astype(float)


def compute_votes(table, anchor):
    sources, targets, rotations, weights = unpack_table(table)
    offsets = sources - sources[anchor]
    errors = np.abs(targets - targets[anchor] - offsets * (rotations + rotations[anchor]) / 2)
    tolerances = np.hypot(PARAMETERS.position_tolerance, PARAMETERS.stretch_tolerance * np.abs(offsets))
    min_cos = np.cos(np.radians(PARAMETERS.rotation_tolerance))
    factors = [
        1 - (errors / tolerances) ** 2,
        2 * ((rotations * rotations[anchor].conjugate()).real - min_cos) / (1 - min_cos),
        np.abs(offsets / PARAMETERS.independence_distance) ** 2,
    ]
    return weights * np.clip(factors, 0, 1).prod(axis=0)


def fit_model(table, anchor, cells):
    """Return the model, and the centroid of the voters."""
    sources, targets, rotations, weights = unpack_table(table)
    votes = compute_votes(table, anchor)
    votes[anchor] = weights[anchor] + 1e-3
    rotation = np.exp(1j * np.angle(votes @ rotations))
    model = BatchRegression(sources[anchor], targets[anchor], rotation, *np.multiply(cells.shape[::-1], CELL_SIZE))
    noise_variance = PARAMETERS.correspondence_sigma**2
    for k in [anchor, *(k for k in np.argsort(-votes, kind="stable") if votes[k] > 0 and k != anchor)]:
        variance = model.predict_variance(sources[k]) + noise_variance
        distance = abs(targets[k] - model.transform(sources[k])) ** 2 / variance
        confidence = min(1, 2 * votes[k] / weights[k]) * min(1, 1.5 - distance / PARAMETERS.outlier_threshold)
        if confidence > 0:
            model.observe(sources[k], targets[k], variance / confidence - variance + noise_variance)
    return model, np.average(sources, weights=votes)


def unpack_minutiae(template):
    x, y, angle, reliability = template.minutiae.T.astype(float)
    return x + 1j * y, np.exp(-1j * angle), reliability


def pair_minutiae(probe, reference, model, origin):
    """Return the pairs, and the features from LOG_LIKELIHOOD_RATIO to PROBE_MINUTIAE_IN_OVERLAP."""
    (sources, directions, reliabilities), (targets, target_directions, target_reliabilities) = map(
        unpack_minutiae, (probe, reference)
    )
    pairs, features, sigma = np.full(len(sources), -1), np.zeros(4), PARAMETERS.minutia_direction_sigma
    for i in np.argsort((np.abs(sources - origin) ** 2 / (reliabilities + 0.1)).astype(int), kind="stable"):
        predicted = model.transform(sources[i])
        clarity = max(sample_clarity(reference.cells, predicted + offset) for offset in (-4 - 4j, 4 + 4j))
        direction = model.transform(sources[i] + 12 * directions[i]) - predicted
        angles, distances = np.abs(np.angle(target_directions / direction)), np.abs(targets - predicted)
        model_variance = model.predict_variance(sources[i])
        variance = model_variance + PARAMETERS.minutia_position_sigma**2
        costs = np.floor(64 * (distances**2 / (2 * variance) + (1 - np.cos(angles)) / sigma**2)) / 64
        costs[pairs[pairs >= 0]] = np.inf
        j = costs.argmin()
        is_near = (distances < PARAMETERS.density_radius) & (angles < PARAMETERS.density_angle)
        density = PARAMETERS.impostor_density * max(0.7, (target_reliabilities[is_near].sum() + 1) / 3.2)
        gaussian = np.exp(-min(costs[j], 30)) / ((2 * np.pi) ** 1.5 * variance * sigma)
        detection_rate = PARAMETERS.repeatability * reliabilities[i] * clarity
        detected = detection_rate * (0.3 + target_reliabilities[j]) * gaussian / density
        ratio = 1 - detection_rate + detected
        features += np.log(ratio), 0, 0, reliabilities[i] * clarity
        relative_probability = detected / ratio / PARAMETERS.min_pair_probability
        if (probability := detected / ratio * np.interp(relative_probability, (0.5, 1.5), (0, 1))) > 0:
            features += 0, probability, probability * np.sqrt(reliabilities[i] * target_reliabilities[j]), 0
            model.observe(sources[i], targets[j], variance / probability - model_variance)
        if relative_probability > 1:
            pairs[i] = j
    return pairs, features


@seeded
@given(st.integers(0, 1000), st.integers(1, 70), st.integers(1, 70))
def test_correspondences_are_the_nearest_descriptors(seed, probe_count, reference_count):
    rng = np.random.default_rng(seed)
    probe_descriptors = rng.integers(0, 2**64, (probe_count, 2), np.uint64)
    noise = np.bitwise_and.reduce(rng.integers(0, 2**64, (2, reference_count, 2), np.uint64))
    reference_descriptors = rng.choice(probe_descriptors, reference_count) ^ noise
    probe_points, reference_points = (
        np.column_stack([np.arange(count), np.zeros((count, 3))]).astype(np.float32)
        for count in (probe_count, reference_count)
    )
    table = build_table((probe_points, probe_descriptors.ravel()), (reference_points, reference_descriptors.ravel()))

    distances = np.bitwise_count(reference_descriptors[:, None] ^ probe_descriptors).sum(axis=2).astype(int)
    levels = np.maximum(PARAMETERS.max_descriptor_distance - distances.min(axis=1), 0) * 63
    levels //= PARAMETERS.max_descriptor_distance
    selected = np.sort(np.argsort(-levels, kind="stable")[:32])
    sources, targets, _, weights = unpack_table(table[:, : len(selected)])
    assert targets.real.tolist() == selected.tolist()
    assert sources.real.tolist() == distances.argmin(axis=1)[selected].tolist()
    assert weights == pytest.approx((levels[selected] / 63) ** 2)
    assert not table[:, len(selected) :].any()


@pytest.mark.parametrize("column_count", [32, 64])
def test_votes_equal_reference(templates, column_count):
    table = build_table(*(prepare_template(t).get_probe_points("scan") for t in templates[0]), column_count)
    votes = np.empty(column_count, np.float32)
    for anchor in range(column_count):
        support, expected = score_alignment(table, anchor, votes), compute_votes(table, anchor)
        assert votes == pytest.approx(expected, abs=1e-4)
        assert support == pytest.approx(table[WEIGHT, anchor] + expected.sum(), abs=1e-3)


@pytest.mark.parametrize("mode", ["scan", "dense", "geometry"])
@pytest.mark.parametrize("reference_finger", [0, 1], ids=["mate", "impostor"])
def test_consolidation_equals_reference(templates, mode, reference_finger):
    probe, reference = prepare_template(templates[0][0]), prepare_template(templates[reference_finger][1])
    result = match_templates(probe, reference, mode)
    max_alignments, column_count = MODE_PARAMETERS[mode]
    table = build_table(probe.get_probe_points(mode), reference.get_reference_points(mode), column_count)
    votes = np.array([compute_votes(table, anchor) for anchor in range(column_count)])
    support = table[WEIGHT] + votes.sum(axis=1)
    min_support = PARAMETERS.min_relative_support * support.max()
    assert result.alignments

    for alignment, pairs, features in zip(*result, strict=True):
        anchor = support.argmax()
        model, origin = fit_model(table, anchor, probe.cells)
        expected_pairs, pairing_features = pair_minutiae(probe, reference, model, origin)
        targets, _, reliabilities = unpack_minutiae(reference)
        clarities = [sample_clarity(probe.cells, source) for source in (targets - model.translation) / model.rotation]
        expected = [support[anchor], *pairing_features, reliabilities @ clarities, model.energy]
        assert support[anchor] > min_support
        assert pairs.tolist() == expected_pairs.tolist()
        assert features[: Feature.RIDGE_OVERLAP] == pytest.approx(expected, rel=1e-3, abs=0.03)
        assert complex(*alignment.transform_point(150, 200)) == pytest.approx(model.transform(150 + 200j), abs=0.1)
        assert (features[Feature.RIDGE_OVERLAP] == 0) == (mode == "geometry")
        support[anchor] = support[votes[anchor] > PARAMETERS.duplicate_vote_fraction * table[WEIGHT]] = 0
    if mode != "scan":  # in which a full print gets one alignment
        assert len(result.alignments) == max_alignments or support.max() <= min_support


def test_result_reports_the_rotation_and_named_features(templates):
    minutiae = templates[0][0].minutiae
    positions = (minutiae.x + 1j * minutiae.y) * np.exp(-0.5j) + 300j
    rotated = rf.Minutiae.from_arrays(positions.real, positions.imag, minutiae.angle + 0.5)
    probe, reference = (prepare_template(rf.Template(m, (900, 900))) for m in (minutiae, rotated))
    result = match_templates(probe, reference, "geometry")
    assert result.alignments[0].rotation == pytest.approx(0.5, abs=0.01)
    assert result.pairs[0].tolist() == list(range(len(minutiae)))
    assert result.get_named_features()["pair_count"] == pytest.approx(len(minutiae), rel=0.05)
