"""The public entry point: runs a `System` on a `Dataset`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ridgeflow.evaluation.datasets import Dataset
from ridgeflow.evaluation.flow import FlowConfiguration, estimate_mean_by_grade, measure_flow_errors
from ridgeflow.evaluation.intervals import Estimate
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.evaluation.score_table import ScoreTable
from ridgeflow.evaluation.system import System, estimate_system_flow
from ridgeflow.evaluation.verification import RIDGEFLOW, plan_pairs, score_pairs
from ridgeflow.formats.files import PathLike
from ridgeflow.runtime.diagnostics import emit_warning
from ridgeflow.types.errors import InputError, check_type


class Evaluator:
    """Runs systems on datasets, and caches their templates. It uses every core.

    Systems that replace only the matcher share Ridgeflow's templates. A failure counts as a miss, and is logged.

    Parameters
    ----------
    cache_directory : path-like, optional
        Also keeps templates on disk, by the content of their files and the versions of the models.
    """

    def __init__(self, cache_directory: PathLike | None = None) -> None:
        self._runner = EvaluationRunner(cache_directory=cache_directory)

    @property
    def failures(self) -> list[str]:
        """The message of each print that could not be read, extracted or compared."""
        return list(self._runner.failures)

    def extract_templates(self, dataset: Dataset, system: System | None = None, *, use_masks: bool = True) -> list[Any]:
        """Return each sample's template. It is None where extraction failed. The default system is Ridgeflow."""
        system = _resolve_system(dataset, system)
        with self._log_failures():
            return self._runner.extract_with_system(dataset.samples, system, use_masks)

    def compute_scores(
        self,
        dataset: Dataset,
        system: System | None = None,
        protocol: str = "auto",
        *,
        background: Dataset | None = None,
        use_masks: bool = True,
    ) -> ScoreTable:
        """Compare the pairs of `protocol`, and return a `ScoreTable`.

        Parameters
        ----------
        dataset : Dataset
        system : System, optional
            By default Ridgeflow.
        protocol : {"auto", "fvc", "all-pairs", "references"}
            As `--protocol` of the command line. Ranks need "references".
        background : Dataset, optional
            Its first impressions are further references.
        use_masks : bool
            Whether the dataset's masks are given to the system.
        """
        system = _resolve_system(dataset, system)
        check_type(background, Dataset | None, "background must be a Dataset, from read_dataset")
        plan = plan_pairs(dataset, background.references if background else (), protocol)
        with self._log_failures():
            templates = self._runner.extract_with_system(plan.samples, system, use_masks)
            return score_pairs(self._runner, plan, templates, system)

    def measure_flow(
        self, dataset: Dataset, system: System | None = None, baseline: System | None = None
    ) -> dict[str, Estimate]:
        """Return the flow's mean RMSD in degrees by grade or, with `baseline`, the paired difference.

        Parameters
        ----------
        dataset : Dataset
            Only its samples with a true flow count. Masks are given.
        system, baseline : System, optional
            Only their `flow` or `method` is used. The errors of `baseline` are subtracted.

        Returns
        -------
        dict of str to Estimate
            For "all" samples and, if there are several grades, for each.
        """
        systems = [_resolve_system(dataset, system), *([_resolve_system(dataset, baseline)] if baseline else [])]
        if not (samples := [sample for sample in dataset.samples if sample.flow]):
            raise InputError(f"{dataset.name}: needs an index with a column named 'flow'")
        with self._log_failures():
            errors, *subtracted = (measure_flow_errors(self._runner, samples, _configure_flow(one)) for one in systems)
        return estimate_mean_by_grade(errors - sum(subtracted), samples)

    @contextmanager
    def _log_failures(self) -> Iterator[None]:
        known_count = len(self._runner.failures)
        yield
        for message in self.failures[known_count:]:
            emit_warning(f"{message}; counted as a miss")


def _resolve_system(dataset: Dataset, system: System | None) -> System:
    check_type(dataset, Dataset, "dataset must be a Dataset, from read_dataset")
    check_type(system, System | None, "system must be a System, such as System('name', flow=function)")
    return system or RIDGEFLOW


def _configure_flow(system: System) -> FlowConfiguration:
    if system.extractor is not None:
        raise InputError(f"{system.name}: has no ridge flow to measure, since extractor replaces the whole extraction")
    function = None if system.flow is None else partial(estimate_system_flow, system)
    return FlowConfiguration(system.name, system.method, function=function)
