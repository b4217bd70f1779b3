"""The data, options and output that the accuracy and speed benchmarks share."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ridgeflow.evaluation.datasets import Dataset, Sample, read_dataset
from ridgeflow.evaluation.markdown import format_markdown_table
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.types.errors import RidgeflowError


class ResultRow(NamedTuple):
    figure: str
    measured: str
    target: str = ""
    met: bool | None = None


class BenchmarkData:
    """The sets of one `part` of the prints. One `runner` serves all sections, so each print is extracted once."""

    def __init__(self, directory: Path, part: str) -> None:
        self.directory, self.part = directory, part
        self.runner = EvaluationRunner(_print_progress)

    def read_dataset(self, name: str, part: str | None = None) -> Dataset:
        return _read_cached(self.directory / "prints" / (part or self.part) / name)

    def read_fvc_datasets(self) -> list[Dataset]:
        return [_read_cached(path) for path in sorted((self.directory / "prints" / self.part).glob("fvc*"))]

    def list_rolled_references(self) -> list[Sample]:
        """The first impressions of the measured and the training `sd4`, against which latents are searched."""
        return list(
            dict.fromkeys([*self.read_dataset("sd4").references, *self.read_dataset("sd4", "train").references])
        )


Section = Callable[[BenchmarkData], Iterable[ResultRow]]

_read_cached = cache(read_dataset)


def _print_progress(results: Iterable[Any], label: str, count: int) -> Iterator[Any]:
    print(f"{label}: {count}", file=sys.stderr)
    yield from results


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    """Create a parser with the options `--data` and `--part`, the arguments of `BenchmarkData`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    default = os.environ.get("RIDGEFLOW_DATA", Path(__file__).parents[2] / "shared")
    parser.add_argument("--data", type=Path, default=default, help="holds prints/ and formats/; or RIDGEFLOW_DATA")
    parser.add_argument("--part", default="test", help="the directory under prints/ to measure on (default: test)")
    return parser


def run_sections(description: str | None, sections: Mapping[str, Section]) -> None:
    """Print a table for each section that the command line names. The exit status is 1 if one could not be run."""
    parser = create_argument_parser(description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"by default all: {', '.join(sections)}")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    data, is_complete = BenchmarkData(args.data, args.part), True
    for name in args.sections or sections:
        print(f"### {name}\n\n{sections[name].__doc__}\n")
        try:
            rows = [(*row[:3], {None: "", True: "yes", False: "NO"}[row.met]) for row in sections[name](data)]
        except (RidgeflowError, ImportError) as error:
            print(f"Not run: {error}\n", flush=True)
            is_complete = False
        else:
            print(format_markdown_table(("Figure", "Measured", "Target", "Met"), rows), end="\n\n", flush=True)
    for failure in data.runner.failures:
        print(f"Counted as a miss: {failure}", file=sys.stderr)
    sys.exit(0 if is_complete else 1)
