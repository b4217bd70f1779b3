"""Reprint the figures on false hits and on the calibration beside their targets, with 95% intervals by finger.

python -m benchmarks.false_hits [SECTION...] [--data DIRECTORY] [--part test]
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

import ridgeflow as rf
from benchmarks.accuracy import build_maximum_row, build_minimum_row
from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from ridgeflow.evaluation.calibration import LabelledTemplate, measure_calibration, score_impostors
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.identification import enroll_references, run_identification
from ridgeflow.evaluation.intervals import estimate_proportion
from ridgeflow.evaluation.partial_prints import extract_crop, strip_ridge_map
from ridgeflow.matching.compare import compare_all
from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.synthesis import contamination
from ridgeflow.types.arrays import Floats
from ridgeflow.types.minutiae import MIN_MINUTIAE

FRAME_SHAPE = 520, 680
CONTAMINATED_FINGER_COUNT = 12
PERTURBED_PRINT_COUNT = 40
SMALL_SENSOR_SIZE = 160  # pixels
MIN_CROP_OVERLAP = 0.25  # fraction of a crop: about three minutiae
EARLIER_HIT_PERCENTS = {"sd4": 97.5, "minex": 98.0, "latents": 62.1}  # with the first release's calibration


def label_templates(data: BenchmarkData, samples: Sequence[Sample]) -> list[LabelledTemplate]:
    extracted = zip(samples, data.runner.extract_templates(samples, use_masks=False), strict=True)
    return [LabelledTemplate(template, sample.finger, sample.read_image) for sample, template in extracted if template]


def measure_rates(data: BenchmarkData) -> Iterator[ResultRow]:
    """Observed over promised false match rates. Latents are searched among the rolled prints."""
    rolled = label_templates(data, [*data.read_dataset("sd4").samples, *data.read_dataset("sd4-rest").samples])
    results = measure_calibration(data.runner, rolled)
    plain = label_templates(data, data.read_dataset("minex").samples)
    results |= {f"{name}, plain": result for name, result in measure_calibration(data.runner, plain).items()}
    results.pop("Latents, plain", None)
    if misclassified := results.pop("Latents", None):
        results["Rolled prints classified as latents"] = misclassified
    for name, dataset in (("Simulated latents", "latents"), ("Real latents", "sd27")):
        results[name] = score_impostors(
            data.runner, label_templates(data, data.read_dataset(dataset).samples), rolled, set()
        )
    for name, result in results.items():
        for score in (30, 40, 50):
            ratio, minimum = result.estimate_ratio(score), 0.2 if name.startswith("Whole prints") else 0
            target = f"{minimum} to 2" if minimum else "at most 2"
            figure = f"{name}, {result.pair_count:,} pairs: at {score}"
            yield ResultRow(figure, ratio.format_value(2), target, minimum <= ratio.value <= 2)
    limit = load_calibration("scan").distribution.measured_limit
    yield ResultRow(
        "The score that 20 impostor scans exceed in the calibration", f"{limit:.1f}", "at least 57", limit >= 57
    )


def measure_hits(data: BenchmarkData) -> Iterator[ResultRow]:
    """Mates that are returned with `hit`, without masks."""
    for name, percent in EARLIER_HIT_PERCENTS.items():
        dataset = data.read_dataset(name)
        references = data.list_rolled_references() if name == "latents" else dataset.references
        with enroll_references(data.runner, references) as gallery:
            searches = run_identification(data.runner, gallery, dataset.probes, False)
        yield build_minimum_row(f"`{name}` mates returned with `hit`", searches.estimate_hit_rate(), percent)


def extract_or_refuse(pixels: np.ndarray) -> rf.Template | None:
    with suppress(rf.NoRidgesError):
        return rf.extract(rf.FingerImage(pixels))
    return None


def search_contaminated(
    name: str, references: Sequence[rf.Template | None], probes: Sequence[rf.Template | None]
) -> Iterator[ResultRow]:
    """Search with each probe. Its mate has the same index in `references`; any further reference is an impostor."""
    with tempfile.TemporaryDirectory() as path, rf.Gallery(path) as gallery:
        gallery.add_many((str(index), template) for index, template in enumerate(references) if template)
        results = [gallery.search(probe, 20) if probe else None for probe in probes]
    fingers = [str(index) for index in range(len(probes))]
    searches = list(zip(fingers, (result or [] for result in results), strict=True))
    false_hits = [any(one.hit and one.subject != finger for one in found) for finger, found in searches]
    yield build_maximum_row(f"{name}: searches with a false hit", estimate_proportion(false_hits, fingers), 0)
    is_first = [bool(found) and found[0].subject == finger for finger, found in searches]
    highest = max((one.score for finger, found in searches for one in found if one.subject != finger), default=0)
    rate = estimate_proportion(is_first, fingers).format_percent(0)
    yield ResultRow(f"{name}: mate first; highest impostor score", f"{rate}; {highest:.0f}")


def measure_contamination(data: BenchmarkData) -> Iterator[ResultRow]:
    """Different fingers that share a simulated residue, surface or artefact. The residue's owner is enrolled too."""
    dataset, rng = data.read_dataset("minex"), np.random.default_rng(0)
    second = {sample.finger: sample for sample in dataset.probes}
    pairs = [(first, second[first.finger]) for first in dataset.references if first.finger in second]
    owner, *fingers = pairs[: CONTAMINATED_FINGER_COUNT + 1]
    residue = partial(contamination.place_print, owner[1].read_image().get_working_pixels(), FRAME_SHAPE)
    layers: dict[str, Floats] = {
        "A 12% residue beside": 0.12 * residue(0, 0),
        "A 5% residue beside": 0.05 * residue(0, 0),
        "A 10% residue under": 0.1 * residue(250, 0),
        "Wood grain": 0.35 * contamination.generate_grain(rng, FRAME_SHAPE),
        "Security printing": 0.35 * contamination.generate_guilloche(rng, FRAME_SHAPE),
        "Dark wood grain": 0.5 * contamination.generate_grain(rng, FRAME_SHAPE),
        "Knotted grain": 0.35 * contamination.generate_knotted_grain(rng, FRAME_SHAPE),
        "Rings": 0.35 * contamination.generate_rings(rng, FRAME_SHAPE),
        "Fabric": 0.35 * contamination.generate_weave(rng, FRAME_SHAPE),
        "Brushed metal": 0.35 * contamination.generate_brushed_metal(rng, FRAME_SHAPE),
    }

    def extract_on_layer(layer: Floats, sample: Sample) -> rf.Template | None:
        sample_rng = np.random.default_rng(list(sample.path.name.encode()))
        left, top = sample_rng.integers((260, 0), (330, 50)).tolist()
        ink = contamination.place_print(sample.read_image().get_working_pixels(), FRAME_SHAPE, left, top)
        return extract_or_refuse(contamination.render_layers(sample_rng, 0.9 * ink, layer))

    (owner_template,) = data.runner.extract_templates([owner[0]])
    for name, layer in layers.items():
        references, probes = (
            data.runner.map(name, partial(extract_on_layer, layer), side) for side in zip(*fingers, strict=True)
        )
        yield from search_contaminated(name, [*references, owner_template], probes)
        if "residue" not in name and (bare := extract_or_refuse(contamination.render_layers(rng, layer))):
            highest = max(match.score for match in compare_all(bare, list(filter(None, references))))
            yield ResultRow(f"{name}, bare: highest score", f"{highest:.0f}", "refused, or below 40", highest < 40)
        elif "residue" not in name:
            yield ResultRow(f"{name}, bare", "refused", "refused, or below 40", True)
    is_refused = extract_or_refuse(contamination.render_layers(rng, 0.02 * residue(150, 0))) is None
    yield ResultRow("A blank frame with a 2% residue", "refused" if is_refused else "accepted", "refused", is_refused)

    def add_row(y: float, template: rf.Template | None) -> rf.Template | None:
        stripped = template and strip_ridge_map(template)
        return stripped and replace(stripped, minutiae=contamination.add_minutia_row(stripped.minutiae, 20, y, 15))

    sides = [data.runner.extract_templates(side) for side in zip(*fingers, strict=True)]
    for name, probe_y in (("The same row of minutiae", 10), ("That row, moved", 45)):
        yield from search_contaminated(
            name, [add_row(10, one) for one in sides[0]], [add_row(probe_y, one) for one in sides[1]]
        )


