"""What a recipe is given: the options, the data, and where to write."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ridgeflow.runtime.model_bundle import MODEL_FILES
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.engine.checkpoint import load_weights, save_weights
from ridgeflow.training.engine.export import INPUT_NAME, export_onnx, quantize_onnx
from ridgeflow.training.engine.loop import BatchSampler, LoopParameters, LossFunction, train_network
from ridgeflow.training.engine.reproducibility import make_reproducible
from ridgeflow.types.errors import InputError

SHIPPED_WEIGHTS_DIRECTORY = Path(__file__).with_name("weights")
DEFAULT_LEARNING_RATE, FINE_TUNING_LEARNING_RATE = 0.004, 0.001
_QUANTIZATION_BATCH_COUNT = 6


@dataclass(frozen=True)
class TrainingOptions:
    """The user's choices.

    Attributes
    ----------
    step_count : int, optional
        Of every network that is trained. By default each recipe has its own.
    learning_rate : float, optional
        The peak. By default `DEFAULT_LEARNING_RATE`, or `FINE_TUNING_LEARNING_RATE` with `start_directory`.
    start_directory : Path, optional
        Holds ``NAME.npz``, the initial weights of each network. By default they are random.
    seed : int
    """

    step_count: int | None = None
    learning_rate: float | None = None
    start_directory: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.step_count is not None and self.step_count < 1:
            raise InputError(f"the number of steps must be at least 1, got {self.step_count}")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"the learning rate must be a positive number, got {self.learning_rate}")
        if not 0 <= self.seed < 1 << 63:
            raise InputError(f"the seed must be from 0 to 2**63 - 1, got {self.seed}")

    def get_start_path(self, name: str) -> Path | None:
        """Return the file of the initial weights of the network `name`, or None if they are random."""
        return self.start_directory and self.start_directory / f"{name}.npz"


@dataclass(frozen=True)
class TrainingJob:
    """The training of the model `name`. `output_directory` is unique to its configuration and inputs."""

    name: str
    options: TrainingOptions
    corpus: Corpus
    output_directory: Path
    report: Callable[[str], None]

    def fit_network(
        self,
        model: nn.Module,
        sample_batch: BatchSampler,
        compute_losses: LossFunction,
        default_step_count: int,
        quantize: bool = True,
        float_nodes: Sequence[str] = (),
    ) -> None:
        """Train `model`, then write its ONNX file and the weights ``NAME.npz``.

        See `train_network` and `quantize_onnx` for the parameters.
        """
        options, directory = self.options, self.output_directory
        if start_path := options.get_start_path(self.name):
            load_weights(start_path, model)
        learning_rate = options.learning_rate or (FINE_TUNING_LEARNING_RATE if start_path else DEFAULT_LEARNING_RATE)
        parameters = LoopParameters(options.step_count or default_step_count, learning_rate, options.seed)
        train_network(model, sample_batch, compute_losses, parameters, directory / "checkpoint.npz", self.report)
        save_weights(directory / f"{self.name}.npz", model)

        rng = np.random.default_rng(options.seed)
        torch.manual_seed(options.seed)
        batches = (sample_batch(rng) for _ in range(_QUANTIZATION_BATCH_COUNT if quantize else 1))
        examples = [torch.as_tensor(batch[INPUT_NAME]).float().cpu().numpy() for batch in batches]
        graph = export_onnx(model, examples[0])
        graph = quantize_onnx(graph, examples, float_nodes) if quantize else graph
        (file_name,) = get_file_names(self.name)
        (directory / file_name).write_bytes(make_reproducible(graph))


def get_file_names(model: str) -> list[str]:
    """Return the files of the bundle that the recipe of `model` writes."""
    return [name for name, model_file in MODEL_FILES.items() if model_file.model == model]
