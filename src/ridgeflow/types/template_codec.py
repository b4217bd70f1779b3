"""The serializer of Ridgeflow's own template format.

A template is little-endian. It begins with ``RFTP``, the format version in 16 bits and a CRC-32 of the rest. In
version 2 the rest is a sequence of sections, each a tag of four bytes, the length of its payload in 32 bits, and the
payload. ``HEAD`` and ``MINU`` are required. The layout of a section never changes: new data gets a new tag, which
earlier readers keep without interpreting it.

`Template` imports this module for `to_bytes` and `from_bytes`, so a template is passed here as a mapping of its fields.
"""

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from ridgeflow.types.arrays import Array
from ridgeflow.types.errors import FormatError, NoRidgesError, check_type
from ridgeflow.types.minutiae import MAX_MINUTIAE, MAX_POSITION, MINUTIA_DTYPE, Minutiae
from ridgeflow.types.pattern import MAX_SINGULAR_POINTS, Pattern, encode_pattern_bits
from ridgeflow.types.pose import Pose
from ridgeflow.types.template_kinds import MATCHING_MODES, TEMPLATE_KINDS
from ridgeflow.types.template_v1 import ByteReader, decode_v1_body, read_pattern
from ridgeflow.types.texture import DESCRIPTOR_WORDS, MAX_CELLS_PER_SIDE, Texture

_Template = TypeVar("_Template")

MAGIC = b"RFTP"
FORMAT_VERSION = 2
MAX_SECTIONS = 64  # this release writes at most 11

_PREFIX = struct.Struct("<4sHI")  # magic, format version, CRC-32 of the sections
_SECTION_HEADER = struct.Struct("<4sI")  # tag, payload length in bytes
_HEAD = struct.Struct("<IBBB?IId")  # extractor, kind, matching mode, quality, scale_unsure, height, width, dpi
_POSE = struct.Struct("<4f")  # x, y, angle, reliability
_RIDGE_PERIOD = struct.Struct("<f")
_RIDGE_MAP_HEADER = struct.Struct("<4H")  # left, top, rows, columns; the cells follow
_DESCRIPTOR_BYTES = 8 * DESCRIPTOR_WORDS
_GRID_CELL_BYTES = 2
_UNCLASSIFIED = Pattern()


