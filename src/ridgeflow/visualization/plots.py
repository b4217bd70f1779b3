"""Error curves as PNG, SVG and CSV files. They use Matplotlib's object-oriented API, which has no global state."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice, repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from ridgeflow.evaluation.curves import Curve, CurveKind
from ridgeflow.formats.files import PathLike, write_private_file
from ridgeflow.formats.provenance import VISUALIZATION_MARKER
from ridgeflow.formats.tables import encode_csv
from ridgeflow.types.arrays import Floats
from ridgeflow.visualization.overlays import BLACK, BLUE, GREEN, ORANGE, PURPLE, SKY, VERMILION

Curves = Mapping[str, tuple[Floats, Floats]]  # name: x and y

_COLOURS = [np.divide(colour, 255) for colour in (BLUE, VERMILION, GREEN, PURPLE, ORANGE, BLACK, SKY)]
_DASHES = ("-", "--", "-.", ":")  # redundant with the colours
_CURVE_LABELS: dict[CurveKind, tuple[str, str, str]] = {  # title, x, y
    "det": ("Detection error trade-off", "False match rate", "False non-match rate"),
    "open-set": ("Open-set identification", "False positive identification rate", "False negative identification rate"),
    "cmc": ("Cumulative match characteristic", "Rank", "Identification rate"),
    "penetration": ("Miss rate by penetration", "Penetration", "Miss rate"),
}
PANEL_SIZE_INCHES = (5.6, 4.2)


def plot_curves(path: PathLike, curves: Sequence[Curve]) -> None:
    """Plot `curves`, which are of one kind, in one panel."""
    figure = Figure(PANEL_SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot()
    for curve in curves:
        draw_curve(curve, axes)
    save_figure(figure, path, [curve.thresholds for curve in curves])


def plot_cmc(path: PathLike, panels: Mapping[str, Mapping[str, Floats]]) -> None:
    """Plot cumulative match characteristics: one panel per title, with named rates at ranks 1, 2, ..."""
    column_count, row_count = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure((PANEL_SIZE_INCHES[0] * column_count, PANEL_SIZE_INCHES[1] * row_count), layout="constrained")
    for panel_number, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(row_count, column_count, panel_number)
        for name, rates in curves.items():
            draw_curve(Curve("cmc", name, np.arange(1, len(rates) + 1), rates), axes)
        set_title(axes, title)
    save_figure(figure, path)


def draw_curve(curve: Curve, axes: Axes) -> None:
    """Add `curve` to `axes`, and fit the scales and the legend to all of their lines."""
    style = next(islice(cycle_line_styles(), len(axes.lines), None))
    axes.plot(curve.x, curve.y, label=curve.name, marker="." if curve.kind == "cmc" else "", clip_on=False, **style)
    x, y = np.concatenate([np.asarray(line.get_xydata()) for line in axes.lines]).T
    if curve.kind == "cmc":
        axes.set_ylim(max(0.0, y.min() - 0.05), 1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(format_percent))
    else:
        _set_rate_scale(axes, "x", x)
        _set_rate_scale(axes, "y", y)
    label_axes(axes, [str(line.get_label()) for line in axes.lines], *_CURVE_LABELS[curve.kind])
    if curve.kind == "cmc" and (legend := axes.get_legend()):
        legend.set_loc("lower right")


def _set_rate_scale(axes: Axes, name: Literal["x", "y"], rates: Floats) -> None:
    """Use a logarithmic scale that is linear below the decade of the smallest nonzero rate, so that it includes 0."""
    exponent = int(np.floor(np.log10(rates[rates > 0].min(initial=0.1))))
    set_scale, axis = (axes.set_xscale, axes.xaxis) if name == "x" else (axes.set_yscale, axes.yaxis)
    set_scale("symlog", linthresh=10.0**exponent, linscale=0.6)
    ticks = [0, *10.0 ** np.arange(exponent, 1)]
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(ticks, list(map(format_percent, ticks)), fontsize="small" if len(ticks) > 6 else None)
    axes.set(**{f"{name}lim": (0, 1)})


def format_percent(fraction: float, _tick_index: object = None) -> str:
    """Format `fraction` as a percentage; usable as a Matplotlib tick formatter."""
    return f"{fraction * 100:g}%"


def cycle_line_styles() -> Iterator[dict[str, Any]]:
    """Yield the keyword arguments of `Axes.plot` for successive curves."""
    pairs = zip(cycle(_COLOURS), cycle(_DASHES))
    return ({"color": colour, "linestyle": dash, "linewidth": 1.8, "zorder": 3} for colour, dash in pairs)


def set_title(axes: Axes, title: str) -> None:
    """`title` may be user input, so mathtext parsing is disabled."""
    axes.set_title(title, loc="left", fontweight="bold", parse_math=False)


def label_axes(axes: Axes, names: list[str], title: str, x_label: str, y_label: str) -> None:
    """Add the title, labels and legend. `names` are those of the lines, in order, and may be user input."""
    set_title(axes, title)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    for text in axes.legend(axes.lines, names, frameon=False).get_texts():
        text.set_parse_math(False)


def encode_figure(figure: Figure, image_format: Literal["png", "svg"], dpi: int = 130) -> bytes:
    """Encode `figure`, marked so that it is never read as a print."""
    buffer = io.BytesIO()
    metadata = {"Software" if image_format == "png" else "Creator": VISUALIZATION_MARKER}
    figure.savefig(buffer, format=image_format, dpi=dpi, metadata=metadata)
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike, thresholds: Sequence[Floats | None] = ()) -> None:
    """Write `figure` as the PNG file `path`, and beside it as SVG and, if it has curves, as CSV; all owner-only.

    `thresholds` has, for each curve, the threshold at each of its points, or None.
    """
    write_private_file(path, encode_figure(figure, "png"))
    write_private_file(Path(path).with_suffix(".svg"), encode_figure(figure, "svg"))
    if panels := [axes for axes in figure.axes if axes.get_legend()]:
        write_private_file(Path(path).with_suffix(".csv"), encode_csv(_list_points(panels, thresholds)).encode())


def _list_points(panels: Sequence[Axes], thresholds: Sequence[Floats | None]) -> Iterator[Iterable[object]]:
    """Yield a header, and a row for each point of each line in a legend."""
    has_thresholds = any(values is not None for values in thresholds)
    yield "panel", "curve", panels[0].get_xlabel(), panels[0].get_ylabel(), *["threshold"] * has_thresholds
    remaining_thresholds = iter(thresholds)
    for axes in panels:
        legend = axes.get_legend()
        for text, line in zip(legend.get_texts() if legend else (), axes.lines, strict=False):
            columns = [np.asarray(values).tolist() for values in line.get_data()]
            if (values := next(remaining_thresholds, None)) is not None:
                columns.append(values.tolist())
            yield from zip(repeat(axes.get_title("left")), repeat(text.get_text()), *columns)
