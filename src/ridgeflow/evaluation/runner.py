"""What the protocols share: parallel execution, a template cache, and the failures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.flow_metrics import GROUND_TRUTH_BLOCK_SIZE
from ridgeflow.evaluation.system import System, extract_with_system, list_extraction_stages
from ridgeflow.evaluation.template_cache import TemplateCache
from ridgeflow.extraction.template_builder import extract
from ridgeflow.flow.dictionary import Dictionary
from ridgeflow.flow.estimators import resolve_flow_method
from ridgeflow.formats.files import PathLike
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.types.errors import InputError, RidgeflowError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.flow_methods import DICTIONARY_METHODS
from ridgeflow.types.template import Template

T = TypeVar("T")
R = TypeVar("R")

ProgressCallback = Callable[[Iterable[Any], str, int], Iterable[Any]]  # results, label, count

GROUND_TRUTH_FLOW = "given"  # in place of a flow method: the dataset's own flow


class EvaluationRunner:
    """Runs the work of an evaluation on every core, and extracts each print once.

    Attributes
    ----------
    failures : dict
        One error for each distinct message.
    dictionary : Dictionary, optional
        Replaces the bundle's in the dictionary method.
    """

    def __init__(
        self,
        progress: ProgressCallback | None = None,
        dictionary: Dictionary | None = None,
        cache_directory: PathLike | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.failures: dict[str, RidgeflowError] = {}
        self._progress = progress
        self._templates: dict[tuple[Sample, str, System | None], Any] = {}
        self._disk_cache = None if cache_directory is None else TemplateCache(cache_directory)

    def map(self, label: str, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Return `function` of each of `items`, reporting progress under `label`."""
        results = parallel_map(function, items)
        return list(self._progress(results, label, len(items)) if self._progress and items else results)

    def try_map(self, label: str, function: Callable[[T], R], items: Sequence[T]) -> list[R | None]:
        """Like `map`, with None and an entry in `failures` for each item that raises a `RidgeflowError`."""

        def call_and_record(item: T) -> R | None:
            try:
                return function(item)
            except RidgeflowError as error:
                self.record_failure(error)
                return None

        return self.map(label, call_and_record, items)

    def record_failure(self, error: RidgeflowError) -> None:
        """Add `error` to `failures`."""
        self.failures.setdefault(str(error), error.with_traceback(None))

    def extract_templates(
        self, samples: Sequence[Sample], use_masks: bool = True, method: str = "auto"
    ) -> list[Template | None]:
        """Return each sample's template at default settings, or None if extraction fails.

        `method` is a flow method, or `GROUND_TRUTH_FLOW`. `use_masks` says whether the dataset's masks are given.
        """
        method = method if method == GROUND_TRUTH_FLOW else resolve_flow_method(method)
        return self._extract_all(samples, use_masks, method, None)

    def extract_with_system(self, samples: Sequence[Sample], system: System, use_masks: bool = True) -> list[Any]:
        """Return each sample's template as `system` extracts it, or None if that fails."""
        return self._extract_all(samples, use_masks, system.method, system if list_extraction_stages(system) else None)

    def _extract_all(self, samples: Sequence[Sample], use_masks: bool, method: str, system: System | None) -> list[Any]:
        """`system` is None unless it replaces a stage of the extraction."""
        unused_files = {} if use_masks else {"mask": None, "other_mask": None}
        unused_files |= {} if method == GROUND_TRUTH_FLOW else {"flow": None}
        keys = [(replace(sample, **unused_files), method, system) for sample in samples]  # type: ignore[arg-type]
        missing_keys = [key for key in dict.fromkeys(keys) if key not in self._templates]
        label = f"Extracting ({system.name if system else f'{method} flow'})"
        templates = self.try_map(label, lambda key: self._load_or_extract(*key), missing_keys)
        self._templates.update(zip(missing_keys, templates, strict=True))
        return [self._templates[key] for key in keys]

    def _load_or_extract(self, sample: Sample, method: str, system: System | None) -> Any:
        extract_template = partial(self._extract, sample, method, system)
        # Neither a function without a version nor a user's dictionary has an identity that outlives the process.
        if self._disk_cache is None or self.dictionary is not None or (system and system.version is None):
            return extract_template()
        identity = system and (system.name, system.version, list_extraction_stages(system))
        return self._disk_cache.load_or_extract(sample, (method, identity), extract_template)

    def _extract(self, sample: Sample, method: str, system: System | None) -> Any:
        image = sample.read_print()
        if isinstance(image, Template):
            if system or method != "auto":
                raise InputError(f"{sample.path}: a template, but a flow method or an extraction stage needs an image")
            return image
        mask, other_mask = sample.read_masks()
        if system:
            return extract_with_system(system, image, mask, other_mask)
        if method == GROUND_TRUTH_FLOW:
            degrees = sample.read_true_flow(image)
            flow = FlowField.from_angles(np.where(degrees >= 0, np.radians(degrees), np.nan), GROUND_TRUTH_BLOCK_SIZE)
            return extract(image, None, mask, other_mask, flow)
        dictionary = self.dictionary if method in DICTIONARY_METHODS else None
        return extract(image, None, mask, other_mask, method=method, dictionary=dictionary)
