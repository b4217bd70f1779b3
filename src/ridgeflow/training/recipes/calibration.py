"""The fusion, the impostor distributions that turn its strength into a score, and the quality model."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial

import msgspec
import numpy as np
from numpy.random import Generator

from ridgeflow.extraction.quality import compute_quality_features
from ridgeflow.matching.batch_scoring import RERANKERS, compute_paired_fractions
from ridgeflow.matching.matcher import match_batch
from ridgeflow.matching.prepared_template import prepare_template
from ridgeflow.matching.prescreen import compute_prescreen_supports
from ridgeflow.matching.prescreen_record import encode_record
from ridgeflow.runtime.model_bundle import SHIPPED_DIRECTORY, use_training_directory
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.scoring.calibration import MODEL_FILE, Calibration, load_calibration
from ridgeflow.training.data.calibration_samples import CalibrationSample, load_calibration_samples
from ridgeflow.training.data.comparisons import PAIR_SETS, Comparisons, prepare_pair, run_comparisons
from ridgeflow.training.job import TrainingJob
from ridgeflow.training.recipes.fusion import FUSION_OPTIONS, fit_fusion, fit_rerank_fusion, pool_comparisons
from ridgeflow.training.recipes.impostor_model import (
    clip_pattern_covariates,
    compute_weighted_quantiles,
    fit_impostor_distribution,
    fit_normalization,
)
from ridgeflow.training.recipes.likelihood_ratio import fit_likelihood_ratio
from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import InputError
from ridgeflow.types.match_features import COMPARISON_MODES, ComparisonMode, Feature

MIN_IMPOSTOR_PAIRS = 100
MIN_HELD_OUT_FINGERS = 25  # with fewer, the fingers that trained the networks are used too
MIN_FUSION_FINGERS = 100  # with fewer, a new fusion would overfit
# Two whole prints with this much agreement are one finger under two names. Public datasets have some.
DUPLICATE_LOG_LIKELIHOOD_RATIO, DUPLICATE_PAIRED_FRACTION = 30.0, 0.5
_WHOLE_KINDS = "print", "low resolution", "reference"
_REPORTED_SCORES = 20, 30, 40, 50
_REPORTED_HIT_SCORE = 56
_PRESCREEN_PAIR_COUNT, _PRESCREEN_QUANTILE = 10_000, 0.99


def train(job: TrainingJob) -> None:
    """Write ``calibration.json`` and ``quality.json``."""
    # Real latents are scarce and have no mates here, so all of them serve as impostors.
    prints = [one for one in job.corpus.prints if one.is_held_out or one.is_low_resolution or one.markup]
    is_held_out = len({one.finger for one in prints if one.impression > 1 and not one.markup}) >= MIN_HELD_OUT_FINGERS
    if not is_held_out:
        prints = job.corpus.prints
        job.report(
            f"note: fewer than {MIN_HELD_OUT_FINGERS} fingers with mates are held out, so the calibration uses those "
            "that trained the networks too, and is too uncertain for casework"
        )
    # The networks never saw a pair of which one finger is held out, so the other fingers still serve as impostors.
    used = set(prints)
    references = {one.finger: one for one in reversed(job.corpus.prints) if one not in used}
    samples = load_calibration_samples(prints, list(references.values()), job.output_directory.parent)
    job.report(f"calibration: {len(samples)} templates of {len({sample.origin.finger for sample in samples})} fingers")
    comparisons = remove_duplicates(samples, run_comparisons(samples, job.options.seed), job.report)
    rng = np.random.default_rng(job.options.seed)
    for name, model in fit_models(rng, samples, comparisons, is_held_out, job.report).items():
        text = json.dumps(model, allow_nan=False, default=np.ndarray.tolist)
        (job.output_directory / name).write_text(text, encoding="utf-8")


def remove_duplicates(
    samples: Sequence[CalibrationSample],
    comparisons: Mapping[ComparisonMode, Comparisons],
    report: Callable[[str], None],
) -> dict[ComparisonMode, Comparisons]:
    """Leave out every comparison between two names of one finger, and report those names."""
    is_whole = np.array([sample.kind in _WHOLE_KINDS for sample in samples])
    duplicates = {}
    for rows in comparisons.values():
        is_duplicate = rows.features[..., Feature.LOG_LIKELIHOOD_RATIO] > DUPLICATE_LOG_LIKELIHOOD_RATIO
        is_duplicate &= compute_paired_fractions(rows.features) > DUPLICATE_PAIRED_FRACTION
        for row in np.flatnonzero(is_duplicate.any(axis=1) & ~rows.is_mated & is_whole[rows.samples].all(axis=1)):
            names = sorted(samples[index].origin.finger for index in rows.samples[row])
            duplicates[int(_get_pair_keys(rows.fingers[row]))] = " = ".join(names)
    if duplicates:
        report(f"calibration: {len(duplicates)} duplicates are left out: {', '.join(sorted(duplicates.values()))}")
    return {
        mode: rows.select_rows(~np.isin(_get_pair_keys(rows.fingers), list(duplicates)))
        for mode, rows in comparisons.items()
    }


def fit_models(
    rng: Generator,
    samples: Sequence[CalibrationSample],
    comparisons: Mapping[ComparisonMode, Comparisons],
    is_held_out: bool,
    report: Callable[[str], None],
) -> dict[str, object]:
    """Return the contents of the recipe's files, by file name."""
    entries, quality_samples, quality_scores = {}, [], []
    minutia_counts = np.array([sample.template.minutiae.reliability.sum() for sample in samples])
    for mode in COMPARISON_MODES:
        rows = comparisons.get(mode)
        if rows is None or np.count_nonzero(~rows.is_mated) < MIN_IMPOSTOR_PAIRS or not rows.is_mated.any():
            raise InputError(
                f"calibration needs {MIN_IMPOSTOR_PAIRS} impostor pairs and a mated pair in mode {mode!r}; "
                "give more fingers with two impressions each"
            )
        calibration, rows, scores = _fit_calibration(rng, samples, rows, mode)
        for line in _summarize_rates(calibration, rows, scores, mode):
            report(line)
        finger_count = len(np.unique(rows.fingers[rows.is_mated]))
        data = f"prints, crops and simulated latents of {finger_count} held-out fingers with mates"
        qualities = minutia_counts[rows.samples].min(axis=1)
        ratio = fit_likelihood_ratio(scores, rows.is_mated, qualities, data, rows.weights) if is_held_out else None
        entries[mode] = asdict(calibration) | {"likelihood_ratio": msgspec.to_builtins(ratio)}
        if mode != "geometry":
            quality_samples.append(rows.samples[rows.is_mated])
            quality_scores.append(scores[rows.is_mated])
    quality = _fit_quality(samples, np.concatenate(quality_samples), np.concatenate(quality_scores))
    return {MODEL_FILE: entries, "quality.json": quality}


