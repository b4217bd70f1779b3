"""A print's fixed-length embedding: its minutia descriptors, pooled by their position on the finger."""

from collections.abc import Sequence

import numpy as np

from ridgeflow.runtime.inference import run_network
from ridgeflow.types.arrays import Array, Floats, Pixels
from ridgeflow.types.embedding import EMBEDDING_BYTES, MAX_ZONE_WEIGHT, ZONE_BITS, ZONE_COUNT
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.pose import Pose
from ridgeflow.types.precision import compute_cos_sin
from ridgeflow.types.texture import Texture

MODEL = "code.onnx"
_POSITION_SCALE = 100.0  # pixels per unit of the network's X and Y
# The input columns of a minutia, in the finger's frame. The descriptor's bits start at BITS, as -1 and 1.
X, Y, COS, SIN, RELIABILITY, BITS = range(6)


def compute_embeddings(texture: Texture, minutiae: Minutiae, poses: Sequence[Pose]) -> Pixels:
    """Run the embedding network once, on a batch with one item for each pose.

    Parameters
    ----------
    texture : Texture
        Holds the descriptors of `minutiae`.
    minutiae : Minutiae
        In pixels at 500 dpi.
    poses : sequence of Pose
        In the same coordinates.

    Returns
    -------
    uint8 array, shape (len(poses), EMBEDDING_BYTES)
        In the layout of `types.embedding`.
    """
    if not len(minutiae):
        return np.zeros((len(poses), EMBEDDING_BYTES), np.uint8)
    inputs = np.stack([build_embedding_inputs(texture.minutia_descriptors, minutiae, pose) for pose in poses])
    zones = run_network(MODEL, inputs)
    words = np.packbits(zones[..., :ZONE_BITS] > 0, axis=-1).reshape(len(poses), ZONE_COUNT, 2, 8).swapaxes(1, 2)
    weights = np.rint(zones[..., ZONE_BITS] * MAX_ZONE_WEIGHT).astype(np.uint8)
    return np.concatenate([words.reshape(len(poses), -1), weights], axis=1)


def build_embedding_inputs(descriptors: Array, minutiae: Minutiae, pose: Pose) -> Floats:
    """Return the network's input, of shape (len(minutiae), BITS + 128), for an upright finger centred on the origin."""
    positions = (minutiae.x - pose.x + 1j * (minutiae.y - pose.y)) * (1j * np.exp(1j * pose.angle) / _POSITION_SCALE)
    angles = minutiae.angle - pose.angle
    geometry = positions.real, positions.imag, *compute_cos_sin(angles), minutiae.reliability
    bits = np.unpackbits(np.ascontiguousarray(descriptors).view(np.uint8), axis=1) * np.float32(2) - 1
    return np.concatenate([np.array(geometry, np.float32).T, bits], axis=1)
