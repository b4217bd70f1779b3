"""The labels of a directory without an index: FVC, NIST SD4, or one subdirectory for each finger."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ridgeflow.formats.directories import list_directory
from ridgeflow.formats.extensions import PRINT_EXTENSIONS
from ridgeflow.formats.files import get_extension, read_bytes
from ridgeflow.formats.subjects import derive_subject, normalize_subject
from ridgeflow.runtime.diagnostics import collect_warnings
from ridgeflow.types.errors import FormatError

_EXTENSIONS = PRINT_EXTENSIONS - {"pdf", "xml"}  # those are a dataset's documentation
_SD4_DPI = 500  # the PNG files of SD4 state none
_MAX_SIDECAR_BYTES = 1 << 20
_LAYOUT_HINT = "name files as FVC (101_1.tif) or SD4 (f0001_01.png), give each finger a directory, or add an index.csv"


class LabelledFile(NamedTuple):
    """The labels that a layout gives to one file."""

    path: Path
    finger: str
    impression: int
    dpi: float | None = None
    pattern: str = ""


def parse_fvc_name(file_name: str) -> tuple[str, int] | None:
    """Return the finger and the impression number in a name such as ``101_2.tif``, or None."""
    match = re.fullmatch(r"([0-9]{1,9})_([0-9]{1,9})", derive_subject(file_name))
    return (str(int(match[1])), int(match[2])) if match else None


def parse_sd4_name(file_name: str) -> tuple[str, int] | None:
    """Return the finger and the impression number in a name such as ``s0001_01.png``, or None."""
    match = re.fullmatch(r"([fs])([0-9]{4})_[0-9]{2}", derive_subject(file_name).lower())
    return (f"sd4-{match[2]}", "fs".index(match[1]) + 1) if match else None


def get_natural_sort_key(name: str) -> list[tuple[int, str]]:
    """Return a key by which ``2.png`` precedes ``10.png``."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", name)]


def label_directory(directory: Path, dataset_name: str) -> tuple[str, list[LabelledFile]]:
    """Detect the layout of `directory`, and return its name and the labelled files.

    Fingers other than SD4's begin with `dataset_name`, because unrelated datasets use the same numbers.

    Raises
    ------
    FormatError
        If any print does not fit the layout, since a guess at its label would change the results.
    """
    with collect_warnings():  # they are about skipped documents, which a dataset is expected to have
        entries, errors, _ = list_directory(directory)
    if errors:
        raise errors[0]
    paths = [entry.path for entry in entries if get_extension(entry.path) in _EXTENSIONS]
    if not paths:
        raise FormatError(f"{directory}: the directory holds no prints")
    paths.sort(key=lambda path: get_natural_sort_key(path.as_posix()))
    if all(parse_sd4_name(path.name) for path in paths):
        layout, files = "sd4", [_label_sd4_file(path) for path in paths]
        _check_unique(paths, [(file.finger, file.impression) for file in files])
    elif any(path.parent == directory for path in paths):
        layout, files = "fvc", _number_impressions(paths, _get_fvc_fingers(paths, directory), dataset_name)
    else:
        layout, files = (
            "directories",
            _number_impressions(paths, _get_directory_fingers(paths, directory), dataset_name),
        )
    return layout, files


def _label_sd4_file(path: Path) -> LabelledFile:
    """NIST gives the pattern class in a text file of the same stem."""
    labels, match = parse_sd4_name(path.name), None
    assert labels is not None
    with suppress(FormatError):
        match = re.search(rb"Class:\s*([ATLRW])", read_bytes(path.with_suffix(".txt"), _MAX_SIDECAR_BYTES))
    return LabelledFile(path, *labels, _SD4_DPI, match[1].decode() if match else "")


def _get_fvc_fingers(paths: list[Path], directory: Path) -> list[str]:
    labels = []
    for path in paths:
        if path.parent != directory or not (label := parse_fvc_name(path.name)):
            raise FormatError(f"{path}: its finger is unknown; {_LAYOUT_HINT}")
        labels.append(label)
    _check_unique(paths, labels)
    return [finger for finger, _ in labels]


def _get_directory_fingers(paths: list[Path], directory: Path) -> list[str]:
    _check_unique(paths, [(path.parent, derive_subject(path.name)) for path in paths])
    named_fingers: dict[Path, str] = {}
    for path in paths:
        label = parse_fvc_name(path.name) or parse_sd4_name(path.name)
        if label and named_fingers.setdefault(path.parent, label[0]) != label[0]:
            raise FormatError(f"{path.parent}: its file names are those of several fingers; evaluate it as a set")
    return [normalize_subject(path.parent.relative_to(directory).as_posix()) for path in paths]


def _number_impressions(paths: list[Path], fingers: list[str], dataset_name: str) -> list[LabelledFile]:
    counts: dict[str, int] = defaultdict(int)
    files = []
    for path, finger in zip(paths, fingers, strict=True):
        counts[finger] += 1
        files.append(LabelledFile(path, f"{dataset_name}/{finger}", counts[finger]))
    return files


def _check_unique(paths: list[Path], labels: Sequence[object]) -> None:
    first_paths: dict[object, Path] = {}
    for path, label in zip(paths, labels, strict=True):
        if (first := first_paths.setdefault(label, path)) != path:
            raise FormatError(f"{path}: is the same impression as {first}, and would match it; keep one of them")
