"""Reprint the figures for photographs, cards, wrong scales and mosaics.

python -m benchmarks.capture [SECTION...] [--data DIRECTORY] [--part test]
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, product
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import ridgeflow as rf
from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from ridgeflow.evaluation.datasets import Dataset, Sample
from ridgeflow.extraction.stages import analyse
from ridgeflow.matching.mosaic import build_mosaics
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING
from ridgeflow.preprocessing.stretch import remove_stretch
from ridgeflow.runtime.diagnostics import collect_warnings
from ridgeflow.synthesis.finger_photographs import simulate_photograph
from ridgeflow.synthesis.marks import Source
from ridgeflow.types.arrays import Pixels

FINGER_COUNT = 60  # of each set
PROBE_CROP_COUNT = 3  # of each impression
HIT_SCORE = 50.0  # the threshold of a gallery of 100 prints
SENSOR_SIDE, SENSOR_OFFSET = 160, 60  # pixels: the side of a small sensor, and how far a finger is off its centre

LabelledTemplates = list[tuple[str, rf.Template | None]]  # by finger


def measure_photographs(data: BenchmarkData) -> Iterator[ResultRow]:
    """The real photographs, which exist only in the training part, against their scans and each other."""
    dataset = data.read_dataset("photos", "train")
    scans, photographs = (
        [(sample.finger, _try_extract(sample.read_image())) for sample in samples]
        for samples in (dataset.references, dataset.probes)
    )
    yield from _report_photographs(photographs, scans)


def measure_rendered_photographs(data: BenchmarkData) -> Iterator[ResultRow]:
    """Photographs rendered from both impressions of `sd4`; the second against the first, and against its scan."""
    generator, scans, first_photographs, second_photographs = np.random.default_rng(0), [], [], []
    for first, second, *_ in _select_fingers(data.read_dataset("sd4"), 2):
        scans.append((first.finger, _try_extract(first.read_image())))
        for sample, photographs in ((first, first_photographs), (second, second_photographs)):
            stages = analyse(sample.read_image(), False)
            pixels = simulate_photograph(generator, Source(stages.pixels, stages.region))
            photographs.append((sample.finger, _try_extract(pixels)))
    yield from _report_photographs(second_photographs, scans, first_photographs)


def _report_photographs(
    photographs: LabelledTemplates, scans: LabelledTemplates, other_photographs: LabelledTemplates | None = None
) -> Iterator[ResultRow]:
    among_photographs = product(photographs, other_photographs) if other_photographs else combinations(photographs, 2)
    for name, pairs in (("scans", product(photographs, scans)), ("photographs", among_photographs)):
        scored = [(first[0] == second[0], _score(first[1], second[1])) for first, second in pairs]
        mates, impostors = (np.array([score for is_mate, score in scored if is_mate == flag]) for flag in (True, False))
        yield _report_rate(f"Hits against {name}", mates >= HIT_SCORE, 0.9)
        counts = ", ".join(f"{np.count_nonzero(impostors >= score)} from {score}" for score in (10, 20, 30))
        measured = f"of {len(impostors)}: {counts}; at most {impostors.max():.0f}"
        yield ResultRow(f"Impostors among {name}", measured, "No hit", bool(impostors.max() < HIT_SCORE))


def measure_scales(data: BenchmarkData) -> Iterator[ResultRow]:
    """Second impressions of `minex` and `sd4`, resampled, searched among the first."""
    pairs = [group for name in ("minex", "sd4") for group in _select_fingers(data.read_dataset(name), 2)]
    probes = [group[1].read_image().get_working_pixels() for group in pairs]
    with TemporaryDirectory() as directory, rf.Gallery(f"{directory}/gallery") as gallery:
        gallery.add_many((str(index), group[0].read_image()) for index, group in enumerate(pairs))
        for name, x_factor, y_factor, tag, target in (
            ("Unchanged", 1, 1, 500, None),
            ("500 dpi tagged 400", 1, 1, 400, 0.95),
            ("700 dpi tagged 500", 1.4, 1.4, 500, 0.95),
            ("Stretched 1.8 times", 1, 1.8, None, 0.9),
        ):
            hits = []
            for index, pixels in enumerate(probes):
                resized = np.asarray(cv2.resize(pixels, None, fx=x_factor, fy=y_factor, interpolation=cv2.INTER_CUBIC))
                probe = _try_extract(rf.FingerImage(resized, tag or 500, dpi_known=bool(tag), dpi_tagged=bool(tag)))
                candidates = gallery.search(probe) if probe else ()
                hits.append(any(candidate.hit and candidate.subject == str(index) for candidate in candidates))
            yield _report_rate(name, hits, target)
    datasets = [*map(data.read_dataset, ("minex", "sd4", "sd4-rest")), *data.read_fvc_datasets()]
    images = (sample.read_image() for dataset in datasets for sample in dataset.samples)
    is_resampled = [remove_stretch(image, DEFAULT_PREPROCESSING) is not None for image in images]
    measured = f"{sum(is_resampled)} of {len(is_resampled)}"
    yield ResultRow("Ordinary scans that could be unstretched", measured, "None", not any(is_resampled))


def measure_mosaics(data: BenchmarkData) -> Iterator[ResultRow]:
    """Simulated small sensors: random crops of four live scans of a finger are enrolled; those of four more probe."""
    generator, miss_counts, probe_count = np.random.default_rng(0), np.zeros(2, int), 0
    for dataset in data.read_fvc_datasets():
        for group in _select_fingers(dataset, 8):
            scans = [sample.read_image().get_working_pixels() for sample in group[:8]]
            crops = [_crop_to_sensor(pixels, generator) for pixels in scans[:4] + scans[4:] * PROBE_CROP_COUNT]
            singles = [_try_extract(crop) for crop in crops[:4]]
            mosaics = [_try_extract(mosaic) for mosaic in build_mosaics(crops[:4])]
            for probe in map(_try_extract, crops[4:]):
                best = max(_score(probe, single) for single in singles)
                miss_counts += np.array([best, max([best, *(_score(probe, mosaic) for mosaic in mosaics)])]) < HIT_SCORE
                probe_count += 1
    without, with_mosaics = miss_counts.tolist()
    measured = f"{with_mosaics} with mosaics, {without} without"
    yield ResultRow(f"Misses of {probe_count} probes", measured, "Half", 2 * with_mosaics <= without)


def measure_capture_speed(data: BenchmarkData) -> Iterator[ResultRow]:
    """Processor time from pixels to templates, as a multiple of one rolled print of the same card."""
    records = rf.read_prints(data.directory / "formats/ansi-nist/type-4-tpcard.an2")
    boxes = [record.image for record in records if record.image]
    card = np.full((4000, 4000), 245, np.uint8)
    for row, top in ((boxes[:5], 1450), (boxes[5:10], 2202), (boxes[10:], 2950)):
        strip = np.hstack([image.pixels for image in row])
        card[top : top + len(strip), : strip.shape[1]] = strip
    photograph = rf.read_image(data.directory / "prints/train/photos/whole1-photo1.jpg")
    rf.extract(boxes[0])
    rolled_seconds = _measure_seconds(lambda: [rf.extract(image) for image in boxes[:10]]) / 10
    for name, image, target in (("A 16-megapixel photograph", photograph, 10), ("A card", rf.FingerImage(card), 25)):
        record = rf.PrintRecord(name, image)
        with collect_warnings():
            seconds = _measure_seconds(lambda: list(map(rf.extract_record, rf.single_prints([record]))))  # noqa: B023
        ratio = seconds / rolled_seconds
        yield ResultRow(name, f"{ratio:.1f} times {1000 * rolled_seconds:.0f} ms", f"{target} times", ratio <= target)


def _select_fingers(dataset: Dataset, min_impression_count: int) -> list[list[Sample]]:
    groups: dict[str, list[Sample]] = {}
    for sample in dataset.samples:
        groups.setdefault(sample.finger, []).append(sample)
    complete = [group for group in groups.values() if len(group) >= min_impression_count]
    return complete[:: max(1, len(complete) // FINGER_COUNT)][:FINGER_COUNT]


def _crop_to_sensor(pixels: Pixels, generator: np.random.Generator) -> rf.FingerImage:
    """Crop around the centroid of the ridges, with a uniform offset."""
    edges = np.abs(cv2.Laplacian(cv2.GaussianBlur(pixels, (0, 0), 2), cv2.CV_32F))
    centre = np.argwhere(edges > edges.mean()).mean(axis=0) + generator.uniform(-SENSOR_OFFSET, SENSOR_OFFSET, 2)
    top, left = np.clip(centre - SENSOR_SIDE / 2, 0, np.subtract(pixels.shape, SENSOR_SIDE)).astype(int)
    return rf.FingerImage(pixels[top : top + SENSOR_SIDE, left : left + SENSOR_SIDE])


def _try_extract(image: rf.FingerImage | Pixels) -> rf.Template | None:
    with collect_warnings(), suppress(rf.NoRidgesError):
        return rf.extract(image)
    return None


def _score(probe: rf.Template | None, reference: rf.Template | None) -> float:
    return rf.compare(probe, reference).score if probe and reference else 0.0


def _measure_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def _report_rate(name: str, hits: Sequence[bool] | np.typing.NDArray[np.bool_], target: float | None) -> ResultRow:
    measured = f"{np.count_nonzero(hits)} of {len(hits)}"
    return (
        ResultRow(name, measured, f"{target:.0%}", bool(np.mean(hits) >= target))
        if target
        else ResultRow(name, measured)
    )


SECTIONS: dict[str, Section] = {
    "photographs": measure_photographs,
    "rendered-photographs": measure_rendered_photographs,
    "scales": measure_scales,
    "mosaics": measure_mosaics,
    "capture-speed": measure_capture_speed,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