def estimate_crop_overlap(first: rf.Template | None, second: rf.Template | None) -> float:
    """Return the fraction that the centre crops of two mates share, by a rigid fit to the whole prints' pairs."""
    if not first or not second or len(indices := rf.compare(first, second).indices) < MIN_MINUTIAE:
        return 1.0  # unknown, so the pair is not excused
    source, target = (
        (one.minutiae.x[rows] - one.shape[1] / 2 + 1j * (one.minutiae.y[rows] - one.shape[0] / 2)) * one.scale
        for one, rows in zip((first, second), indices.T, strict=True)
    )
    rotation = np.exp(1j * np.angle(np.vdot(source - source.mean(), target - target.mean())))
    axis = np.linspace(-0.5, 0.5, 20) * SMALL_SENSOR_SIZE
    mapped = (axis + 1j * axis[:, None] - source.mean()) * rotation + target.mean()
    return float(np.mean(np.maximum(abs(mapped.real), abs(mapped.imag)) <= SMALL_SENSOR_SIZE / 2))


def measure_small_sensors(data: BenchmarkData) -> Iterator[ResultRow]:
    """Centre crops of the live scans, each set compared within itself. A failed extraction counts as a miss."""
    mates, mate_fingers, overlaps, impostors = [], [], [], []

    def extract_centre(sample: Sample) -> rf.Template | None:
        image = sample.read_image()
        return extract_crop(image, image.working_shape[1] / 2, image.working_shape[0] / 2, SMALL_SENSOR_SIZE)

    for dataset in data.read_fvc_datasets():
        crops = list(zip(dataset.samples, data.runner.map("Cropping", extract_centre, dataset.samples), strict=True))
        wholes = data.runner.extract_templates(dataset.samples)
        for index, (sample, crop) in enumerate(crops):
            for other_index, (other_sample, other) in enumerate(crops[:index]):
                score = rf.compare(crop, other).score if crop and other else 0
                if sample.finger == other_sample.finger:
                    mates.append(score)
                    mate_fingers.append(sample.finger)
                    overlaps.append(estimate_crop_overlap(wholes[index], wholes[other_index]))
                else:
                    impostors.append(score)
    threshold = float(np.quantile(impostors, 1 - 1e-4, method="higher"))
    yield ResultRow(f"The score that 1 in 10,000 of {len(impostors):,} impostor pairs exceeds", f"{threshold:.1f}")
    misses = estimate_proportion(np.less_equal(mates, threshold), mate_fingers)
    yield build_maximum_row("Mates missed at that score", misses, 10)
    is_overlapping = np.greater_equal(overlaps, MIN_CROP_OVERLAP)
    yield ResultRow(f"Mates that share less than {MIN_CROP_OVERLAP:.0%} of a crop", f"{1 - is_overlapping.mean():.1%}")
    misses = estimate_proportion(
        np.less_equal(mates, threshold)[is_overlapping], [*compress(mate_fingers, is_overlapping)]
    )
    yield ResultRow("The other mates, missed", misses.format_percent(1))


