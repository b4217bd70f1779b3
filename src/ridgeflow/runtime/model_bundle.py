"""The model bundle: the networks and the files fitted against them, tied together by ``manifest.json``.

The manifest gives each file's SHA-256, and the SHA-256 that each of its dependencies had when it was fitted. A
calibration that belongs to other networks would give wrong false match rates, so an inconsistent bundle is refused.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ridgeflow.types.errors import RidgeflowError

SHIPPED_DIRECTORY = Path(__file__).parent.parent / "models"
MANIFEST_NAME = "manifest.json"
_MANIFEST_VERSION = 1
RIDGE_MAP_NETWORKS = ("flow.onnx", "ridges.onnx", "fast-flow.onnx", "fast-ridges.onnx")
TEMPLATE_NETWORKS = (*RIDGE_MAP_NETWORKS, "descriptor.onnx")


@dataclass(frozen=True)
class ModelFile:
    """The role of one file in a bundle.

    Attributes
    ----------
    model : str
        The ``--model`` of ``ridgeflow train`` that writes the file.
    dependencies : tuple of str
        The files whose replacement invalidates this one.
    """

    model: str
    dependencies: tuple[str, ...] = ()


MODEL_FILES = {
    "region.json": ModelFile("region"),
    "regional-weights.npy": ModelFile("weights"),
    "dictionary.npz": ModelFile("dictionary"),
    "flow.onnx": ModelFile("flow"),
    "ridges.onnx": ModelFile("ridges"),
    "fast-flow.onnx": ModelFile("fast-flow", ("flow.onnx",)),
    "fast-ridges.onnx": ModelFile("fast-ridges", ("flow.onnx", "ridges.onnx", "fast-flow.onnx")),
    "descriptor.onnx": ModelFile("descriptor"),
    "reranker.onnx": ModelFile("reranker"),
    "calibration.json": ModelFile("calibration", (*TEMPLATE_NETWORKS, "reranker.onnx")),
    "quality.json": ModelFile("calibration", TEMPLATE_NETWORKS),
    "pose.onnx": ModelFile("pose"),
    "code.onnx": ModelFile("embedding", ("descriptor.onnx", "pose.onnx")),
    "codebook.npz": ModelFile("codebook", ("descriptor.onnx",)),
}


class ModelBundleError(RidgeflowError):
    """The model directory is missing, incomplete or inconsistent."""


@dataclass(frozen=True)
class ManifestEntry:
    """A file's SHA-256, and by file name those of its dependencies at the time of fitting."""

    sha256: str
    fitted_against: dict[str, str]


@dataclass(frozen=True)
class ModelBundle:
    """A verified model directory. `digest` is a SHA-256 over the hashes of all its files."""

    directory: Path
    digest: str


_training_directories: list[Path] = []


def get_model_path(name: str) -> Path:
    """Return the path of a file in the active bundle.

    Parameters
    ----------
    name : str
        A key of `MODEL_FILES`.

    Raises
    ------
    ModelBundleError
        If the bundle fails verification.
    """
    return _join_path(_training_directories[-1] if _training_directories else get_bundle().directory, name)


@cache
def _join_path(directory: Path, name: str) -> Path:
    """Cached, since every comparison looks up the calibration and a new `Path` costs microseconds to hash."""
    return directory / name


def get_bundle() -> ModelBundle:
    """Return the bundle in ``RIDGEFLOW_MODELS``, or else the shipped one. A process verifies each bundle once."""
    return _load_bundle_once(os.environ.get("RIDGEFLOW_MODELS"))


@cache
def _load_bundle_once(directory: str | None) -> ModelBundle:
    return load_bundle(Path(directory).absolute() if directory else SHIPPED_DIRECTORY)


def load_bundle(directory: Path) -> ModelBundle:
    """Verify every file in `directory` against the manifest.

    Raises
    ------
    ModelBundleError
        If the directory, the manifest or a file is missing, a file has another hash, or a file was fitted against
        other versions of its dependencies. The message names the command that repairs the bundle.
    """
    manifest = read_manifest(directory)
    for name, model_file in MODEL_FILES.items():
        if name not in manifest or not (directory / name).is_file():
            raise _build_error(directory, f"{name} is missing from the model bundle", model_file.model)
        if _hash_file(directory / name) != manifest[name].sha256:
            raise _build_error(directory, f"{name} does not have the SHA-256 in {MANIFEST_NAME}", model_file.model)
    for name, changed in find_stale_files(directory).items():
        raise _build_error(directory, f"{name} was fitted against another {changed[0]}", MODEL_FILES[name].model)
    hashes = "".join(manifest[name].sha256 for name in sorted(MODEL_FILES))
    return ModelBundle(directory, hashlib.sha256(hashes.encode()).hexdigest())


