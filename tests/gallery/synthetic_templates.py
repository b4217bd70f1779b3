"""Synthetic templates that need no extraction, for tests of the search."""

from dataclasses import replace

import numpy as np

import ridgeflow as rf
from ridgeflow.extraction.template_builder import get_extractor_version
from ridgeflow.types.embedding import EMBEDDING_BYTES, MAX_ZONE_WEIGHT, ZONE_COUNT, ZONE_WEIGHTS_OFFSET
from ridgeflow.types.pose import Pose
from ridgeflow.types.ridge_map import FLOW_LEVELS, encode_cells
from ridgeflow.types.texture import Texture

RIDGE_MAP_SHAPE = (34, 34)


def make_minutiae_template(seed, impression=0):
    """Return random minutiae that depend on `seed`, with position noise that depends on `impression`."""
    x, y, angle = np.random.default_rng(seed).uniform((40, 40, 0), (360, 360, 2 * np.pi), (40, 3)).T
    dx, dy = np.random.default_rng([seed, impression, 1]).normal(0, 1.5, (2, 40))
    return rf.Template(rf.Minutiae.from_arrays(x + dx, y + dy, angle), (400, 400))


def add_embedding(template, seed):
    """Return `template` with a reliable pose and a random embedding that depends on `seed`."""
    rng = np.random.default_rng(seed)
    embedding = rng.integers(0, 256, EMBEDDING_BYTES, np.uint8)
    embedding[ZONE_WEIGHTS_OFFSET:] = rng.integers(30, MAX_ZONE_WEIGHT, ZONE_COUNT)
    pose, extractor = Pose(200, 200, 0, 1), get_extractor_version()
    return replace(template, pose=pose, ridge_period=9.0, embedding=embedding, extractor=extractor)


def add_ridge_map(template, angles):
    """Return `template` with a reliable pose and a ridge map whose flow is `angles`, radians of `RIDGE_MAP_SHAPE`."""
    flow = np.rint(angles * (FLOW_LEVELS / np.pi)).astype(int) % FLOW_LEVELS
    cells = encode_cells(flow, np.zeros_like(flow), np.full_like(flow, 8), np.full_like(flow, 3))
    descriptors = np.zeros((len(template.minutiae), 2), np.uint64)
    texture = Texture(0, 0, cells, descriptors, np.zeros(0, np.uint16), descriptors[:0])
    return replace(template, kind="scan", texture=texture, pose=Pose(200, 200, 0, 1), ridge_period=9.0)


def make_template(seed, impression=0):
    """Return an impression of the finger `seed`, with an embedding."""
    return add_embedding(make_minutiae_template(seed, impression), seed)


def make_described_template(seed, impression=0):
    """Return an impression of the finger `seed`, with a ridge map and random learned descriptors."""
    template = add_ridge_map(make_template(seed, impression), np.zeros(RIDGE_MAP_SHAPE))
    descriptors = np.random.default_rng([seed, 2]).integers(0, 1 << 64, (len(template.minutiae), 2), np.uint64)
    descriptors[:, 0] ^= np.uint64(impression)
    return replace(template, texture=replace(template.texture, minutia_descriptors=descriptors))


def make_tied_items():
    """Return 205 items with every kind of tie: copies under several subjects, and prints without an embedding."""
    items = [(f"s{n // 2}", make_template(n), n % 2 + 1) for n in range(160)]
    items += [(f"copy{n}", make_template(n % 8), 0) for n in range(40)]
    return items + [(f"unranked{n}", replace(make_template(n + 200), embedding=None), 0) for n in range(5)]


def describe_result(result):
    """Return everything in a search result but its cursor, for comparing two."""
    candidates = [(c.as_json(), c.digest, c.match.indices.tolist(), c.template.to_bytes()) for c in result]
    return candidates, result.compared, result.enrolled, result.threshold, result.matcher_version


def set_index_depth(monkeypatch, depth):
    """Make the indexes pass at most `depth` prints for every probe that can query them."""
    monkeypatch.setattr("ridgeflow.index.depth_policy.get_index_depth", lambda _, count: min(count, depth))
