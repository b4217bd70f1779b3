import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ridgeflow as rf
from ridgeflow.types.embedding import EMBEDDING_BYTES
from ridgeflow.types.pattern import Pattern
from ridgeflow.types.pose import Pose
from ridgeflow.types.template_codec import MAX_SECTIONS
from ridgeflow.types.texture import Texture

VERSION_1_PATHS = sorted((Path(__file__).parents[1] / "fixtures/v1/templates").glob("*.rft"))
PREFIX_BYTES = 10
COMPLETE = rf.Template(
    rf.Minutiae.of([(10, 20, 1), (30, 25, 2), (15, 40, 3)]),
    (60, 48),
    569.5,
    70,
    "scan",
    matching_mode="dense",
    extractor=0xFEEDBEEF,
    texture=Texture(
        1,
        2,
        np.arange(6, dtype="<u2").reshape(2, 3),
        np.arange(6, dtype="<u8").reshape(3, 2),
        np.array([5], "<u2"),
        np.array([[7, 8]], "<u8"),
    ),
    scale_unsure=True,
    pattern=Pattern("whorl", ("left loop", "whorl"), ((1.5, 2.0),), ((3.0, 4.0), (5.0, 6.0))),
    pose=Pose(20.0, 30.0, 1.5, 0.75),
    ridge_period=9.25,
    embedding=np.arange(EMBEDDING_BYTES).astype(np.uint8),
    orientation_elements=np.arange(192, dtype=np.uint8),
)
BODY = COMPLETE.to_bytes()[PREFIX_BYTES:]


def add_prefix(body, version=2):
    return struct.pack("<4sHI", b"RFTP", version, zlib.crc32(body)) + body


def encode_section(tag, payload):
    return tag + struct.pack("<I", len(payload)) + payload


@pytest.mark.parametrize("trusted", [False, True])
def test_every_field_survives_a_round_trip(trusted):
    decoded = rf.Template.from_bytes(COMPLETE.to_bytes(), trusted=trusted)
    np.testing.assert_equal(vars(decoded.texture), vars(COMPLETE.texture))
    assert np.array_equal(decoded.embedding, COMPLETE.embedding)
    assert np.array_equal(decoded.orientation_elements, COMPLETE.orientation_elements)
    arrays = {"texture": None, "embedding": None, "orientation_elements": None}
    assert vars(decoded) | arrays == vars(COMPLETE) | arrays


def test_section_layout_is_stable():
    expected = [
        encode_section(b"HEAD", struct.pack("<I4BIId", 0xFEEDBEEF, 0, 1, 70, 1, 60, 48, 569.5)),
        encode_section(b"MINU", b"".join(struct.pack("<3fBB", *minutia[:4], 255) for minutia in COMPLETE.minutiae)),
        encode_section(b"POSE", struct.pack("<4f", 20, 30, 1.5, 0.75)),
        encode_section(b"PERI", struct.pack("<f", 9.25)),
        encode_section(b"RMAP", struct.pack("<10H", 1, 2, 2, 3, *range(6))),
        encode_section(b"DESC", struct.pack("<6Q", *range(6))),
        encode_section(b"GRID", struct.pack("<2QH", 7, 8, 5)),
        encode_section(b"PATT", struct.pack("<4B6f", 0b10000, 0b10100, 1, 2, 1.5, 2, 3, 4, 5, 6)),
        encode_section(b"EMBD", COMPLETE.embedding.tobytes()),
        encode_section(b"OVEC", bytes(range(192))),
    ]
    assert COMPLETE.to_bytes() == add_prefix(b"".join(expected))


def test_unknown_section_is_tolerated_anywhere_and_written_back():
    unknown = encode_section(b"XTRA", b"later data")
    for body in unknown + BODY, BODY + unknown:
        assert rf.Template.from_bytes(add_prefix(body)).to_bytes() == add_prefix(BODY + unknown)


def test_later_format_version_is_rejected():
    with pytest.raises(rf.FormatError, match="format 3 is unknown"):
        rf.Template.from_bytes(add_prefix(BODY, 3))


@pytest.mark.parametrize(
    "data",
    [
        add_prefix(BODY[:-1]),
        add_prefix(BODY + encode_section(b"PERI", bytes(4))),
        add_prefix(BODY.replace(b"DESC", b"XESC")),
        add_prefix(BODY + b"".join(encode_section(b"%04d" % index, b"") for index in range(MAX_SECTIONS))),
        replace(COMPLETE, pose=Pose(np.nan, 0, 0, 1)).to_bytes(),
        replace(COMPLETE, texture=replace(COMPLETE.texture, grid_cells=np.array([6], "<u2"))).to_bytes(),
        replace(COMPLETE, minutiae=COMPLETE.minutiae[:2]).to_bytes(),
    ],
    ids=["truncated", "repeated", "missing", "too many", "NaN pose", "grid index", "descriptor count"],
)
def test_inconsistent_template_with_a_valid_checksum_is_rejected(data):
    with pytest.raises(rf.FormatError, match=r"^evidence: .*corrupt"):
        rf.Template.from_bytes(data, "evidence")


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(BODY) + PREFIX_BYTES - 1), st.integers(1, 255), st.booleans())
def test_changed_byte_or_truncation_is_detected(index, flipped_bits, is_truncated):
    data = bytearray(COMPLETE.to_bytes())
    data[index] ^= flipped_bits
    with pytest.raises(rf.FormatError, match="evidence"):
        rf.Template.from_bytes(bytes(data[:index] if is_truncated else data), "evidence")


def test_version_1_templates_are_read_and_rewritten_as_version_2():
    kinds = set()
    for path in VERSION_1_PATHS:
        assert path.read_bytes()[:6] == b"RFTP\x01\0"
        original = rf.read_template(path)
        assert original.to_bytes()[:6] == b"RFTP\x02\0"
        migrated = rf.Template.from_bytes(original.to_bytes())
        assert (migrated.minutiae, migrated.pose) == (original.minutiae, original.pose)
        assert migrated.matching_mode == ("dense" if migrated.kind == "mark" else "sparse")
        assert migrated.kind == "minutiae" or (migrated.pose is not None and 6 < migrated.ridge_period < 13)
        kinds.add(migrated.kind)
    assert kinds >= {"scan", "mark"}
