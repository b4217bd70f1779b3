"""128-bit descriptors of the ridges around a point, aligned to its direction.

A patch is sampled from a template's ridge map and minutiae, not from its image, so a descriptor can be computed at any
point of a stored template. A point is a row of x, y and angle, in pixels at 500 dpi from the corner of the ridge map.
"""

import numpy as np

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.runtime.inference import run_network
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.ridge_map import (
    ANGLE_TABLE_SIZE,
    CELL_SIZE,
    FLOW_LEVELS,
    PERIOD_LEVELS,
    UNIT_VECTORS,
    get_cell_clarity,
    get_cell_flow,
    sample_ridge,
)
from ridgeflow.types.texture import DESCRIPTOR_WORDS, Texture

MODEL = "descriptor.onnx"
CHANNELS = 13
_PATCH_SIZE = 11  # samples a side
_SAMPLE_SPACING = 12.5  # pixels


def build_texture(
    cells: Array,
    minutiae: Minutiae,
    parameters: ExtractionParameters = DEFAULT_PARAMETERS,
    ridge_image: Array | None = None,
) -> Texture:
    """Crop a ridge map to its ridges, and compute descriptors at the minutiae and on a grid between them.

    Parameters
    ----------
    cells : uint16 array, shape (row_count, column_count)
        The ridge map, which must not be all 0.
    minutiae : Minutiae
        In pixels at 500 dpi from the corner of `cells`.
    parameters : ExtractionParameters
    ridge_image : uint32 array of the shape of `cells`, optional
        It is cropped likewise.

    Returns
    -------
    Texture
    """
    rows, columns = np.nonzero(cells)
    top, left = int(rows.min()), int(columns.min())
    box = np.s_[top : rows.max() + 1, left : columns.max() + 1]
    cells, ridge_image = cells[box].copy(), None if ridge_image is None else ridge_image[box].copy()
    table = build_minutia_table(minutiae, left, top)
    grid_cells = _select_grid_cells(cells, table, parameters)
    descriptors = compute_descriptors(cells, table, np.concatenate([table[:, :3], get_cell_points(cells, grid_cells)]))
    return Texture(
        left, top, cells, descriptors[: len(table)], grid_cells.astype("<u2"), descriptors[len(table) :], ridge_image
    )


def build_minutia_table(minutiae: Minutiae, left: int, top: int) -> Array:
    """Return float32 rows of x, y, angle and reliability, relative to the cell at column `left` and row `top`."""
    table = np.empty((len(minutiae), 4), np.float32)
    table[:, 0], table[:, 1] = minutiae.x + (0.5 - left * CELL_SIZE), minutiae.y + (0.5 - top * CELL_SIZE)
    table[:, 2], table[:, 3] = minutiae.angle, minutiae.reliability
    return table


def get_cell_points(cells: Array, indices: Array) -> Array:
    """Return float32 rows of x, y and angle: the centre and the orientation of the cells at the flat `indices`."""
    rows, columns = np.divmod(indices, cells.shape[1])
    points = np.empty((len(indices), 3), np.float32)
    points[:, 0], points[:, 1] = (columns + 0.5) * CELL_SIZE, (rows + 0.5) * CELL_SIZE
    points[:, 2] = get_cell_flow(cells[rows, columns]) * (np.pi / FLOW_LEVELS)
    return points


def compute_descriptors(cells: Array, minutiae: Array, points: Array) -> Array:
    """Run the descriptor network once, on the patches of all `points`.

    Parameters
    ----------
    cells : uint16 array, shape (row_count, column_count)
    minutiae : float32 array, shape (minutia_count, 4)
        From `build_minutia_table`.
    points : float32 array, shape (point_count, 3)

    Returns
    -------
    uint64 array, shape (point_count, DESCRIPTOR_WORDS)
    """
    if not len(points):
        return np.zeros((0, DESCRIPTOR_WORDS), "<u8")
    return np.packbits(run_network(MODEL, sample_patches(cells, minutiae, points)) > 0, axis=1).view("<u8")


def sample_patches(cells: Array, minutiae: Array, points: Array) -> Array:
    """Return the network's input for the arguments of `compute_descriptors`, as [point, channel, across, along]."""
    patches = np.zeros((len(points), CHANNELS, _PATCH_SIZE, _PATCH_SIZE), np.float32)
    _fill_patches(cells, minutiae, points, patches)
    return patches


