"""Mated and impostor comparisons between calibration samples, with the matcher's features for each."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ridgeflow.evaluation.impostor_sampling import ImpostorSampler
from ridgeflow.matching.compare import is_canonical_order
from ridgeflow.matching.matcher import get_normalization_covariates, match_batch, select_mode
from ridgeflow.matching.prepared_template import PreparedTemplate, prepare_template
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.training.data.calibration_samples import CalibrationSample, SampleKind
from ridgeflow.training.data.prints import TrainingPrint, list_finger_names
from ridgeflow.types.arrays import Array, Floats, Mask
from ridgeflow.types.match_features import ComparisonMode, Feature

_MAX_MATES = 6  # of one probe
_MIN_CERTAIN_COUNT = 3  # impostors of a probe that are always compared
_MAX_BALANCED_PAIRS = 200_000  # a larger set of pairs gets no more influence on a fit than one of this size
_PERSON_PATTERN = re.compile(r"(.+-\d+)_\d+")  # a finger named like "minex-012_03": person 12, finger 3
_SHARED_PERSONS_PREFIX = "fvc"  # public datasets that hold the same fingers under different names


class PairSet(NamedTuple):
    """One kind of pair.

    Attributes
    ----------
    same_dataset : bool or None
        Whether the two prints are from one sensor or from two; None allows both.
    certain_fraction : float
        As in `ImpostorSampler.sample_references`.
    is_sparse_only : bool
        Whether densely matched prints are left out. They cost about ten times as much.
    """

    name: str
    probe_kind: SampleKind
    reference_kinds: tuple[SampleKind, ...]
    same_dataset: bool | None
    certain_fraction: float
    is_sparse_only: bool = False


PAIR_SETS = (
    PairSet("prints of one sensor", "print", ("print", "reference"), True, 0.04),
    PairSet("prints of two sensors", "print", ("print", "reference", "low resolution"), False, 0.001),
    PairSet("low-resolution prints", "low resolution", ("low resolution",), None, 0.002),
    PairSet("low resolution and whole", "low resolution", ("reference",), None, 0.001),
    PairSet("degraded and whole", "degraded", ("print",), None, 0.02),
    PairSet("two crops", "crop", ("crop",), True, 0.03),
    PairSet("crop and whole", "crop", ("print",), True, 0.02),
    PairSet("crop and other sensor", "crop", ("print", "reference", "low resolution"), False, 0.001, True),
    PairSet("degraded and reference", "degraded", ("reference", "low resolution"), None, 0.001, True),
    PairSet("photograph and reference", "photograph", ("reference", "low resolution"), None, 0.001, True),
    PairSet("photograph and whole", "photograph", ("print",), None, 0.01),
    PairSet("two photographs", "photograph", ("photograph",), None, 0.03),
    PairSet("latent and whole", "latent", ("print",), None, 0.02),
    PairSet("two latents", "latent", ("latent",), None, 0.02),
    PairSet("real latent and whole", "real latent", ("print", "reference"), None, 0.02),
    PairSet("minutiae of one sensor", "minutiae", ("minutiae", "print"), True, 0.02),
    PairSet("low-resolution minutiae", "low-resolution minutiae", ("low-resolution minutiae",), None, 0.001),
    PairSet("latent minutiae and whole", "latent minutiae", ("minutiae", "print"), None, 0.003),
    PairSet("cluster and whole", "cluster", ("minutiae", "print"), None, 0.003),
    PairSet("two clusters", "cluster", ("cluster",), None, 0.003),
    PairSet("two extractors", "outdated", ("print",), True, 0.015),
)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The comparisons of one mode. The first axis of each array is the comparison.

    Attributes
    ----------
    samples, fingers : ndarray of int, shape (comparisons, 2)
        The indices of the two samples, in canonical order, and labels of their fingers.
    pair_sets : ndarray of int
        Indices into `PAIR_SETS`.
    is_mated, is_same_person : ndarray of bool
    weights : ndarray
        The number of pairs that each comparison stands for.
    features : ndarray, shape (comparisons, alignments, FEATURE_COUNT)
        As `match_batch` returns them.
    covariates : ndarray, shape (comparisons, covariates)
        Those of `get_normalization_covariates`.
    """

    samples: Array
    fingers: Array
    pair_sets: Array
    is_mated: Mask
    is_same_person: Mask
    weights: Floats
    features: Floats
    covariates: Floats

    def select_rows(self, rows: Array) -> Comparisons:
        return Comparisons(*(getattr(self, field.name)[rows] for field in fields(self)))

    def compute_balanced_weights(self) -> Array:
        """Return `weights`, lowered for the impostors of a very large pair set so that it does not dominate a fit."""
        totals = np.bincount(self.pair_sets, self.weights * ~self.is_mated)
        return np.where(self.is_mated, 1, self.weights / np.maximum(totals / _MAX_BALANCED_PAIRS, 1)[self.pair_sets])


class _SampleLabels(NamedTuple):
    """Integer labels, each of shape (samples,)."""

    origin: Array
    finger: Array
    person: Array
    dataset: Array
    is_mirrored: Mask
    may_share_fingers: Mask


