"""Measure what each part adds, on the latents that `benchmarks.validation_latents` wrote to WORK/marks.

python -m benchmarks.ablation PRINTS WORK [--marks N]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import ridgeflow as rf
from ridgeflow.evaluation.datasets import Sample, read_dataset
from ridgeflow.evaluation.intervals import estimate_proportion
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.scoring.thresholds import compute_hit_threshold
from ridgeflow.training.data.prints import list_prints


def list_variants(latent: Sample) -> dict[str, Callable[[], rf.Template]]:
    """Return, by name, a function that extracts `latent` with one thing changed from the default."""
    image, (mask, _) = latent.read_image(), latent.read_masks()
    extract_default = cache(lambda: rf.extract(image, True, mask))
    return {
        "Default, mask given": extract_default,
        "No mask": lambda: rf.extract(image),
        "One hypothesis": lambda: replace(rf.extract(image, False, mask), kind="mark", matching_mode="dense"),
        "Flow by the dictionary": lambda: rf.extract(image, True, mask, method="dictionary"),
        "Flow by FOMFE": lambda: rf.extract(image, True, mask, method="fomfe"),
        "Descriptors at minutiae only": lambda: replace(extract_default(), matching_mode="sparse"),
        "No minutiae": lambda: rf.extract(image, True, mask, minutiae=[]),
        "No descriptors or ridge check": lambda: replace(extract_default(), extractor=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prints", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--marks", type=int, default=240, help="how many latents to search for")
    args = parser.parse_args()
    latents = read_dataset(args.work / "marks" / "latents").samples[: args.marks]
    probe_fingers = [latent.finger for latent in latents]
    references = [
        print_
        for print_ in list_prints(args.prints)
        if print_.impression == 1 and (print_.finger in probe_fingers or print_.dataset == "sd4")
    ]
    gallery = list(parallel_map(lambda print_: rf.extract(print_.read_image(), latent=False), references))
    fingers, threshold = np.array([print_.finger for print_ in references]), compute_hit_threshold(len(gallery))

    def search_variants(latent: Sample) -> dict[str, tuple[bool, bool]]:
        """Return, for each variant, whether the mate is at rank 1 and whether it is a hit."""
        outcomes, is_mate = {}, fingers == latent.finger
        for name, extract_probe in list_variants(latent).items():
            try:
                probe = extract_probe()
            except rf.NoRidgesError:
                outcomes[name] = False, False
                continue
            scores = np.array([rf.compare(probe, template).score for template in gallery])
            outcomes[name] = scores[is_mate].max() > scores[~is_mate].max(), scores[is_mate].max() >= threshold
        return outcomes

    results = list(parallel_map(search_variants, latents))
    rows = []
    for name in results[0]:
        columns = np.transpose([result[name] for result in results])
        rows.append([name, *(estimate_proportion(column, probe_fingers).format_percent() for column in columns)])
    print(format_markdown_table([f"{len(latents)} marks among {len(gallery)} prints", "Rank-1", "Hit"], rows))


if __name__ == "__main__":
    main()
