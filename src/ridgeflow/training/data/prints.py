"""The prints under a directory, and their split by finger into training and validation."""

import csv
import hashlib
import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ridgeflow.evaluation.datasets import INDEX_FILE_NAME, Sample, read_dataset
from ridgeflow.formats.images import read_image
from ridgeflow.training.storage import hash_values
from ridgeflow.types.errors import InputError
from ridgeflow.types.image import FingerImage

VALIDATION_FOLDS = 4  # one finger in so many is held out
LATENT_VALIDATION_FOLDS = 8  # real latents are scarce
_MAX_LOW_RESOLUTION_DPI = 250
_TEST_TWIN = "test"  # in same-fingers.csv: the finger's other name is in the test part


@dataclass(frozen=True)
class TrainingPrint:
    """One row of an index. `dataset` names the index's directory: one sensor, or one kind of card.

    `markup` is the whole row of a real latent, with the files of its manual mask and flow.
    """

    path: Path
    dataset: str
    finger: str
    impression: int
    dpi: float | None
    pattern: str
    markup: Sample | None = None

    @property
    def is_low_resolution(self) -> bool:
        """Whether the print is too coarse to train a network or to simulate another from."""
        return self.dpi is not None and self.dpi <= _MAX_LOW_RESOLUTION_DPI

    @property
    def is_held_out(self) -> bool:
        """Whether the finger is kept for validation. A hash keeps the split stable when prints are added.

        A low-resolution print always is: the teacher cannot label it, but it serves as an impostor.
        """
        if self.is_low_resolution:
            return True
        return zlib.crc32(self.finger.encode()) % (LATENT_VALIDATION_FOLDS if self.markup else VALIDATION_FOLDS) == 0

    @cached_property
    def digest(self) -> str:
        """A cache key for the image's pixels at 500 dpi, and its markup."""
        image = self.read_image()
        arrays = [image.get_working_pixels()]
        if self.markup:
            arrays += [np.asarray(self.markup.read_masks()[0]), self.markup.read_true_flow(image)]
        return hash_values(*((array.shape, hashlib.sha256(array.tobytes()).hexdigest()) for array in arrays))

    def read_image(self) -> FingerImage:
        return read_image(self.path, dpi=self.dpi)


def list_prints(directory: Path) -> list[TrainingPrint]:
    """List the prints of every ``index.csv`` under `directory`.

    A row with a grade or a mask is a latent. It is listed only if it has both a mask and a flow, since the teacher
    networks cannot label it alone.

    Raises
    ------
    InputError
        If there is no such row.
    FormatError
        If an index is malformed.
    """
    aliases = _load_finger_aliases()
    prints = [
        TrainingPrint(
            row.path,
            dataset.name,
            aliases.get(row.finger, row.finger),
            row.impression,
            row.dpi,
            row.pattern,
            row if row.mask else None,
        )
        for dataset in map(read_dataset, sorted(directory.rglob(INDEX_FILE_NAME)))
        for row in dataset.samples
        if ((row.mask and row.flow) or not (row.grade or row.mask)) and aliases.get(row.finger) != _TEST_TWIN
    ]
    if all(print_.markup for print_ in prints):
        raise InputError(f"{directory}: no {INDEX_FILE_NAME} that lists scans was found under this directory")
    return prints


def list_finger_names(finger: str) -> list[str]:
    """Return `finger` and the other names that `list_prints` replaces with it."""
    return [finger, *(name for name, same_as in _load_finger_aliases().items() if same_as == finger)]


@cache
def _load_finger_aliases() -> dict[str, str]:
    """NIST's SD4 and MINEX sets share some fingers under two names. These were found by matching (model-labelled)."""
    with Path(__file__).with_name("same-fingers.csv").open(newline="", encoding="utf-8") as file:
        return {row["finger"]: row["same_as"] for row in csv.DictReader(file)}
