"""From votes on blocks to a corrected field: patches, candidates, context, merging (Feng 2013, 4.4 and 4.5)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ridgeflow.flow.blocks import DOUBLED_ANGLE_VECTORS
from ridgeflow.flow.dictionary.context import compute_beliefs, compute_incompatibility, find_adjacent_patches
from ridgeflow.flow.dictionary.lookup import (
    MAX_VOTE,
    QUARTER_ROTATIONS,
    find_best_words,
    gather_rotated_words,
    select_diverse_words,
)
from ridgeflow.flow.dictionary.settings import DictionarySettings
from ridgeflow.flow.dictionary.words import WordSet
from ridgeflow.types.arrays import Array, Floats, Mask, Pixels

SHORTLIST_FACTOR = 10  # words looked up for each candidate, for the diversity rule to choose from
_PADDING_ENERGY = 1e4  # the energy of a candidate that only pads a list
_BATCH_SIZE = 256  # patches whose shortlists are held at once


def correct_orientation_field(votes: Floats, blocks: Mask, words: WordSet, settings: DictionarySettings) -> Array:
    """Return the orientation field of the words that best explain `votes`.

    Parameters
    ----------
    votes : ndarray, shape (rows, columns, LEVELS)
        From 0 to 1.
    blocks : ndarray of bool, shape (rows, columns)
        The foreground; other votes are ignored.
    words : WordSet
    settings : DictionarySettings

    Returns
    -------
    ndarray of complex64, shape (rows, columns)
        Doubled-angle vectors, shorter than 1 where overlapping words disagree.
    """
    size = words.size
    stride = min(max(round(size * (1 - settings.overlap)), 1), size - 1)
    box, padding = _compute_patch_grid(blocks, size, stride)
    padded_blocks = np.pad(blocks[box], padding)
    quantized_votes = np.pad(
        np.round(votes[box] * blocks[box][..., None] * MAX_VOTE).astype(np.uint8), (*padding, (0, 0))
    )
    foreground = sliding_window_view(padded_blocks, (size, size))[::stride, ::stride]
    is_present = np.asarray(foreground.any(axis=(2, 3)))
    rows, columns = np.nonzero(is_present)
    windows = sliding_window_view(quantized_votes, (size, size, quantized_votes.shape[2]))[::stride, ::stride, 0]
    batches = [
        (rows[start : start + _BATCH_SIZE], columns[start : start + _BATCH_SIZE])
        for start in range(0, len(rows), _BATCH_SIZE)
    ]
    batch_results = [_find_candidates(windows[batch], foreground[batch], words, settings) for batch in batches]
    candidates, costs = (np.concatenate(parts) for parts in zip(*batch_results, strict=True))
    if settings.context:
        horizontal, vertical = find_adjacent_patches(is_present)
        pairwise_costs = [
            compute_incompatibility(
                candidates[horizontal[:, 0], :, :, stride:], candidates[horizontal[:, 1], :, :, :-stride]
            ),
            compute_incompatibility(candidates[vertical[:, 0], :, stride:], candidates[vertical[:, 1], :, :-stride]),
        ]
        costs = compute_beliefs(
            costs, np.concatenate([horizontal, vertical]), settings.context_weight * np.concatenate(pairwise_costs)
        )
    merged = _merge_patches(
        _blend_candidates(candidates, costs, settings.softness), rows * stride, columns * stride, padded_blocks.shape
    )
    field = np.zeros(blocks.shape, np.complex64)
    field[box][blocks[box]] = merged[padded_blocks]
    return field


def _compute_patch_grid(blocks: Mask, size: int, stride: int) -> tuple[tuple[slice, ...], list[tuple[int, int]]]:
    """Return the bounding box of `blocks`, and the padding that centres a whole grid of patches on it."""
    box, padding = [], []
    for indices in np.nonzero(blocks):
        length = int(indices.max() - indices.min()) + 1
        slack = size - length if length < size else (size - length) % stride
        box.append(slice(indices.min(), indices.max() + 1))
        padding.append((slack // 2, slack - slack // 2))
    return tuple(box), padding


def _find_candidates(
    votes: Pixels, foreground: Mask, words: WordSet, settings: DictionarySettings
) -> tuple[Pixels, Floats]:
    """Return each patch's candidates ``[patch, candidate, row, column]`` and their terms of eq. 3."""
    rotation_count = QUARTER_ROTATIONS if settings.any_angle else 1
    bonus = np.round(settings.prior * MAX_VOTE * np.log(words.counts))
    shortlist_length = settings.candidates * (SHORTLIST_FACTOR if settings.diversity_rule else 1)
    word_indices, scores = find_best_words(votes, words.levels, bonus, shortlist_length, rotation_count)
    ranked = gather_rotated_words(words.levels, word_indices, rotation_count)
    # Eq. 1 divides by the patch's own blocks. A likelihood is evidence, so a few blocks should weigh little.
    block_counts = words.size**2 if settings.likelihood else foreground.sum(axis=(1, 2))[:, None]
    costs = 1 - scores / (MAX_VOTE * block_counts)
    if not settings.diversity_rule:
        return ranked, costs
    ranks = select_diverse_words(ranked, foreground, settings.candidates, settings.tolerance, settings.diversity)
    patch = np.arange(len(ranks))[:, None]
    return ranked[patch, ranks], np.where(ranks < 0, _PADDING_ENERGY, costs[patch, ranks])


def _blend_candidates(candidates: Pixels, costs: Floats, softness: float) -> Array:
    """Return each patch's doubled angles: its best candidate's, or the softmin mean at the temperature `softness`."""
    if not softness:
        return np.asarray(DOUBLED_ANGLE_VECTORS[candidates[np.arange(len(costs)), costs.argmin(axis=1)]])
    probabilities = np.exp((costs.min(axis=1, keepdims=True) - costs) / softness)
    probabilities = (probabilities / probabilities.sum(axis=1, keepdims=True)).astype(np.float32)
    return np.asarray(np.einsum("pc,pcyx->pyx", probabilities, DOUBLED_ANGLE_VECTORS.take(candidates)))


def _merge_patches(patches: Array, tops: Array, lefts: Array, shape: tuple[int, ...]) -> Array:
    """Return the mean of overlapping patches."""
    size = patches.shape[1]
    total, weights = np.zeros(shape, complex), np.full(shape, 1e-9)
    for patch, top, left in zip(patches, tops, lefts, strict=True):
        total[top : top + size, left : left + size] += patch
        weights[top : top + size, left : left + size] += 1
    return np.asarray(total / weights)
