"""Pose estimation: the centre of the pattern and the direction towards the joint, at any rotation.

Every part of the ridge map votes, so the centre is found even where it lies outside the print.
"""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.runtime.inference import run_network
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.pose import Pose
from ridgeflow.types.precision import compute_cos_sin
from ridgeflow.types.ridge_map import CELL_SIZE, FLOW_LEVELS, PERIOD_LEVELS, decode_cells, get_cell_weights
from ridgeflow.types.texture import Texture

MODEL = "pose.onnx"
SIDE = 48  # cells a side of the smallest input
VOTE_STRIDE = 2 * CELL_SIZE  # pixels between votes
OFFSET_SCALE = 50.0  # pixels per unit of a vote's offset
PIXELS_PER_RADIAN = 110.0  # converts an angular error to a distance
REFERENCE_ERROR = 20.0  # pixels of expected error at a LOG_ERROR of 0, which is a reliability of 0.5
# The output channels of a vote.
CENTRE_WEIGHT, DIRECTION_WEIGHT, OFFSET_X, OFFSET_Y, DIRECTION_X, DIRECTION_Y, LOG_ERROR = range(7)
OUTPUT_COUNT = 7
_PADDING_MULTIPLE = 16  # cells; the network halves its input four times

CONFIDENT_POSE_RELIABILITY = DEFAULT_PARAMETERS.confident_pose_reliability


def estimate_pose(texture: Texture, parameters: ExtractionParameters = DEFAULT_PARAMETERS) -> Pose:
    """Return the most reliable pose. The print is rotated by quarter turns only if the upright pose is uncertain.

    Parameters
    ----------
    texture : Texture
    parameters : ExtractionParameters

    Returns
    -------
    Pose
        In pixels at 500 dpi, in the coordinates of `texture.left` and `texture.top`.
    """
    (upright,) = _predict_poses(texture, (0,))
    if upright.reliability >= parameters.confident_pose_reliability:
        return upright
    return _rank_poses([upright, *_predict_poses(texture, (1, 2, 3))], parameters)[0]


def estimate_pose_hypotheses(texture: Texture, parameters: ExtractionParameters = DEFAULT_PARAMETERS) -> list[Pose]:
    """Return up to four distinct poses, the best first, each more than half as reliable as those before it."""
    hypotheses: list[Pose] = []
    for pose in _rank_poses(_predict_poses(texture, (0, 1, 2, 3)), parameters):
        if all(
            _measure_distance(pose, other) > parameters.min_pose_distance and 2 * pose.reliability > other.reliability
            for other in hypotheses
        ):
            hypotheses.append(pose)
    return hypotheses


def build_pose_inputs(cells: Array) -> Floats:
    """Return the network's input as [row, column, 4]: clarity, x and y of the doubled-angle vector, and period."""
    weights, (flow_levels, _, period_levels, _) = get_cell_weights(cells), decode_cells(cells)
    validity, doubled = np.minimum(1, 2 * weights), flow_levels.astype(np.float32) * (2 * math.pi / FLOW_LEVELS)
    periods = period_levels.astype(np.float32) * (2 / PERIOD_LEVELS) - 1
    cos2, sin2 = compute_cos_sin(doubled)
    return np.stack([weights, validity * cos2, -validity * sin2, validity * periods], axis=-1)


def _predict_poses(texture: Texture, rotations: Sequence[int]) -> list[Pose]:
    """Run the network once, on a batch with each of `rotations`, in quarter turns. Positions are x + jy."""
    row_count, column_count = texture.cells.shape
    side = max(SIDE, math.ceil(max(row_count, column_count) / _PADDING_MULTIPLE) * _PADDING_MULTIPLE)
    top, left = (side - row_count) // 2, (side - column_count) // 2
    planes = np.zeros((4, side, side), np.float32)
    planes[:, top : top + row_count, left : left + column_count] = build_pose_inputs(texture.cells).transpose(2, 0, 1)
    inputs = np.stack([np.rot90(planes, rotation, (1, 2)) for rotation in rotations])
    inputs[np.mod(rotations, 2) == 1, 1:3] *= -1  # a quarter turn negates a doubled-angle vector
    outputs = run_network(MODEL, inputs).reshape(len(rotations), OUTPUT_COUNT, -1).astype(np.float64)

    coordinates = (np.arange(side // 2) + 0.5) * VOTE_STRIDE - side * CELL_SIZE / 2
    vote_positions = (coordinates + 1j * coordinates[:, None]).ravel()
    origin = complex(texture.left - left + side / 2, texture.top - top + side / 2) * CELL_SIZE - (0.5 + 0.5j)
    poses = []
    for rotation, votes in zip(rotations, outputs, strict=True):
        weights = np.exp(votes[:OFFSET_X] - votes[:OFFSET_X].max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        centre_vote, direction_vote = (weights @ votes.T).tolist()
        offset = OFFSET_SCALE * complex(centre_vote[OFFSET_X], centre_vote[OFFSET_Y])
        centre = origin + (complex(weights[CENTRE_WEIGHT] @ vote_positions) + offset) * 1j**rotation
        angle = -math.atan2(direction_vote[DIRECTION_Y], direction_vote[DIRECTION_X]) - rotation * math.pi / 2
        reliability = 1 / (1 + math.exp(2 * direction_vote[LOG_ERROR]))
        poses.append(Pose(centre.real, centre.imag, angle % math.tau, reliability))
    return poses


def _rank_poses(poses: list[Pose], parameters: ExtractionParameters) -> list[Pose]:
    """Sort by descending reliability. `poses[0]` is the unrotated one."""
    return sorted(poses, key=lambda pose: -pose.reliability - parameters.upright_pose_bonus * (pose is poses[0]))


def _measure_distance(first: Pose, second: Pose) -> float:
    chord = abs(cmath.rect(1, first.angle - second.angle) - 1)
    return math.hypot(first.x - second.x, first.y - second.y, PIXELS_PER_RADIAN * chord)
