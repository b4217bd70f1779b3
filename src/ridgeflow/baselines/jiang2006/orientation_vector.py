"""The orientation field around the reference point, as a vector of fixed length (Jiang 2006, section II-B)."""

from dataclasses import dataclass

import numpy as np

from ridgeflow.runtime.jit import kernel
from ridgeflow.types.arrays import Array, Pixels
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.pose import ORIENTATION_ELEMENT_COUNT, Pose
from ridgeflow.types.ridge_map import CELL_SIZE, CLARITY_WEIGHTS, FLOW_LEVELS, get_cell_clarity, get_cell_flow
from ridgeflow.types.template import Template

ELEMENT_SPACING = 27  # pixels at 500 dpi; from the paper
GRID_RADIUS = 8  # elements; R in the paper
ELEMENT_COUNT = ORIENTATION_ELEMENT_COUNT
ORIENTATION_LEVELS = 255  # quantization steps in pi radians
INVALID_ELEMENT = 255
MIN_FLOW_STRENGTH = 0.4  # weaker flow is too often wrong to be compared; chosen on the training prints

# Each element's position m + jn (eq. 3): m runs along the reference direction, and n 90 degrees counter-clockwise.
ELEMENT_POSITIONS = np.array(
    [
        complex(m, n)
        for m in range(-GRID_RADIUS, GRID_RADIUS)
        for n in range(-GRID_RADIUS, GRID_RADIUS)
        if 0 < m * m + n * n < GRID_RADIUS**2
    ]
)
_FLOW_VECTORS = np.exp(2j * np.pi * np.arange(FLOW_LEVELS) / FLOW_LEVELS)  # doubled-angle, for each flow level


@dataclass(frozen=True, eq=False)
class OrientationVector:
    """The retrieval features of one print.

    Attributes
    ----------
    reference : Pose
        The reference point and direction.
    elements : uint8 ndarray of shape (ELEMENT_COUNT,)
        The orientations relative to `reference` (eq. 3), each `angle * ORIENTATION_LEVELS / pi` or `INVALID_ELEMENT`.
    ridge_distance : float
        The dominant ridge period (eq. 4), in pixels at 500 dpi; 0 if unknown.
    """

    reference: Pose
    elements: Pixels
    ridge_distance: float


def compute_template_vector(template: Template) -> OrientationVector | None:
    """Return the retrieval features that a template stores, or else sample them from its ridge map.

    Parameters
    ----------
    template : Template
        If it was extracted with `method="gradient"`, it stores the result of `extract_orientation_vector`.

    Returns
    -------
    OrientationVector or None
        None for a template without an image.
    """
    if template.texture is None or template.pose is None:
        return None
    # Rounded as in storage, so that a template gives the same vector before and after enrolment.
    pose = Pose(*np.array(template.pose, np.float32).tolist())
    if template.orientation_elements is not None:
        return OrientationVector(pose, template.orientation_elements, template.ridge_period)
    x, y = pose.x - template.texture.left * CELL_SIZE, pose.y - template.texture.top * CELL_SIZE
    elements = _sample_ridge_map(template.texture.cells, x, y, pose.angle)
    return OrientationVector(pose, elements, template.ridge_period)


def sample_aligned_elements(flow: FlowField, reference: Pose) -> Pixels:
    """Sample `flow` in the frame of `reference` (eq. 1-3). Elements in the background or in noise are invalid."""
    offsets = ELEMENT_POSITIONS * ELEMENT_SPACING * np.exp(1j * reference.angle)
    x, y = reference.x + offsets.real, reference.y - offsets.imag
    row_count, column_count = flow.angles.shape
    is_inside = (x >= 0) & (x < column_count * flow.step) & (y >= 0) & (y < row_count * flow.step)
    is_valid = is_inside & (flow.sample(flow.region & (flow.strength >= MIN_FLOW_STRENGTH), x, y) >= 0.5)
    levels = np.round((flow.at(x, y) - reference.angle) * (ORIENTATION_LEVELS / np.pi)) % ORIENTATION_LEVELS
    return np.where(is_valid, levels, INVALID_ELEMENT).astype(np.uint8)


@kernel
def _sample_ridge_map(cells: Array, x: float, y: float, angle: float) -> Pixels:
    """Sample the elements bilinearly around `x`, `y`, in pixels from the corner of `cells`, weighted by clarity."""
    elements = np.full(ELEMENT_COUNT, INVALID_ELEMENT, np.uint8)
    axis = ELEMENT_SPACING * np.exp(1j * angle)
    for index in range(ELEMENT_COUNT):
        offset = ELEMENT_POSITIONS[index] * axis
        u, v = (x + offset.real + 0.5) / CELL_SIZE - 0.5, (y - offset.imag + 0.5) / CELL_SIZE - 0.5
        left, top = int(np.floor(u)), int(np.floor(v))
        flow_vector, coverage = 0j, 0.0
        for row in range(max(top, 0), min(top + 2, cells.shape[0])):
            for column in range(max(left, 0), min(left + 2, cells.shape[1])):
                cell = int(cells[row, column])
                if cell != 0:
                    weight = (1 - abs(u - column)) * (1 - abs(v - row))
                    flow_vector += weight * CLARITY_WEIGHTS[get_cell_clarity(cell)] * _FLOW_VECTORS[get_cell_flow(cell)]
                    coverage += weight
        if coverage >= 0.5:
            orientation = np.arctan2(flow_vector.imag, flow_vector.real) / 2 - angle
            elements[index] = round(orientation * (ORIENTATION_LEVELS / np.pi)) % ORIENTATION_LEVELS
    return elements
