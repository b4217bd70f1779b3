"""The parameter study of the dictionary method (Feng 2013, sections 5.4 and 6) and of its baselines.

python -m benchmarks.dictionary_study MARKS PRINTS WORK

MARKS holds the sets `latents` and `overlapped`, simulated from held-out fingers of PRINTS. WORK caches the labels
of PRINTS, as in `ridgeflow train`. Prints Markdown tables of RMSD in degrees, with 95% intervals.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ridgeflow.evaluation.datasets import Sample, read_dataset
from ridgeflow.evaluation.flow import FlowConfiguration, measure_flow_errors
from ridgeflow.evaluation.flow_metrics import compute_rmsd
from ridgeflow.evaluation.intervals import estimate_mean
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.flow.dictionary import PUBLISHED_8, PUBLISHED_10, DictionarySettings, build_dictionary, dictionary_flow
from ridgeflow.flow.fomfe import estimate_fomfe_flow
from ridgeflow.flow.stft import estimate_stft_flow
from ridgeflow.training.data.corpus import Corpus
from ridgeflow.training.recipes.dictionary import PUBLISHED_SIMILARITY, rank_references, select_references
from ridgeflow.types.arrays import Array, Mask, Pixels
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.masks import build_working_mask

VARIATIONS = {
    "patch_size": (6, 8, 10, 14, 18),
    "rounds": (1, 2, 4),
    "candidates": (3, 16),
    "context": (False,),
    "context_weight": (0.4, 3.0),
    "diversity_rule": (False,),
    "diversity": (0.6, 0.9),
    "tolerance": (math.pi / 18, math.pi / 8),
    "likelihood": (False,),
    "suppress_surface": (False,),
    "any_angle": (False,),
    "prior": (0.0,),
    "softness": (0.0,),
    "refine": (False,),
}
PUBLISHED_VARIATIONS = {"context": (False,), "diversity_rule": (False,), "any_angle": (True,)}
ONE_SIZE = DictionarySettings(patch_size=10)  # for the dictionaries that the study builds


class LatentSample(NamedTuple):
    sample: Sample
    pixels: Pixels
    masks: tuple[Mask, ...]  # its own, and that of an overlapping latent
    truth: Array


Method = Callable[..., FlowField]


def read_latent(sample: Sample) -> LatentSample:
    image = sample.read_image()
    masks = tuple(build_working_mask(mask, image) for mask in sample.read_masks() if mask is not None)
    return LatentSample(sample, image.pixels, masks, sample.read_true_flow(image))


def measure_errors(method: Method, latents: list[LatentSample]) -> Array:
    return np.array([compute_rmsd(method(latent.pixels, *latent.masks), latent.truth) for latent in latents])


def format_summary(values: Array, latents: list[LatentSample], form: str = ".1f") -> str:
    value, low, high = estimate_mean(values, [latent.sample.finger for latent in latents])
    return f"{value:{form}} ± {(high - low) / 2:.1f}"


def print_table(title: str, latent_sets: list[list[LatentSample]], methods: dict[str, Method]) -> list[Array]:
    """Print the first method's error, and every other one's change from it on the same latents. Returns the first's."""
    rows, first = [], []
    for name, method in methods.items():
        method(latent_sets[0][0].pixels, *latent_sets[0][0].masks)  # compiles and loads
        start = time.process_time()
        results = [measure_errors(method, latent_sets[0])]
        milliseconds = (time.process_time() - start) * 1000 / len(latent_sets[0])
        results.append(measure_errors(method, latent_sets[1]))
        cells = (
            format_changes(results, first, latent_sets) if first else list(map(format_summary, results, latent_sets))
        )
        rows.append([name, *cells, round(milliseconds)])
        first = first or results
    print(format_markdown_table([title, "Marks", "Overlapped", "ms a mark"], rows), end="\n\n", flush=True)
    return first


def format_changes(results: list[Array], first: list[Array], latent_sets: list[list[LatentSample]]) -> list[str]:
    return [
        format_summary(after - before, latents, "+.1f")
        for after, before, latents in zip(results, first, latent_sets, strict=True)
    ]