def serialize_template(fields: Mapping[str, Any]) -> bytes:
    """Encode the `fields` of a template in the current format version. Equal templates give equal bytes."""
    body = b"".join([_SECTION_HEADER.pack(tag, len(payload)) + payload for tag, payload in _encode_sections(fields)])
    return _PREFIX.pack(MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def deserialize_template(data: bytes, build_template: Callable[..., _Template], name: str, trusted: bool) -> _Template:
    """Decode format version 1 or 2, and call `build_template` with the fields. See `Template.from_bytes`."""
    check_type(data, bytes | bytearray | memoryview, f"{name}: the data must be bytes")
    if len(data) < _PREFIX.size or data[: len(MAGIC)] != MAGIC:
        raise FormatError(f"{name}: not a Ridgeflow template")
    _, version, checksum = _PREFIX.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        raise FormatError(
            f"{name}: template format {version} is unknown to this Ridgeflow, which reads 1 to {FORMAT_VERSION}"
        )
    body = memoryview(data)[_PREFIX.size :]
    try:
        if not trusted and zlib.crc32(body) != checksum:
            raise ValueError("checksum mismatch")
        fields = decode_v1_body(ByteReader(body)) if version == 1 else _decode_sections(_split_sections(body))
        if not trusted:
            _check_ranges(fields)
        return build_template(**fields)
    except (struct.error, ValueError, LookupError, NoRidgesError) as error:
        raise FormatError(f"{name}: the template is corrupt or truncated") from error


def _encode_sections(fields: Mapping[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    kind, mode = TEMPLATE_KINDS.index(fields["kind"]), MATCHING_MODES.index(fields["matching_mode"])
    head = fields["extractor"], kind, mode, fields["quality"], fields["scale_unsure"]
    yield b"HEAD", _HEAD.pack(*head, *fields["shape"], fields["dpi"])
    yield b"MINU", fields["minutiae"].records.tobytes()
    if fields["pose"] is not None:
        yield b"POSE", _POSE.pack(*fields["pose"])
    if fields["ridge_period"]:
        yield b"PERI", _RIDGE_PERIOD.pack(fields["ridge_period"])
    if (texture := fields["texture"]) is not None:
        yield b"RMAP", _RIDGE_MAP_HEADER.pack(texture.left, texture.top, *texture.cells.shape) + texture.cells.tobytes()
        yield b"DESC", texture.minutia_descriptors.tobytes()
        yield b"GRID", texture.grid_descriptors.tobytes() + texture.grid_cells.tobytes()
        if texture.ridge_image is not None:
            yield b"RIMG", texture.ridge_image.tobytes()
    if fields["pattern"] != _UNCLASSIFIED:
        yield b"PATT", _encode_pattern(fields["pattern"])
    if fields["embedding"] is not None:
        yield b"EMBD", fields["embedding"].tobytes()
    if fields["orientation_elements"] is not None:
        yield b"OVEC", fields["orientation_elements"].tobytes()
    if fields["rectified_minutiae"] is not None:
        yield b"RECT", fields["rectified_minutiae"].records.tobytes()
    yield from fields["unknown_sections"]


def _encode_pattern(pattern: Pattern) -> bytes:
    classes = encode_pattern_bits((pattern.name or "",)), encode_pattern_bits(pattern.possible)
    coordinates = [coordinate for point in (*pattern.cores, *pattern.deltas) for coordinate in point]
    return struct.pack(f"<4B{len(coordinates)}f", *classes, len(pattern.cores), len(pattern.deltas), *coordinates)


def _split_sections(body: memoryview) -> dict[bytes, memoryview]:
    sections: dict[bytes, memoryview] = {}
    offset = 0
    while offset < len(body):
        tag, length = _SECTION_HEADER.unpack_from(body, offset)
        offset += _SECTION_HEADER.size + length
        if offset > len(body) or tag in sections or len(sections) == MAX_SECTIONS:
            raise ValueError(f"section {tag!r} is truncated, repeated or exceeds the limit of {MAX_SECTIONS} sections")
        sections[tag] = body[offset - length : offset]
    return sections


def _decode_sections(sections: dict[bytes, memoryview]) -> dict[str, Any]:
    """Decode the fields. Each known section is removed from `sections`, so the unknown ones remain."""
    extractor, kind, mode, quality, scale_unsure, height, width, dpi = _HEAD.unpack(sections.pop(b"HEAD"))
    minutiae = Minutiae(_decode_array(sections.pop(b"MINU"), MINUTIA_DTYPE))
    pose = Pose(*_POSE.unpack(sections.pop(b"POSE"))) if b"POSE" in sections else None
    ridge_period = _RIDGE_PERIOD.unpack(sections.pop(b"PERI"))[0] if b"PERI" in sections else 0.0
    texture = _decode_texture(sections, len(minutiae)) if b"RMAP" in sections else None
    pattern = read_pattern(ByteReader(sections.pop(b"PATT"))) if b"PATT" in sections else _UNCLASSIFIED
    embedding = _decode_array(sections.pop(b"EMBD"), "u1") if b"EMBD" in sections else None
    elements = _decode_array(sections.pop(b"OVEC"), "u1") if b"OVEC" in sections else None
    rectified = Minutiae(_decode_array(sections.pop(b"RECT"), MINUTIA_DTYPE)) if b"RECT" in sections else None
    return {
        "minutiae": minutiae,
        "shape": (height, width),
        "dpi": dpi,
        "quality": quality,
        "kind": TEMPLATE_KINDS[kind],
        "matching_mode": MATCHING_MODES[mode],
        "extractor": extractor,
        "texture": texture,
        "scale_unsure": scale_unsure,
        "pattern": pattern,
        "pose": pose,
        "ridge_period": ridge_period,
        "embedding": embedding,
        "orientation_elements": elements,
        "rectified_minutiae": rectified,
        "unknown_sections": tuple([(tag, bytes(payload)) for tag, payload in sections.items()]),
    }


def _decode_texture(sections: dict[bytes, memoryview], minutia_count: int) -> Texture:
    ridge_map, grid = sections.pop(b"RMAP"), sections.pop(b"GRID")
    left, top, rows, columns = _RIDGE_MAP_HEADER.unpack_from(ridge_map)
    grid_point_count = len(grid) // (_DESCRIPTOR_BYTES + _GRID_CELL_BYTES)
    grid_cells_offset = grid_point_count * _DESCRIPTOR_BYTES
    # Each reshape raises ValueError if the section's length disagrees with the counts.
    return Texture(
        left,
        top,
        _decode_array(ridge_map[_RIDGE_MAP_HEADER.size :], "<u2").reshape(rows, columns),
        _decode_array(sections.pop(b"DESC"), "<u8").reshape(minutia_count, DESCRIPTOR_WORDS),
        _decode_array(grid[grid_cells_offset:], "<u2").reshape(grid_point_count),
        _decode_array(grid[:grid_cells_offset], "<u8").reshape(grid_point_count, DESCRIPTOR_WORDS),
        _decode_array(sections.pop(b"RIMG"), "<u4").reshape(rows, columns) if b"RIMG" in sections else None,
    )


def _decode_array(payload: memoryview, dtype: np.dtype[np.void] | str) -> Array:
    return np.frombuffer(bytearray(payload), dtype)  # the copy is aligned and writable, as kernels require


def _check_ranges(fields: Mapping[str, Any]) -> None:
    """Raise `ValueError` for values that would make a kernel read out of bounds."""
    minutiae, texture, pattern = fields["minutiae"], fields["texture"], fields["pattern"]
    if len(minutiae) > MAX_MINUTIAE or max(len(pattern.cores), len(pattern.deltas)) > MAX_SINGULAR_POINTS:
        raise ValueError("too many minutiae or singular points")
    scalars = chain((fields["ridge_period"],), fields["pose"] or (), *pattern.cores, *pattern.deltas)
    rectified = fields.get("rectified_minutiae") or minutiae
    columns = minutiae.x, minutiae.y, minutiae.angle, rectified.x, rectified.y, rectified.angle
    largest = np.abs(np.concatenate(columns)).max(initial=0)
    if not all(abs(value) <= MAX_POSITION for value in (float(largest), *scalars)):  # false for NaN too
        raise ValueError("a coordinate is out of range")
    if texture is not None:
        cells, grid_cells = texture.cells, texture.grid_cells
        if not 0 < min(cells.shape) <= max(cells.shape) < MAX_CELLS_PER_SIDE:
            raise ValueError("the shape of the ridge map is out of range")
        if len(grid_cells) > MAX_MINUTIAE or grid_cells.max(initial=0) >= cells.size:
            raise ValueError("a grid point is out of range")
