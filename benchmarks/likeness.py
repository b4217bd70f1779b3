"""How well a classifier tells simulated latents from real ones; an area under the curve of 0.5 means not at all.

python -m benchmarks.likeness PRINTS WORK

Needs the extra `training`. Half of the real latents lend their surfaces to the simulator, and the other half are the
real class. A logistic regression on texture statistics of foreground patches is cross-validated by image.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy import stats

from ridgeflow.training.data.augmented_image import AugmentedImage
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.data.labels import LabelledDataset, LabelledPrint
from ridgeflow.training.data.latent_augmentation import (
    augment_real_latent,
    simulate_developed_latent,
    simulate_procedural_latent,
)
from ridgeflow.training.recipes.impostor_model import minimize_loss

IMAGE_SIZE, PATCH_SIZE, PATCHES_PER_IMAGE, COPY_COUNT, FOLD_COUNT = 384, 64, 8, 4, 5
BAND_SIGMAS = 0.5, 1, 2, 4, 8  # pixels


def describe_patches(rng: np.random.Generator, image: AugmentedImage) -> np.ndarray:
    """Return the mean, and each frequency band's log energy, skewness and log kurtosis, of random patches."""
    blurred = [cv2.GaussianBlur(image.pixels.astype(np.float32), (0, 0), sigma) for sigma in BAND_SIGMAS]
    bands = -np.diff([image.pixels, *blurred], axis=0)
    corners = np.argwhere(image.foreground[PATCH_SIZE // 2 : -PATCH_SIZE // 2, PATCH_SIZE // 2 : -PATCH_SIZE // 2])
    rows = []
    for top, left in rng.choice(corners, PATCHES_PER_IMAGE) if len(corners) else ():
        box = np.s_[..., top : top + PATCH_SIZE, left : left + PATCH_SIZE]
        values = bands[box].reshape(len(bands), -1) + rng.normal(0, 0.1, PATCH_SIZE**2)  # a blank patch has moments too
        moments = np.log(values.std(axis=1)), stats.skew(values, axis=1), np.log(stats.kurtosis(values, 1, False))
        rows.append(np.r_[image.pixels[box].mean(), *moments])
    return np.reshape(rows, (-1, 1 + 3 * len(bands)))


def compute_area_under_curve(real: Sequence[np.ndarray], simulated: Sequence[np.ndarray]) -> float:
    """Each array holds the patches of one source image, so no image is in both parts of a fold."""
    groups = [*real, *simulated]
    features = np.concatenate(groups)
    indices = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    is_real, scores = indices < len(real), np.zeros(len(features))
    features = stats.zscore(features)
    inputs = torch.tensor(np.c_[features, features**2 / 2, np.ones(len(features))], dtype=torch.float32)
    signs = torch.tensor(np.where(is_real, 1.0, -1.0))
    for fold in range(FOLD_COUNT):
        is_test = indices % FOLD_COUNT == fold

        def compute_loss(weights: torch.Tensor, rows: np.ndarray = ~is_test) -> torch.Tensor:
            return torch.nn.functional.softplus(-signs * (inputs @ weights))[rows].mean() + 0.01 * weights @ weights

        scores[is_test] = inputs[is_test].numpy() @ minimize_loss(compute_loss, np.zeros(inputs.shape[1]))
    return stats.mannwhitneyu(scores[is_real], scores[~is_real]).statistic / is_real.sum() / (~is_real).sum()


def report_likeness(prints: Sequence[LabelledPrint]) -> None:
    rng, real = np.random.default_rng(0), [item for item in prints if item.surface][::2]
    dataset = LabelledDataset([item for item in prints if item not in real])

    def describe_copies(generate: Callable[[LabelledPrint], AugmentedImage], source: LabelledPrint) -> np.ndarray:
        return np.concatenate([describe_patches(rng, generate(source)) for _ in range(COPY_COUNT)])

    def distort_real(source: LabelledPrint) -> AugmentedImage:
        return augment_real_latent(rng, dataset, source, IMAGE_SIZE)

    simulators = {
        "procedural": lambda source: simulate_procedural_latent(rng, [source], IMAGE_SIZE, rng.uniform(0.15, 1)),
        "developed": lambda source: simulate_developed_latent(rng, dataset, source, IMAGE_SIZE, rng.uniform(0.15, 1)),
    }
    classes = {
        name: [describe_copies(simulate, dataset.sample_print(rng, True)) for _ in real]
        for name, simulate in simulators.items()
    }
    classes["other real latents"] = [describe_copies(distort_real, latent) for latent in dataset.latents]
    real_patches = [describe_copies(distort_real, latent) for latent in real]
    for name, patches in classes.items():
        print(f"{name}: area under the curve {compute_area_under_curve(real_patches, patches):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prints", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    report_likeness(Corpus(args.prints, args.work, print).labelled_prints)
