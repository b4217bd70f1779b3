"""One-to-one comparison with a calibrated score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgeflow.matching.batch_scoring import score_batch
from ridgeflow.matching.dependent_evidence import EvidenceMask, find_dependent_evidence, remove_evidence
from ridgeflow.matching.matcher import select_mode
from ridgeflow.matching.parameters import PARAMETERS
from ridgeflow.matching.prepared_template import PreparedTemplate, prepare_template
from ridgeflow.matching.rescaling import is_stretched_relative_to, rescale_towards
from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.scoring.thresholds import compute_match_threshold
from ridgeflow.types.arrays import Array
from ridgeflow.types.drawable import Drawable
from ridgeflow.types.errors import InputError
from ridgeflow.types.match_features import ComparisonMode
from ridgeflow.types.minutiae import Minutia, Minutiae
from ridgeflow.types.template import Template


class MinutiaPair(NamedTuple):
    """One minutia as each print shows it, in the pixels of that print's image."""

    probe: Minutia
    reference: Minutia


@dataclass(frozen=True, eq=False)
class Match(Drawable):
    """The result of a comparison.

    Attributes
    ----------
    score : float
        -10 log10 of the false match rate.
    measured_limit : float
        The highest score that the calibration has measured for this kind of pair.
    paired_fraction : float
        The fraction of the minutiae in the overlap that are paired, weighted by reliability.
    is_final : bool
        False only for an intermediate result of a search, which has yet to be reranked.
    """

    score: float
    measured_limit: float = field(repr=False)
    paired_fraction: float = field(repr=False)
    is_final: bool = field(repr=False)
    _mates: Array = field(repr=False)  # for each minutia of the canonically first print, an index in the other or -1
    _is_swapped: bool = field(repr=False)
    _probe: Minutiae = field(repr=False)
    _reference: Minutiae = field(repr=False)

    @property
    def extrapolated(self) -> bool:
        """Whether the score lies beyond the range in which the false match rate was measured."""
        return self.score > self.measured_limit

    @property
    def hit(self) -> bool:
        """Whether the score reaches 40, which one unrelated pair in 10,000 does."""
        return bool(self.score >= compute_match_threshold())

    @property
    def minutiae(self) -> tuple[Minutiae, Minutiae]:
        """All minutiae of the probe and of the reference."""
        return self._probe, self._reference

    @cached_property
    def indices(self) -> Array:
        """The pairs as an (n, 2) array of indices into the probe's and the reference's minutiae."""
        paired = np.flatnonzero(self._mates >= 0)
        return np.column_stack([paired, self._mates[paired]])[:, :: -1 if self._is_swapped else 1]

    @cached_property
    def pairs(self) -> list[MinutiaPair]:
        """The paired minutiae."""
        return [MinutiaPair(self._probe[i], self._reference[j]) for i, j in self.indices.tolist()]


def compare(probe: Template, reference: Template) -> Match:
    """Compare two templates. Their order does not change the score.

    Parameters
    ----------
    probe, reference : Template

    Returns
    -------
    Match
        The calibrated score and the paired minutiae.

    Raises
    ------
    InputError
        If an argument is not a `Template`.
    """
    return compare_all(probe, [reference])[0]


def compare_all(
    probe: Template, references: Sequence[Template], rerank: bool = True, guard: bool = True
) -> list[Match]:
    """Return exactly what `compare` returns for each of `references`, at a lower cost, on the calling thread.

    Without `rerank`, a match that needs the reranker has its first-stage score, and `is_final` is False. Without
    `guard`, dependent evidence is not removed, so each score is an upper bound.
    """
    if not all(isinstance(template, Template) for template in (probe, *references)):
        raise InputError("compare takes two templates: call extract on an image first")
    comparisons = [(probe, reference) for reference in references]
    retries = {index: rescaled for index, pair in enumerate(comparisons) if (rescaled := _rescale_pair(*pair))}
    matches = _compare_pairs([*comparisons, *retries.values()], rerank, guard)
    for index, retry in zip(retries, matches[len(comparisons) :], strict=True):
        score, is_final = retry.score - PARAMETERS.rescaling_penalty, retry.is_final and matches[index].is_final
        best = replace(retry, score=score) if score > matches[index].score else matches[index]
        matches[index] = replace(best, is_final=is_final)
    return matches[: len(comparisons)]


