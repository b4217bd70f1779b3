"""The pattern class of a print at any rotation, from the cores and deltas of its orientation field.

Two cores or two deltas make a whorl. With one of each, fewer than about three ridges between them make a tented arch,
and more the loop of that side. A core alone makes the loop towards which its ridges lean. With neither, the curvature
and the asymmetry of the apex decide between an arch, a tented arch and a small loop.

A position is a complex number, in cells from the centre of the first cell, with y upwards. An orientation is a complex
number with twice the ridge angle.
"""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.types.arrays import Array
from ridgeflow.types.pattern import MAX_SINGULAR_POINTS, PATTERNS, Pattern, Point
from ridgeflow.types.precision import evaluate_in_float64
from ridgeflow.types.ridge_map import CELL_SIZE, get_cell_weights, get_flow_vectors
from ridgeflow.types.texture import Texture

ARCH, TENTED, LEFT, RIGHT, WHORL = PATTERNS

# The polar grid on which the neighbourhood of a core is sampled: 12 rings, one cell apart, of 16 bearings.
_BEARINGS = np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex64)
_RINGS = np.arange(1, 13, dtype=np.float32)[:, None] * _BEARINGS
_INNER_RINGS, _OUTER_RINGS = np.s_[1:4], np.s_[3:9]
# The harmonics of the orientations on a ring around a loop that change sign under reflection.
_ASYMMETRY_KERNEL = -(_BEARINGS + _BEARINGS**-2) / len(_BEARINGS)
_PATH_FRACTIONS = np.linspace(0.15, 0.85, 10)  # from a core to its delta; at both the orientation is undefined

_Classification = tuple[str | None, set[str]]  # the most likely class, and the classes that are not excluded


class _OrientationField(NamedTuple):
    """`vectors` have length 1 on ridges and in small gaps between them. `clarity` runs from 0 to 1."""

    vectors: Array
    clarity: Array

    def sample(self, positions: Array) -> tuple[Array, Array]:
        """Interpolate `vectors` and `clarity` at a two-dimensional array of positions. Both are 0 outside the print."""
        x, y = positions.real.astype(np.float32), -positions.imag.astype(np.float32)
        vectors = cv2.remap(_view_as_real(self.vectors), x, y, cv2.INTER_LINEAR)
        return _view_as_complex(vectors), cv2.remap(self.clarity, x, y, cv2.INTER_LINEAR)


class _Neighbourhood(NamedTuple):
    """The surroundings of a core or an apex."""

    axis: complex  # the direction in which the ridges open
    asymmetry: float  # positive where the ridges exit to the left of a print that opens downwards
    coverage: float  # the fraction that lies on the print
    extent: int  # cells of print along `axis`

    @property
    def loop_class(self) -> str:
        return LEFT if self.asymmetry > 0 else RIGHT


def classify_pattern(texture: Texture, scale: float, parameters: ExtractionParameters = DEFAULT_PARAMETERS) -> Pattern:
    """Detect the cores and deltas of a print, and derive its pattern class.

    Parameters
    ----------
    texture : Texture
    scale : float
        Pixels at 500 dpi per pixel of the print's image.
    parameters : ExtractionParameters

    Returns
    -------
    Pattern
        With positions in the pixels of the image.
    """
    field = _smooth_orientations(texture.cells)
    cores, deltas, is_reliable = _detect_singular_points(field, parameters)
    name: str | None
    if len(cores) > 1 or len(deltas) > 1:
        name, possible = WHORL, {WHORL} if len(cores) + len(deltas) > 2 else {LEFT, RIGHT, WHORL}
    elif cores and deltas:
        name, possible = _classify_by_delta(field, cores[0], deltas[0], parameters)
    elif cores:
        name, possible = _classify_by_core(field, cores[0], parameters)
    elif deltas:
        name, possible = None, {TENTED, LEFT, RIGHT, WHORL}
    else:
        name, possible = _classify_by_apex(field, parameters)

    def map_to_image(positions: list[complex]) -> tuple[Point, ...]:
        origin = complex(texture.left + 0.5, texture.top + 0.5)
        pixels = (np.conj(positions[:MAX_SINGULAR_POINTS]) + origin) * CELL_SIZE / scale - 0.5 - 0.5j
        return tuple((point.real, point.imag) for point in pixels.astype(np.complex64).tolist())  # stored as float32

    clear_area = get_cell_weights(texture.cells).sum()
    is_reliable &= clear_area >= parameters.min_pattern_clarity * np.count_nonzero(texture.cells)
    classes = tuple(other for other in PATTERNS if other in possible or other == name or not is_reliable)
    return Pattern(name, classes, map_to_image(cores), map_to_image(deltas))


