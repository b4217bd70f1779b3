"""The fast networks for clear scans, which learn to give the outputs of the flow and ridge networks (Hinton 2015)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ridgeflow.extraction import ridge_network
from ridgeflow.flow.network import (
    FAST_MODEL,
    FOREGROUND_SCORE,
    LOG_PERIOD,
    LOGIT_SCALE,
    build_flow_inputs,
    predict_flow,
)
from ridgeflow.preprocessing.contrast import STRIDE, normalize_contrast
from ridgeflow.runtime.inference import run_network
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.training.data.augmentation import augment_as_scan, sample_image
from ridgeflow.training.data.labels import LabelledDataset
from ridgeflow.training.engine.loop import BatchSampler
from ridgeflow.training.engine.tensors import Arrays, Tensors, compute_weighted_mean, run_forward, stack_samples
from ridgeflow.training.job import TrainingJob
from ridgeflow.training.networks.unet import UNet

STEP_COUNT = 6000
MAX_EXAMPLE_COUNT = 2500  # they are reused, because making one takes longer than training on it
FLOW_IMAGE_SIZE, FLOW_BATCH_SIZE = 384, 5  # pixels a side; images
RIDGE_IMAGE_SIZE, RIDGE_BATCH_SIZE = 192, 8
_OTHER_IMAGE_FRACTION = 0.45  # the fast flow network must also recognize what is no clear scan


def train_fast_flow(job: TrainingJob) -> None:
    """Write ``fast-flow.onnx``."""
    model = UNet(20, 5, widths=[24, 32, 64, 96], encoder_depths=[0, 0, 1, 2], decoder_depths=[1, 1])
    job.fit_network(model, _build_sampler(job, _sample_flow_example, FLOW_BATCH_SIZE), _compute_flow_losses, STEP_COUNT)


def train_fast_ridges(job: TrainingJob) -> None:
    """Write ``fast-ridges.onnx``."""
    model = UNet(32, STRIDE**2 + 5, widths=[32, 48, 64], encoder_depths=[0, 1, 1], decoder_depths=[1, 1])
    nn.init.constant_(model.head.bias[STRIDE**2], -4.5 / LOGIT_SCALE)  # minutiae are rare
    sample_batch = _build_sampler(job, _sample_ridge_example, RIDGE_BATCH_SIZE)
    job.fit_network(model, sample_batch, _compute_ridge_losses, STEP_COUNT)


def _build_sampler(
    job: TrainingJob, sample_example: Callable[[Generator, LabelledDataset], Arrays], batch_size: int
) -> BatchSampler:
    dataset = LabelledDataset(job.corpus.labelled_prints)

    def create_example(index: int) -> Arrays:
        example = sample_example(np.random.default_rng([job.options.seed, index]), dataset)
        return {name: values.astype(np.float16) for name, values in example.items()}

    example_count = min(MAX_EXAMPLE_COUNT, (job.options.step_count or STEP_COUNT) * batch_size)
    examples = list(parallel_map(create_example, range(example_count)))
    return lambda rng: stack_samples([examples[index] for index in rng.integers(example_count, size=batch_size)])


def _sample_flow_example(rng: Generator, dataset: LabelledDataset) -> Arrays:
    if rng.random() < _OTHER_IMAGE_FRACTION:
        image = sample_image(rng, dataset, FLOW_IMAGE_SIZE)
    else:
        image = augment_as_scan(rng, dataset, dataset.sample_print(rng), FLOW_IMAGE_SIZE)
    prediction = predict_flow(normalize_contrast(image.pixels))
    return {"input": build_flow_inputs(prediction.normalized, prediction.mask_planes), "target": prediction.outputs}


def _sample_ridge_example(rng: Generator, dataset: LabelledDataset) -> Arrays:
    """The input has the fast flow and the target has the accurate one, so the network learns to correct the former."""
    normalized = normalize_contrast(augment_as_scan(rng, dataset, dataset.sample_print(rng), RIDGE_IMAGE_SIZE).pixels)
    flow, fast_flow = predict_flow(normalized).flow, predict_flow(normalized, model=FAST_MODEL).flow
    build_inputs = partial(ridge_network.build_ridge_inputs, normalized)
    region = ridge_network.dilate_foreground(flow)
    return {
        "input": build_inputs(replace(fast_flow, region=region)),
        "target": run_network(ridge_network.MODEL, build_inputs(replace(flow, region=region))[None])[0],
    }


def _compute_flow_losses(model: nn.Module, batch: Tensors) -> Tensors:
    output, target = run_forward(model, batch["input"]), batch["target"]
    errors = output - target
    return {
        "vector": errors[:, :LOG_PERIOD].square().sum(1).mean(),
        "period": (errors[:, LOG_PERIOD].abs() * (target[:, FOREGROUND_SCORE] > 0)).mean(),
        "classes": 0.4 * _compare_scores(output[:, FOREGROUND_SCORE:], target[:, FOREGROUND_SCORE:]),
    }


def _compute_ridge_losses(model: nn.Module, batch: Tensors) -> Tensors:
    (ridges, detection, attributes, information), targets = (
        values.split([STRIDE**2, 1, 3, 1], 1) for values in (run_forward(model, batch["input"]), batch["target"])
    )
    attribute_errors = (attributes - targets[2]).square().sum(1, keepdim=True)
    return {
        "ridges": (ridges - targets[0]).square().mean(),
        "heatmap": 10 * _compare_scores(detection, targets[1]),
        "attributes": 0.3 * compute_weighted_mean(attribute_errors, (targets[1] * LOGIT_SCALE).sigmoid()),
        "information": 0.1 * _compare_scores(information, targets[3]),
    }


def _compare_scores(scores: torch.Tensor, target_scores: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy between two outputs that are logits divided by `LOGIT_SCALE`."""
    return cross_entropy(scores * LOGIT_SCALE, (target_scores * LOGIT_SCALE).sigmoid())
