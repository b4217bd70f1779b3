"""The two fitted parts of the Jiang 2006 baseline: its segmentation classifier and its regional weights."""

import json

import numpy as np
from scipy.special import expit

from ridgeflow.baselines.jiang2006.features import extract_orientation_vector
from ridgeflow.baselines.jiang2006.segmentation import FEATURES, compute_block_features
from ridgeflow.baselines.jiang2006.weights import compute_entropy_weights
from ridgeflow.flow.gradient import BLOCK, estimate_gradient_flow
from ridgeflow.training.data.labels import LabelledPrint
from ridgeflow.training.job import TrainingJob
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.errors import InputError
from ridgeflow.types.masks import downsample_mask

BLOCKS_PER_PRINT = 400
NEWTON_ITERATIONS = 12
MAX_FLOW_ERROR = np.radians(25)
MIN_RELIABILITY = 0.5  # of a reference point; a misaligned vector would add entropy that separates no fingers
_L2_PENALTY = 1e-3  # keeps the weights finite where the classes are separable


def train_segmentation(job: TrainingJob) -> None:
    """Write ``region.json``, the linear classifier of foreground blocks."""
    rng = np.random.default_rng(job.options.seed)
    training: list[Array] = []
    validation: list[Array] = []
    for item in job.corpus.labelled_prints:
        if item.origin.impression == 1 and not item.origin.markup:
            blocks = np.dstack([compute_block_features(item.pixels), _find_usable_blocks(item)])
            rows = rng.choice(blocks.reshape(-1, blocks.shape[2]), BLOCKS_PER_PRINT)
            (validation if item.origin.is_held_out else training).append(rows)
    if not training:
        raise InputError("region: no training finger has a print with impression 1")
    rows = np.concatenate(training)
    weights = fit_logistic_regression(rows[:, :-1], rows[:, -1])
    if validation:
        rows = np.concatenate(validation)
        accuracy = np.mean((rows[:, :-1] @ weights[:-1] + weights[-1] > 0) == rows[:, -1])
        job.report(f"held-out blocks that agree with the labels, before morphology: {accuracy:.1%}")
    model = dict(zip((*FEATURES, "bias"), weights.round(4).tolist(), strict=True))
    (job.output_directory / "region.json").write_text(json.dumps(model, indent=2) + "\n", encoding="utf-8")


def train_regional_weights(job: TrainingJob) -> None:
    """Write ``regional-weights.npy`` (Jiang 2006, eq. 13), from the baseline's own features."""
    vectors = [
        extract_orientation_vector(print_.read_image().get_working_pixels())
        for print_ in job.corpus.prints
        if print_.impression == 1 and not (print_.is_held_out or print_.markup)
    ]
    elements = np.array([vector.elements for vector in vectors if vector.reference.reliability >= MIN_RELIABILITY])
    if len(elements) < 2:
        raise InputError(f"weights: training needs 2 first impressions with a clear core, got {len(elements)}")
    weights = compute_entropy_weights(elements)
    job.report(f"{len(elements):,} fingers; weights from {weights.min():.2f} to {weights.max():.2f}")
    np.save(job.output_directory / "regional-weights.npy", weights)


def fit_logistic_regression(features: Array, targets: Array) -> Array:
    """Return the weights for `features` ``[sample, feature]`` and 0 or 1 `targets`, with the bias last."""
    design = np.column_stack([features, np.ones(len(features))])
    weights, penalty = np.zeros(design.shape[1]), _L2_PENALTY * np.eye(design.shape[1])
    for _ in range(NEWTON_ITERATIONS):
        probabilities = expit(design @ weights)
        hessian = (design.T * probabilities * (1 - probabilities)) @ design + penalty
        weights += np.linalg.solve(hessian, design.T @ (targets - probabilities) - penalty @ weights)
    return weights


def _find_usable_blocks(item: LabelledPrint) -> Mask:
    """Foreground blocks whose gradient flow is about right: the paper's background includes heavy noise."""
    angles = estimate_gradient_flow(item.pixels).angles
    errors = subtract_angles(angles, item.flow.resample_grid(BLOCK, angles.shape).angles, np.pi)
    return np.asarray(downsample_mask(item.region, BLOCK) & (np.abs(errors) < MAX_FLOW_ERROR))
