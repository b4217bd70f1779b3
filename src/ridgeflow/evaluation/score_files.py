"""Score files: one CSV row for each comparison. They are read and written as streams, since they can be large."""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath

import numpy as np

from ridgeflow.evaluation.layouts import get_natural_sort_key, parse_fvc_name, parse_sd4_name
from ridgeflow.evaluation.score_table import MAX_PAIRS, ScoreTable
from ridgeflow.evaluation.verification_metrics import FAILED_SCORE
from ridgeflow.formats.files import PathLike, open_input_file, write_private_chunks
from ridgeflow.formats.tables import encode_csv, escape_cell, normalize_heading, unescape_cell
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import FormatError, InputError, check_type

_HEADER = "set", "protocol", "probe", "probe_finger", "reference", "reference_finger", "mated", "score"
_COLUMN_ALIASES = {"query": "probe", "gallery": "reference", "genuine": "mated", "similarity": "score"}
_MATED_VALUES = {"1": True, "true": True, "genuine": True, "0": False, "false": False, "impostor": False}
_ROWS_PER_CHUNK = 50_000
_MAX_FILE_BYTES = 8 << 30
# What a spreadsheet would convert to a number, a date or a boolean, such as 007, 1e5 or 3-12.
_CONVERTIBLE = r"'*\s*(?:[\d.][\d\s.,:/%e+-]*|true|false)"


def write_scores(scores: ScoreTable | Sequence[ScoreTable], path: PathLike) -> None:
    """Write every pair of one table, or of several datasets' tables, as a CSV score file.

    Scores keep their full precision, and that of a failure is empty. A name that a spreadsheet would evaluate or
    convert gets a leading apostrophe, which `read_scores` removes. The file is readable by its owner alone.

    Parameters
    ----------
    scores : ScoreTable or sequence of ScoreTable
    path : path-like
    """
    tables = list(scores) if isinstance(scores, Sequence) else [scores]
    for table in tables:
        check_type(table, ScoreTable, "scores must be a ScoreTable or a list of them")
    if len({table.dataset for table in tables}) < len(tables):
        raise InputError(f"{path}: two tables have the same dataset; write each system's scores to a file of its own")
    write_private_chunks(path, chain([encode_csv([_HEADER]).encode()], *map(_encode_rows, tables)))


def _encode_rows(table: ScoreTable) -> Iterator[bytes]:
    prefix, is_mated = _encode_text_cells(table.dataset, table.protocol), table.is_mated.astype(np.uint8)
    prints = [_encode_text_cells(*cells) for cells in zip(table.names, table.fingers, strict=True)]
    for start in range(0, len(table.scores), _ROWS_PER_CHUNK):
        columns = table.probes, table.references, is_mated, table.scores
        rows = zip(*(column[start : start + _ROWS_PER_CHUNK].tolist() for column in columns), strict=True)
        yield "".join(
            f"{prefix},{prints[probe]},{prints[reference]},{mated},{'' if score == FAILED_SCORE else score}\r\n"
            for probe, reference, mated, score in rows
        ).encode(errors="backslashreplace")