def _fit_calibration(
    rng: Generator, samples: Sequence[CalibrationSample], rows: Comparisons, mode: ComparisonMode
) -> tuple[Calibration, Comparisons, Array]:
    """Return the calibration, the comparisons that it was fitted to, and their cross-fitted scores."""
    options = FUSION_OPTIONS[mode]
    if len(np.unique(rows.fingers[rows.is_mated])) >= MIN_FUSION_FINGERS:
        fusion, pooled = fit_fusion(rng, rows, options)
    else:
        with use_training_directory(SHIPPED_DIRECTORY):
            fusion = load_calibration(mode).fusion
        pooled = pool_comparisons([fusion], np.zeros(len(rows.weights), int), rows.features)
    prescreen_scale = fit_prescreen_scale(rng, samples, rows, mode)
    strengths, covariates, rerank_fusion = pooled.strengths, np.hstack([rows.covariates, pooled.covariates]), None
    impostor_weights = rows.compute_balanced_weights() * ~rows.is_mated
    covariates = clip_pattern_covariates(covariates, impostor_weights, options.discounts_pattern)
    if mode in RERANKERS:
        rerank_rows = partial(_rerank_rows, samples, rows.samples, pooled.best, mode)
        rerank_fusion, strengths, factors = fit_rerank_fusion(rng, rows, strengths, rerank_rows)
        rows = replace(rows, weights=rows.weights * factors).select_rows(factors > 0)
        strengths, covariates = strengths[factors > 0], covariates[factors > 0]

    is_impostor = ~rows.is_mated
    impostors = rows.select_rows(is_impostor)
    balanced_weights = impostors.compute_balanced_weights()
    normalization = fit_normalization(rng, strengths[is_impostor], covariates[is_impostor], balanced_weights)
    batches = np.array_split(np.arange(len(strengths)), len(strengths) // 50_000 + 1)
    values = np.concatenate([normalization.normalize_strengths(strengths[i], covariates[i]) for i in batches])
    distribution = fit_impostor_distribution(
        rng, values[is_impostor], impostors.weights, impostors.fingers, impostors.pair_sets
    )
    calibration = Calibration(fusion, rerank_fusion, normalization, distribution, prescreen_scale)
    return calibration, rows, distribution.compute_scores(values)


def fit_prescreen_scale(
    rng: Generator, samples: Sequence[CalibrationSample], rows: Comparisons, mode: ComparisonMode
) -> float:
    """Return the factor that maps the `_PRESCREEN_QUANTILE` of the impostors' prescreen supports to 1.

    `Feature.SUPPORT` cannot serve, since the prescreen votes with fewer correspondences than the full comparison.
    """
    selected = rng.permutation(np.flatnonzero(~rows.is_mated))[:_PRESCREEN_PAIR_COUNT]
    starts = np.zeros(1, np.int64)
    supports = [
        compute_prescreen_supports(
            prepare_template(samples[probe].template), mode, encode_record(samples[reference].template), starts
        )
        for probe, reference in rows.samples[selected].tolist()
    ]
    weights = rows.compute_balanced_weights()[selected]
    return 1 / float(compute_weighted_quantiles(np.concatenate(supports), weights, [_PRESCREEN_QUANTILE])[0])


def _rerank_rows(
    samples: Sequence[CalibrationSample], pairs: Array, best: Array, mode: ComparisonMode, rows: Array
) -> Array:
    """Match the pairs of `rows` again, since their alignments were not kept, and rerank the `best` one of each."""

    def rerank_batch(batch: Array) -> list[float]:
        prepared = [prepare_pair(samples, pair) for pair in pairs[batch].tolist()]
        states, minutia_pairs, _ = match_batch(prepared, mode)
        return [
            RERANKERS[mode](*pair, states[index, rank], minutia_pairs[index, rank])
            for index, (pair, rank) in enumerate(zip(prepared, best[batch], strict=True))
        ]

    return np.concatenate(list(parallel_map(rerank_batch, np.array_split(rows, len(rows) // 200 + 1))))


def _get_pair_keys(fingers: Array) -> Array:
    return np.asarray(fingers.min(axis=-1) << 32 | fingers.max(axis=-1))


def _fit_quality(samples: Sequence[CalibrationSample], pairs: Array, scores: Array) -> dict[str, object]:
    """Regress the scores of mates on the quality features of the print that is aligned, which is the poorer one."""
    is_used = np.array([sample.kind != "crop" for sample in samples])[pairs].all(axis=1)
    templates = [samples[index].template for index in pairs[is_used, 0]]
    rows = np.array([compute_quality_features(one.texture.cells, one.minutiae) for one in templates if one.texture])
    weights = np.linalg.lstsq(rows, np.log1p(scores[is_used] / 20))[0]
    return {"weights": weights, "percentiles": np.percentile(rows @ weights, np.linspace(0, 100, 21))}


def _summarize_rates(calibration: Calibration, rows: Comparisons, scores: Array, mode: ComparisonMode) -> Iterator[str]:
    distribution = calibration.distribution
    yield (
        f"{mode}: {distribution.pair_count:,} impostor pairs, measured to {distribution.measured_limit:.1f}, "
        f"tail shape at most {distribution.tail_shape:.3f}"
    )
    yield f"  pairs, observed/promised at {_REPORTED_SCORES}, highest score; mates at {_REPORTED_HIT_SCORE}"
    groups = {pair_set.name: rows.pair_sets == index for index, pair_set in enumerate(PAIR_SETS)}
    is_related = rows.is_same_person & ~rows.is_mated
    groups |= {"fingers of one person": is_related, "  as prints of one sensor": is_related & (rows.pair_sets == 0)}
    for name, is_member in groups.items():
        is_impostor, mates = is_member & ~rows.is_mated, scores[is_member & rows.is_mated]
        if is_impostor.any():
            weights, impostors = rows.weights[is_impostor], scores[is_impostor]
            rates = [np.average(impostors >= score, weights=weights) * 10 ** (score / 10) for score in _REPORTED_SCORES]
            hits = f"{np.mean(mates >= _REPORTED_HIT_SCORE):8.1%} of {len(mates)}" if len(mates) else ""
            ratios = "".join(f"{rate:7.2f}" for rate in rates)
            yield f"  {name:26}{weights.sum():12,.0f}{ratios}{impostors.max():7.1f}{hits}"
