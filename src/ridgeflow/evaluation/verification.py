"""The verification protocols: which pairs of a dataset are compared, and their scores."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ridgeflow.evaluation.datasets import Dataset, Sample
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.evaluation.score_table import MAX_PAIRS, ScoreTable, build_pair_scores
from ridgeflow.evaluation.system import System, compare_with_system
from ridgeflow.evaluation.verification_metrics import FAILED_SCORE, PairScores
from ridgeflow.matching.compare import compare_all
from ridgeflow.matching.evidential_value import compute_log10_ratios
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import InputError, RidgeflowError
from ridgeflow.types.minutiae import MIN_MINUTIAE
from ridgeflow.types.protocols import PROTOCOLS
from ridgeflow.types.template import Template

RIDGEFLOW = System()


@dataclass(frozen=True, eq=False)
class PairPlan:
    """The comparisons of a protocol. Each row is a probe's index in `samples`, and the indices of its references."""

    dataset: str
    protocol: str
    samples: list[Sample]
    rows: list[tuple[int, Array]]

    def __post_init__(self) -> None:
        if self.pair_count > MAX_PAIRS:
            excess = f"{self.pair_count:,} pairs are more than the limit of {MAX_PAIRS:,}"
            raise InputError(f"{self.dataset}: {excess}; use a part of it")

    @property
    def pair_count(self) -> int:
        return sum(len(references) for _, references in self.rows)


def plan_pairs(dataset: Dataset, background: Sequence[Sample] = (), protocol: str = "auto") -> PairPlan:
    """Select the pairs of `dataset`, with the first impressions of `background` as further references.

    Parameters
    ----------
    dataset : Dataset
    background : sequence of Sample
    protocol : {"auto", "fvc", "all-pairs", "references"}
        "references" compares each probe with every first impression. "fvc" compares every pair of one finger, and
        every pair of first impressions. "auto" is "fvc" for that layout, else "all-pairs" if a finger has more than
        two scans, else "references".
    """
    if protocol not in PROTOCOLS:
        raise InputError(f"unknown protocol {protocol!r}: choose from {', '.join(PROTOCOLS)}")
    if protocol == "auto":
        scan_counts = Counter(sample.finger for sample in dataset.samples if not sample.grade)
        is_repeated = max(scan_counts.values(), default=0) > 2
        protocol = "fvc" if dataset.layout == "fvc" else "all-pairs" if is_repeated else "references"
    members = set(dataset.samples)
    distractors = [sample for sample in dict.fromkeys(background) if sample not in members]
    if protocol == "references":
        plan = plan_search_pairs(dataset.name, [*distractors, *dataset.references], dataset.probes)
    elif protocol == "fvc":
        plan = PairPlan(dataset.name, protocol, *_plan_fvc_pairs(distractors, dataset.samples))
    else:
        samples = [*distractors, *dataset.samples]
        plan = PairPlan(dataset.name, protocol, samples, _list_triangle_rows(len(distractors), len(samples)))
    _, fingers = np.unique([sample.finger for sample in plan.samples], return_inverse=True)
    if not 0 < sum(np.count_nonzero(fingers[row] == fingers[index]) for index, row in plan.rows) < plan.pair_count:
        raise InputError(f"{dataset.name}: needs two fingers or more, and a first and a later impression of one")
    return plan


def plan_search_pairs(name: str, references: Sequence[Sample], probes: Sequence[Sample]) -> PairPlan:
    """Pair each probe with every reference. The plan's samples are `references`, followed by `probes`."""
    indices = np.arange(len(references), dtype=np.int32)
    rows = [(len(references) + index, indices) for index in range(len(probes))]
    return PairPlan(name, "references", [*references, *probes], rows)


def _list_triangle_rows(start: int, stop: int) -> list[tuple[int, Array]]:
    """Pair each index of ``range(start, stop)`` with every lower index."""
    indices = np.arange(stop, dtype=np.int32)
    return [(index, indices[:index]) for index in range(start, stop)]


def _plan_fvc_pairs(
    distractors: list[Sample], members: Sequence[Sample]
) -> tuple[list[Sample], list[tuple[int, Array]]]:
    """No pair is compared in both orders, and the earlier impression or finger is the reference."""
    impressions = defaultdict(list)
    for sample in sorted(members, key=lambda sample: (bool(sample.grade), sample.impression)):
        impressions[sample.finger].append(sample)
    samples = [*distractors, *(first for first, *_ in impressions.values())]
    rows = _list_triangle_rows(len(distractors), len(samples))
    for first_index, (_, *later) in enumerate(impressions.values(), len(distractors)):
        mates = np.array([first_index, *range(len(samples), len(samples) + len(later))], np.int32)
        rows += [(int(mates[count]), mates[:count]) for count in range(1, len(mates))]
        samples += later
    return samples, rows


