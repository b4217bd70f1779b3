"""The reader of template format 1, whose fields follow each other in a fixed order without tags."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ridgeflow.types.arrays import Array
from ridgeflow.types.embedding import EMBEDDING_BYTES
from ridgeflow.types.minutiae import MINUTIA_DTYPE, Minutiae
from ridgeflow.types.pattern import Pattern, decode_pattern_bits
from ridgeflow.types.pose import ORIENTATION_ELEMENT_COUNT, Pose
from ridgeflow.types.template_kinds import TEMPLATE_KINDS
from ridgeflow.types.texture import DESCRIPTOR_WORDS, Texture

_HEADER = struct.Struct("<IBBIIdH??")  # extractor, kind, quality, height, width, dpi, minutiae, has pose, has texture
_SCALE_UNSURE_BIT = 0x80  # of the kind byte
_POSE = struct.Struct("<5f")  # x, y, angle, reliability, ridge period
_TEXTURE_HEADER = struct.Struct("<5H")  # left, top, rows, columns, grid point count
_PATTERN_HEADER = struct.Struct("<4B")  # the class and the possible classes as bit sets, core count, delta count
_POINT = struct.Struct("<2f")


class ByteReader:
    """Reads consecutive values from `data`, beginning at `offset`."""

    def __init__(self, data: bytes | memoryview, offset: int = 0) -> None:
        self.data, self.offset = data, offset

    def read_fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        self.offset += layout.size
        return layout.unpack_from(self.data, self.offset - layout.size)

    def read_array(self, dtype: DTypeLike, count: int) -> Array:
        start, self.offset = self.offset, self.offset + count * np.dtype(dtype).itemsize
        return np.frombuffer(bytearray(self.data[start : self.offset]), dtype, count)  # the copy is aligned

    @property
    def is_exhausted(self) -> bool:
        return self.offset >= len(self.data)


def _read_texture(reader: ByteReader, minutia_count: int) -> Texture:
    def read_descriptors(count: int) -> Array:
        return reader.read_array("<u8", count * DESCRIPTOR_WORDS).reshape(count, DESCRIPTOR_WORDS)

    left, top, rows, columns, grid_point_count = reader.read_fields(_TEXTURE_HEADER)
    cells = reader.read_array("<u2", rows * columns).reshape(rows, columns)
    minutia_descriptors = read_descriptors(minutia_count)
    grid_cells = reader.read_array("<u2", grid_point_count)
    return Texture(left, top, cells, minutia_descriptors, grid_cells, read_descriptors(grid_point_count))


def read_pattern(reader: ByteReader) -> Pattern:
    """Read a pattern class with its singular points. Format 2 has the same layout in its ``PATT`` section."""
    class_bits, possible_bits, core_count, delta_count = reader.read_fields(_PATTERN_HEADER)
    points = tuple([reader.read_fields(_POINT) for _ in range(core_count + delta_count)])
    name = next(iter(decode_pattern_bits(class_bits)), None)
    return Pattern(name, decode_pattern_bits(possible_bits), points[:core_count], points[core_count:])


def decode_v1_body(
    reader: ByteReader, read_texture: Callable[[ByteReader, int], Texture] = _read_texture
) -> dict[str, Any]:
    """Read what follows the checksum, without range checks, as the keyword arguments of `Template`.

    `read_texture` is called with `reader` and the minutia count; a version 1 gallery has its own texture encoding.
    """
    extractor, kind_byte, quality, height, width, dpi, count, has_pose, has_texture = reader.read_fields(_HEADER)
    scale_unsure, kind = divmod(kind_byte, _SCALE_UNSURE_BIT)
    minutiae = Minutiae(reader.read_array(MINUTIA_DTYPE, count))
    pose, ridge_period = None, 0.0
    if has_pose:
        *pose_fields, ridge_period = reader.read_fields(_POSE)
        pose = Pose(*pose_fields)
        reader.offset += ORIENTATION_ELEMENT_COUNT  # the orientation vector, which the ridge map can supply
    texture = read_texture(reader, count) if has_texture else None
    pattern = Pattern() if reader.is_exhausted else read_pattern(reader)
    embedding = None if reader.is_exhausted else reader.read_array("u1", EMBEDDING_BYTES)
    return {
        "minutiae": minutiae,
        "shape": (height, width),
        "dpi": dpi,
        "quality": quality,
        "kind": TEMPLATE_KINDS[kind],
        "extractor": extractor,
        "texture": texture,
        "scale_unsure": bool(scale_unsure),
        "pattern": pattern,
        "pose": pose,
        "ridge_period": ridge_period,
        "embedding": embedding,
    }
