"""Reprint the figures of galleries of up to a million prints, with faiss timed in the same run. Needs Linux.

    python -m benchmarks.scale [SECTION...] [--data DIRECTORY] [--part test]

The section `build` makes the galleries, which take 19 GB in RIDGEFLOW_SCALE and are kept for the other sections.
RIDGEFLOW_SCALE_SIZES replaces their sizes, "100000,1000000". Times are on all cores, with the files in memory.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks import distractors
from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from benchmarks.speed import copy_templates
from ridgeflow.evaluation.datasets import INDEX_FILE_NAME, Sample
from ridgeflow.evaluation.intervals import estimate_proportion
from ridgeflow.gallery import Gallery
from ridgeflow.gallery.factory import open_gallery
from ridgeflow.gallery.search import queries, ranking, stages
from ridgeflow.gallery.search_session import SearchProbe, ShardSearchSession
from ridgeflow.gallery.shards import LocalShards
from ridgeflow.matching.compare import compare
from ridgeflow.types.arrays import Array
from ridgeflow.types.template import Template

SIZES = tuple(map(int, os.environ.get("RIDGEFLOW_SCALE_SIZES", "100000,1000000").split(",")))
MILLION = 1_000_000
MIN_MATE_SCORE = 50
TIMED_PROBE_COUNT = 30
DUPLICATE_SUBJECT_COUNT = 96
_NON_REFERENCE_SETS = "sd27", "latents", "overlapped"
_SERVE_PROBES = """
import sys, time, ridgeflow as rf
probes, opening = [rf.read_template(path) for path in sys.argv[2:]], rf.Gallery
start = time.perf_counter()
gallery = opening(sys.argv[1], create=False)
print(time.perf_counter() - start)
gallery.search_many(probes)
status = open("/proc/self/status").read()
print(*(status.split(field)[1].split()[0] for field in ("RssAnon:", "VmHWM:")))
"""


class ProbeKind(NamedTuple):
    """The datasets of the probes and of their mates, and the targets for the time in faiss scans and for the misses."""

    datasets: tuple[tuple[str, str], ...]
    max_scans: float | None
    max_miss_rate: float


KINDS = {
    "rolled": ProbeKind((("sd4", "sd4"), ("sd4-rest", "sd4-rest")), 0.2, 0.002),
    "plain": ProbeKind((("minex", "minex"),), 0.5, 0.01),
    "latent": ProbeKind((("latents", "sd4"),), 4, 0.01),
    "minutiae": ProbeKind((("sd4", "sd4"),), None, 0.01),
}


class MatedProbe(NamedTuple):
    template: Template
    subject: str
    score: float


def get_gallery_path(size: int) -> Path:
    return distractors.get_directory() / f"gallery-{size}"


def measure_times(items: Sequence[Any], function: Callable[[Any], object]) -> Array:
    """Return the seconds `[item, clock]` on the wall clock and of all threads' processor time."""
    seconds = []
    for item in items:
        start = np.array([time.perf_counter(), time.process_time()])
        function(item)
        seconds.append([time.perf_counter(), time.process_time()] - start)
    return np.array(seconds)


def _format_times(seconds: Array) -> str:
    wall, processor = seconds.mean(axis=0) * 1e3
    return f"{wall:.1f} ms; {processor:.1f} ms of processor time"


def _get_subject_name(sample: Sample) -> str:
    return f"{sample.path.parent.name}/{sample.finger}"


@cache
def _load_real_prints(data: BenchmarkData) -> dict[str, Template]:
    """The first impression of every finger of both parts, by subject."""
    directories = sorted(path.parent for path in (data.directory / "prints").glob(f"*/*/{INDEX_FILE_NAME}"))
    datasets = [
        data.read_dataset(one.name, one.parent.name) for one in directories if one.name not in _NON_REFERENCE_SETS
    ]
    samples = [sample for dataset in datasets for sample in dataset.references]
    pairs = zip(samples, distractors.extract_cached(samples), strict=True)
    return {_get_subject_name(sample): template for sample, template in pairs if template}


@cache
def _load_probes(data: BenchmarkData, kind: str) -> list[MatedProbe]:
    donor_fingers, probes = {sample.finger for sample in distractors.list_donor_samples(data)}, []
    for probe_set, mate_set in KINDS[kind].datasets:
        mates = {sample.finger: sample for sample in data.read_dataset(mate_set).references}
        samples = [one for one in data.read_dataset(probe_set).probes if one.finger in mates.keys() - donor_fingers]
        mate_samples = [mates[sample.finger] for sample in samples]
        for probe, mate, mate_sample in zip(
            *map(distractors.extract_cached, (samples, mate_samples)), mate_samples, strict=True
        ):
            if probe and mate:
                template = Template(probe.minutiae, probe.shape, probe.dpi) if kind == "minutiae" else probe
                probes.append(MatedProbe(template, _get_subject_name(mate_sample), compare(template, mate).score))
    return probes


