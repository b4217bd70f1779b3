"""Detection of a surface or residue that two images show from different positions.

Skin deforms between impressions, and a surface does not. Ridges that agree in phase over a large area under a rigid
transform are therefore one object imaged twice. That is a copy of a finger's image only if no other part of the overlap
contradicts it, and if the ridges curve as a fingertip's do or one ridge map is a copy or a crop of the other.
"""

from typing import NamedTuple

import numpy as np

from ridgeflow.matching.deformation_model import RIGID, STATE_SHAPE, initialize_state
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.prepared_template import PreparedTemplate
from ridgeflow.matching.ridge_agreement import PhaseDifferences, compute_phase_differences
from ridgeflow.matching.window_sums import sum_windows
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.ridge_map import CELL_SIZE, get_cell_weights, get_flow_vectors

_HYPOTHESIS_STRIDES = np.array([0.2, 0.35, 0.5])  # index distance of two minutia pairs, as a fraction of their count
_INLIER_DISTANCE = 2.0  # pixels
_REFINEMENT_COUNT = 3
_WAVENUMBER = 2 * np.pi / 9.5  # radians per pixel at a typical ridge period; it only scales the Gauss-Newton step
_DAMPING = np.diag([1.0, 1.0, 1e4])  # of x, y and rotation; parallel ridges leave a translation undetermined
_MIN_WINDOW_WEIGHT = 4.0  # cells


class RigidSurface(NamedTuple):
    """The cells of a shared surface in each print, and the probe's other cells in the overlap."""

    probe_cells: Mask
    reference_cells: Mask
    probe_rest: Mask


class _RigidTransform(NamedTuple):
    """Maps the complex position z to ``rotation * z + translation``."""

    rotation: complex
    translation: complex

    def invert(self) -> "_RigidTransform":
        return _RigidTransform(1 / self.rotation, -self.translation / self.rotation)

    def compare_phases(self, source: PreparedTemplate, target: PreparedTemplate) -> PhaseDifferences:
        state, (rotation, translation) = np.empty(STATE_SHAPE, np.float32), self
        initialize_state(state, 0.0, 0.0, translation.real, translation.imag, rotation.real, rotation.imag)
        return compute_phase_differences(source.cells, target.cells, state)


def find_rigid_surface(
    probe: PreparedTemplate, reference: PreparedTemplate, state: Array, pairs: Array
) -> RigidSurface | None:
    """Return the surface that the two prints share, or None.

    `state` and `pairs` are the deformation model and the minutia pairs of the strongest alignment.
    """
    deformed = compute_phase_differences(probe.cells, reference.cells, state)
    coherence = _compute_coherence(deformed)
    if deformed.weights[coherence > PARAMETERS.min_coherence_before_rigid_fit].sum() < PARAMETERS.min_rigid_area:
        return None
    is_conflict = coherence < PARAMETERS.max_conflict_coherence
    conflict_area = deformed.weights[is_conflict].sum()
    is_curved = _compute_flow_coherence(probe.cells * (deformed.weights > 0)) < PARAMETERS.surface_flow_coherences[0]
    if is_curved and conflict_area < PARAMETERS.min_rigid_conflict_area:
        return None  # as for most mates, which saves the fit

    if len(paired := np.flatnonzero(pairs >= 0)) >= 2:
        transform = _fit_to_minutiae(probe.minutiae[paired], reference.minutiae[pairs[paired]])
    else:
        transform = _RigidTransform(complex(*state[RIGID, :2]), complex(*state[RIGID, 2:4]))
    for _ in range(_REFINEMENT_COUNT):
        transform = _refine_by_phase(transform, transform.compare_phases(probe, reference))
    rigid = transform.compare_phases(probe, reference)
    correlation = _compute_correlation(rigid)
    rigid_area = rigid.weights[correlation > PARAMETERS.min_rigid_correlation].sum()
    is_contradicted = conflict_area > PARAMETERS.min_contradicting_area
    if rigid_area < (PARAMETERS.min_contradicted_rigid_area if is_contradicted else PARAMETERS.min_rigid_area):
        return None

    is_identical = correlation > PARAMETERS.min_identical_correlation
    is_shared = sum_windows(is_identical) > 0
    inverse_correlation = _compute_correlation(transform.invert().compare_phases(reference, probe))
    is_reference_shared = sum_windows(inverse_correlation > PARAMETERS.min_identical_correlation) > 0
    if deformed.weights[is_conflict & ~is_shared].sum() < PARAMETERS.min_rigid_conflict_area:
        flow_coherence = _compute_flow_coherence(probe.cells * is_identical)
        min_area = np.interp(
            flow_coherence, PARAMETERS.surface_flow_coherences, PARAMETERS.straight_rigid_areas, np.inf
        )
        if rigid_area < min_area or _is_copy(probe.cells, is_shared, reference.cells, is_reference_shared):
            return None
    return RigidSurface(is_shared, is_reference_shared, (deformed.weights > 0) & ~is_shared)


