"""What ``ridgeflow train --model codebook`` fits for the descriptor indexes."""

import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ridgeflow.index.codebook import Codebook
from ridgeflow.runtime.model_bundle import get_model_path
from ridgeflow.types.arrays import Array

MODEL = "codebook.npz"


class IndexModel(NamedTuple):
    """The codebooks of the `learned` and of the projected `geometric` descriptors. `checksum` is the file's CRC-32."""

    learned: Codebook
    geometric: Codebook
    projection: Array
    checksum: int


def load_index_model() -> IndexModel:
    """Return the model of the active bundle."""
    return _load_once(get_model_path(MODEL))


@cache
def _load_once(path: Path) -> IndexModel:
    with np.load(path) as arrays:
        codebooks = Codebook(arrays["learned"]), Codebook(arrays["geometric"])
        return IndexModel(*codebooks, arrays["projection"], zlib.crc32(path.read_bytes()))
