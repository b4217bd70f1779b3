"""Labelled datasets of prints or latents: a directory with an ``index.csv``, or in a known layout."""

import io
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ridgeflow.evaluation.flow_metrics import GROUND_TRUTH_BLOCK_SIZE
from ridgeflow.evaluation.layouts import label_directory
from ridgeflow.formats.files import PathLike, read_bytes, to_path, translate_parse_errors
from ridgeflow.formats.images import decode_image, detect_image_format, read_image
from ridgeflow.formats.lists import MAX_LIST_BYTES, list_entries
from ridgeflow.formats.masks import read_mask
from ridgeflow.formats.prints import decode_prints
from ridgeflow.formats.tables import parse_table
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import FormatError, InputError
from ridgeflow.types.image import FingerImage, check_dpi
from ridgeflow.types.template import Template

INDEX_FILE_NAME = "index.csv"
_MAX_FLOW_BYTES = 8 << 20
_REQUIRED_COLUMNS = ("file", "finger", "impression")
_COLUMN_NAMES = {
    **{column: (column,) for column in (*_REQUIRED_COLUMNS, "mask", "flow", "pattern")},
    **{"dpi": ("dpi", "ppi"), "grade": ("grade", "quality"), "other_mask": ("othermask",)},
}


@dataclass(frozen=True)
class Sample:
    """One labelled file of a dataset.

    Attributes
    ----------
    path : Path
        An image or a template.
    finger : str
        Samples with the same finger are mates, also across datasets.
    impression : int
        1 is enrolled.
    dpi : float or None
        Overrides the file's.
    grade : str
        Of a latent, which is always a probe.
    mask, other_mask, flow : Path or None
        The files of its foreground, of an overlapping pattern's, and of its true flow.
    pattern : str
        Its pattern class.
    """

    path: Path
    finger: str
    impression: int = 1
    dpi: float | None = None
    grade: str = ""
    mask: Path | None = None
    other_mask: Path | None = None
    flow: Path | None = None
    pattern: str = ""

    @property
    def is_reference(self) -> bool:
        """Whether protocols enrol it: a first impression that is not a graded latent. All others are probes."""
        return self.impression == 1 and not self.grade

    def read_image(self) -> FingerImage:
        """Return its image."""
        return read_image(self.path, self.dpi)

    def read_print(self) -> FingerImage | Template:
        """Return its image or, if the file has none, its template."""
        data, name = read_bytes(self.path), str(self.path)
        if detect_image_format(data):
            return decode_image(data, self.dpi, name)
        record, *others = decode_prints(data, self.dpi, name)
        if others or (content := record.image or record.template) is None:
            raise FormatError(f"{name}: holds {1 + len(others)} prints, and a set needs a file for each")
        return content

    def read_masks(self) -> tuple[Array | None, Array | None]:
        """Return its own foreground mask and that of an overlapping pattern, each None if the index gives none."""
        mask, other_mask = (None if path is None else read_mask(path) for path in (self.mask, self.other_mask))
        return mask, other_mask

    def read_true_flow(self, image: FingerImage) -> Array:
        """Return the flow in degrees on the 16 x 16 blocks of `image`, -1 where it is unknown."""
        if self.flow is None:
            raise InputError(f"{self.path}: the index gives no flow for it")
        data = read_bytes(self.flow, _MAX_FLOW_BYTES)
        with translate_parse_errors(str(self.flow), "table of ridge flow"):
            degrees = np.loadtxt(io.StringIO(data.decode("utf-8-sig")), delimiter=",", ndmin=2)
            if not np.isfinite(degrees).all() or not 0 <= degrees.max(initial=-1) <= 180:
                raise ValueError("it must hold degrees from 0 to 180, and -1 where they are unknown")
        if np.abs(np.divide(image.pixels.shape, GROUND_TRUTH_BLOCK_SIZE) - degrees.shape).max() >= 1:
            raise FormatError(f"{self.flow}: needs one value for each 16 x 16 block of {self.path.name}")
        return degrees


@dataclass(frozen=True)
class Dataset:
    """Labelled prints.

    Attributes
    ----------
    name : str
    samples : tuple of Sample
    layout : {"index", "fvc", "sd4", "directories"}
        Where the labels came from.
    """

    name: str
    samples: tuple[Sample, ...] = field(repr=False)
    layout: str = "index"

    @property
    def references(self) -> list[Sample]:
        """The samples that identification enrols."""
        return [sample for sample in self.samples if sample.is_reference]

    @property
    def probes(self) -> list[Sample]:
        """The other samples."""
        return [sample for sample in self.samples if not sample.is_reference]