def _select_timed_probes(data: BenchmarkData, kind: str) -> list[Template]:
    probes = _load_probes(data, kind)
    return [probe.template for probe in probes[:: max(1, len(probes) // TIMED_PROBE_COUNT)][:TIMED_PROBE_COUNT]]


def _count_bytes(directory: Path, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in directory.glob(pattern))


def measure_build(data: BenchmarkData) -> Iterator[ResultRow]:
    """Enrol every real finger among distractors. The times include making those."""
    real, donors = _load_real_prints(data), distractors.load_donors(data)
    yield ResultRow("Real prints; donors", f"{len(real):,}; {len(donors):,}")
    for size in SIZES:
        shutil.rmtree(path := get_gallery_path(size), ignore_errors=True)
        with Gallery(path) as gallery:
            gallery.add_many(real.items())
            items = islice(distractors.generate_items(donors), size - len(real))
            seconds = measure_times([items], gallery.add_many) * (1000 / (size - len(real)))
        yield ResultRow(f"Enrolling {size:,} templates, for each 1,000", _format_times(seconds))
        total, index = (_count_bytes(path, pattern) / size / 1e3 for pattern in ("*", "*.index_*"))
        measured = f"{index:.2f} KB of {total:.1f} KB"
        yield ResultRow(f"The index of {size:,} on disk, for each print", measured, "at most 4 KB", index <= 4)


def _time_flat_scan(size: int) -> Array:
    import faiss

    index, rng = faiss.IndexFlatIP(384), np.random.default_rng(0)
    for _ in range(10):
        index.add(rng.random((size // 10, 384), np.float32))
    return measure_times([rng.random((2, 384), np.float32)] * 11, lambda vectors: index.search(vectors, 20))[1:]


def measure_speed(data: BenchmarkData) -> Iterator[ResultRow]:
    """Whole searches from a ready template, beside a flat faiss scan. A search does the same work without a mate."""
    for size in SIZES:
        scan = _time_flat_scan(size)
        yield ResultRow(f"A flat faiss scan of {size:,}", _format_times(scan))
        with Gallery(get_gallery_path(size), create=False) as gallery:
            for kind, (_, max_scans, _) in KINDS.items():
                probes = _select_timed_probes(data, kind)
                gallery.search_many(probes)  # maps the pages, as in a service that has run for a while
                seconds = measure_times(copy_templates(probes), gallery.search)
                wall, processor = seconds.mean(axis=0) / scan.mean(axis=0)
                measured = f"{_format_times(seconds)}: {wall:.2f} and {processor:.2f} scans"
                target = (f"at most {max_scans} scans", wall <= max_scans) if max_scans and size == MILLION else ()
                yield ResultRow(f"A search of {size:,}: {kind}", measured, *target)
            batch = copy_templates(_select_timed_probes(data, "rolled"))
            seconds = measure_times([batch], gallery.search_many) / len(batch)
            yield ResultRow(f"`search_many` of {size:,}: rolled, for each probe", _format_times(seconds))


def measure_recall(data: BenchmarkData) -> Iterator[ResultRow]:
    """Mates that `compare` scores 50 or more, and that are not among the 20 candidates of a default search."""
    for size in SIZES:
        with Gallery(get_gallery_path(size), create=False) as gallery:
            for kind, (_, _, max_rate) in KINDS.items():
                probes = [probe for probe in _load_probes(data, kind) if probe.score >= MIN_MATE_SCORE]
                results = gallery.search_many(probe.template for probe in probes)
                scores = [{one.subject: one.score for one in result} for result in results]
                is_missed = [probe.subject not in found for probe, found in zip(probes, scores, strict=True)]
                rate = estimate_proportion(is_missed, [probe.subject for probe in probes])
                measured = f"{sum(is_missed)} of {len(probes)}: {rate.format_percent()}"
                yield ResultRow(
                    f"Missed among {size:,}: {kind}", measured, f"at most {max_rate:.1%}", rate.value <= max_rate
                )
                changed = sum(
                    found.get(one.subject, one.score) != one.score for one, found in zip(probes, scores, strict=True)
                )
                depth = np.mean([result.compared for result in results])
                yield ResultRow("  Scores unlike those of `compare`; mean depth", f"{changed}; {depth:,.0f}")


def _get_rank_fraction(session: ShardSearchSession, probe: MatedProbe) -> float:
    """Return the fraction of the other prints of its class that the index ranks before the mate, or level with it."""
    print_count = stages.filter_prints(session, [SearchProbe(probe.template)]).print_count
    ranking.rank_prints(session, [0], [[print_count] * len(queries.PrintClass)])
    for rows, distances in session.rankings[0]:
        for retrieved in stages.identify_prints(session, rows, distances):
            if retrieved.subject == probe.subject and retrieved.distance > 0:
                return (np.count_nonzero(distances <= retrieved.distance) - 1) / max(len(rows) - 1, 1)
    return 0


def measure_impostors(data: BenchmarkData) -> Iterator[ResultRow]:
    """Mates beyond the depth of a million, by their index rank among the real rolled prints or as many distractors.

    So few impostors resolve a rank only to about 600 in a million.
    """
    real = _load_real_prints(data)
    rolled = {subject: template for subject, template in real.items() if subject.startswith("sd4")}
    made = dict(islice(distractors.generate_items(distractors.load_donors(data)), len(rolled)))
    for kind in KINDS:
        probes, miss_counts = [probe for probe in _load_probes(data, kind) if probe.score >= MIN_MATE_SCORE], []
        for impostors in (rolled, made):
            with TemporaryDirectory() as directory:
                with Gallery(directory) as gallery:
                    gallery.add_many((impostors | {probe.subject: real[probe.subject] for probe in probes}).items())
                shards = LocalShards([Path(directory)], create=False)
                fractions = shards.run_session(
                    lambda broadcast, probes=probes: [broadcast(_get_rank_fraction, probe)[0] for probe in probes]
                )
                shards.close()
            depths = [queries.get_probe_depth(probe.template, MILLION) for probe in probes]
            miss_counts.append(np.count_nonzero(np.multiply(fractions, MILLION) > depths))
        measured = "{} and {} of {}".format(*miss_counts, len(probes))
        yield ResultRow(f"Beyond the depth, among real prints and among distractors: {kind}", measured)


def measure_memory(data: BenchmarkData) -> Iterator[ResultRow]:
    """A new process opens the largest gallery, and searches it with the timed probes of every kind."""
    with TemporaryDirectory() as directory:
        probes = [probe for kind in KINDS for probe in _select_timed_probes(data, kind)]
        paths = [Path(directory) / str(index) for index in range(len(probes))]
        for path, probe in zip(paths, probes, strict=True):
            path.write_bytes(probe.to_bytes())
        command = [sys.executable, "-c", _SERVE_PROBES, get_gallery_path(SIZES[-1]), *paths]
        seconds, private, resident = map(float, subprocess.check_output(command).split())
    yield ResultRow(f"Opening {SIZES[-1]:,} prints", f"{seconds:.3f} s")
    private, resident = private * 1024 / 1e9, resident * 1024 / 1e9
    measured = f"{resident:.1f} GB at its peak; {private:.2f} GB beside mapped files"
    yield ResultRow("Resident memory", measured, "at most 8 GB", resident <= 8)


def measure_duplicates(_data: BenchmarkData) -> Iterator[ResultRow]:
    """`duplicates` in the smallest gallery, timed on real subjects, since distractors share their halves."""

    def sample_subjects(subjects: Sequence[str]) -> Sequence[str]:
        return [subject for subject in subjects if subject.startswith("sd4/")][:DUPLICATE_SUBJECT_COUNT]

    with Gallery(get_gallery_path(SIZES[0]), create=False) as gallery:
        seconds = measure_times([sample_subjects] * 2, lambda progress: gallery.duplicates(progress=progress))[1:]
    yield ResultRow(
        f"`duplicates` among {SIZES[0]:,}, for each subject", _format_times(seconds / DUPLICATE_SUBJECT_COUNT)
    )


def measure_shards(data: BenchmarkData) -> Iterator[ResultRow]:
    """Two shards, on the Ray cluster at RAY_ADDRESS or else in this process, beside one gallery of the same prints."""
    cluster, real = "auto" if os.environ.get("RAY_ADDRESS") else "local", _load_real_prints(data)
    with (
        TemporaryDirectory(dir=distractors.get_directory()) as directory,
        Gallery(get_gallery_path(SIZES[0]), create=False) as single,
    ):
        with Gallery(path := Path(directory) / "gallery", shards=2) as sharded:
            sharded.add_many(real.items())
            sharded.add_many(islice(distractors.generate_items(distractors.load_donors(data)), SIZES[0] - len(real)))
        with open_gallery(path, cluster=cluster) as sharded:
            for kind in ("rolled", "latent"):
                probes = _select_timed_probes(data, kind)
                same = sum(single.search(probe) == sharded.search(probe) for probe in probes)
                yield ResultRow(f"Equal candidates: {kind}", f"{same} of {len(probes)}", "all", same == len(probes))
                alone, spread = (
                    np.median(measure_times(copy_templates(probes), one.search)[:, 0]) * 1e3
                    for one in (single, sharded)
                )
                measured = f"{spread:.1f} ms; one gallery {alone:.1f} ms"
                yield ResultRow(
                    f"The median search of {SIZES[0]:,} in two shards, cluster={cluster!r}: {kind}", measured
                )


SECTIONS: dict[str, Section] = {
    "build": measure_build,
    "speed": measure_speed,
    "recall": measure_recall,
    "impostors": measure_impostors,
    "memory": measure_memory,
    "duplicates": measure_duplicates,
    "shards": measure_shards,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
