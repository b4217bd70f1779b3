"""Backgrounds and clutter of simulated latents: textures, text, ruled lines, handwriting, marker strokes, dust."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from ridgeflow.synthesis.noise import sample_blob_mask, sample_log_uniform, sample_smooth_noise, sample_white_noise
from ridgeflow.types.arrays import Array, Floats, Pixels

Shape = tuple[int, int]

_CHARACTERS = np.array(list(string.ascii_letters + string.digits + "      .,-/"))


def generate_background(rng: Generator, shape: Shape, severity: float) -> Floats:
    """Return the ``float32`` reflectance, from 0 to about 1, of a random surface. `severity` runs from 0 to 1."""
    reflectance = 1 + sample_smooth_noise(rng, shape, rng.uniform(120, 400)) * rng.uniform(0, 0.12)
    for _ in range(rng.integers(0, 3)):
        texture = _TEXTURE_GENERATORS[rng.integers(len(_TEXTURE_GENERATORS))](rng, shape)
        if rng.random() < 0.25:
            texture *= sample_blob_mask(rng, shape, rng.uniform(150, 400), 0, 6)
        reflectance += texture * (sample_log_uniform(rng, 0.015, 0.12) * (0.5 + severity))
    if rng.random() < 0.2:  # the edge of a tape, a label or the object itself
        reflectance *= 1 - (generate_ramp(rng, shape) > rng.uniform(-200, 200)) * np.float32(rng.uniform(0.1, 0.6))
    return np.asarray(reflectance * rng.uniform(0.45, 0.98), np.float32)


def generate_clutter(rng: Generator, shape: Shape, layer_count: int) -> Floats:
    """Return the ``float32`` transmittance, from 0 to 1, of `layer_count` layers of text, lines, writing or dust."""
    transmittance = np.ones(shape, np.float32)
    for _ in range(layer_count):
        canvas = np.zeros(shape, np.uint8)
        layer = _CLUTTER_GENERATORS[rng.integers(len(_CLUTTER_GENERATORS))](rng, canvas).astype(np.float32)
        if rng.random() < 0.3:
            layer *= sample_blob_mask(rng, shape, sample_log_uniform(rng, 3, 60), -0.7)
        transmittance *= 1 - cv2.GaussianBlur(layer, (5, 5), rng.uniform(0.5, 1.3)) * (rng.uniform(0.15, 0.95) / 255)
    return transmittance


def generate_periodic_surface(rng: Generator, shape: Shape) -> Floats:
    """Return wood grain or security printing, from -1 to 1: curved and periodic like ridges, at times with forks."""
    angle, style = rng.uniform(0, np.pi), rng.random()
    across, along = generate_ramp(rng, shape, angle), generate_ramp(rng, shape, angle + np.pi / 2)
    if style < 0.35:  # a guilloche
        phase = along * (2 * np.pi / sample_log_uniform(rng, 40, 400)) + across * rng.normal(0, 0.01)
        across = across + np.sin(phase) * sample_log_uniform(rng, 3, 30)
    elif style < 0.65:  # a rosette, or the rings around a knot
        across, along = across + rng.normal(0, 150), along + rng.normal(0, 150)
        lobes = np.sin(np.arctan2(across, along) * int(rng.integers(2, 14)))
        across = np.hypot(across, along * rng.uniform(0.2, 1)) + lobes * (rng.uniform(0, 10) * (rng.random() < 0.5))
    if style > 0.65 or rng.random() < 0.5:
        feature_size = sample_log_uniform(rng, 40, 260)
        across = across + sample_smooth_noise(rng, shape, feature_size) * (feature_size * rng.uniform(0, 0.2))
    phase = across * (2 * np.pi / sample_log_uniform(rng, 6, 16))
    if rng.random() < 0.4:
        y, x = (np.arange(side, dtype=np.float32) for side in shape)
        fork_count = int(phase.size / sample_log_uniform(rng, 3000, 30_000))
        for fork_y, fork_x in rng.uniform(0, shape, (fork_count, 2)).tolist():
            phase += np.arctan2(y[:, None] - fork_y, x - fork_x) * int(rng.choice((-1, 1)))
    wave = np.sin(phase)
    return np.asarray(np.clip((wave + rng.uniform(-0.5, 0.5)) * rng.uniform(1, 2.5), -1, 1), np.float32)


def draw_stroke(rng: Generator, canvas: Pixels, length: float, curvature: float, width: int) -> None:
    """Draw a smooth random curve. `length` and `width` are in pixels, `curvature` in radians per 4 pixels."""
    step_count = max(int(length / 4), 4)
    heading_changes = sample_smooth_noise(rng, (1, step_count), 6)[0] * curvature + rng.normal(0, curvature / 2)
    path = np.cumsum(4 * np.exp(1j * (np.cumsum(heading_changes) + rng.uniform(0, 2 * np.pi))))
    path += complex(*rng.uniform(0, canvas.shape[::-1])) - path.mean()
    _draw_polyline(canvas, path, width)


def _draw_polyline(canvas: Pixels, path: Array, width: int) -> None:
    points = (np.column_stack([path.real, path.imag]) * 8).astype(np.int32)
    cv2.polylines(canvas, [points], False, (255,), width, cv2.LINE_AA, 3)


def _sample_direction(rng: Generator) -> float:
    """Manufactured objects are often photographed nearly axis-aligned."""
    return float(rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.05))


def generate_ramp(rng: Generator, shape: Shape, angle: float | None = None) -> Floats:
    """Return the signed distance in pixels from a line through the centre."""
    angle = _sample_direction(rng) if angle is None else angle
    y, x = (np.arange(side, dtype=np.float32) - side / 2 for side in shape)
    return np.asarray(x * float(np.cos(angle)) + y[:, None] * float(np.sin(angle)), np.float32)


def _rotate_randomly(rng: Generator, plane: Array, shape: Shape, zoom: tuple[float, float] = (1, 1)) -> Array:
    angle = _sample_direction(rng)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
    shift = np.array(shape[::-1]) / 2 - linear @ np.array(plane.shape[::-1]) / 2
    return cv2.warpAffine(plane, np.column_stack([linear, shift]), shape[::-1], borderMode=cv2.BORDER_WRAP)


def _generate_mottle(rng: Generator, shape: Shape) -> Floats:
    """Paper, plaster, leather."""
    size = sample_log_uniform(rng, 2, 14)
    return sample_smooth_noise(rng, shape, size) * 0.8 + sample_smooth_noise(rng, shape, size * 3.5) * rng.uniform(0, 1)


def generate_streaks(rng: Generator, shape: Shape) -> Floats:
    """Wood, brushed metal, brush marks in powder."""
    return (
        _rotate_randomly(
            rng,
            sample_white_noise(rng, (400, 100)),
            shape,
            (sample_log_uniform(rng, 10, 150), sample_log_uniform(rng, 1.5, 8)),
        )
        * 1.4
    )


def _generate_stripes(rng: Generator, shape: Shape) -> Floats:
    """Ribbed plastic and security printing, which are the most similar to ridges."""
    distance = generate_ramp(rng, shape)
    if rng.random() < 0.5:
        distance += sample_smooth_noise(rng, shape, rng.uniform(80, 300)) * rng.uniform(0, 20)
    wave = np.sin(distance * (2 * np.pi / sample_log_uniform(rng, 4.5, 30)))
    return np.asarray(np.clip((wave + rng.uniform(-0.6, 0.6)) * rng.uniform(1, 3), -1, 1), np.float32)


def _generate_weave(rng: Generator, shape: Shape) -> Floats:
    """Cloth, halftone dots."""
    angle, wave_number = _sample_direction(rng), 2 * np.pi / sample_log_uniform(rng, 4, 20)
    first_wave, second_wave = (
        np.sin(generate_ramp(rng, shape, rotation) * wave_number) for rotation in (angle, angle + np.pi / 2)
    )
    return np.asarray(
        first_wave * second_wave * 1.6 if rng.random() < 0.5 else (first_wave + second_wave) * 0.8, np.float32
    )


def _draw_text(rng: Generator, canvas: Pixels) -> Array:
    height, width = canvas.shape
    size = sample_log_uniform(rng, 0.5, 2.6)
    font, thickness = int(rng.integers(8)), int(rng.integers(1, int(3 + 2 * size)))
    y = rng.uniform(0, height * 0.7) if rng.random() < 0.5 else 20 * size
    spacing = size * rng.uniform(28, 70)
    for _ in range(rng.integers(1, 14)):
        if y < height:
            line = "".join(rng.choice(_CHARACTERS, int(width / size / 14) + 2))
            cv2.putText(canvas, line, (int(rng.integers(-20, 40)), int(y)), font, size, (255,), thickness, cv2.LINE_AA)
        y += spacing
    return _rotate_randomly(rng, canvas, (height, width))


def _draw_ruled_lines(rng: Generator, canvas: Pixels) -> Array:
    half_length, angle = max(canvas.shape), _sample_direction(rng)
    centre = complex(*rng.uniform(0, canvas.shape[::-1]))
    spacing, width = sample_log_uniform(rng, 14, 250), int(sample_log_uniform(rng, 1, 7))
    line_count = int(rng.integers(1, 40))
    for rotation in (1, 1j)[: 1 + (rng.random() < 0.25)]:
        for line in range(line_count):
            ends = np.array([-half_length, half_length]) + 1j * (line - line_count // 2) * spacing
            _draw_polyline(canvas, centre + ends * rotation * np.exp(1j * angle), width)
    return canvas


def _draw_handwriting(rng: Generator, canvas: Pixels) -> Array:
    width, curvature = int(rng.integers(1, 7)), sample_log_uniform(rng, 0.05, 0.5)
    for _ in range(rng.integers(1, 9)):
        draw_stroke(rng, canvas, rng.uniform(80, 700), curvature, width)
    return canvas


def _draw_marker_stroke(rng: Generator, canvas: Pixels) -> Array:
    draw_stroke(rng, canvas, rng.uniform(300, 1200), 0.015, int(rng.integers(8, 40)))
    return canvas


def _draw_scratches(rng: Generator, canvas: Pixels) -> Array:
    for _ in range(rng.integers(2, 25)):
        draw_stroke(rng, canvas, rng.uniform(30, 500), 0.005, int(rng.integers(1, 3)))
    return canvas


def _draw_dust(rng: Generator, canvas: Pixels) -> Array:
    specks = sample_smooth_noise(rng, canvas.shape, sample_log_uniform(rng, 2, 9))
    specks += sample_smooth_noise(rng, canvas.shape, 80) * rng.uniform(0, 0.8) - rng.uniform(1, 2.6)
    return np.clip(specks * 600, 0, 255)


_TEXTURE_GENERATORS: tuple[Callable[[Generator, Shape], Floats], ...] = (
    _generate_mottle,
    _generate_mottle,
    generate_streaks,
    _generate_stripes,
    _generate_stripes,
    _generate_weave,
)
_CLUTTER_GENERATORS: tuple[Callable[[Generator, Pixels], Array], ...] = (
    *(_draw_text, _draw_text, _draw_ruled_lines, _draw_ruled_lines, _draw_handwriting, _draw_handwriting),
    *(_draw_marker_stroke, _draw_scratches, _draw_dust, _draw_dust),
)
