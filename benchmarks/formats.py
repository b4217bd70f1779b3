"""Reprint the figures for files as agencies, scanners and people make them, beside their targets.

python -m benchmarks.formats [SECTION...] [--data DIRECTORY] [--part test]
"""

import hashlib
import json
import time
import timeit
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import build_maximum_row
from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from benchmarks.variants import VARIANTS, Variant, encode_pixels, resample_to_dpi
from ridgeflow.evaluation.identification import enroll_references
from ridgeflow.evaluation.intervals import estimate_mean
from ridgeflow.evaluation.verification_metrics import FAILED_SCORE, PairScores, estimate_eer
from ridgeflow.extraction.records import extract_record, single_prints
from ridgeflow.extraction.template_builder import extract
from ridgeflow.formats.images import decode_image, read_image
from ridgeflow.formats.prints import decode_prints, encode_template, read_prints, read_template
from ridgeflow.gallery import Candidate
from ridgeflow.matching.compare import compare
from ridgeflow.runtime.diagnostics import logger
from ridgeflow.types.errors import RidgeflowError
from ridgeflow.types.template import Template

CARD = "formats/ansi-nist/type-4-tpcard.an2"
UNUSABLE = {"type-8-sig-fax.an2": "a signature", "ansi378v2004-sample.dat": "angle of 249"}  # with the true cause
RAW_SIZES = {"a002_02.gray": (341, 519)}
CHILD_PERIOD = 6.0  # pixels at 500 dpi


def measure_formats(data: BenchmarkData) -> Iterator[ResultRow]:
    """Real files of other systems, and simulated variants of the `sd4` probes, at default settings."""
    level = logger.level
    logger.setLevel("ERROR")  # hundreds of notes on estimated resolutions
    try:
        for rows in (
            _measure_samples,
            _measure_commercial_templates,
            _measure_published_minutiae,
            _measure_slaps,
            _measure_variants,
            _measure_children,
            _measure_card_speed,
        ):
            yield from rows(data)
    finally:
        logger.setLevel(level)
    yield ResultRow("100,000 mutated files per parser", "see `python -m benchmarks.fuzz`", "only `RidgeflowError`")


def measure_thresholds(data: BenchmarkData) -> Iterator[ResultRow]:
    """The `sd4` probes saved in 1 bit with one threshold: Otsu's, and mid-grey. `formats` has these rows too."""
    return _measure_variants(data, ("1-bit, by one threshold", "1-bit, at mid-grey"))


def _measure_samples(data: BenchmarkData) -> Iterator[ResultRow]:
    directory = data.directory / "formats"
    paths = [path for path in sorted(directory.rglob("*.*")) if path.suffix not in (".md", ".json")]
    refused, wrong = [], []
    for path in paths:
        try:
            records = read_prints(path, size=RAW_SIZES.get(path.name))
        except RidgeflowError as error:
            refused.append(path.name)
            wrong += [path.name] * (path.name not in UNUSABLE or UNUSABLE[path.name] not in str(error))
            continue
        if path.with_suffix(".json").exists():
            views = json.loads(path.with_suffix(".json").read_bytes())["fingerprints"]
            step = 2 * np.pi / (256 if "iso" in path.name else 180)
            listed = [(m["positionX"], m["positionY"], m["angle"] * step) for view in views for m in view["minutiae"]]
            read = [minutia[:3] for record in records for minutia in record.minutiae or ()]
            wrong += [path.name] * (len(read) != len(listed) or not np.allclose(read, listed, atol=0.003))
    measured = f"{len(paths) - len(refused)} read; refused: {', '.join(refused)}; wrong: {', '.join(wrong) or 'none'}"
    yield ResultRow("Sample files, with values checked where JSON lists them", measured, "none wrong", not wrong)
    worst = max(
        np.abs(read_image(path).pixels.astype(int) - read_image(path.with_suffix(".decoded.webp")).pixels).max()
        for path in (directory / "wsq").glob("*.wsq")
    )
    yield ResultRow("NIST's WSQ files: largest difference in grey levels", str(worst), "at most 1", bool(worst <= 1))


def _measure_commercial_templates(data: BenchmarkData) -> Iterator[ResultRow]:
    samples = data.read_dataset("fvc2002-db1", "train").samples
    commercial = [read_template(data.directory / f"formats/minutiae/fvc2002-db1/{s.path.stem}.iso") for s in samples]
    _, fingers = np.unique([sample.finger for sample in samples], return_inverse=True)
    all_pairs = np.ones((len(samples), len(samples)), bool)
    for name, others, chosen in (
        ("among themselves", commercial, np.tril(all_pairs, -1)),
        ("against ours of the other impressions", data.runner.extract_templates(samples), ~np.diag(all_pairs[0])),
    ):
        first, second = np.nonzero(chosen)
        pairs = [(commercial[i], others[j]) for i, j in zip(first, second, strict=True)]
        scores = np.array([compare(probe, other).score if other else FAILED_SCORE for probe, other in pairs])
        rate = estimate_eer(PairScores(scores, fingers[first], fingers[second]))
        yield build_maximum_row(f"Commercial templates {name}: EER", rate, 3)