def _select_grid_cells(cells: Array, minutiae: Array, parameters: ExtractionParameters) -> Array:
    """Return the flat indices of the clear lattice cells that are farthest from any minutia."""
    lattice = np.zeros(cells.shape, bool)
    lattice[1 :: parameters.grid_step, 1 :: parameters.grid_step] = True
    indices = np.flatnonzero(lattice & (get_cell_clarity(cells) >= parameters.min_grid_clarity_level))
    points = get_cell_points(cells, indices)
    dx, dy = points[:, :1] - minutiae[:, 0], points[:, 1:2] - minutiae[:, 1]
    distances = np.sqrt((dx * dx + dy * dy).min(axis=1, initial=1e6))
    farthest = np.argsort(-distances, kind="stable")[: max(0, parameters.max_descriptors - len(minutiae))]
    return np.asarray(indices[farthest[distances[farthest] > parameters.min_grid_distance]])


@exact_kernel
def _fill_patches(cells: Array, minutiae: Array, points: Array, patches: Array) -> None:
    """Channels: clarity, flow (2), period, the phase step to the next sample along (3) and across (3), minutiae (3).

    A phase step counts the ridges between two samples. Its sine is multiplied by the ridge normal, which makes it
    invariant to the sign of the normal and to the polarity.
    """
    samples = np.empty((_PATCH_SIZE, _PATCH_SIZE, 4), np.float32)  # weight, normal along, normal across, phase
    for point in range(len(points)):
        x, y, angle, patch = points[point, 0], points[point, 1], points[point, 2], patches[point]
        cos, sin = np.cos(angle), -np.sin(angle)
        for row in range(_PATCH_SIZE):
            for column in range(_PATCH_SIZE):
                along = (column - _PATCH_SIZE // 2) * _SAMPLE_SPACING
                across = (row - _PATCH_SIZE // 2) * _SAMPLE_SPACING
                sample_x, sample_y = x + along * cos - across * sin, y + along * sin + across * cos
                samples[row, column, 0] = 0
                if 0 <= sample_x < cells.shape[1] * CELL_SIZE and 0 <= sample_y < cells.shape[0] * CELL_SIZE:
                    weight, normal_x, normal_y, phase, period_level = sample_ridge(cells, sample_x, sample_y)
                    u, v = normal_x * cos + normal_y * sin, normal_y * cos - normal_x * sin
                    samples[row, column, 0], samples[row, column, 1] = weight, u
                    samples[row, column, 2], samples[row, column, 3] = v, phase
                    validity = min(1.0, weight * 2.5)
                    patch[0, row, column], patch[1, row, column] = weight, validity * (v * v - u * u)
                    patch[2, row, column] = validity * 2 * u * v
                    patch[3, row, column] = validity * (period_level * (2 / PERIOD_LEVELS) - 1)
        for row_step in range(2):
            for row in range(_PATCH_SIZE - row_step):
                for column in range(_PATCH_SIZE - 1 + row_step):
                    next_row, next_column = row + row_step, column + 1 - row_step
                    weight = min(samples[row, column, 0], samples[next_row, next_column, 0])
                    if weight > 0:
                        u, v = samples[row, column, 1], samples[row, column, 2]
                        is_aligned = u * samples[next_row, next_column, 1] + v * samples[next_row, next_column, 2] > 0
                        step = samples[next_row, next_column, 3] * (1 if is_aligned else -1) - samples[row, column, 3]
                        angle_index = int(step * ANGLE_TABLE_SIZE) & (ANGLE_TABLE_SIZE - 1)
                        patch[4 + 3 * row_step, row, column] = weight * UNIT_VECTORS[angle_index, 0]
                        patch[5 + 3 * row_step, row, column] = weight * UNIT_VECTORS[angle_index, 1] * u
                        patch[6 + 3 * row_step, row, column] = weight * UNIT_VECTORS[angle_index, 1] * v
        for minutia in range(len(minutiae)):
            dx = (minutiae[minutia, 0] - x) * (1 / _SAMPLE_SPACING)
            dy = (minutiae[minutia, 1] - y) * (1 / _SAMPLE_SPACING)
            along, across = dx * cos + dy * sin + _PATCH_SIZE // 2, dy * cos - dx * sin + _PATCH_SIZE // 2
            if 0 <= along < _PATCH_SIZE - 1 and 0 <= across < _PATCH_SIZE - 1:
                relative_angle = minutiae[minutia, 2] - angle
                angle_index = int(relative_angle * (ANGLE_TABLE_SIZE / (2 * np.pi))) & (ANGLE_TABLE_SIZE - 1)
                for row in range(int(across), int(across) + 2):
                    for column in range(int(along), int(along) + 2):
                        mass = minutiae[minutia, 3] * (1 - abs(across - row)) * (1 - abs(along - column)) * 1.5
                        patch[10, row, column] += mass
                        patch[11, row, column] += mass * UNIT_VECTORS[angle_index, 0]
                        patch[12, row, column] += mass * UNIT_VECTORS[angle_index, 1]
