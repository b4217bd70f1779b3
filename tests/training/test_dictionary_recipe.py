import numpy as np

from ridgeflow.flow.dictionary import build_dictionary
from ridgeflow.training.recipes.dictionary import build_bundle_dictionary
from ridgeflow.types.flow_field import FlowField


def make_concentric_flow(block_count):
    y, x = np.indices((block_count, block_count)) - block_count / 2
    return FlowField.from_angles(np.arctan2(x, y), 16)


def test_only_the_published_patch_size_gets_more_words():
    flows = [make_concentric_flow(16)]
    words, default_words = build_bundle_dictionary(flows).words, build_dictionary(flows).words
    assert [size for size in words if len(words[size].counts) > len(default_words[size].counts)] == [10]


def test_prints_too_small_for_the_published_patch_size_give_the_smaller_sizes():
    assert build_bundle_dictionary([make_concentric_flow(9)]).sizes == [6, 8]
