"""Extracted templates on disk, addressed by everything that determines them."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ridgeflow import __version__
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.formats.files import PathLike, read_bytes, to_path, write_private_file
from ridgeflow.runtime.model_bundle import get_bundle
from ridgeflow.types.errors import FormatError, RidgeflowError
from ridgeflow.types.template import Template

_SUFFIX = ".cache"  # no extension of a print, so that a cache inside a dataset is not read as a part of it


class TemplateCache:
    """A directory of templates, readable by its owner alone. Processes may share it, and it may be deleted."""

    def __init__(self, directory: PathLike) -> None:
        self._directory = to_path(directory)
        try:
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise FormatError(f"{directory}: cannot be a cache directory: {str(error.strerror).lower()}") from error

    def load_or_extract(self, sample: Sample, settings: object, extract_template: Callable[[], Any]) -> Any:
        """Return the stored template of `sample` for `settings`, or call `extract_template` and store a `Template`."""
        path = self._get_path(sample, settings)
        with suppress(RidgeflowError):  # a missing or corrupt entry is replaced
            return Template.from_bytes(read_bytes(path))
        template = extract_template()
        if isinstance(template, Template):
            with suppress(FormatError):  # a full or read-only cache must not count as a failure to extract
                write_private_file(path, template.to_bytes())
        return template

    def _get_path(self, sample: Sample, settings: object) -> Path:
        files = sample.path, sample.mask, sample.other_mask, sample.flow
        hashes = [path and hashlib.sha256(read_bytes(path)).hexdigest() for path in files]
        versions = __version__, get_bundle().digest, get_extractor_version(), DEFAULT_PARAMETERS
        key = repr((hashes, sample.dpi, settings, versions))
        return self._directory / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)