def _is_copy(first_cells: Array, first_shared: Mask, second_cells: Array, second_shared: Mask) -> bool:
    """Return whether two ridge maps are equal, or one is a crop of the other and that one curves as a finger does."""
    is_first_covered, is_second_covered = (
        bool(shared[cells > 0].mean() >= PARAMETERS.min_copy_fraction)
        for cells, shared in ((first_cells, first_shared), (second_cells, second_shared))
    )
    if is_first_covered == is_second_covered:
        return is_first_covered
    whole_cells = second_cells if is_first_covered else first_cells
    return _compute_flow_coherence(whole_cells) < PARAMETERS.max_finger_flow_coherence


def _compute_flow_coherence(cells: Array) -> float:
    """Return how parallel the ridges of a ridge map are, from 0 to 1."""
    return float(abs(get_flow_vectors(cells).sum()) / get_cell_weights(cells).sum())


def _fit_to_minutiae(probe_minutiae: Array, reference_minutiae: Array) -> _RigidTransform:
    """Deterministic RANSAC over two minutia pairs at a time, since a finger on the surface adds chance pairs."""
    source, target = (rows[:, 0] + 1j * rows[:, 1].astype(float) for rows in (probe_minutiae, reference_minutiae))
    first = np.arange(len(source))
    second = (first + np.ceil(_HYPOTHESIS_STRIDES[:, None] * len(source)).astype(int)) % len(source)
    rotations = np.exp(1j * np.angle((target[second] - target) * (source[second] - source).conj()))
    translations = (target[second] + target - rotations * (source[second] + source)) / 2
    residuals = np.abs(rotations.reshape(-1, 1) * source + translations.reshape(-1, 1) - target)
    inlier_weights = 1 / (1 + (residuals / _INLIER_DISTANCE) ** 2) ** 2
    weights = inlier_weights[inlier_weights.sum(axis=1).argmax()]
    source_mean, target_mean = (np.average(points, weights=weights) for points in (source, target))
    rotation = np.exp(1j * np.angle((weights * (target - target_mean) * (source - source_mean).conj()).sum()))
    return _RigidTransform(complex(rotation), complex(target_mean - rotation * source_mean))


def _refine_by_phase(transform: _RigidTransform, differences: PhaseDifferences) -> _RigidTransform:
    """One Gauss-Newton step on the phase differences of the cells that already correlate."""
    correlation = _compute_correlation(differences)
    rows, columns = np.nonzero(is_used := correlation > 0.3)
    if not len(rows):
        return transform
    positions, normals = (columns + 0.5 + 1j * (rows + 0.5)) * CELL_SIZE, differences.normals[is_used]
    centre = positions.mean()
    jacobian = np.stack([normals.real, normals.imag, (normals.conj() * 1j * (positions - centre)).real])
    weighted = jacobian * correlation[is_used] ** 2
    hessian = (weighted * differences.weights[is_used]) @ jacobian.T + _DAMPING
    x, y, angle = np.linalg.solve(hessian, weighted @ differences.sines[is_used] / _WAVENUMBER)
    rotation = transform.rotation * complex(np.exp(1j * angle))
    mapped_centre = transform.rotation * (centre + complex(x, y)) + transform.translation
    return _RigidTransform(rotation, complex(mapped_centre - rotation * centre))


def _compute_correlation(differences: PhaseDifferences) -> Array:
    """Return the mean cosine of the phase difference around each cell of the overlap, and 0 elsewhere."""
    totals = np.maximum(sum_windows(differences.weights), _MIN_WINDOW_WEIGHT)
    return np.asarray(sum_windows(differences.cosines) / totals * (differences.weights > 0))


def _compute_coherence(differences: PhaseDifferences) -> Array:
    """Return how constant the phase difference is around each cell, from 0 to 1."""
    quadrature = np.abs(sum_windows(differences.sines * differences.normals))
    return np.asarray(np.hypot(sum_windows(differences.cosines), quadrature) / (sum_windows(differences.weights) + 1))
