"""`ridgeflow dictionary`."""

from pathlib import Path
from typing import Annotated

import typer

from ridgeflow.cli.console import (
    FailureReporter,
    format_count,
    print_diagnostic,
    print_result,
    print_warning,
    track_progress,
)
from ridgeflow.cli.options import Dpi, Method
from ridgeflow.cli.outputs import backup_existing_file, check_output_file, check_output_is_not_input
from ridgeflow.types.errors import NoRidgesError, RidgeflowError

MAX_PRINTS = 500  # ten times the count in Feng 2013, which reports no gain beyond 10 prints

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Dictionaries of ridge flow for marks.")


@app.command("build")
def build_dictionary_file(
    image_paths: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Files, directories or CSV lists.")],
    output_path: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The dictionary to write.")],
    patch_size: Annotated[
        list[int] | None,
        typer.Option(metavar="BLOCKS", help="A patch's side in blocks of 16 pixels; repeat it for several sizes."),
    ] = None,
    method: Method = "network",
    dpi: Dpi = None,
) -> None:
    """Build a dictionary from good, upright prints.

    About 50 rolled prints of all five pattern classes are enough. Pass the file to --dictionary.
    """
    from ridgeflow.extraction.flow_estimation import estimate_flow
    from ridgeflow.flow.dictionary.build import DEFAULT_PATCH_SIZES, build_dictionary
    from ridgeflow.flow.dictionary.words import PATCH_SIZES
    from ridgeflow.flow.network import predict_crop_flow
    from ridgeflow.formats.images import read_image
    from ridgeflow.formats.lists import Entry, list_files
    from ridgeflow.preprocessing.resampling import crop_and_resample
    from ridgeflow.runtime.thread_pool import parallel_map
    from ridgeflow.types.flow_field import FlowField
    from ridgeflow.types.image import FingerImage

    if any(size not in PATCH_SIZES for size in patch_size or ()):
        raise typer.BadParameter(f"--patch-size must be between {PATCH_SIZES[0]} and {PATCH_SIZES[-1]}")
    check_output_file(output_path)
    listing = list_files(image_paths)
    print_warning(*listing.column_summaries)
    if len(listing.entries) > MAX_PRINTS:
        raise typer.BadParameter(f"{len(listing.entries):,} prints are more than the limit of {MAX_PRINTS}")
    check_output_is_not_input(output_path, [*image_paths, *(entry.path for entry in listing.entries)])

    def estimate_entry_flow(entry: Entry) -> FlowField | RidgeflowError:
        try:
            pixels = crop_and_resample(read_image(entry.path, dpi or entry.dpi), predict_crop_flow).crop.pixels
            flow = estimate_flow(FingerImage(pixels), method)
        except RidgeflowError as error:
            return error
        return flow if flow.region.any() else NoRidgesError(f"{entry.path}: no usable ridges were found")

    with FailureReporter() as report_failure:
        outcomes = list(
            track_progress(
                parallel_map(estimate_entry_flow, listing.entries), "Estimating ridge flow", len(listing.entries)
            )
        )
        report_failure(*listing.errors, *(item for item in outcomes if isinstance(item, RidgeflowError)))
        flows = [item for item in outcomes if isinstance(item, FlowField)]
        if flows:
            print_diagnostic(f"Choosing patches from {format_count(len(flows), 'print')}")
            dictionary = build_dictionary(flows, patch_size or DEFAULT_PATCH_SIZES)
            with backup_existing_file(output_path):
                dictionary.save(output_path)
            for size in dictionary.sizes:
                print_result(f"{size} x {size} blocks: {len(dictionary.words[size].counts):,} patches")
            print_diagnostic(f"Wrote {output_path}")
