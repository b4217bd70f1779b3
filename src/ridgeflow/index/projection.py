"""A projection of the sparse 256-bit geometric descriptors to 128 dense bits, so that one kind of index serves both."""

import numpy as np
from numpy.random import Generator

from ridgeflow.runtime.jit import kernel
from ridgeflow.runtime.simd import popcount
from ridgeflow.types.arrays import Array

_INPUT_WORDS, _OUTPUT_BITS = 4, 128
_COMPONENT_COUNT = 32  # with 96, twice as many validation mates were missed
_MAX_WEIGHT = 127  # a sum of 256 weights fits in 16 bits


def fit_projection(rng: Generator, descriptors: Array) -> Array:
    """Return ``int16`` weights of shape (256, 128): random directions among the principal components of `descriptors`.

    They are orthogonal to the mean, so the signs do not depend on how many neighbours a minutia has.
    """
    bits = np.unpackbits(descriptors.view(np.uint8), axis=1, bitorder="little").astype(np.float32)
    mean = bits.mean(axis=0)
    bits -= np.outer(bits @ mean, mean / (mean @ mean))
    components = np.linalg.eigh(bits.T @ bits)[1][:, -_COMPONENT_COUNT:]
    shape = _OUTPUT_BITS // _COMPONENT_COUNT, _COMPONENT_COUNT, _COMPONENT_COUNT
    weights = components @ np.hstack(list(np.linalg.qr(rng.normal(size=shape))[0]))
    return np.asarray(np.rint(weights * (_MAX_WEIGHT / np.abs(weights).max())), np.int16)


@kernel
def project_descriptors(weights: Array, descriptors: Array) -> Array:
    """Convert ``uint64`` `descriptors` of shape (n, 4) to the signs of their projections, of shape (n, 2)."""
    projected, sums = np.empty((len(descriptors), 2), np.uint64), np.empty(_OUTPUT_BITS, np.int16)
    for index in range(len(descriptors)):
        for output in range(_OUTPUT_BITS):
            sums[output] = 0
        for word in range(_INPUT_WORDS):
            bits = np.int64(descriptors[index, word])
            while bits:
                row = np.uint64(64 * word + popcount(~bits & bits - 1))  # the lowest set bit
                bits &= bits - 1
                for output in range(_OUTPUT_BITS):
                    sums[output] += weights[row, output]
        for word in range(2):
            signs = np.int64(0)
            for bit in range(64):
                signs |= np.int64(sums[64 * word + bit] > 0) << bit
            projected[index, word] = signs
    return projected
