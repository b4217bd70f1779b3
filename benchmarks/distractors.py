"""Distractors for large galleries, made from real rolled templates and cached in RIDGEFLOW_SCALE (default build/scale).

A donor is a real ridge map under a random warp, in half the cases mirrored, with new descriptors. A distractor joins
two donors along a random line near their pattern centres, so no two distractors are equal.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.data import BenchmarkData
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.extraction.descriptors import build_texture
from ridgeflow.extraction.embedding import compute_embeddings
from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS
from ridgeflow.extraction.pose import estimate_pose
from ridgeflow.extraction.template_builder import extract, get_extractor_version
from ridgeflow.runtime.atomic_write import open_atomic
from ridgeflow.runtime.jit import kernel
from ridgeflow.runtime.thread_pool import parallel_map
from ridgeflow.synthesis.fingers import generate_finger
from ridgeflow.synthesis.impressions import simulate_impression
from ridgeflow.synthesis.template_warp import warp_ridge_map
from ridgeflow.types.arrays import Array
from ridgeflow.types.minutiae import MINUTIA_DTYPE, Minutiae
from ridgeflow.types.ridge_map import CELL_SIZE
from ridgeflow.types.template import Template
from ridgeflow.types.texture import Texture

WARPS_PER_FINGER = 8
SIDE_CELLS = 64  # of the square in which the donors' pattern centres coincide
_SEAM_OFFSET_SIGMA = 60.0  # pixels from the pattern centre
_SYNTHETIC_SEEDS = range(7_000_000, 7_000_100)  # no model was trained on these fingers
_MAX_MINUTIAE, _MAX_POINTS = DEFAULT_PARAMETERS.max_minutiae, DEFAULT_PARAMETERS.max_descriptors


def get_directory() -> Path:
    root = os.environ.get("RIDGEFLOW_SCALE", Path(__file__).parents[1] / "build" / "scale")
    return Path(root) / f"{get_extractor_version():08x}"


def extract_cached(samples: Sequence[Sample]) -> list[Template | None]:
    """Extract `samples`, with their masks, or read them from the cache."""
    return _get_runner().extract_templates(samples)


@cache
def _get_runner() -> EvaluationRunner:
    return EvaluationRunner(cache_directory=get_directory() / "templates")


def list_donor_samples(data: BenchmarkData) -> list[Sample]:
    """No probe may be of one of these fingers."""
    return list(data.read_dataset("sd4-rest", "train").references)


@cache
def load_donors(data: BenchmarkData) -> list[Template]:
    path = get_directory() / "donors.npz"
    if not path.exists():
        sources = list(filter(None, extract_cached(list_donor_samples(data))))
        blobs = [donor.to_bytes() for donor in build_donors(sources, WARPS_PER_FINGER * len(sources))]
        with open_atomic(path) as file:
            np.savez(file, data=np.frombuffer(b"".join(blobs), np.uint8), ends=np.cumsum([*map(len, blobs)]))
    with np.load(path) as stored:
        return [Template.from_bytes(part.data) for part in np.split(stored["data"], stored["ends"][:-1])]


def build_synthetic_donors() -> list[Template]:
    """Donors for timings that need no real prints."""
    images = (simulate_impression(generate_finger(seed), 1, rolled=True).image for seed in _SYNTHETIC_SEEDS)
    return build_donors(list(parallel_map(extract, images)), WARPS_PER_FINGER * len(_SYNTHETIC_SEEDS))


def generate_items(donors: Sequence[Template]) -> Iterator[tuple[str, Template]]:
    """Yield distractors without end, with unique subject names in pseudorandom order."""
    names = (f"distractor-{number * 2654435761 % 2**32:08x}" for number in count())
    return zip(names, generate_distractors(donors), strict=False)


def build_donors(templates: Sequence[Template], donor_count: int) -> list[Template]:
    """Warp each of `templates` in turn. A donor's ridge map fills the square, with the pattern centre in its middle."""

    def build_donor(index: int) -> Template:
        template, rng = templates[index % len(templates)], np.random.default_rng(index)
        texture = template.texture
        minutiae = template.get_working_minutiae().translate(-texture.left * CELL_SIZE, -texture.top * CELL_SIZE)
        cells, minutiae = warp_ridge_map(rng, texture.cells, minutiae, mirror=index // len(templates) % 2 == 1)
        pose = estimate_pose(Texture(0, 0, cells, *[np.empty(0)] * 3))
        left, top = (
            int(np.clip(position // CELL_SIZE, 0, side)) - SIDE_CELLS // 2
            for position, side in zip(pose[:2], cells.shape[::-1], strict=True)
        )
        cells = np.pad(cells, SIDE_CELLS)[SIDE_CELLS + top :, SIDE_CELLS + left :][:SIDE_CELLS, :SIDE_CELLS]
        minutiae = minutiae.translate(-left * CELL_SIZE, -top * CELL_SIZE)
        limit = SIDE_CELLS * CELL_SIZE - 1
        minutiae = minutiae[(np.minimum(minutiae.x, minutiae.y) > 0) & (np.maximum(minutiae.x, minutiae.y) < limit)]
        pose = pose._replace(x=pose.x - left * CELL_SIZE, y=pose.y - top * CELL_SIZE)
        texture = build_texture(cells, minutiae)
        embedding = compute_embeddings(texture, minutiae, [pose])[0]
        shape = (SIDE_CELLS * CELL_SIZE,) * 2
        fields = {"texture": texture, "pose": pose, "embedding": embedding, "ridge_period": template.ridge_period}
        return Template(minutiae, shape, 500, template.quality, "scan", extractor=get_extractor_version(), **fields)

    return list(parallel_map(build_donor, range(donor_count)))


def generate_distractors(donors: Sequence[Template]) -> Iterator[Template]:
    """Yield distractors without end. Each has the pose and the embedding of the donor of its larger part."""
    rng, parts = np.random.default_rng(0), list(map(_unpack_donor, donors))
    while True:
        first, second = (int(rng.random() * len(donors)) for _ in range(2))
        seam = rng.uniform(0, 2 * np.pi), abs(rng.normal(0, _SEAM_OFFSET_SIGMA))
        pairs = zip(parts[first], parts[second], strict=True)
        left, top, cells, records, descriptors, grid_cells = _join_donors(*pairs, *seam)
        minutiae = Minutiae(records.view(MINUTIA_DTYPE)[:, 0])
        texture = Texture(left, top, cells, descriptors[: len(minutiae)], grid_cells, descriptors[len(minutiae) :])
        yield replace(donors[first], minutiae=minutiae, texture=texture)


def _unpack_donor(donor: Template) -> tuple[Array, Array, Array, Array]:
    """Return the cells, x and y of the minutiae and grid points, the minutiae's bytes, and the descriptors."""
    texture, cells = donor.texture, np.zeros((SIDE_CELLS, SIDE_CELLS), "<u2")
    cells[texture.top :, texture.left :][: texture.cells.shape[0], : texture.cells.shape[1]] = texture.cells
    rows, columns = np.divmod(texture.grid_cells, texture.cells.shape[1])
    x = np.append(donor.minutiae.x, (columns + texture.left + 0.5) * CELL_SIZE)
    y = np.append(donor.minutiae.y, (rows + texture.top + 0.5) * CELL_SIZE)
    records = donor.minutiae.records.copy().view(np.uint8).reshape(-1, MINUTIA_DTYPE.itemsize)
    descriptors = np.concatenate([texture.minutia_descriptors, texture.grid_descriptors])
    return cells, np.column_stack([x, y]), records, descriptors


@kernel
def _join_donors(cells, points, records, descriptors, angle, offset):
    """Each argument but the seam's `angle` and `offset` is a pair. The first donor supplies the centre's side."""
    cos, sin = np.cos(angle), np.sin(angle)
    limit = offset + (cos + sin) * (SIDE_CELLS * CELL_SIZE / 2)
    joined = np.zeros((SIDE_CELLS, SIDE_CELLS), np.uint16)
    left, top, right, bottom = SIDE_CELLS // 2, SIDE_CELLS // 2, SIDE_CELLS // 2, SIDE_CELLS // 2
    first_cells, second_cells = cells
    for row in range(SIDE_CELLS):
        for column in range(SIDE_CELLS):
            is_second = ((column + 0.5) * cos + (row + 0.5) * sin) * CELL_SIZE > limit
            joined[row, column] = second_cells[row, column] if is_second else first_cells[row, column]
            if joined[row, column]:
                left, top, right, bottom = min(left, column), min(top, row), max(right, column), max(bottom, row)
    joined_records = np.empty((_MAX_MINUTIAE, records[0].shape[1]), np.uint8)
    joined_descriptors, grid_cells = np.empty((_MAX_POINTS, 2), np.uint64), np.empty(_MAX_POINTS, np.uint16)
    minutia_count = point_count = 0
    for is_grid in range(2):
        for donor in range(2):
            donor_points, donor_records, donor_descriptors = points[donor], records[donor], descriptors[donor]
            for index in range(len(donor_records) * is_grid, len(donor_points) if is_grid else len(donor_records)):
                x, y = donor_points[index, 0], donor_points[index, 1]
                column, row = int(x / CELL_SIZE), int(y / CELL_SIZE)
                is_full = point_count == (_MAX_POINTS if is_grid else _MAX_MINUTIAE)
                if is_full or int(x * cos + y * sin > limit) != donor or not joined[row, column]:
                    continue
                if is_grid:
                    grid_cells[point_count - minutia_count] = (row - top) * (right - left + 1) + column - left
                else:
                    for byte in range(donor_records.shape[1]):
                        joined_records[minutia_count, byte] = donor_records[index, byte]
                    minutia_count += 1
                for word in range(2):
                    joined_descriptors[point_count, word] = donor_descriptors[index, word]
                point_count += 1
    cropped = joined[top : bottom + 1, left : right + 1].copy()
    grid_cells = grid_cells[: point_count - minutia_count]
    return left, top, cropped, joined_records[:minutia_count], joined_descriptors[:point_count], grid_cells