def is_canonical_order(first: Template, second: Template) -> bool:
    """Return whether `first` is the one to be aligned to the other, which makes scores symmetric.

    A densely matched print, such as a latent, comes first, and otherwise the print with fewer minutiae. They are
    weighted by reliability, so that one at the detection threshold seldom changes the order.
    """
    first_key = first.matching_mode != "dense", prepare_template(first).covariates.log_minutia_count
    second_key = second.matching_mode != "dense", prepare_template(second).covariates.log_minutia_count
    return first_key < second_key if first_key != second_key else _get_tie_break_key(first) < _get_tie_break_key(second)


def _get_tie_break_key(template: Template) -> tuple[bytes, bool, bytes]:
    """The serialized form comes last, so that a new section in the template format changes no score."""
    return template.minutiae.records.tobytes(), template.texture is None, template.to_bytes()


def _rescale_pair(probe: Template, reference: Template) -> tuple[Template, Template] | None:
    """Return the pair at a common scale, if one's resolution is uncertain and their ridge periods differ."""
    is_probe_rescaled = probe.scale_unsure
    if probe.scale_unsure and reference.scale_unsure:
        is_stretched = is_stretched_relative_to(probe, reference), is_stretched_relative_to(reference, probe)
        is_probe_rescaled = is_stretched[0] if sum(is_stretched) == 1 else not is_canonical_order(reference, probe)
    if is_probe_rescaled:
        return (rescaled, reference) if (rescaled := rescale_towards(probe, reference)) else None
    return (probe, rescaled) if reference.scale_unsure and (rescaled := rescale_towards(reference, probe)) else None


def _compare_pairs(comparisons: Sequence[tuple[Template, Template]], rerank: bool, guard: bool = True) -> list[Match]:
    """Put each pair in canonical order, and score the pairs of each mode as one batch."""
    is_swapped = [is_canonical_order(reference, probe) for probe, reference in comparisons]
    batches: dict[ComparisonMode, dict[int, tuple[PreparedTemplate, PreparedTemplate]]] = {}
    for index, (probe, reference) in enumerate(comparisons):
        pair = prepare_template(probe), prepare_template(reference)
        batches.setdefault(select_mode(*pair), {})[index] = (pair[1], pair[0]) if is_swapped[index] else pair
    matches = {}
    for mode, batch in batches.items():
        limit = load_calibration(mode).distribution.measured_limit
        for (index, pair), scored in zip(batch.items(), score_batch(list(batch.values()), mode, rerank), strict=True):
            score, paired_fraction, is_final, state, mates = scored
            probe, reference = comparisons[index]
            minutiae = probe.minutiae, reference.minutiae
            match = Match(score, limit, paired_fraction, is_final, mates, is_swapped[index], *minutiae)
            is_guarded = guard and score >= PARAMETERS.min_guarded_score
            if is_guarded and (masks := find_dependent_evidence(*pair, mode, state, mates, paired_fraction)):
                probe_mask, reference_mask = masks[::-1] if is_swapped[index] else masks
                match = _rescore_remainder(match, probe, reference, probe_mask, reference_mask)
            matches[index] = match
    return [matches[index] for index in range(len(comparisons))]


def _rescore_remainder(
    match: Match, probe: Template, reference: Template, probe_mask: EvidenceMask, reference_mask: EvidenceMask
) -> Match:
    """Compare the prints again without their dependent evidence, and return the lower of the two matches."""
    probe_rest, reference_rest = remove_evidence(probe, probe_mask), remove_evidence(reference, reference_mask)
    mates = np.full(len(probe.minutiae), -1, np.int32)
    if probe_rest is None or reference_rest is None:
        return replace(match, score=0.0, paired_fraction=0.0, is_final=True, _mates=mates, _is_swapped=False)
    (rest,) = _compare_pairs([(probe_rest, reference_rest)], rerank=True, guard=False)
    if rest.score >= match.score:
        return match
    probe_indices, reference_indices = (np.flatnonzero(~mask.minutiae) for mask in (probe_mask, reference_mask))
    first, second = probe_indices[rest.indices[:, 0]], reference_indices[rest.indices[:, 1]]
    if match._is_swapped:
        first, second, mates = second, first, np.full(len(reference.minutiae), -1, np.int32)
    mates[first] = second
    return replace(match, score=rest.score, paired_fraction=rest.paired_fraction, _mates=mates)
