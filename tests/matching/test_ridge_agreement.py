import cv2
import numpy as np
import pytest

from ridgeflow.matching.deformation_model import STATE_SHAPE, initialize_state
from ridgeflow.matching.matcher import match_templates
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.matching.ridge_agreement import measure_ridge_agreement
from ridgeflow.types.match_features import FEATURE_COUNT, Feature
from ridgeflow.types.ridge_map import CELL_SIZE, RIDGE_PERIODS, decode_cells, encode_cells, get_cell_weights


def measure_rigid(probe_cells, reference_cells, angle=0.0, translation=0j):
    state, features = np.empty(STATE_SHAPE, np.float32), np.zeros(FEATURE_COUNT, np.float32)
    initialize_state(state, 0.0, 0.0, translation.real, translation.imag, np.cos(angle), np.sin(angle))
    measure_ridge_agreement(probe_cells, reference_cells, state, features)
    return features


def compute_expected(probe_cells, reference_cells, angle, translation):
    """The ridge features under a rigid transform, for which interpolating between nodes is exact."""
    rows, columns = np.indices(probe_cells.shape)
    positions = (columns + 0.5 + 1j * (rows + 0.5)) * np.exp(1j * angle) + translation / CELL_SIZE
    rows, columns = np.floor([positions.imag, positions.real]).astype(int)
    is_inside = (rows >= 0) & (rows < reference_cells.shape[0]) & (columns >= 0) & (columns < reference_cells.shape[1])
    sampled = np.where(is_inside, reference_cells[rows * is_inside, columns * is_inside], 0)
    weights = (get_cell_weights(probe_cells) * get_cell_weights(sampled)).astype(float)

    (flow, phase, period, _), (reference_flow, reference_phase, reference_period, _) = map(
        decode_cells, (probe_cells, sampled)
    )
    normals, reference_normals = (1j * np.exp(-1j * np.pi * levels / 64) for levels in (flow, reference_flow))
    offsets = ((positions - columns - 0.5 - 1j * (rows + 0.5)) / reference_normals).real * CELL_SIZE
    reference_phase = reference_phase / 16 + offsets / RIDGE_PERIODS[reference_period]
    crossing = normals * np.exp(1j * angle) / reference_normals
    difference = 2 * np.pi * (phase / 16 - np.sign(crossing.real) * reference_phase)
    terms = [1, *(np.minimum(gain * crossing.imag**2, 1) for gain in (4, 30))]
    terms.append(np.minimum(np.abs(period - reference_period) / 4, 1))

    planes = [np.cos(difference), np.sin(difference) * normals.real, np.sin(difference) * normals.imag, 1]
    planes = np.pad([weights * plane for plane in planes], ((0, 0), (4, 4), (4, 4)))
    for taps in ([1, 1, 1], [1, 1, 1], [1, 0, 1, 0, 1]):
        planes = np.array([cv2.filter2D(plane, -1, np.outer(taps, taps) / 9) for plane in planes])
        coherence = ((planes[:3] ** 2).sum(axis=0) / (planes[3] + 0.1) ** 2)[4:-4, 4:-4]
        terms += [coherence, coherence**3]
    return [(weights * term).sum() for term in terms]


@pytest.mark.parametrize(
    ("finger", "angle", "translation"),
    [(0, 0.0, 49 + 47j), (0, 0.03, 55 + 40j), (1, 0.6, 150 - 90j), (1, 3, 500 + 480j)],
)
def test_features_equal_reference(templates, finger, angle, translation):
    # The kernel's filters wrap around the border of the probe, which the padding keeps out of the comparison.
    probe_cells, reference_cells = (np.pad(templates[index][0].texture.cells, 4) for index in (0, finger))
    translation -= 48 + 48j
    features = measure_rigid(probe_cells, reference_cells, angle, translation)
    expected = compute_expected(probe_cells, reference_cells, angle, translation)
    assert expected[0] > 50
    assert features[Feature.RIDGE_OVERLAP :] == pytest.approx(
        expected, rel=1e-2, abs=0.02
    )  # the kernel quantizes angles
    assert not features[: Feature.RIDGE_OVERLAP].any()


def test_polarity_does_not_change_the_features(templates):
    cells = templates[0][0].texture.cells
    flow, phase, period, clarity = decode_cells(cells)
    inverted = encode_cells(flow, (phase + 8) % 16, period, clarity)
    assert measure_rigid(cells, inverted) == pytest.approx(measure_rigid(cells, cells), rel=1e-3)


def test_no_overlap_gives_zero_features(templates):
    cells = templates[0][0].texture.cells
    assert not measure_rigid(cells, cells, translation=5000 + 0j).any()


def test_phase_is_more_coherent_between_mates(templates):
    def get_mean_coherence(reference):
        features = match_templates(prepare_template(templates[0][0]), prepare_template(reference), "scan").features[0]
        return features[Feature.PHASE_COHERENCE_9] / features[Feature.RIDGE_OVERLAP]

    mate, *impostors = (get_mean_coherence(second) for _, second in templates)
    assert mate > 1.5 * max(impostors)
