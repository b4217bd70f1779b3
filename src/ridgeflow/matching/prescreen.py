"""The first-stage matcher: the support of the best alignment, for many records in one array of 64-bit words."""

import numpy as np

from ridgeflow.matching.alignment import score_alignment
from ridgeflow.matching.correspondences import MAX_POINTS, TABLE_ROWS, WORKSPACE_SHAPE, find_correspondences
from ridgeflow.matching.geometric_descriptors import (
    GEOMETRIC_DESCRIPTOR_WORDS,
    POSITION_BUFFER_SIZE,
    fill_geometric_descriptors,
)
from ridgeflow.matching.matcher import select_mode
from ridgeflow.matching.prepared_template import PreparedTemplate, prepare_template
from ridgeflow.matching.prescreen_record import decode_points, read_header
from ridgeflow.matching.rescaling import get_rescaled_variants
from ridgeflow.runtime.jit import exact_kernel
from ridgeflow.runtime.simd import prefetch
from ridgeflow.runtime.thread_pool import parallel_slices
from ridgeflow.scoring.calibration import load_calibration
from ridgeflow.types.arrays import Array, Floats
from ridgeflow.types.match_features import ComparisonMode
from ridgeflow.types.minutiae import MAX_MINUTIAE
from ridgeflow.types.template import Template
from ridgeflow.types.texture import DESCRIPTOR_WORDS

# The time of voting grows with their square. Unlike the full comparison, ranking needs none that span the print.
_CORRESPONDENCE_COUNTS: dict[ComparisonMode, int] = {"scan": 32, "dense": 64, "geometry": 32}
_CORRUPT_RECORD_SCORE = 1e3  # passes the print on, so that the full comparison decides
_PREFETCH_WORDS = 320  # of the next record: a rolled print's points and minutia descriptors
_CACHE_LINE_WORDS = 8
_MIN_SLICE_RECORDS = 256  # fewer take about as long as waking a thread
_LATENT_COST_RATIO = 8  # of the time for one record, latent probe to scan probe


def prescreen_records(probe: Template, words: Array, starts: Array) -> Floats:
    """Score many enrolled prints against `probe`, on the thread pool.

    Parameters
    ----------
    probe : Template
    words : ndarray of uint64, shape (n,)
        Concatenated results of `encode_record`.
    starts : array_like of int, shape (records,)
        The offset of each record to score, in words.

    Returns
    -------
    ndarray of float32, shape (records,)
        Prescreen scores, scaled so that about 1% of the training set's impostor pairs reach 1.
    """
    prepared = prepare_template(probe)
    starts = np.array(starts, np.int64)
    scores = _prescreen_in_mode(prepared, select_mode(prepared, prepared), words, starts)
    if len(incompatible := np.flatnonzero(scores < 0)):
        scores[incompatible] = _prescreen_in_mode(prepared, "geometry", words, starts[incompatible])
    for variant in get_rescaled_variants(probe):
        np.maximum(scores, prescreen_records(variant, words, starts), out=scores)
    return scores


def _prescreen_in_mode(probe: PreparedTemplate, mode: ComparisonMode, words: Array, starts: Array) -> Floats:
    return compute_prescreen_supports(probe, mode, words, starts) * np.float32(load_calibration(mode).prescreen_scale)


def compute_prescreen_supports(probe: PreparedTemplate, mode: ComparisonMode, words: Array, starts: Array) -> Floats:
    """Return the unscaled score of each record, or -1 if it lacks the learned descriptors that `mode` needs."""
    words = np.asarray(words).view()
    words.flags.writeable = False  # one compiled signature then serves memory maps and arrays
    probe_points = probe.get_probe_points(mode)
    scores = np.zeros(len(starts), np.float32)
    if len(probe_points.points):
        is_latent = mode == "dense"
        settings = probe.extractor, is_latent, _CORRESPONDENCE_COUNTS[mode]
        query = *probe_points, probe.get_probe_blocks(mode), *settings

        def score_slice(part: slice) -> None:
            buffer = np.empty(MAX_MINUTIAE * GEOMETRIC_DESCRIPTOR_WORDS, np.uint64)
            _score_records(*query, words, words.view("<u4"), starts[part], buffer, buffer.view(np.uint32), scores[part])

        parallel_slices(score_slice, len(starts), _MIN_SLICE_RECORDS // (_LATENT_COST_RATIO if is_latent else 1))
    return scores


@exact_kernel
def _score_records(
    probe_points: Array,
    probe_descriptors: Array,
    probe_blocks: Array,
    probe_extractor: int,
    use_grid_points: bool,
    correspondence_count: int,
    words: Array,
    half_words: Array,
    starts: Array,
    descriptors: Array,
    descriptor_half_words: Array,
    scores: Array,
) -> None:
    """`descriptors` is a scratch buffer, and `descriptor_half_words` a ``uint32`` view of it."""
    table, votes = np.empty((TABLE_ROWS, correspondence_count), np.float32), np.empty(correspondence_count, np.float32)
    workspace, positions = np.empty(WORKSPACE_SHAPE, np.int64), np.empty(POSITION_BUFFER_SIZE, np.float32)
    points = np.empty((MAX_POINTS, 4), np.float32)
    word_count = len(probe_descriptors) // len(probe_points)
    for index in range(len(starts)):
        for offset in range(0, _PREFETCH_WORDS, _CACHE_LINE_WORDS):
            prefetch(words, starts[min(index + 1, len(starts) - 1)] + offset)
        extractor, minutia_count, described_count, descriptor_start, is_valid = read_header(half_words, starts[index])
        if not is_valid:
            scores[index] = _CORRUPT_RECORD_SCORE
            continue
        if word_count == DESCRIPTOR_WORDS and (described_count == 0 or extractor != probe_extractor):
            scores[index] = -1
            continue
        count = described_count if use_grid_points else minutia_count
        decode_points(half_words, starts[index], count, points)
        if word_count == GEOMETRIC_DESCRIPTOR_WORDS and described_count:
            fill_geometric_descriptors(points[:count], positions, descriptor_half_words)
        else:
            for j in range(count * word_count):
                descriptors[j] = words[np.uint64(descriptor_start + j)]
        find_correspondences(
            probe_points, probe_descriptors, probe_blocks, points[:count], descriptors, workspace, table
        )
        for anchor in range(correspondence_count):
            scores[index] = max(scores[index], score_alignment(table, anchor, votes))
