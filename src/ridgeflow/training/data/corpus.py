"""All the data of one training run. Each part is computed on first use and cached in the work directory."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import ridgeflow
from ridgeflow.runtime.model_bundle import RIDGE_MAP_NETWORKS, get_model_path
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.training.data.labels import LabelledDataset, LabelledPrint, load_labelled_prints
from ridgeflow.training.data.prints import TrainingPrint, list_prints
from ridgeflow.training.data.samples import ExtractedSample, load_samples
from ridgeflow.training.data.teacher import label_prints
from ridgeflow.training.storage import hash_files, hash_values
from ridgeflow.types.errors import InputError, RidgeflowError

MAX_IMPRESSION = 5  # further impressions of a finger cost time and add little


class Corpus:
    """The prints under `prints_directory`, with their labels and extracted samples.

    Attributes
    ----------
    prints : list of TrainingPrint
        Those that can be read.
    failures : list of RidgeflowError
        One for each print that cannot.
    digest : str
        A cache key for the prints' pixels and index entries.
    """

    def __init__(self, prints_directory: Path, work_directory: Path, report: Callable[[str], None]) -> None:
        self._work_directory, self._report = work_directory, report
        listed = [print_ for print_ in list_prints(prints_directory) if print_.impression <= MAX_IMPRESSION]
        errors = list(parallel_map(_find_read_error, listed))
        self.failures = [error for error in errors if error]
        self.prints = [print_ for print_, error in zip(listed, errors, strict=True) if not error]
        if self.failures and not self.prints:
            raise self.failures[0]
        finger_count = len({print_.finger for print_ in self.prints if not print_.is_held_out})
        if finger_count < 2:
            raise InputError(
                f"{prints_directory}: training needs at least 2 fingers beside those held out, got {finger_count}"
            )
        self.digest = hash_values(*((p.digest, p.dataset, p.finger, p.impression, p.pattern) for p in self.prints))

    @cached_property
    def labelled_prints(self) -> list[LabelledPrint]:
        """The scans and the real latents that have enough foreground."""
        paths = label_prints(self.prints, self._work_directory, self._report)
        return load_labelled_prints(dict(zip(self.prints, paths, strict=True)))

    def load_samples(self, include_held_out: bool = False) -> list[ExtractedSample]:
        """Return what the flow and ridge networks of the active bundle extract from the prints.

        Raises
        ------
        InputError
            If they extract nothing.
        """
        sources = *map(get_model_path, RIDGE_MAP_NETWORKS), *sorted(Path(__file__).parent.glob("*.py"))
        directory = self._work_directory / "samples" / hash_values(ridgeflow.__version__, hash_files(*sources))
        prints = [item for item in self.labelled_prints if include_held_out or not item.origin.is_held_out]
        samples = load_samples(prints, LabelledDataset(self.labelled_prints), directory)
        if not any(sample.kind == "print" for sample in samples):
            raise InputError(
                "the flow and ridge networks find no minutiae in any print; "
                "train them for more --steps, or fine-tune with --start shipped"
            )
        return samples


def _find_read_error(print_: TrainingPrint) -> RidgeflowError | None:
    try:
        _ = print_.digest
    except RidgeflowError as error:
        return error
    return None