def read_dataset(path: PathLike, dpi: float | None = None, name: str | None = None) -> Dataset:
    """Read the labels of a directory, from its `index.csv` or its layout.

    Parameters
    ----------
    path : path-like
        A directory, or an index file.
    dpi : float, optional
        Overrides the resolution of every sample.
    name : str, optional
        By default that of the directory. Without an index, it is a part of the fingers' labels, except in SD4.

    Raises
    ------
    FormatError
        If any row is malformed or any file fits no layout, since leaving it out would change the results.
    """
    path = Path(os.path.abspath(to_path(path)))  # noqa: PTH100 - unlike resolve, it keeps a link's own name
    index = path / INDEX_FILE_NAME if os.path.isdir(path) else path  # noqa: PTH112 - unlike is_dir, it never raises
    name = name or (index.parent.name if index.name == INDEX_FILE_NAME else index.stem)
    if index == path or os.path.lexists(index):
        layout, samples = "index", _read_index(index)
    else:
        layout, files = label_directory(path, name)
        samples = [Sample(**file._asdict()) for file in files]
    if dpi is not None:
        check_dpi(dpi, str(path))
        samples = [replace(sample, dpi=dpi) for sample in samples]
    return Dataset(name, tuple(samples), layout)


def _read_index(index: Path) -> list[Sample]:
    table = parse_table(read_bytes(index, MAX_LIST_BYTES), str(index), _COLUMN_NAMES)
    if missing := [column for column in _REQUIRED_COLUMNS if column not in table.columns]:
        raise FormatError(f"{index}: a set's index needs a column named '{missing[0]}'")
    lines: dict[tuple[Path, Path | None], int] = {}
    samples = []
    for line, cells in table.rows:
        sample = _parse_sample(table.get_filled_cells(cells), index.parent, f"{index}, line {line}")
        if (first := lines.setdefault((sample.path, sample.mask), line)) != line:
            raise FormatError(f"{index}, line {line}: repeats the file of line {first}, which would match itself")
        samples.append(sample)
    if not samples:
        raise FormatError(f"{index}: the list has no rows")
    return samples


def read_datasets(paths: Iterable[PathLike], dpi: float | None = None) -> list[Dataset]:
    """Read each of `paths`. A repeated dataset is returned once, and two of one name get distinct names."""
    datasets: dict[str, Dataset] = {}
    for number, (dataset, path) in enumerate({read_dataset(path, dpi): path for path in paths}.items(), 1):
        distinct = read_dataset(path, dpi, f"{dataset.name}-{number}") if dataset.name in datasets else dataset
        datasets[distinct.name] = distinct
    return list(datasets.values())


def read_dataset_or_prints(path: PathLike) -> Dataset:
    """Read a dataset or, where there is no index, prints as ``enroll`` names them, each a first impression."""
    if Path(path).name == INDEX_FILE_NAME or Path(path, INDEX_FILE_NAME).exists():
        return read_dataset(path)
    entries, errors, _ = list_entries([os.path.abspath(path)])  # noqa: PTH100 - as in read_set
    if errors:
        raise errors[0]
    samples = (
        Sample(entry.path, f"{entry.subject}/{entry.finger}" if entry.finger else entry.subject, dpi=entry.dpi)
        for entry in entries
    )
    return Dataset(Path(path).stem, tuple(samples))


def _parse_sample(row: dict[str, str], directory: Path, location: str) -> Sample:
    if missing := [column for column in _REQUIRED_COLUMNS if column not in row]:
        raise FormatError(f"{location}: the {missing[0]} is missing")
    try:
        impression, dpi = int(row["impression"]), float(row["dpi"]) if "dpi" in row else None
    except ValueError as error:
        raise FormatError(f"{location}: the impression must be a whole number and the dpi a plain number") from error
    files = {
        key: directory / row[key].replace("\\", "/") for key in ("file", "mask", "other_mask", "flow") if key in row
    }
    return Sample(
        files.pop("file"),
        row["finger"],
        impression,
        dpi,
        row.get("grade", "").lower(),
        pattern=row.get("pattern", ""),
        **files,
    )
