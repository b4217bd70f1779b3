"""Reproduce Table 2 of Feng 2013 on NIST SD27, beside the paper's values, and repeat it on simulated latents.

python -m benchmarks.feng2013 [DATASET...] [--data DIRECTORY] [--part test]

Prints the RMSD in degrees by grade, with masks given, and the published method's mean RMSD over each row's. The
intervals are 95% bootstraps over fingers, paired for the ratio. The last rows locate the error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.data import BenchmarkData, create_argument_parser
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.flow import FlowConfiguration, estimate_mean_by_grade, group_by_grade, measure_flow_errors
from ridgeflow.evaluation.intervals import Estimate, compute_percentile_interval, sample_bootstrap_weights
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.flow.blocks import DOUBLED_ANGLE_VECTORS, build_block_flow, select_mask_blocks
from ridgeflow.flow.dictionary import PUBLISHED_8, PUBLISHED_10, DictionarySettings
from ridgeflow.flow.dictionary.votes import compute_peak_votes
from ridgeflow.flow.fomfe import estimate_fomfe_flow
from ridgeflow.flow.stft import estimate_stft_flow
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage
from ridgeflow.types.masks import build_working_mask

PUBLISHED_METHOD = "dictionary-published"
PAPER_TABLE = {  # all, good, bad, ugly
    PUBLISHED_METHOD: (18.44, 14.40, 19.18, 21.88),
    "fomfe": (28.12, 22.83, 29.09, 32.63),
    "stft": (32.51, 27.27, 34.10, 36.36),
}


def estimate_initial_flow(pixels: Pixels, mask: Mask) -> FlowField:
    """Return each block's Fourier peak, which is the input of the published method (section 4.3)."""
    blocks = select_mask_blocks(pixels, mask)
    votes = compute_peak_votes(pixels, blocks, np.zeros_like(blocks), PUBLISHED_10.tolerance)
    return build_block_flow(votes @ DOUBLED_ANGLE_VECTORS, np.ones(blocks.shape), blocks)


def configure_function(name: str, estimate: Callable[[Pixels, Mask], FlowField]) -> FlowConfiguration:
    def estimate_in_image(image: FingerImage, mask: Array | None) -> FlowField:
        return estimate(image.get_working_pixels(), build_working_mask(mask, image)).rescale(1 / image.scale)

    return FlowConfiguration(name, "", function=estimate_in_image)


CONFIGURATIONS = (
    *(FlowConfiguration(method, method) for method in (*PAPER_TABLE, "dictionary")),
    configure_function("fomfe, order 4, undamped", partial(estimate_fomfe_flow, order=4, damping=1e-6)),
    configure_function("stft, smoothed over half a block", partial(estimate_stft_flow, smoothing=0.5)),
    FlowConfiguration("published, 8 x 8 blocks", PUBLISHED_METHOD, PUBLISHED_8),
    FlowConfiguration("published, overlap of a half", PUBLISHED_METHOD, replace(PUBLISHED_10, overlap=0.5)),
    FlowConfiguration("published, no context term", PUBLISHED_METHOD, replace(PUBLISHED_10, context=False)),
    FlowConfiguration("published, no diversity rule", PUBLISHED_METHOD, replace(PUBLISHED_10, diversity_rule=False)),
    FlowConfiguration("dictionary, surface not suppressed", "dictionary", DictionarySettings(suppress_surface=False)),
    configure_function("published, initial field alone", estimate_initial_flow),
)


def estimate_ratio(numerators: Floats, denominators: Floats, samples: Sequence[Sample]) -> Estimate:
    """Return the ratio of two means over `samples`, with a paired bootstrap over fingers."""
    fingers, indices = np.unique([sample.finger for sample in samples], return_inverse=True)
    weights = np.array(list(sample_bootstrap_weights(len(fingers))))[:, indices]
    return compute_percentile_interval(
        numerators.mean() / denominators.mean(), (weights @ numerators) / (weights @ denominators)
    )


def print_table(data: BenchmarkData, dataset_name: str) -> None:
    latents = data.read_dataset(dataset_name).samples
    errors = {one.name: measure_flow_errors(data.runner, latents, one) for one in CONFIGURATIONS}
    rows = []
    for name, values in errors.items():
        means = estimate_mean_by_grade(values, latents).values()
        ratio = estimate_ratio(errors[PUBLISHED_METHOD], values, latents)
        rows.append([name, *(mean.format_value() for mean in means), ratio.format_value(2)])
        if dataset_name == "sd27" and (paper_values := PAPER_TABLE.get(name)):
            paper_ratio = PAPER_TABLE[PUBLISHED_METHOD][0] / paper_values[0]
            rows.append(["  the paper", *(f"{value:.2f}" for value in (*paper_values, paper_ratio))])
    grades = (f"{grade} ({len(indices)})" for grade, indices in group_by_grade(latents).items())
    table = format_markdown_table(["Method", *grades, "Published over this"], rows)
    print(f"### {dataset_name}\n\n{table}\n", flush=True)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("datasets", nargs="*", metavar="DATASET", help="by default sd27 and latents")
    args = parser.parse_args()
    data = BenchmarkData(args.data, args.part)
    for name in args.datasets or ("sd27", "latents"):
        print_table(data, name)


if __name__ == "__main__":
    main()