def _encode_text_cells(*texts: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(
        f"'{text}" if re.fullmatch(_CONVERTIBLE, text, re.IGNORECASE) else escape_cell(text) for text in texts
    )
    return buffer.getvalue().removesuffix("\r\n")


def _decode_text_cell(cell: str) -> str:
    return cell[1:] if re.fullmatch(f"'{_CONVERTIBLE}", cell, re.IGNORECASE) else unescape_cell(cell)


def read_scores(path: PathLike, protocol: str = "auto") -> dict[str, ScoreTable]:
    """Read any system's score file, and return a table for each dataset, by name.

    The columns are `probe`, `reference`, and `score` or `distance`; a file without a header has those three. Mates are
    given by `probe_finger` and `reference_finger`, or by `mated`, or else by FVC or SD4 file names. The column `set`
    separates datasets; without it, the one table is named "scores". An empty or NaN score is a failure.

    Parameters
    ----------
    path : path-like
    protocol : {"auto", "fvc"}
        "fvc" keeps only the pairs of the FVC protocol, and applies its rules. A finger's first impression is the first
        by name. By default all pairs count, and the file's column `protocol` applies.

    Raises
    ------
    FormatError
        If any row is malformed, repeated or compares a print with itself, since that would change the results.
    """
    if protocol not in ("auto", "fvc"):
        raise InputError(f"the protocol of a score file must be 'auto' or 'fvc', got {protocol!r}")
    builders: dict[str, _TableBuilder] = {}
    with io.TextIOWrapper(open_input_file(path, _MAX_FILE_BYTES), "utf-8-sig", newline="") as file:
        line_number = 1
        try:
            columns, rows = _parse_header(file)
            set_index, pair_count = columns.get("set"), 0
            for line_number, cells in rows:  # noqa: B007 - the error messages use it
                if len(cells) != len(columns):  # a decimal comma adds a cell
                    raise ValueError(f"has {'more' if len(cells) > len(columns) else 'fewer'} cells than the header")
                dataset = "scores" if set_index is None else cells[set_index]
                if dataset not in builders:
                    builders[dataset] = _TableBuilder(columns)
                builders[dataset].add_row(cells)
                if (pair_count := pair_count + 1) > MAX_PAIRS:
                    raise ValueError(f"more than the limit of {MAX_PAIRS:,} pairs")
        except UnicodeDecodeError as error:
            raise FormatError(f"{path}: not UTF-8 text") from error
        except (ValueError, csv.Error, OSError) as error:
            raise FormatError(f"{path}, line {line_number}: {str(error)[:300]}") from error
    if not builders:
        raise FormatError(f"{path}: has no scores")
    try:
        tables = [builder.build_table(Path(path).stem, _decode_text_cell(name)) for name, builder in builders.items()]
        return {table.dataset: _select_fvc_pairs(table) if protocol == "fvc" else table for table in tables}
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from error


def _parse_header(file: Iterator[str]) -> tuple[dict[str, int], Iterator[tuple[int, list[str]]]]:
    """Return the index of each column, and the line number and cells of each non-empty row below the header."""
    first_line = next(file, "")
    lines, delimiter = chain([first_line], file), max(",;\t", key=first_line.count)
    reader: Iterable[list[str]] = (
        csv.reader(lines, delimiter=delimiter, strict=True) if delimiter in first_line else map(str.split, lines)
    )
    rows = ((line_number, cells) for line_number, cells in enumerate(reader, 1) if any(cells))
    first_row = next(rows, (1, []))
    headings = [_COLUMN_ALIASES.get(heading, heading) for heading in map(normalize_heading, first_row[1])]
    columns = {heading: index for index, heading in enumerate(headings)}
    if len(columns) == len(headings) and {"probe", "reference"} <= set(columns):
        if len({"score", "distance"} & set(columns)) == 1:
            return columns, rows
    elif len(headings) == 3 and re.fullmatch(r"[\d\s.e+-]+", first_row[1][2], re.IGNORECASE):
        return {"probe": 0, "reference": 1, "score": 2}, chain([first_row], rows)
    raise ValueError("needs a header with one column each named 'probe', 'reference', and 'score' or 'distance'")


class _TableBuilder:
    """Collects the rows of one dataset in compact arrays. Its methods raise `ValueError` with the cause."""

    def __init__(self, columns: dict[str, int]) -> None:
        self._columns, self._protocol = columns, ""
        self._sign = -1 if "distance" in columns else 1
        self._score_index = columns["distance" if "distance" in columns else "score"]
        self._has_fingers = "probefinger" in columns and "referencefinger" in columns
        self._sides = [  # without finger columns, a print's name stands in for its finger
            (columns[side], columns[f"{side}finger" if self._has_fingers else side], array("i"))
            for side in ("probe", "reference")
        ]
        self._print_indices: dict[tuple[str, str], int] = {}  # by the cells of its name and its finger
        self._scores, self._mated = array("d"), array("b")

    def add_row(self, cells: list[str]) -> None:
        print_indices, columns, score = self._print_indices, self._columns, cells[self._score_index]
        for name_index, finger_index, indices in self._sides:
            indices.append(print_indices.setdefault((cells[name_index], cells[finger_index]), len(print_indices)))
        try:
            self._scores.append(self._sign * float(score) if score else FAILED_SCORE)
        except ValueError:
            raise ValueError(f"the score must be a number with a decimal point, got {score!r}") from None
        if "mated" in columns:
            if (is_mated := _MATED_VALUES.get(cells[columns["mated"]].strip().lower())) is None:
                raise ValueError(f"mated must be one of {', '.join(_MATED_VALUES)}, got {cells[columns['mated']]!r}")
            self._mated.append(is_mated)
        if "protocol" in columns:
            self._protocol = cells[columns["protocol"]]

    def build_table(self, system: str, dataset: str) -> ScoreTable:
        prints = [tuple(_decode_text_cell(cell.strip()) for cell in cells) for cells in self._print_indices]
        if not all(name and finger for name, finger in prints):
            raise ValueError("a row has an empty name or finger")
        finger_by_name: dict[str, str] = {}
        for name, finger in prints:
            if (other := finger_by_name.setdefault(name, finger)) != finger:
                raise ValueError(f"the print {name!r} has two fingers, {other!r} and {finger!r}")
        index_by_name = {name: index for index, name in enumerate(finger_by_name)}
        indices, names = np.array([index_by_name[name] for name, _ in prints], np.int32), list(finger_by_name)
        probes, references = (indices[np.asarray(side)] for *_, side in self._sides)
        _check_pairs(names, probes, references)
        is_mated = np.array(self._mated, bool)
        if self._has_fingers:
            fingers = list(finger_by_name.values())
        elif "mated" in self._columns:
            fingers = _group_mates(names, probes[is_mated], references[is_mated])
        else:
            fingers = [_get_finger_from_name(name) for name in names]
        scores = np.asarray(self._scores)
        table = ScoreTable(
            names, fingers, probes, references, scores, system=system, dataset=dataset, protocol=self._protocol
        )
        if len(is_mated) and len(conflicts := np.flatnonzero(table.is_mated != is_mated)):
            pair = names[probes[conflicts[0]]], names[references[conflicts[0]]]
            raise ValueError(f"the column 'mated' of the pair {pair} contradicts the fingers or the other mated pairs")
        return table


def _check_pairs(names: list[str], probes: Array, references: Array) -> None:
    if len(self_pairs := probes[probes == references]):
        raise ValueError(f"{names[self_pairs[0]]!r} is compared with itself; two prints need two names")
    codes = np.sort(probes.astype(np.int64) * len(names) + references)
    if len(repeats := codes[1:][codes[1:] == codes[:-1]]):
        raise ValueError(f"the pair {tuple(names[index] for index in divmod(int(repeats[0]), len(names)))} is repeated")


def _group_mates(names: list[str], probes: Array, references: Array) -> list[str]:
    """Label each connected component of the mated pairs with the name of one of its prints."""
    parents = list(range(len(names)))

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for probe, reference in zip(probes.tolist(), references.tolist(), strict=True):
        parents[find_root(probe)] = find_root(reference)
    return [names[find_root(index)] for index in range(len(names))]


def _get_finger_from_name(name: str) -> str:
    """An FVC finger includes its directory, since every database numbers its fingers from 1."""
    path = PureWindowsPath(name)  # it accepts both separators
    if parsed := parse_sd4_name(path.name):
        return parsed[0]
    if parsed := parse_fvc_name(path.name):
        return (path.parent / parsed[0]).as_posix()
    raise ValueError(f"{name!r} is no FVC or SD4 name; add the columns probe_finger and reference_finger, or mated")


def _select_fvc_pairs(table: ScoreTable) -> ScoreTable:
    """Keep each mated pair, and each pair of first impressions; of a pair in both orders, the first in the file."""
    first_indices: dict[str, int] = {}
    for index in sorted(range(len(table.names)), key=lambda index: get_natural_sort_key(table.names[index])):
        first_indices.setdefault(table.fingers[index], index)
    is_first = np.isin(np.arange(len(table.names)), list(first_indices.values()))
    rows = np.flatnonzero(table.is_mated | (is_first[table.probes] & is_first[table.references]))
    pairs = np.sort([table.probes[rows], table.references[rows]], axis=0)
    rows = rows[np.sort(np.unique(pairs, axis=1, return_index=True)[1])]
    print_counts = np.unique(table.fingers, return_counts=True)[1]
    expected_count = sum(count * (count - 1) // 2 for count in (len(print_counts), *print_counts.tolist()))
    if len(rows) != expected_count:
        raise ValueError(f"has {len(rows):,} of the {expected_count:,} pairs of the FVC protocol")
    return replace(
        table, probes=table.probes[rows], references=table.references[rows], scores=table.scores[rows], protocol="fvc"
    )
