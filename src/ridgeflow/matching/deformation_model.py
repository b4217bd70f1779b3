"""A Kalman filter over the non-rigid deformation from probe to reference.

The transform is a rigid alignment plus a displacement field: affine terms and a 5 x 5 grid of radial basis functions
over the probe. Their coefficients have a Gaussian prior, so each observed pair is one Kalman update, and the model
tolerates only as much strain as skin shows. The x and y coefficients share one covariance matrix.

A state is a ``float32`` array of `STATE_SHAPE`. Positions are in pixels at 500 dpi.
"""

import numpy as np

from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import LANE_COUNT, clip_to_unit, load_vector, store_vector, sum_lanes
from ridgeflow.types.arrays import Array

GRID_SIZE = 5  # radial basis functions a side
BASIS_SIZE = LANE_COUNT  # the radial functions, three affine terms, and zero padding to one vector
_RADIAL_COUNT = GRID_SIZE * GRID_SIZE
_TERM_COUNT = _RADIAL_COUNT + 3

# Rows: each radial function's grid column and row (out of range for other terms); the affine terms' factors of 1, x, y.
_BASIS_TABLE = np.zeros((5, BASIS_SIZE), np.float32)
_BASIS_TABLE[1::-1] = np.where(np.arange(BASIS_SIZE) < _RADIAL_COUNT, np.divmod(np.arange(BASIS_SIZE), GRID_SIZE), 1e3)
_BASIS_TABLE[2:, _RADIAL_COUNT:_TERM_COUNT] = np.diag(
    [PARAMETERS.translation_sigma, PARAMETERS.affine_strain_sigma, PARAMETERS.affine_strain_sigma]
)

# The rows of a state after the covariance matrix. RIGID holds cos, sin, and the translation in x and y.
MEAN_X, MEAN_Y, GAIN, RIGID = range(BASIS_SIZE, BASIS_SIZE + 4)
STATE_SHAPE = BASIS_SIZE + 4, BASIS_SIZE


@exact_kernel
def evaluate_basis(x: float, y: float, width: float, height: float, basis: Array) -> None:
    """Fill `basis` with each term's value at (x, y) in a probe of `width` x `height` pixels.

    The terms are scaled so that the prior variance of each coefficient is 1.
    """
    dx = x * ((GRID_SIZE - 1) / width) - load_vector(_BASIS_TABLE, 0)
    dy = y * ((GRID_SIZE - 1) / height) - load_vector(_BASIS_TABLE, 1)
    radial = clip_to_unit(1.0 - dx * dx * 0.2) * clip_to_unit(1.0 - dy * dy * 0.2)  # cubed, it is nearly Gaussian
    affine = (
        load_vector(_BASIS_TABLE, 2)
        + load_vector(_BASIS_TABLE, 3) * (x - width / 2)
        + load_vector(_BASIS_TABLE, 4) * (y - height / 2)
    )
    amplitude = PARAMETERS.local_strain_sigma * (width + height) / (2 * GRID_SIZE - 2)
    store_vector(basis, 0, radial * radial * radial * amplitude + affine)


@exact_kernel
def initialize_state(
    state: Array, x: float, y: float, target_x: float, target_y: float, cos: float, sin: float
) -> None:
    """Reset `state` to the prior around the rigid alignment: a rotation (cos, sin) that maps (x, y) to the target."""
    for row in range(STATE_SHAPE[0]):
        for term in range(BASIS_SIZE):
            state[row, term] = row == term
    state[RIGID, 0], state[RIGID, 1] = cos, sin
    state[RIGID, 2], state[RIGID, 3] = target_x - (x * cos - y * sin), target_y - (x * sin + y * cos)


@exact_kernel
def transform_point(state: Array, x: float, y: float, basis: Array) -> tuple[float, float]:
    """Return the predicted reference position of the probe position (x, y), whose basis values are `basis`."""
    dx = sum_lanes(load_vector(state, MEAN_X) * load_vector(basis, 0))
    dy = sum_lanes(load_vector(state, MEAN_Y) * load_vector(basis, 0))
    cos, sin = state[RIGID, 0], state[RIGID, 1]
    return x * cos - y * sin + state[RIGID, 2] + dx, x * sin + y * cos + state[RIGID, 3] + dy


@exact_kernel
def predict_variance(state: Array, basis: Array) -> float:
    """Return the variance of `transform_point` along either axis, in squared pixels.

    It also stores the unnormalized Kalman gain in `state`, for `update_state`.
    """
    even, odd = basis[0] * load_vector(state, 0), basis[1] * load_vector(state, 1)
    for row in range(2, _TERM_COUNT, 2):  # the covariance is symmetric; two accumulators hide the addition's latency
        even, odd = even + basis[row] * load_vector(state, row), odd + basis[row + 1] * load_vector(state, row + 1)
    gain = even + odd
    store_vector(state, GAIN, gain)
    return max(0.0, float(sum_lanes(gain * load_vector(basis, 0))))


@exact_kernel
def update_state(state: Array, residual_x: float, residual_y: float, precision: float) -> None:
    """Apply one Kalman update at the position last passed to `predict_variance`.

    The residuals are observed minus predicted position. `precision` is 1 / (predicted variance + noise variance).
    """
    gain = load_vector(state, GAIN)
    store_vector(state, MEAN_X, load_vector(state, MEAN_X) + precision * residual_x * gain)
    store_vector(state, MEAN_Y, load_vector(state, MEAN_Y) + precision * residual_y * gain)
    for row in range(_TERM_COUNT):
        store_vector(state, row, load_vector(state, row) - np.float32(precision) * state[GAIN, row] * gain)


@exact_kernel
def compute_deformation_energy(state: Array) -> float:
    """Return the negative log prior of the estimated displacement: half the squared norm of its coefficients."""
    x, y = load_vector(state, MEAN_X), load_vector(state, MEAN_Y)
    return float(sum_lanes(x * x + y * y)) / 2