def _measure_published_minutiae(data: BenchmarkData) -> Iterator[ResultRow]:
    directory = data.directory / "formats/ansi-nist"
    (standard,), (m1, mate) = (read_prints(directory / name) for name in ("type-9-13-std.an2", "type-9-13-9-14-m1.an2"))
    assert standard.template
    assert m1.template
    assert mate.image
    (efs,) = decode_prints(encode_template(standard.template, "efs"))
    with enroll_references(data.runner, data.list_rolled_references()) as evaluation_gallery:
        gallery = evaluation_gallery.gallery
        gallery.add("mate", extract(mate.image))
        for name, record in (("standard block", standard), ("M1 block", m1), ("through our EFS", efs)):
            results = gallery.search(extract_record(replace(record, image=None)), top=100)
            rank = _get_rank(results, "mate")
            measured = "not in the first 100"
            if rank:
                measured = f"rank {rank}, score {results[rank - 1].score:.1f}; others {results[rank == 1].score:.1f}"
            yield ResultRow(f"The real mark's 48 minutiae, {name}, among {len(gallery)}", measured, "rank 1", rank == 1)


def _measure_slaps(data: BenchmarkData) -> Iterator[ResultRow]:
    records = read_prints(data.directory / CARD)
    rolled = {record.finger: extract_record(record) for record in records if record.impression == "rolled"}
    slaps = [record for record in records if record.impression == "slap"]
    mated = {}
    for single in single_prints(slaps):
        probe = extract_record(single)
        scores = {finger: compare(probe, template).score for finger, template in rolled.items()}
        if scores.get(single.finger, 0) > max(score for finger, score in scores.items() if finger != single.finger):
            mated[single.finger] = scores[single.finger]
    count = sum(len(slap.slap_fingers) for slap in slaps)
    measured = f"{len(mated)} of {count}; lowest score {min(mated.values(), default=0):.1f}"
    yield ResultRow("Slap fingers with their own rolled finger at rank 1", measured, "all", len(mated) == count)


def _measure_variants(data: BenchmarkData, names: Iterable[str] = VARIANTS) -> Iterator[ResultRow]:
    prints = data.read_dataset("sd4")
    probes = [(index, sample, sample.read_image().pixels) for index, sample in enumerate(prints.probes)]
    fingers = [sample.finger for sample in prints.probes]
    known: dict[tuple[object, ...], bool] = {}  # most formats give back the very same pixels

    with enroll_references(data.runner, prints.references) as evaluation_gallery:

        def is_first(variant: Variant, index: int) -> bool:
            _, sample, pixels = probes[index]
            file = variant.make(pixels, np.random.default_rng(index))
            record = single_prints(decode_prints(file, name=sample.path.name), variant.mirror)[0]
            image = record.image
            assert image is not None
            key = index, hashlib.sha1(image.pixels.data).digest(), image.dpi, image.dpi_known
            if key not in known:
                results = evaluation_gallery.gallery.search(extract_record(record), top=2)
                known[key] = _get_rank(results, evaluation_gallery.subjects[sample.finger]) == 1
            return known[key]

        def measure_rank_1(name: str, variant: Variant) -> list[int]:
            return [
                int(bool(first)) for first in data.runner.try_map(name, partial(is_first, variant), range(len(probes)))
            ]

        clean = measure_rank_1("clean", Variant(lambda pixels, _: encode_pixels(pixels)))
        yield ResultRow(f"`sd4` rank-1 among {len(evaluation_gallery.gallery)}, clean files", f"{np.mean(clean):.1%}")
        for name in names:
            variant = VARIANTS[name]
            results = measure_rank_1(name, variant)
            lost = estimate_mean(np.subtract(clean, results), fingers)
            measured = f"{np.mean(results):.1%}; lower by {lost.format_value(scale=100)}"
            yield ResultRow(name, measured, f"within {variant.points:g} points", lost.value * 100 <= variant.points)


def _measure_children(data: BenchmarkData) -> Iterator[ResultRow]:
    """Adults' prints, reduced until their ridges are as close as a child's."""
    samples = data.read_dataset("sd4").references
    adults = [pair for pair in zip(samples, data.runner.extract_templates(samples), strict=True) if pair[1]]

    def keeps_dpi(index: int) -> bool:
        sample, template = adults[index]
        assert isinstance(template, Template)
        assert template.ridge_period
        pixels = resample_to_dpi(sample.read_image().pixels, 500 * CHILD_PERIOD / template.ridge_period)
        return extract(decode_image(encode_pixels(pixels))).dpi == 500

    kept = sum(map(bool, data.runner.try_map("Children", keeps_dpi, range(len(adults)))))
    yield ResultRow(
        "Simulated children's prints that keep their true tag", f"{kept} of {len(adults)}", "all", kept == len(adults)
    )


def _measure_card_speed(data: BenchmarkData) -> Iterator[ResultRow]:
    card: Path = data.directory / CARD
    files = [record.image.source for record in read_prints(card) if record.image and record.image.source]
    whole, images = (
        min(timeit.repeat(function, timer=time.process_time, repeat=7, number=1))
        for function in (lambda: read_prints(card), lambda: list(map(decode_image, files)))
    )
    measured = f"{whole / images:.2f} ({whole * 1e3:.0f} ms)"
    yield ResultRow(
        f"Reading a card, over decoding its {len(files)} images", measured, "at most 1.2", whole <= 1.2 * images
    )


def _get_rank(results: Sequence[Candidate], subject: str) -> int | None:
    """A tie counts against the mate."""
    mated = [candidate.score for candidate in results if candidate.subject == subject]
    return sum(candidate.score >= mated[0] for candidate in results) if mated else None


SECTIONS: dict[str, Section] = {"formats": measure_formats, "thresholds": measure_thresholds}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