def measure_stability(data: BenchmarkData) -> Iterator[ResultRow]:
    """The change of scores when one pixel near the centre of a rolled probe changes by one grey level."""
    dataset, rng = data.read_dataset("sd4"), np.random.default_rng(0)
    references = label_templates(data, dataset.references)

    def score_all(probe: rf.Template) -> list[float]:
        return [match.score for match in compare_all(probe, [item.template for item in references])]

    impostor_changes, mate_changes = [], []
    for template, finger, read_image in label_templates(data, dataset.probes[:PERTURBED_PRINT_COUNT]):
        image = read_image()
        pixels = image.pixels.copy()
        pixels[tuple(rng.integers(-100, 100, 2) + np.array(pixels.shape) // 2)] ^= 1
        before, after = np.array([score_all(one) for one in (template, rf.extract(replace(image, pixels=pixels)))])
        is_mate = np.array([item.label == finger for item in references])
        impostor_changes += np.abs(after - before)[~is_mate].tolist()
        mate_changes += (np.abs(after - before) / before)[is_mate].tolist()
    median, high = np.quantile(impostor_changes, (0.5, 0.99))
    measured = f"{max(impostor_changes):.1f}; median {median:.1f}, 99% of pairs below {high:.1f}"
    yield ResultRow("An impostor's score, at most", measured, "at most 5", max(impostor_changes) <= 5)
    yield ResultRow("A mate's score, at most", f"{max(mate_changes):.1%}", "at most 5%", max(mate_changes) <= 0.05)


SECTIONS: dict[str, Section] = {
    "rates": measure_rates,
    "hits": measure_hits,
    "contamination": measure_contamination,
    "small-sensors": measure_small_sensors,
    "stability": measure_stability,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
