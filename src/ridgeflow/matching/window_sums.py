"""Sums over square windows of a cell grid."""

import numpy as np

from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.types.arrays import Array

_WINDOW_RADIUS = 2  # cells


def sum_windows(values: Array, radius: int = _WINDOW_RADIUS) -> Array:
    """Sum over the square of `radius` cells around each cell, in double precision."""
    return _sum_by_integral_image(values.astype(np.result_type(values, float), order="C"), radius)


@exact_kernel
def _sum_by_integral_image(values: Array, radius: int) -> Array:
    """The result overwrites `values`."""
    (row_count, column_count), size = values.shape, 2 * radius + 1
    integral = np.zeros((row_count + size, column_count + size), values.dtype)
    for row in range(row_count + radius):
        for column in range(column_count):
            above = integral[radius + row, radius + 1 + column]
            integral[radius + 1 + row, radius + 1 + column] = above + values[row, column] if row < row_count else above
    for column in range(1, column_count + size):
        for row in range(row_count + size):
            integral[row, column] += integral[row, column - 1]
    for row in range(row_count):
        for column in range(column_count):
            right = integral[row + size, column + size] - integral[row, column + size]
            values[row, column] = right - (integral[row + size, column] - integral[row, column])
    return values
