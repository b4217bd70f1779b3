"""The public types on Matplotlib axes: the implementation of `Drawable`. Positions are in image pixels."""

from functools import singledispatch

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patheffects import AbstractPathEffect, withStroke

from ridgeflow.evaluation.curves import Curve
from ridgeflow.gallery.results import SearchResult
from ridgeflow.matching.compare import Match
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import check_type
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import BIFURCATION, Minutiae
from ridgeflow.types.template import Template
from ridgeflow.visualization import overlays
from ridgeflow.visualization.comparison import align_minutiae
from ridgeflow.visualization.plots import PANEL_SIZE_INCHES, draw_curve, encode_figure, set_title

_BLUE, _VERMILION = (to_hex(tuple(np.divide(colour, 255))) for colour in (overlays.BLUE, overlays.VERMILION))
_NOTEBOOK_DPI = 90
_LINE_WIDTH = 1.5  # points
_FLOW_LINES_PER_SIDE = 32
_DIRECTION_LENGTH = 0.035  # of the longer side of the drawing
_UNPAIRED_OPACITY = 0.3
_MAX_CANDIDATES = 20
_MAX_LABEL_LENGTH = 30  # characters


def plot_object(value: object, axes: Axes | None) -> Axes:
    """Draw `value` on `axes`, or on pyplot's current axes, and return them."""
    if axes is None:
        from matplotlib import pyplot  # it selects a backend, which no other code needs

        axes = pyplot.gca()
    check_type(axes, Axes, "ax must be one Matplotlib Axes")
    _draw_object(value, axes)
    return axes


def render_png(value: object) -> bytes:
    """Draw `value` on a new figure, without pyplot's global state, and encode it."""
    figure = Figure(PANEL_SIZE_INCHES, layout="constrained")
    _draw_object(value, figure.add_subplot())
    return encode_figure(figure, "png", _NOTEBOOK_DPI)


@singledispatch
def _draw_object(value: object, axes: Axes) -> None:
    raise TypeError(f"no drawing function is registered for {type(value).__name__}")


_draw_object.register(Curve, draw_curve)


@_draw_object.register
def _draw_image(image: FingerImage, axes: Axes) -> None:
    axes.imshow(image.pixels, "gray", vmin=0, vmax=255)
    set_title(axes, f"{image.dpi:g} dpi")


@_draw_object.register
def _draw_template(template: Template, axes: Axes) -> None:
    minutiae, (height, width) = template.minutiae, template.shape
    positions, length = _get_positions(minutiae), _DIRECTION_LENGTH * max(height, width)
    is_bifurcation = minutiae.kind == BIFURCATION
    for subset, colour, marker in (is_bifurcation, _BLUE, "s"), (~is_bifurcation, _VERMILION, "o"):
        _draw_minutiae(axes, positions[subset], minutiae.angle[subset], length, colour, marker)
    _set_viewport(axes, 0j, complex(width - 1, height - 1))
    set_title(axes, f"{len(minutiae)} minutiae" + (f", quality {template.quality}" if template.texture else ""))


@_draw_object.register
def _draw_flow(flow: FlowField, axes: Axes) -> None:
    height, width = (round(cell_count * flow.step) for cell_count in flow.angles.shape)
    spacing = max(height, width) / _FLOW_LINES_PER_SIDE
    x, y, angles, strengths = overlays.sample_flow(flow, (height, width), spacing)
    half_lines = spacing * (0.22 + 0.2 * strengths) * np.exp(-1j * angles)
    _draw_segments(axes, x + 1j * y - half_lines, x + 1j * y + half_lines, _VERMILION)
    _set_viewport(axes, 0j, complex(width - 1, height - 1))
    set_title(axes, "Ridge flow")