def run_comparisons(samples: Sequence[CalibrationSample], seed: int) -> dict[ComparisonMode, Comparisons]:
    """Compare mates and an importance sample of impostors for each of `PAIR_SETS`, in the mode that a search uses."""
    labels, kinds = _label_samples(samples), np.array([sample.kind for sample in samples])
    sampler = ImpostorSampler([sample.template for sample in samples])

    def compare_probe(task: tuple[int, int, Array]) -> dict[ComparisonMode, Comparisons]:
        set_index, probe, references = task
        pair_set, rng = PAIR_SETS[set_index], np.random.default_rng([seed, set_index, probe])
        # A pair of one kind is taken in one order only, since the other gives the same score.
        is_symmetric = kinds[references] == pair_set.probe_kind
        references = references[~is_symmetric | (labels.origin[references] > labels.origin[probe])]
        mates, siblings, impostors = _classify_references(labels, probe, references, pair_set.same_dataset)
        fraction = max(pair_set.certain_fraction, _MIN_CERTAIN_COUNT / max(len(impostors), 1))
        impostors, weights = sampler.sample_references(rng, samples[probe].template, impostors, fraction)
        others = np.r_[rng.permutation(mates)[:_MAX_MATES], siblings, impostors]
        weights = np.r_[np.ones(len(others) - len(weights)), weights]
        return _compare_references(samples, labels, set_index, probe, others, weights)

    is_sparse = np.array([sample.template.matching_mode == "sparse" for sample in samples])
    is_probe = ~labels.is_mirrored | (kinds == "real latent")
    tasks = (
        (set_index, int(probe), references)
        for set_index, pair_set in enumerate(PAIR_SETS)
        for is_eligible in [is_sparse | (not pair_set.is_sparse_only)]
        for references in [np.flatnonzero(np.isin(kinds, pair_set.reference_kinds) & is_eligible)]
        for probe in np.flatnonzero((kinds == pair_set.probe_kind) & is_probe & is_eligible)
    )
    parts = defaultdict(list)
    for result in parallel_map(compare_probe, tasks):
        for mode, part in result.items():
            parts[mode].append(part)
    return {
        mode: Comparisons(*(np.concatenate([getattr(part, f.name) for part in rows]) for f in fields(Comparisons)))
        for mode, rows in parts.items()
    }


def prepare_pair(
    samples: Sequence[CalibrationSample], pair: Sequence[int]
) -> tuple[PreparedTemplate, PreparedTemplate]:
    """Return the prepared templates of a row of `Comparisons.samples`."""
    return prepare_template(samples[pair[0]].template), prepare_template(samples[pair[1]].template)


def _label_samples(samples: Sequence[CalibrationSample]) -> _SampleLabels:
    origins = [sample.origin for sample in samples]
    names = [(origin.digest, origin.finger, _get_person(origin), origin.dataset) for origin in origins]
    origin, finger, person, dataset = (np.unique(column, return_inverse=True)[1] for column in zip(*names, strict=True))
    may_share_fingers = np.array([origin.dataset.startswith(_SHARED_PERSONS_PREFIX) for origin in origins])
    is_mirrored = np.array([sample.is_mirrored for sample in samples])
    return _SampleLabels(origin, finger, person, dataset, is_mirrored, may_share_fingers)


def _get_person(print_: TrainingPrint) -> str:
    """Of the names of a finger that two datasets share, only one may give the person."""
    matches = map(_PERSON_PATTERN.fullmatch, list_finger_names(print_.finger))
    return next((match[1] for match in matches if match), print_.finger)


def _classify_references(
    labels: _SampleLabels, probe: int, references: Array, same_dataset: bool | None
) -> tuple[Array, Array, Array]:
    """Return the mates, the other fingers of the probe's person, and the unrelated fingers among `references`.

    A left hand resembles the mirrored right one, so mirror images count among the other fingers of the person. That of
    the probe's own finger is left out.
    """
    origin, finger, person, dataset, mirroring = (values[references] == values[probe] for values in labels[:5])
    is_allowed = dataset | ~(labels.may_share_fingers[references] & labels.may_share_fingers[probe])
    if same_dataset is not None:
        is_allowed &= dataset == same_dataset
    is_allowed &= ~origin
    return (
        references[is_allowed & finger & mirroring],
        references[is_allowed & person & ~finger],
        references[is_allowed & ~person],
    )


def _compare_references(
    samples: Sequence[CalibrationSample],
    labels: _SampleLabels,
    set_index: int,
    probe: int,
    references: Array,
    weights: Array,
) -> dict[ComparisonMode, Comparisons]:
    """A pair without any alignment is left out: its score is 0."""
    batches = defaultdict(list)
    for reference, weight in zip(references.tolist(), weights.tolist(), strict=True):
        is_swapped = is_canonical_order(samples[reference].template, samples[probe].template)
        pair = (reference, probe) if is_swapped else (probe, reference)
        prepared = prepare_pair(samples, pair)
        batches[select_mode(*prepared)].append((pair, prepared, weight))
    results = {}
    for mode, rows in batches.items():
        pairs, batch, batch_weights = zip(*rows, strict=True)
        indices, features = np.array(pairs), match_batch(batch, mode)[2]
        fingers, persons = labels.finger[indices], labels.person[indices]
        results[mode] = Comparisons(
            indices,
            fingers,
            np.full(len(rows), set_index),
            fingers[:, 0] == fingers[:, 1],
            persons[:, 0] == persons[:, 1],
            np.array(batch_weights),
            features,
            np.array([get_normalization_covariates(*prepared) for prepared in batch], np.float32),
        ).select_rows(features[:, 0, Feature.SUPPORT] > 0)
    return results
