"""Synthetic prints and simulated latents written as datasets: images, an ``index.csv``, masks and the true flow."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.extraction.flow_estimation import estimate_flow
from ridgeflow.formats.files import write_private_file
from ridgeflow.formats.images import write_image
from ridgeflow.formats.prints import write_template
from ridgeflow.formats.tables import encode_csv
from ridgeflow.preprocessing.flow_prediction import upsample_foreground
from ridgeflow.synthesis.fingers import SyntheticFinger, generate_finger
from ridgeflow.synthesis.impressions import simulate_impression
from ridgeflow.synthesis.marks import GRADE_SEVERITIES, Source, simulate_mark
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.errors import NoRidgesError
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import WORKING_DPI, FingerImage
from ridgeflow.types.pattern import PATTERNS
from ridgeflow.types.template import Template

IndexRow = dict[str, object]

MAX_FINGERS = 1_000_000  # of one seed
_FLOW_BLOCK_SIZE = 16  # pixels between the values of a true flow
_MIN_FOREGROUND_AREA = 10_000  # pixels
_LATENT_IMPRESSION_SEED = 1_000_000  # in no dataset of prints, so that a latent is never a copy of its mate


@dataclass(frozen=True, eq=False)
class LatentSource(Source):
    """A print to simulate latents from, with its `finger` and its `flow`, known where the strength exceeds 0.5."""

    finger: str
    flow: FlowField


def generate_latent_source(seed: int, index: int) -> LatentSource:
    """Return an impression of the finger that `write_finger` writes for the same `seed` and `index`."""
    name, finger = _generate_numbered_finger(seed, index)
    impression = simulate_impression(finger, _LATENT_IMPRESSION_SEED, rolled=True)
    return LatentSource(impression.image.pixels, impression.mask, name, impression.flow)


def label_latent_source(image: FingerImage, finger: str) -> LatentSource:
    """Return a real print with its foreground and flow, which are model-labelled by the flow network."""
    pixels = image.get_working_pixels()
    flow = estimate_flow(FingerImage(pixels, name=image.name), "network")
    foreground = upsample_foreground(flow, pixels.shape)
    if foreground.sum() < _MIN_FOREGROUND_AREA:
        raise NoRidgesError(f"{image.name}: too few ridges to simulate a mark from")
    return LatentSource(pixels, foreground, finger, flow)


def write_finger(
    output_directory: Path, truth_directory: Path, seed: int, index: int, impression_count: int, rolled: bool
) -> list[IndexRow]:
    """Write impressions of one synthetic finger, and return their index rows.

    Their true flow and minutiae go in `truth_directory`, a sibling of `output_directory`.
    """
    name, finger = _generate_numbered_finger(seed, index)
    rows: list[IndexRow] = []
    for impression_number in range(1, impression_count + 1):
        impression, stem = simulate_impression(finger, impression_number, rolled), f"{name}_{impression_number}"
        write_image(impression.image, output_directory / f"{stem}.png")
        height, width = impression.mask.shape
        flow = impression.flow.resample_grid(_FLOW_BLOCK_SIZE, (height // _FLOW_BLOCK_SIZE, width // _FLOW_BLOCK_SIZE))
        _write_flow(truth_directory / f"{stem}.flow.csv", flow, impression.mask)
        write_template(Template(impression.minutiae, (height, width)), truth_directory / f"{stem}.xyt")
        row = {"file": f"{stem}.png", "finger": name, "impression": impression_number, "dpi": WORKING_DPI}
        truth_columns = {
            "flow": f"../{truth_directory.name}/{stem}.flow.csv",
            "minutiae": f"../{truth_directory.name}/{stem}.xyt",
        }
        rows.append({**row, "pattern": finger.pattern, **truth_columns})
    return rows


def write_latent(
    output_directory: Path, index: int, rng: Generator, sources: Sequence[LatentSource], max_rotation: float
) -> list[IndexRow]:
    """Write a latent of one source, with the grade cycling by `index`, or a good one of two overlapping sources.

    Each finger is rotated by up to `max_rotation` radians. Returns an index row for each source with any known flow.
    """
    grade = list(GRADE_SEVERITIES)[index % len(GRADE_SEVERITIES) if len(sources) == 1 else 0]
    latent, stem = (
        simulate_mark(rng, *sources, severity=GRADE_SEVERITIES[grade], max_turn=max_rotation),
        f"{grade}-{index:03}",
    )
    _write_png(output_directory / f"{stem}.png", latent.pixels)
    names = [stem + suffix for suffix in ("ab" if len(sources) > 1 else [""])]
    rows = []
    for name, other_name, contact, source in zip(names, names[::-1], latent.touches, sources, strict=True):
        _write_png(output_directory / f"{name}.mask.png", contact.mask * np.uint8(255))
        if _write_flow(
            output_directory / f"{name}.flow.csv",
            contact.warp.transform_flow(source.flow, _FLOW_BLOCK_SIZE),
            contact.mask,
        ):
            row: IndexRow = {"file": f"{stem}.png", "finger": source.finger, "impression": 2, "dpi": WORKING_DPI}
            row |= {"grade": grade, "mask": f"{name}.mask.png", "flow": f"{name}.flow.csv"}
            rows.append(row | ({"other_mask": f"{other_name}.mask.png"} if other_name != name else {}))
    return rows


def write_index(output_directory: Path, rows: Sequence[IndexRow]) -> None:
    """Write `rows`, which have the same columns, as the ``index.csv`` of `output_directory`."""
    write_private_file(
        output_directory / "index.csv", encode_csv([rows[0].keys(), *(row.values() for row in rows)]).encode()
    )


def _generate_numbered_finger(seed: int, index: int) -> tuple[str, SyntheticFinger]:
    """The first fingers are one of each class, so that a small dataset has all five."""
    pattern = PATTERNS[index] if index < len(PATTERNS) else None
    return f"synthetic-{seed}-{index:04}", generate_finger(seed * MAX_FINGERS + index, pattern)


def _write_png(path: Path, pixels: Array) -> None:
    write_private_file(path, cv2.imencode(".png", pixels)[1].tobytes())


def _write_flow(path: Path, flow: FlowField, mask: Mask) -> bool:
    """Return whether any block is known."""
    is_known, buffer = (
        mask[_FLOW_BLOCK_SIZE // 2 :: _FLOW_BLOCK_SIZE, _FLOW_BLOCK_SIZE // 2 :: _FLOW_BLOCK_SIZE]
        & (flow.strength > 0.5),
        io.BytesIO(),
    )
    np.savetxt(buffer, np.where(is_known, np.degrees(flow.angles), -1), "%.0f", ",")
    write_private_file(path, buffer.getvalue())
    return bool(is_known.any())
