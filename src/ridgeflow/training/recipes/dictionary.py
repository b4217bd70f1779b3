"""The dictionary of orientation patches (Feng 2013), from the model-labelled flow of the clearest prints."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest

import numpy as np

from ridgeflow.flow.blocks import BLOCK, DOUBLED_ANGLE_VECTORS, select_mask_blocks
from ridgeflow.flow.dictionary import Dictionary, build_dictionary
from ridgeflow.flow.spectrum import compute_local_spectra, remove_shading
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.data.labels import LabelledPrint
from ridgeflow.training.job import TrainingJob
from ridgeflow.types.flow_field import FlowField

REFERENCE_COUNT = 50  # Feng 2013, section 5.1
PUBLISHED_PATCH_SIZE = 10  # blocks
PUBLISHED_SIMILARITY = 0.78  # gives about the 23,000 words of that size in Feng 2013, section 4.2


def train(job: TrainingJob) -> None:
    """Write ``dictionary.npz``."""
    dictionary = build_bundle_dictionary(select_references(rank_references(job.corpus)))
    dictionary.save(job.output_directory / "dictionary.npz")
    job.report(", ".join(f"{len(words.counts):,} patches of size {size}" for size, words in dictionary.words.items()))


def build_bundle_dictionary(flows: list[FlowField]) -> Dictionary:
    """Build each default patch size that fits into `flows`, and the paper's size with `PUBLISHED_SIMILARITY`."""
    words = build_dictionary(flows).words
    if PUBLISHED_PATCH_SIZE in words:
        words = words | build_dictionary(flows, [PUBLISHED_PATCH_SIZE], PUBLISHED_SIMILARITY).words
    return Dictionary(words)


def rank_references(corpus: Corpus) -> dict[str, list[FlowField]]:
    """Return, by pattern class, the flow of the training fingers' first impressions, the clearest first.

    Prints without a class count only if no print has one.
    """
    prints = [
        item
        for item in corpus.labelled_prints
        if item.origin.impression == 1 and not (item.origin.is_held_out or item.origin.markup)
    ]
    by_class = defaultdict(list)
    for item in [item for item in prints if item.origin.pattern] or prints:
        by_class[item.origin.pattern].append((_measure_agreement(item), item.get_unweighted_flow()))
    return {name: [flow for _, flow in sorted(by_class[name], key=lambda pair: -pair[0])] for name in sorted(by_class)}


def select_references(by_class: Mapping[str, list[FlowField]], count: int = REFERENCE_COUNT) -> list[FlowField]:
    """Return the first `count` flows, taken from each class in turn."""
    return [flow for row in zip_longest(*by_class.values()) for flow in row if flow is not None][:count]


def _measure_agreement(item: LabelledPrint) -> float:
    """Return how well the image's spectrum agrees with the teacher's flow, from -1 to 1."""
    blocks = select_mask_blocks(item.pixels, item.region)
    power = compute_local_spectra(remove_shading(item.pixels), blocks, 8).sum(axis=1) + 1e-6
    inverse_flow = np.exp(-2j * item.flow.resample_grid(BLOCK, blocks.shape).angles[blocks])
    return float(np.mean((power @ DOUBLED_ANGLE_VECTORS * inverse_flow).real / power.sum(axis=1)))
