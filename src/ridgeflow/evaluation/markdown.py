"""Metrics as a Markdown table that is also readable in a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from ridgeflow.evaluation.intervals import Estimate


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table with padded columns."""
    cells = [[_escape_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def format_metric_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Format rows with the same columns. A column whose name ends in "%" holds fractions; None is a missing value."""
    return format_markdown_table(list(rows[0]), ([format_metric(*cell) for cell in row.items()] for row in rows))


def convert_metrics_to_json(row: Mapping[str, object]) -> dict[str, object]:
    """Return a row of `format_metric_table` in the same units, with each estimate as its value, low and high."""
    return {
        column: {key: value * _get_column_scale(column) for key, value in cell._asdict().items()}
        if isinstance(cell, Estimate)
        else cell
        for column, cell in row.items()
    }


def _get_column_scale(column: str) -> int:
    return 100 if column.endswith("%") else 1


def format_metric(column: str, cell: object) -> str:
    """Format one cell of a row of `format_metric_table`."""
    if isinstance(cell, Estimate):
        return cell.format_value(
            2 if abs(cell.value) * _get_column_scale(column) < 10 else 1, scale=_get_column_scale(column)
        )
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def _escape_cell(value: object) -> str:
    """A dataset's name or grade stays text: it can neither end a cell nor control a terminal."""
    return "".join(character if character.isprintable() else " " for character in str(value)).replace("|", "\\|")