@_draw_object.register
def _draw_match(match: Match, axes: Axes) -> None:
    """Draw in the reference's pixels, with the probe aligned to it. Unpaired minutiae are translucent."""
    (probe, reference), pairs = match.minutiae, match.indices
    matrix = align_minutiae(probe, reference, pairs) if len(pairs) else np.eye(3)
    factor, shift = complex(*matrix[:2, 0]), complex(*matrix[:2, 2])
    probe_positions, reference_positions = _get_positions(probe) * factor + shift, _get_positions(reference)
    points = np.concatenate([probe_positions, reference_positions]) if len(probe) + len(reference) else np.zeros(1)
    low, high = (complex(extreme(points.real), extreme(points.imag)) for extreme in (np.min, np.max))
    length = _DIRECTION_LENGTH * max((high - low).real, (high - low).imag, 1)
    for label, positions, angles, paired_indices, colour, marker in (
        ("Reference", reference_positions, reference.angle, pairs[:, 1], _BLUE, "s"),
        ("Probe", probe_positions, probe.angle - np.angle(factor), pairs[:, 0], _VERMILION, "o"),
    ):
        is_paired = np.isin(np.arange(len(positions)), paired_indices)
        _draw_minutiae(
            axes, positions[~is_paired], angles[~is_paired], length, to_hex((colour, _UNPAIRED_OPACITY), True), marker
        )
        _draw_minutiae(axes, positions[is_paired], angles[is_paired], length, colour, marker, label)
    _draw_segments(axes, probe_positions[pairs[:, 0]], reference_positions[pairs[:, 1]], "black")
    _set_viewport(axes, low - length * (1 + 1j), high + length * (1 + 1j))
    axes.legend(loc="upper right", fontsize="small")
    set_title(axes, f"Score {match.score:.1f}, {'hit' if match.hit else 'no hit'}, {len(pairs)} pairs")


@_draw_object.register
def _draw_search_result(result: SearchResult, axes: Axes) -> None:
    candidates = result[:_MAX_CANDIDATES]
    rows, colours = range(len(candidates)), [_BLUE if one.hit else "0.7" for one in candidates]
    bars = axes.barh(rows, [one.score for one in candidates], 0.7, color=colours or None)
    values = [f"{one.score:.1f}{' hit' * one.hit}" for one in candidates]
    axes.bar_label(bars, values, padding=4, bbox={"color": "white", "pad": 1})
    labels = [_truncate_label(one.subject) + (f", finger {one.finger}" if one.finger else "") for one in candidates]
    axes.set_yticks(rows, labels, parse_math=False)
    if result.error is None:
        threshold = result.cohort_threshold or result.threshold
        axes.axvline(threshold, color=_VERMILION, linestyle="--", label=f"Threshold {threshold:.1f}")
        axes.legend(loc="lower right", frameon=False)
    axes.margins(x=0.2)
    axes.set(xlabel="Score", xlim=(0, None), ylim=(max(len(candidates), 5) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    set_title(axes, f"Candidates among {result.enrolled:,} prints" if result.error is None else "The search failed")


def _truncate_label(text: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def _get_positions(minutiae: Minutiae) -> Array:
    return np.asarray(minutiae.x.astype(float) + 1j * minutiae.y)


def _draw_minutiae(
    axes: Axes, positions: Array, angles: Array, length: float, colour: str, marker: str, label: str = ""
) -> None:
    """`positions` are x + iy. A line of `length` pixels shows each direction."""
    markers = axes.scatter(positions.real, positions.imag, 22, marker=marker, facecolors="none", edgecolors=[colour])
    markers.set(label=label, linewidth=_LINE_WIDTH, path_effects=_get_outline(axes))
    _draw_segments(axes, positions, positions + length * np.exp(-1j * angles), colour)


def _draw_segments(axes: Axes, starts: Array, ends: Array, colour: str) -> None:
    points = np.column_stack([starts, ends])
    lines = LineCollection(list(np.dstack([points.real, points.imag])), colors=[colour], linewidths=_LINE_WIDTH)
    lines.set_path_effects(_get_outline(axes))
    axes.add_collection(lines)


def _get_outline(axes: Axes) -> list[AbstractPathEffect]:
    """A white outline keeps a line visible over ridges."""
    return [withStroke(linewidth=2 * _LINE_WIDTH, foreground="white")] if axes.images else []


def _set_viewport(axes: Axes, low: complex, high: complex) -> None:
    """Show the pixels from `low` to `high` with y pointing down or, if `axes` hold an image, that image."""
    extent = low.real - 0.5, high.real + 0.5, high.imag + 0.5, low.imag - 0.5
    left, right, bottom, top = axes.images[-1].get_extent() if axes.images else extent
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