def _smooth_orientations(cells: Array) -> _OrientationField:
    vectors = get_flow_vectors(cells)
    vectors = _blur_vectors(vectors, 1.0) + 0.03 * _blur_vectors(vectors, 2.5)  # the second term fills gaps
    lengths = np.sqrt(np.square(_view_as_real(vectors)).sum(axis=-1, keepdims=True))
    clarity = _apply_gaussian(get_cell_weights(cells), 1.2)
    return _OrientationField(_view_as_complex(_view_as_real(vectors) / (lengths + 0.02)), clarity)


def _detect_singular_points(
    field: _OrientationField, parameters: ExtractionParameters
) -> tuple[list[complex], list[complex], bool]:
    """Return the cores and the deltas by the Poincaré index, the clearest first, and whether they are reliable."""
    vectors = field.vectors
    steps_x, steps_y = np.angle(vectors[:, 1:] * vectors[:, :-1].conj()), np.angle(vectors[1:] * vectors[:-1].conj())
    winding = steps_x[1:] - steps_x[:-1] + steps_y[:, :-1] - steps_y[:, 1:]
    clarity = evaluate_in_float64(lambda values: cv2.blur(values, (2, 2)), field.clarity)[1:, 1:]
    rows, columns = np.nonzero((np.abs(winding) > np.pi) & (clarity >= parameters.min_singularity_clarity))
    order = np.argsort(-clarity[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    positions, is_core = columns + 0.5 - 1j * (rows + 0.5), winding[rows, columns] > 0
    cores, deltas = positions[is_core].tolist(), positions[~is_core].tolist()
    is_clear = bool((clarity[rows, columns] >= parameters.reliable_singularity_clarity).all())
    return cores, deltas, is_clear and max(len(cores), len(deltas)) <= MAX_SINGULAR_POINTS


def _measure_neighbourhood(
    field: _OrientationField, position: complex, parameters: ExtractionParameters
) -> _Neighbourhood:
    vectors, _ = field.sample(position + _RINGS)
    # Around a core that opens towards a, the doubled angle at bearing b is a + b.
    axis = complex(np.exp(1j * np.angle(vectors[_INNER_RINGS].sum(axis=0) @ _BEARINGS.conj())))
    vectors, clarity = field.sample(position + _RINGS * axis)
    is_covered = clarity > parameters.foreground_clarity
    # Only samples whose mirror image is also on the print count, or its outline would add asymmetry.
    is_paired = is_covered & is_covered[:, -np.arange(len(_BEARINGS))]
    asymmetry = ((vectors * is_paired)[_OUTER_RINGS].mean(axis=0) @ _ASYMMETRY_KERNEL / axis**2).imag
    extent = is_covered[:, _BEARINGS.real > 0.5].all(axis=1).cumprod().sum()
    return _Neighbourhood(axis, float(asymmetry), float(is_covered[_OUTER_RINGS].mean()), int(extent))


def _classify_by_delta(
    field: _OrientationField, core: complex, delta: complex, parameters: ExtractionParameters
) -> _Classification:
    """A loop has ridges between its core and its delta, which lies to the right in a left loop."""
    neighbourhood, separation = _measure_neighbourhood(field, core, parameters), delta - core
    axis, distance = neighbourhood.axis, abs(separation)
    if (separation / axis).real < parameters.min_delta_cosine * distance:  # behind the core, so on neither side
        possible = {LEFT, RIGHT, WHORL} if distance > parameters.max_arch_separation else set(PATTERNS)
        return neighbourhood.loop_class, possible
    vectors, _ = field.sample(core + separation * _PATH_FRACTIONS[None])
    steps = np.angle(vectors[0] * np.append(axis**2, vectors[0, :-1]).conj())
    offset = float((separation / axis * np.exp(-0.5j * steps.cumsum())).imag.mean())  # cells across the ridges
    # The second core and delta of a whorl may lie outside the print.
    is_partial = neighbourhood.coverage < parameters.min_excluding_coverage
    is_possible = {
        ARCH: distance < parameters.max_arch_separation,
        TENTED: abs(offset) < parameters.max_tented_offset,
        LEFT: offset > -parameters.max_opposite_offset,
        RIGHT: offset < parameters.max_opposite_offset,
        WHORL: is_partial or neighbourhood.extent < min(distance + 2, len(_RINGS)),
    }
    name = TENTED if abs(offset) < parameters.min_loop_offset else LEFT if offset > 0 else RIGHT
    return name, {other for other in is_possible if is_possible[other]}


def _classify_by_core(field: _OrientationField, core: complex, parameters: ExtractionParameters) -> _Classification:
    """A plain impression seldom includes a loop's delta. The asymmetry of the core suggests the side."""
    neighbourhood = _measure_neighbourhood(field, core, parameters)
    is_covered = neighbourhood.coverage >= parameters.min_naming_coverage
    name = neighbourhood.loop_class if is_covered and neighbourhood.extent >= parameters.min_core_extent else None
    excludes_arch = neighbourhood.extent > parameters.max_arch_separation
    return name, {TENTED, LEFT, RIGHT, WHORL} if excludes_arch else set(PATTERNS)


def _classify_by_apex(field: _OrientationField, parameters: ExtractionParameters) -> _Classification:
    """Classify a print without singular points by its point of maximum curvature.

    Ridges also arch over a fingertip, but there the maximum is at the print's edge, towards the unseen core.
    """
    vectors = _view_as_real(_blur_vectors(field.vectors, 1.5))
    gradient_x, gradient_y = (_view_as_complex(cv2.Sobel(vectors, -1, *order, ksize=1)) for order in ((1, 0), (0, 1)))
    foreground = (field.clarity > parameters.foreground_clarity).astype(np.float32)
    is_interior = cv2.blur(foreground, (7, 7), borderType=cv2.BORDER_CONSTANT) > parameters.min_excluding_coverage
    curvatures = np.abs(gradient_x + 1j * gradient_y) * is_interior
    row, column = divmod(int(curvatures.argmax()), curvatures.shape[1])
    curvature, apex = curvatures[row, column], _measure_neighbourhood(field, complex(column, -row), parameters)
    is_partial = apex.coverage < parameters.min_excluding_coverage or apex.extent < parameters.min_core_extent + 2
    if is_partial or curvature < parameters.min_apex_curvature:
        return None, set(PATTERNS)
    if curvature < parameters.min_tented_curvature:
        name = ARCH
    else:
        name = TENTED if abs(apex.asymmetry) < parameters.min_loop_asymmetry else apex.loop_class
    is_possible = {
        ARCH: curvature < parameters.max_arch_curvature,
        TENTED: True,
        LEFT: curvature > parameters.min_loop_curvature and apex.asymmetry > -parameters.max_opposite_asymmetry,
        RIGHT: curvature > parameters.min_loop_curvature and apex.asymmetry < parameters.max_opposite_asymmetry,
    }
    return name, {other for other in is_possible if is_possible[other]}


def _blur_vectors(vectors: Array, sigma: float) -> Array:
    return _view_as_complex(_apply_gaussian(_view_as_real(vectors), sigma))


def _apply_gaussian(planes: Array, sigma: float) -> Array:
    size = 2 * round(2.5 * sigma) + 1
    blur = partial(cv2.GaussianBlur, ksize=(size, size), sigmaX=sigma, borderType=cv2.BORDER_CONSTANT)
    return evaluate_in_float64(blur, planes)


def _view_as_real(vectors: Array) -> Array:
    return vectors[..., None].view(np.float32)


def _view_as_complex(components: Array) -> Array:
    return components.view(np.complex64)[..., 0]