def vary_settings(base: DictionarySettings, choices: dict[str, tuple[object, ...]]) -> dict[str, Method]:
    return {
        f"`{name}={round(value, 2) if isinstance(value, float) else value}`": partial(
            dictionary_flow, settings=replace(base, **{name: value})
        )
        for name, values in choices.items()
        for value in values
    }


def vary_baseline(method: Method, choices: dict[str, tuple[float, ...]]) -> dict[str, Method]:
    def with_options(**options: float) -> Method:
        return lambda pixels, mask, *_: method(pixels, mask, **options)

    others = {
        f"`{name}={value}`": with_options(**{name: value}) for name, values in choices.items() for value in values
    }
    return {"default": with_options()} | others


def study_references(latent_sets: list[list[LatentSample]], prints: Path, work_directory: Path) -> None:
    def build_method(flows: list[FlowField], similarity: float = PUBLISHED_SIMILARITY) -> Method:
        return partial(dictionary_flow, dictionary=build_dictionary(flows, [10], similarity), settings=ONE_SIZE)

    corpus = Corpus(prints, work_directory, print)
    by_class = rank_references(corpus)
    methods = {"50 (shipped)": partial(dictionary_flow, settings=ONE_SIZE)}
    methods |= {str(count): build_method(select_references(by_class, count)) for count in (1, 5, 10)}
    methods |= {
        f"10, `similarity={value}`": build_method(select_references(by_class, 10), value) for value in (0.5, 0.7)
    }
    print_table("Reference prints, `patch_size=10`", latent_sets, methods)

    patterns = {item.finger: item.pattern for item in corpus.prints}
    latents = [latent for latent in latent_sets[0] if patterns.get(latent.sample.finger)]
    if len(latents) > 1:
        results = np.array([measure_errors(build_method(flows[:5]), latents) for flows in by_class.values()])
        same = np.array([[patterns[latent.sample.finger] == name for latent in latents] for name in by_class])
        mated, others = results.mean(axis=0, where=same), results.mean(axis=0, where=~same)
        print(
            f"Five prints of one class, on {len(latents)} marks: their own class {format_summary(mated, latents)},",
            end=" ",
        )
        print(f"another class {format_summary(others - mated, latents, '+.1f')}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("marks", "prints", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--limit", type=int, help="use only so many marks of each set")
    parser.add_argument("--only", choices=["settings", "published", "references", "baselines"])
    args = parser.parse_args()
    cv2.setNumThreads(1)
    latent_sets = [
        list(map(read_latent, read_dataset(args.marks / name).samples[: args.limit]))
        for name in ("latents", "overlapped")
    ]
    print(f"{len(latent_sets[0])} marks and {len(latent_sets[1])} overlapped marks\n")
    if args.only in (None, "settings"):
        upright = print_table(
            "Setting", latent_sets, {"default": dictionary_flow} | vary_settings(DictionarySettings(), VARIATIONS)
        )
        default = FlowConfiguration("dictionary", "dictionary")
        rotated = [
            measure_flow_errors(EvaluationRunner(), [latent.sample for latent in latents], default, rotate=True)
            for latents in latent_sets
        ]
        print("Turned by a random angle: {}, overlapped {}.\n".format(*format_changes(rotated, upright, latent_sets)))
    if args.only in (None, "published"):
        presets = {"`PUBLISHED_10`": PUBLISHED_10, "`PUBLISHED_8`": PUBLISHED_8}
        methods = {name: partial(dictionary_flow, settings=settings) for name, settings in presets.items()}
        print_table("Published", latent_sets, methods | vary_settings(PUBLISHED_10, PUBLISHED_VARIATIONS))
    if args.only in (None, "references"):
        study_references(latent_sets, args.prints, args.work)
    if args.only in (None, "baselines"):
        print_table("STFT", latent_sets, vary_baseline(estimate_stft_flow, {"window": (4, 9), "smoothing": (1.4, 3)}))
        print_table(
            "FOMFE", latent_sets, vary_baseline(estimate_fomfe_flow, {"order": (1, 4), "damping": (0.005, 0.15)})
        )


if __name__ == "__main__":
    main()