def read_manifest(directory: Path) -> dict[str, ManifestEntry]:
    """Return the manifest entries of the bundle in `directory` by file name, without verifying them."""
    if not directory.is_dir():
        raise _build_error(directory, "the model directory does not exist")
    try:
        manifest = json.loads((directory / MANIFEST_NAME).read_bytes())
        if manifest["version"] != _MANIFEST_VERSION:
            raise ValueError(f"version {manifest['version']}, expected {_MANIFEST_VERSION}")
        return {
            name: ManifestEntry(entry["sha256"], dict(entry["fitted_against"]))
            for name, entry in manifest["files"].items()
        }
    except FileNotFoundError:
        raise _build_error(directory, f"the model directory has no {MANIFEST_NAME}") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise _build_error(directory, f"{MANIFEST_NAME} cannot be read ({error})") from error


def find_stale_files(directory: Path) -> dict[str, list[str]]:
    """Return the files that must be refitted, in training order, each with its dependencies that have changed."""
    manifest = read_manifest(directory)
    hashes = {name: entry.sha256 for name, entry in manifest.items()}
    changed = {
        name: [other for other in model_file.dependencies if entry.fitted_against.get(other) != hashes.get(other)]
        for name, model_file in MODEL_FILES.items()
        if (entry := manifest.get(name))
    }
    return {name: dependencies for name, dependencies in changed.items() if dependencies}


def initialize_bundle(directory: Path) -> None:
    """Make `directory` a complete bundle for training, by copying the shipped files that it lacks.

    A file that is already there and not in the manifest is kept. It is recorded with no known dependencies, so it
    counts as stale if it has any, as do the shipped files that depend on it.
    """
    directory.mkdir(parents=True, exist_ok=True)
    shipped = read_manifest(SHIPPED_DIRECTORY)
    try:
        manifest = read_manifest(directory)
    except ModelBundleError:
        manifest = {}
    for name in MODEL_FILES:
        if not (directory / name).exists():
            shutil.copyfile(SHIPPED_DIRECTORY / name, directory / name)
        sha256 = _hash_file(directory / name)
        known = (entry for entry in (manifest.get(name), shipped[name]) if entry and entry.sha256 == sha256)
        manifest[name] = next(known, ManifestEntry(sha256, {}))
    _write_manifest(directory, manifest)


def register_files(directory: Path, *names: str) -> None:
    """Record in the manifest that the files `names` were just fitted against the other files in `directory`."""
    manifest = read_manifest(directory) if (directory / MANIFEST_NAME).exists() else {}
    for name in names:
        dependencies = {other: _hash_file(directory / other) for other in MODEL_FILES[name].dependencies}
        manifest[name] = ManifestEntry(_hash_file(directory / name), dependencies)
    _write_manifest(directory, manifest)


@contextmanager
def use_training_directory(directory: Path) -> Iterator[None]:
    """Make `get_model_path` serve `directory` without verification, in all threads.

    Training needs this between replacing a network and refitting the files that depend on it.
    """
    _training_directories.append(directory.absolute())
    try:
        yield
    finally:
        _training_directories.pop()


def _write_manifest(directory: Path, manifest: dict[str, ManifestEntry]) -> None:
    files = {name: asdict(manifest[name]) for name in sorted(manifest)}
    text = json.dumps({"version": _MANIFEST_VERSION, "files": files}, indent=2)
    (directory / MANIFEST_NAME).write_text(text + "\n", encoding="utf-8")


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _build_error(directory: Path, cause: str, model: str = "calibration") -> ModelBundleError:
    if directory == SHIPPED_DIRECTORY:
        return ModelBundleError(f"{directory}: {cause}; reinstall Ridgeflow with `pip install --force-reinstall`")
    work_directory = directory.parent if directory.name == "models" else "WORK"
    return ModelBundleError(
        f"{directory}: {cause}; run `ridgeflow train PRINTS {work_directory} --model {model}` and set "
        f"RIDGEFLOW_MODELS to {Path(work_directory, 'models')}, or unset RIDGEFLOW_MODELS to use the shipped models"
    )
