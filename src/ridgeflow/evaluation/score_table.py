"""The raw scores of one system on one dataset."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.evaluation.identification_metrics import IdentificationResults, SearchOutcome
from ridgeflow.evaluation.verification_metrics import FAILED_SCORE, PairScores, compute_fvc_eer
from ridgeflow.formats.subjects import derive_subject
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import InputError

MAX_PAIRS = 20_000_000  # bounds the memory; all of NIST SD4 has 4 million


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """The raw scores of one system on one dataset.

    Attributes
    ----------
    names, fingers : sequence of str
        Of each print. Prints with the same finger are mates.
    probes, references : ndarray of int, shape (n,)
        Each pair's indices into `names`.
    scores : ndarray of float, shape (n,)
        Higher is more similar. Minus infinity marks a pair that could not be compared.
    system, dataset : str
        Their names.
    protocol : str
        With "fvc", failures and the EER follow FVC's rules.
    log10_ratios : ndarray of float, shape (n,), or None
        The likelihood ratios of Ridgeflow's matcher.
    """

    names: Sequence[str] = field(repr=False)
    fingers: Sequence[str] = field(repr=False)
    probes: Array = field(repr=False)
    references: Array = field(repr=False)
    scores: Array = field(repr=False)
    _: KW_ONLY
    system: str = ""
    dataset: str = ""
    protocol: str = ""
    log10_ratios: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if np.isposinf(self.scores).any():
            raise InputError(f"{self._label}: a score is infinite; scores must be finite, or NaN for a failure")
        object.__setattr__(self, "scores", np.where(np.isnan(self.scores), FAILED_SCORE, self.scores))

    @classmethod
    def from_matrix(
        cls, matrix: ArrayLike, probe_fingers: Sequence[object], reference_fingers: Sequence[object], system: str = ""
    ) -> ScoreTable:
        """Build a table from similarities indexed `[probe, reference]`, with NaN for a failure.

        Parameters
        ----------
        matrix : array_like of float
        probe_fingers, reference_fingers : sequence
            The label of each row and of each column. Equal labels are mates.
        system : str
        """
        shape = len(probe_fingers), len(reference_fingers)
        requirement = f"matrix must hold numbers and have the shape {shape} of the labels"
        try:
            scores = np.asarray(matrix, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(requirement) from error
        if scores.shape != shape:
            raise InputError(f"{requirement}, got {scores.shape}")
        names = [f"{side} {index}" for side, count in zip(("probe", "reference"), shape) for index in range(count)]  # noqa: B905
        rows, columns = np.indices(shape, np.int32).reshape(2, -1)
        fingers = [str(finger) for finger in (*probe_fingers, *reference_fingers)]
        return cls(names, fingers, rows, columns + shape[0], scores.ravel(), system=system)

    @property
    def is_mated(self) -> Array:
        """For each pair, whether its prints are of one finger."""
        return np.asarray(self._finger_indices[self.probes] == self._finger_indices[self.references])

    @property
    def _label(self) -> str:
        return self.dataset or self.system or "the scores"

    @cached_property
    def _finger_indices(self) -> Array:
        return np.unique(self.fingers, return_inverse=True)[1].astype(np.int32)


def build_pair_scores(table: ScoreTable) -> PairScores:
    """Split `table` into mated and impostor scores, by the rules of its protocol."""
    scores, is_fvc, is_mated = table.scores, table.protocol == "fvc", table.is_mated
    is_failed = scores == FAILED_SCORE
    if not is_mated.any() or (is_mated | is_failed).all():
        raise InputError(f"{table._label}: needs a mated pair, and an impostor pair that could be compared")
    if is_fvc:  # a failure is FVC's "ghost" template, which scores 0 with every print
        scores = np.where(is_failed, scores.min(where=~is_failed, initial=0), scores)
    fingers, compute_eer = table._finger_indices, compute_fvc_eer if is_fvc else None
    return PairScores(
        scores, fingers[table.probes], fingers[table.references], table.log10_ratios, compute_eer=compute_eer
    )


def is_complete_matrix(table: ScoreTable) -> bool:
    """Return whether every probe of `table` is compared with every reference, which ranks require."""
    probe_count, reference_count = (np.count_nonzero(np.bincount(side)) for side in (table.probes, table.references))
    return bool(probe_count * reference_count == len(table.scores))


def rank_mates(table: ScoreTable, top: int) -> IdentificationResults:
    """Search each probe among the references. A finger is one candidate, with the best score of its references."""
    if not is_complete_matrix(table):
        raise InputError(f"{table._label}: ranks need every probe against every reference, as in protocol 'references'")
    fingers = table._finger_indices
    probes, rows = np.unique(table.probes, return_inverse=True)
    enrolled, columns = np.unique(fingers[table.references], return_inverse=True)
    matrix = np.full((len(probes), len(enrolled)), FAILED_SCORE)
    np.maximum.at(matrix, (rows, columns), table.scores)
    outcomes = []
    for probe, row in zip(probes, matrix, strict=True):
        is_mate = enrolled == fingers[probe]
        score, impostors = row[is_mate].max(initial=FAILED_SCORE), row[~is_mate]
        outcome = SearchOutcome(table.fingers[probe], bool(is_mate.any()), bool(row.max() > FAILED_SCORE))
        rank = 1 + int(np.count_nonzero(impostors >= score)) if score > FAILED_SCORE else np.inf
        outcomes.append(outcome._replace(rank=rank, score=score, impostor_score=impostors.max(initial=FAILED_SCORE)))
    results = IdentificationResults(outcomes, len(enrolled), top)
    if not results.mated:
        raise InputError(f"{table._label}: no probe has a mate among the references")
    return results


def align_prints(table: ScoreTable, baseline: ScoreTable) -> ScoreTable:
    """Return `table` with the print indices and finger labels of `baseline`, for a paired bootstrap.

    Prints are matched by name, without the extension and the directory that all of a table share.

    Raises
    ------
    InputError
        Unless both have the same prints, pairs, mates and failure rules.
    """
    problem = f"{table.system or 'the scores'} and {baseline.system or 'the baseline'} cannot be paired"
    if (table.protocol == "fvc") != (baseline.protocol == "fvc"):
        raise InputError(f"{problem}: only one has the protocol 'fvc'")
    has_same_names = set(table.names) == set(baseline.names)
    keys, baseline_keys = (side.names if has_same_names else _normalize_names(side.names) for side in (table, baseline))
    if unshared := set(keys) ^ set(baseline_keys):
        raise InputError(f"{problem}: only one has the print {min(unshared)!r}")
    index_by_key = {key: index for index, key in enumerate(baseline_keys)}
    indices = np.array([index_by_key[key] for key in keys], np.int32)
    probes, references = indices[table.probes], indices[table.references]
    aligned = replace(table, names=baseline.names, fingers=baseline.fingers, probes=probes, references=references)
    if not np.array_equal(_encode_pairs(aligned), _encode_pairs(baseline)):
        raise InputError(f"{problem}: their {len(table.scores):,} and {len(baseline.scores):,} pairs are not the same")
    if not np.array_equal(aligned.is_mated, table.is_mated):
        raise InputError(f"{problem}: they disagree on which pairs are mates")
    return aligned


def _normalize_names(names: Sequence[str]) -> list[str]:
    paths = [name.replace("\\", "/") for name in names]
    prefix_length = posixpath.commonprefix(paths).rfind("/") + 1
    return [derive_subject(path[prefix_length:]) for path in paths]


def _encode_pairs(table: ScoreTable) -> Array:
    """Return one integer for each pair, sorted, which does not depend on which print is the probe."""
    low, high = np.minimum(table.probes, table.references), np.maximum(table.probes, table.references)
    return np.sort(low.astype(np.int64) * len(table.names) + high)