def score_pairs(
    runner: EvaluationRunner, plan: PairPlan, templates: Sequence[Any], system: System = RIDGEFLOW
) -> ScoreTable:
    """Compare the pairs of `plan`. `templates` has one item for each of its samples, None where extraction failed."""
    is_usable, names = np.array([template is not None for template in templates]), _name_samples(plan.samples)

    def compare_pair(probe: int, reference: int) -> float:
        try:
            return compare_with_system(system, templates[probe], templates[reference])
        except RidgeflowError as error:
            runner.record_failure(error)
            return FAILED_SCORE

    def score_row(row: tuple[int, Array]) -> Array:
        probe, references = row
        scores, is_compared = np.full(len(references), FAILED_SCORE), is_usable[references] & is_usable[probe]
        usable = references[is_compared].tolist()
        if system.matcher is not None:
            scores[is_compared] = [compare_pair(probe, reference) for reference in usable]
        elif usable:
            matches = compare_all(templates[probe], [templates[reference] for reference in usable])
            scores[is_compared] = [match.score for match in matches]
        return scores

    table = ScoreTable(
        names,
        [sample.finger for sample in plan.samples],
        np.concatenate([np.full(len(row), index, np.int32) for index, row in plan.rows]),
        np.concatenate([row for _, row in plan.rows]),
        np.concatenate(runner.map(f"Comparing {plan.dataset}", score_row, plan.rows)),
        system=system.name,
        dataset=plan.dataset,
        protocol=plan.protocol,
    )
    if (table.is_mated | (table.scores == FAILED_SCORE)).all():
        cause = "".join(f"; the last failure: {message}" for message in list(runner.failures)[-1:])
        raise InputError(f"{plan.dataset}: too few prints could be extracted to compare two fingers{cause}")
    return table if system.matcher is not None else _add_likelihood_ratios(table, templates, is_usable)


def _add_likelihood_ratios(table: ScoreTable, templates: Sequence[Template], is_usable: Array) -> ScoreTable:
    """A failure gives no evidence, which is a ratio of 1."""
    is_compared, usable_indices = table.scores != FAILED_SCORE, (np.cumsum(is_usable) - 1).astype(np.int32)
    ratios = np.zeros(len(table.scores))
    ratios[is_compared] = compute_log10_ratios(
        table.scores[is_compared],
        [template for template in templates if template is not None],
        usable_indices[table.probes[is_compared]],
        usable_indices[table.references[is_compared]],
    )
    return table if np.isnan(ratios).any() else replace(table, log10_ratios=ratios)


def _name_samples(samples: Sequence[Sample]) -> list[str]:
    """Return each path relative to the directory that all share. A repeated path is numbered: ``a.png#2``."""
    paths = [Path(os.path.abspath(sample.path)) for sample in samples]  # noqa: PTH100 - it also removes ".."
    with suppress(ValueError):  # paths on two drives share no directory
        root = os.path.commonpath([path.parent for path in paths])
        paths = [path.relative_to(root) for path in paths]
    counts: Counter[Path] = Counter()
    names = []
    for path in paths:
        counts[path] += 1
        names.append(path.as_posix() + (f"#{counts[path]}" if counts[path] > 1 else ""))
    return names


def strip_to_minutiae(template: Template | None) -> Template | None:
    """Return what a minutiae record keeps of `template`, or None if that is too little to compare."""
    if template is None or len(template.minutiae) < MIN_MINUTIAE:
        return None
    return Template(template.minutiae, template.shape, template.dpi)


def run_verification(
    runner: EvaluationRunner,
    dataset: Dataset,
    background: Sequence[Sample] = (),
    use_masks: bool = True,
    use_texture: bool = True,
) -> PairScores:
    """Return Ridgeflow's scores for the default protocol of `dataset`.

    Without `use_texture`, templates keep only their minutiae, as those of another system do.
    """
    plan = plan_pairs(dataset, background)
    templates = runner.extract_templates(plan.samples, use_masks)
    return build_pair_scores(
        score_pairs(runner, plan, templates if use_texture else list(map(strip_to_minutiae, templates)))
    )
