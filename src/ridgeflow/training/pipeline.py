"""Runs the recipes in order, and publishes their files as a consistent model bundle."""

import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import ridgeflow
from ridgeflow.runtime.atomic_write import open_atomic
from ridgeflow.runtime.model_bundle import (
    MANIFEST_NAME,
    MODEL_FILES,
    find_stale_files,
    initialize_bundle,
    load_bundle,
    register_files,
    use_training_directory,
)
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.job import TrainingJob, TrainingOptions, get_file_names
from ridgeflow.training.recipes import (
    calibration,
    codebook,
    descriptor,
    dictionary,
    distillation,
    embedding,
    flow,
    jiang2006,
    pose,
    reranker,
    ridges,
)
from ridgeflow.training.storage import hash_files, hash_values
from ridgeflow.types.errors import InputError

# In training order: a recipe may run the models above it.
RECIPES: dict[str, Callable[[TrainingJob], None]] = {
    "region": jiang2006.train_segmentation,
    "weights": jiang2006.train_regional_weights,
    "dictionary": dictionary.train,
    "flow": flow.train,
    "ridges": ridges.train,
    "fast-flow": distillation.train_fast_flow,
    "fast-ridges": distillation.train_fast_ridges,
    "descriptor": descriptor.train,
    "reranker": reranker.train,
    "calibration": calibration.train,
    "pose": pose.train,
    "embedding": embedding.train,
    "codebook": codebook.train,
}
_BUNDLE_FILES = (*MODEL_FILES, MANIFEST_NAME)
_COMPLETION_MARKER = "complete"


def train_bundle(
    corpus: Corpus,
    work_directory: Path,
    models: Collection[str],
    options: TrainingOptions,
    report: Callable[[str], None],
) -> Path:
    """Train `models`, refit whatever depends on them, and return the directory of the complete bundle.

    The other files come from an earlier bundle in `work_directory`, or else are the shipped ones. That bundle is
    replaced only after every recipe has succeeded. A recipe's checkpoint and result are keyed by a hash of all its
    inputs, so a repeated call resumes, and any other call trains anew.

    Parameters
    ----------
    corpus : Corpus
    work_directory : Path
        Receives ``models``, ``weights`` (to fine-tune from) and ``checkpoints``.
    models : collection of str
        Keys of `RECIPES`.
    options : TrainingOptions
    report : callable
        Receives each line of progress.
    """
    if unknown := set(models) - RECIPES.keys():
        raise InputError(f"unknown model {min(unknown)!r}; choose from {', '.join(RECIPES)}")
    bundle_directory, weights = work_directory / "models", []
    with TemporaryDirectory(prefix="ridgeflow-") as temporary_directory:
        staged = Path(temporary_directory, "initial")
        _copy_files([path for name in _BUNDLE_FILES if (path := bundle_directory / name).is_file()], staged)
        initialize_bundle(staged)
        for name in RECIPES:
            file_names = get_file_names(name)
            if name not in models and find_stale_files(staged).keys().isdisjoint(file_names):
                continue
            output_directory = work_directory / "checkpoints" / f"{name}-{_hash_inputs(name, options, corpus, staged)}"
            _run_recipe(TrainingJob(name, options, corpus, output_directory, report), staged)
            # Loaded models are cached by path, so each state of the bundle gets its own directory.
            staged = Path(shutil.copytree(staged, Path(temporary_directory, name)))
            _copy_files([output_directory / file_name for file_name in file_names], staged)
            register_files(staged, *file_names)
            weights += [output_directory / f"{name}.npz"] if _is_network(name) else []
        load_bundle(staged)
        _copy_files([staged / name for name in _BUNDLE_FILES], bundle_directory)
    _copy_files(weights, work_directory / "weights")
    return bundle_directory


def _run_recipe(job: TrainingJob, bundle_directory: Path) -> None:
    marker = job.output_directory / _COMPLETION_MARKER
    if marker.exists():
        job.report(f"{job.name}: reusing the result of a run with the same options and inputs")
        return
    job.report(f"Training {job.name}")
    job.output_directory.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(job.options.seed)
    with use_training_directory(bundle_directory):
        RECIPES[job.name](job)
    marker.touch()


def _hash_inputs(name: str, options: TrainingOptions, corpus: Corpus, bundle_directory: Path) -> str:
    """Hash all that can change a recipe's result: the code, the prints, the earlier models and the options."""
    earlier_models = list(RECIPES)[: list(RECIPES).index(name)]
    paths = [bundle_directory / file_name for model in earlier_models for file_name in get_file_names(model)]
    paths += sorted(Path(__file__).parent.rglob("*.py"))
    network_options = None
    if _is_network(name):
        start_path = options.get_start_path(name)
        if start_path and not start_path.is_file():
            raise InputError(f"{start_path}: the initial weights of {name} do not exist")
        network_options = options.step_count, options.learning_rate, start_path and hash_files(start_path)
    return hash_values(ridgeflow.__version__, corpus.digest, hash_files(*paths), options.seed, network_options)


def _is_network(model: str) -> bool:
    return any(name.endswith(".onnx") for name in get_file_names(model))


def _copy_files(paths: Iterable[Path], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        with open_atomic(directory / path.name) as file:
            file.write(path.read_bytes())
