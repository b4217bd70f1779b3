"""Cache keys, and the array files in the work directory."""

import hashlib
import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ridgeflow.runtime.atomic_write import open_atomic
from ridgeflow.types.arrays import Array

_load_lock = threading.Lock()  # NumPy parses each header with `ast`, which is not thread-safe in Python 3.11


def hash_values(*values: object) -> str:
    """Return a cache key of 16 hexadecimal digits for JSON-serializable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def hash_files(*paths: Path) -> str:
    """Return a cache key for the contents of `paths`."""
    return hash_values(*(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths))


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write an ``.npz`` file atomically, so that a file that exists after an interruption is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, Array]:
    """Read every array of an ``.npz`` file."""
    with _load_lock, np.load(path) as archive:
        return dict(archive)
