"""The cost of `ridgeflow evaluate verification --scores` beyond its extractions and comparisons. Needs Linux.

python -m benchmarks.evaluation_cost DIRECTORY

The command runs in this process on one thread, with a timer around each extraction and each row of comparisons, so both
sides of the ratio come from one run. The total includes the imports, the score file, the intervals and the plots.
"""

import argparse
import os
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from ridgeflow.cli.main import main as run_command
from ridgeflow.evaluation import Sample, runner, verification


def measure_evaluation(directory: str) -> None:
    seconds: Counter[str] = Counter()

    def add_timer(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_with_timer(*arguments: Any, **keywords: Any) -> Any:
            start = time.process_time()
            try:
                return function(*arguments, **keywords)
            finally:
                seconds[name] += time.process_time() - start

        return call_with_timer

    with (
        TemporaryDirectory() as output_directory,
        patch.dict(os.environ, RIDGEFLOW_THREADS="1"),
        patch.object(Sample, "read_print", add_timer("extraction", Sample.read_print)),
        patch.object(runner, "extract", add_timer("extraction", runner.extract)),
        patch.object(verification, "compare_all", add_timer("comparison", verification.compare_all)),
        redirect_stdout(sys.stderr),
        suppress(SystemExit),
    ):
        scores_path = f"{output_directory}/scores.csv"
        run_command(["evaluate", "verification", directory, "--scores", scores_path, "-o", output_directory])
    if not seconds["comparison"]:
        sys.exit("nothing was compared")
    total, megabytes = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(*(f"{name} {value:.1f} s" for name, value in seconds.items()), f"total {total:.1f} s of CPU", sep="; ")
    print(f"{total / sum(seconds.values()):.2f} times extraction and comparison alone (target: at most 1.3)")
    print(f"peak memory {megabytes:.0f} MB (target: below 2,000 MB at 2,000 by 2,000 prints)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", help="a set of images or templates")
    measure_evaluation(parser.parse_args().directory)
