import struct
from dataclasses import replace

import nistitl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ridgeflow.formats.ansi_nist.encoding import encode_tagged_record, split_records
from ridgeflow.formats.ansi_nist.writer import encode_transaction
from ridgeflow.formats.images import decode_image, encode_image
from ridgeflow.formats.prints import decode_prints, read_prints, write_transaction
from ridgeflow.runtime.diagnostics import track_skipped_prints
from ridgeflow.types.angles import subtract_angles
from ridgeflow.types.errors import FormatError
from ridgeflow.types.image import FingerImage
from ridgeflow.types.mirroring import mirror_record
from ridgeflow.types.record import Box, PrintRecord

GREY = {2: "01", 3: 1, 6: 200, 7: 100, 8: 1, 9: 500, 10: 500, 11: "NONE", 12: 8, 13: 3, 999: b"\x1c\x1d" * 10_000}


def build_transaction(*records, resolution="00.00"):
    contents = [(1, len(records)), *((kind, 1) for kind, _ in records)]
    body = b"".join(
        fields if isinstance(fields, bytes) else encode_tagged_record(kind, fields) for kind, fields in records
    )
    return encode_tagged_record(1, {2: "0500", 3: contents, 11: resolution, 12: resolution}) + body


def are_minutiae_close(a, b, pixels=0.5):
    close = np.hypot(a.x - b.x, a.y - b.y).max() < pixels
    return close and np.abs(subtract_angles(a.angle, b.angle)).max() < np.radians(1.1)


def test_a_records_length_counts_its_own_digits():
    for size in range(1100):
        record = encode_tagged_record(2, {3: "x" * size})
        assert record.startswith(b"2.001:%d\x1d" % len(record))


@pytest.mark.parametrize(
    "block",
    [
        {12: [(i, "02540253270", 0, "A") for i in range(3)], 8: "02540253"},
        {23: [(i, "02540254090", 0, "A") for i in range(3)], 21: "02540254"},
        {130: 2, 131: 394, 132: 394, 137: [(i, 100, 100, 45, 1, 0) for i in range(3)], 139: [(100, 100)]},
        {300: [(300, 300, 54, 154)], 331: [(200, 100, 90, "E")] * 3, 320: [(200, 100)]},
    ],
    ids=["standard", "IAFIS", "M1", "EFS"],
)
@pytest.mark.parametrize("dpi", [None, 1000])
def test_every_feature_block_gives_the_same_position(block, dpi):
    [record] = decode_prints(build_transaction((9, {2: "01", **block}), (14, GREY)), dpi)
    assert record.minutiae[0][:4] == pytest.approx((50, 50, np.pi / 2, 1), abs=0.01)
    assert record.cores == pytest.approx(np.array([[50, 50]]), abs=0.01)
    assert (record.finger, record.impression, record.image.dpi, record.template.dpi) == (3, "rolled", *[dpi or 500] * 2)


@pytest.mark.parametrize(("compression", "error"), [(None, 0), ("raw", 0), ("jp2", 0), ("jpeg", 3), ("wsq", 8)])
def test_written_transactions_read_back(pixels, template, tmp_path, compression, error):
    image, region = FingerImage(pixels, 1000), np.array([(8.0, 3), (160, 4), (90, 130)])
    mark = PrintRecord("", image, replace(template, dpi=1000), 7, "latent", region=region, cores=region[:1] + 9)
    slap = PrintRecord("", image, None, 0, "slap", (6, 1), (Box(6, 1, 2, 80, 99), Box(1, 90, 5, 170, 120)))
    write_transaction([mark, slap], tmp_path / "case", compression)
    assert (tmp_path / "case").stat().st_mode & 0o777 == 0o600
    assert [record.type for record in split_records((tmp_path / "case").read_bytes())] == [1, 2, 9, 13, 14]
    first, second = read_prints(tmp_path / "case")
    assert (first.finger, first.latent, first.image.dpi) == (7, True, 1000)
    assert are_minutiae_close(first.minutiae, template.minutiae)
    assert first.minutiae.kind.tolist() == [1, 2, 0]
    assert np.allclose([*first.region, *first.cores], [*region, *mark.cores], atol=0.3)
    assert (second.impression, second.slap_fingers, second.boxes) == ("slap", (6, 1), slap.boxes)
    assert np.abs(first.image.pixels.astype(int) - pixels).mean() <= error
    assert first.image.source is None or np.array_equal(decode_image(first.image.source).pixels, first.image.pixels)


def test_wsq_is_not_compressed_twice(pixels):
    image = decode_image(encode_image(FingerImage(pixels), "wsq"))
    assert image.source in encode_transaction([PrintRecord("", image)])


def test_slap_boxes_are_left_right_top_bottom():
    [record] = decode_prints(build_transaction((14, GREY | {13: 14, 21: [(10, 5, 50, 20, 90)]})))
    assert (record.boxes, record.slap_fingers) == ((Box(10, left=5, top=20, right=50, bottom=90),), (10, 9, 8, 7))


def test_type_4_at_its_native_resolution():
    data = struct.pack(">IBB6sBHHB", 24, 1, 0, b"\x0c" + b"\xff" * 5, 1, 3, 2, 0) + bytes(range(6))
    [record] = decode_prints(build_transaction((4, data), resolution="39.37"))
    assert (record.finger, record.image.dpi, record.image.pixels.tolist()) == (6, 1000, [[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ((10, {2: "02"}), "a photograph"),
        ((14, GREY | {13: 21}), "a palm"),
        ((14, GREY | {999: b""}), "no image"),
        ((14, GREY | {6: 201}), "take 20,100 bytes"),
        ((14, GREY | {6: 999_999, 7: 999}), "limit"),
        ((14, GREY | {11: "WSQ20", 999: b"\xff\xa0\xff\xa8"}), "truncated"),
        ((9, {2: "01", 31: "secret"}), "vendor's own"),
        ((9, {2: "01", 300: [(9, 9)], 331: [(1, "nan", 3)] * 3}), "out of range"),
        ((9, {2: "01", 300: [(9, 9)], 331: [(1, 2, 3)] * 1001}), "limit of 1000"),
    ],
)
def test_an_unusable_record_is_named_and_skipped(caplog, record, cause):
    assert len(decode_prints(build_transaction((14, GREY), record), name="card")) == 1
    assert caplog.messages[0].startswith(f"card, record 3 (Type-{record[0]}): ")
    assert cause in caplog.text
    with pytest.raises(FormatError, match=f"^card: no usable print: .*{cause}"):
        decode_prints(build_transaction(record), name="card")


def test_corrupt_and_oversized_transactions_are_rejected():
    data = build_transaction((14, GREY), (14, GREY))
    many, large = build_transaction(*[(2, {})] * 1001), build_transaction(*[(14, GREY | {6: 9999, 7: 9999})] * 5)
    for bad, cause in (
        (data[:-1], "truncated"),
        (data[:30], "truncated"),
        (data * 2, "data follow"),
        (many, "limit"),
        (large, "limit"),
    ):
        with pytest.raises(FormatError, match=cause):
            decode_prints(bad)


def test_nists_cards(shared):
    old, new = (read_prints(shared / f"formats/ansi-nist/type-{name}.an2") for name in ("4-tpcard", "14-tpcard-nqm"))
    for card in old, new:
        assert [record.finger for record in card if record.impression == "rolled"] == list(range(1, 11))
        assert {record.image.dpi for record in card} == {500}
    assert [record.slap_fingers for record in old[10:]] == [(10, 9, 8, 7), (), (), (2, 3, 4, 5)]


def test_nists_blocks_agree_with_each_other_and_with_our_efs(shared):
    mark, mate = read_prints(shared / "formats/ansi-nist/type-9-13-9-14-m1.an2")
    assert (len(mark.minutiae), mark.latent, mate.latent) == (48, True, False)
    for name, record in ("9-13-std", mark), ("9-14-std", mate), ("9-4-iafis", mate):
        assert are_minutiae_close(
            read_prints(shared / f"formats/ansi-nist/type-{name}.an2")[0].minutiae, record.minutiae
        )
    assert are_minutiae_close(decode_prints(encode_transaction([mark]))[0].minutiae, mark.minutiae)


def test_nist_efs_minutia_directions_agree_with_their_cores(shared):
    """Ridge flow turns by half as much as the way round a core, and in the same sense."""
    for record in read_prints(shared / "formats/ansi-nist/type9-efs.an2k"):
        around = record.minutiae.x - record.cores[0, 0] + 1j * (record.cores[0, 1] - record.minutiae.y)
        assert abs(np.exp(1j * (2 * record.minutiae.angle - np.angle(around)))[abs(around) < 130].mean()) > 0.6


@pytest.mark.parametrize("kind", [3, 5, 6])
def test_nists_old_image_records_have_dark_ridges_on_white(shared, kind):
    [record] = read_prints(shared / f"formats/ansi-nist/type-{kind}.an2")
    pixels = record.image.get_working_pixels()
    assert pixels.shape == (752, 804)
    assert pixels[20:80, 20:80].mean() > pixels[300:450, 300:500].mean()


EFS = {2: "01", 3: 4, 4: "U", 300: [(300, 300, 54, 154)], 302: 3, 331: [(200, 100 + n, 90, "E") for n in range(3)]}


def build_binary_record(payload, width, height, is_native=0, compression=0, impression=0, fingers=b"\2"):
    fields = 18 + len(payload), 1, impression, fingers.ljust(6, b"\xff"), is_native, width, height, compression
    return struct.pack(">IBB6sBHHB", *fields) + payload


def parse_with_nistitl(data):
    message = nistitl.Message()
    message.parse(data)
    return message


def read_fields_with_nistitl(data, record_type, *numbers):
    """Returns the text of the fields `numbers` in each record of `record_type`, with ";" and "," as separators."""
    records = (record for record in parse_with_nistitl(data) if record.type == record_type)
    fields = ([record[number] for number in numbers] for record in records)
    separators = {0x1E: ";", 0x1F: ","}
    return [
        tuple("" if one is None else one.NIST.decode().partition(":")[2].translate(separators) for one in row)
        for row in fields
    ]


@pytest.mark.parametrize("nominal_size", [(800, 750), (100, 100), (0, 0)])
def test_a_compressed_image_has_its_own_size(pixels, nominal_size):
    record = build_binary_record(encode_image(FingerImage(pixels), "wsq"), *nominal_size, compression=1)
    assert decode_prints(build_transaction((4, record)))[0].image.pixels.shape == pixels.shape


def test_a_tiff_flagged_as_uncompressed_is_recognized(pixels):
    record = build_binary_record(encode_image(FingerImage(pixels), "tif"), *pixels.shape[::-1])
    assert np.array_equal(decode_prints(build_transaction((6, record)))[0].image.pixels, pixels)


@pytest.mark.parametrize(
    ("scanning", "transmitting", "dpi"),
    [
        ("19.69", "19.69", 250),
        ("19.69", "09.84", 250),
        ("39.37", "39.37", 500),
        ("39.37", "19.69", 500),
        ("20.47", "00.00", 260),
    ],
)
@pytest.mark.parametrize(("record_type", "payload"), [(3, bytes(8)), (5, bytes(1))])
def test_low_resolution_records_have_half_the_native_resolution(record_type, payload, scanning, transmitting, dpi):
    header = encode_tagged_record(1, {3: [(1, 1), (record_type, 1)], 11: scanning, 12: transmitting})
    assert decode_prints(header + build_binary_record(payload, 8, 1, is_native=1))[0].image.dpi == dpi


@pytest.mark.parametrize("other_block", [{31: "vendor"}, {23: [(n, "02540254090", 0, "A") for n in range(5)]}])
def test_an_examiners_markup_stays_with_its_image(other_block):
    data = build_transaction((9, {2: "01", **other_block}), (9, EFS), (13, GREY))
    with track_skipped_prints() as skipped:
        [record] = decode_prints(data)
    assert (len(record.minutiae), record.image.pixels.shape, skipped) == (3, (100, 200), set())
    assert len(read_fields_with_nistitl(encode_transaction([record]), 9)) == 2


@pytest.mark.parametrize("fields", [{3: 1, 302: 21}, {3: 10, 302: 0}, {3: 1, 302: 61}])
def test_features_of_a_palm_or_sole_are_not_a_finger(fields):
    with pytest.raises(FormatError, match="palm or a sole"):
        decode_prints(build_transaction((9, EFS | fields)))


@pytest.mark.parametrize("code", [4, 7, 12, 15, 32, 39])
def test_latent_impression_codes_without_an_image(code):
    assert decode_prints(build_transaction((9, EFS | {3: code})))[0].latent


def test_missing_fingers():
    boxes = [(10, 5, 50, 20, 90), (9, 0, 0, 0, 0), (8, 60, 90, 20, 90)]
    slap, unprintable = GREY | {13: 14, 18: [(9, "XX"), (7, "UP"), (8, "SR")], 21: boxes}, GREY | {18: [(3, "UP")]}
    with track_skipped_prints() as skipped:
        [record] = decode_prints(build_transaction((14, slap), (14, unprintable)))
    assert (record.slap_fingers, [box.finger for box in record.boxes], skipped) == ((10, 8), [10, 8], set())
    assert read_fields_with_nistitl(encode_transaction([record]), 14, 13, 18) == [("14", "9,XX;7,UP;8,SR")]


@pytest.mark.parametrize(
    ("record_type", "fields", "expected"),
    [
        (14, {3: 2, 13: 11}, ("2", "11", "")),
        (14, {3: 3, 13: [[2], [3]]}, ("3", "2;3", "")),
        (13, {3: 15, 13: 22}, ("15", "22", "")),
        (13, {3: 6, 13: 19, 14: [(7, "EJI")]}, ("6", "19", "7,EJI")),
    ],
)
def test_position_and_impression_codes_are_written_back(record_type, fields, expected):
    [record] = decode_prints(build_transaction((record_type, GREY | fields)))
    assert read_fields_with_nistitl(encode_transaction([record]), record_type, 3, 13, 14) == [expected]
    corrected = encode_transaction([replace(record, finger=5)])
    assert read_fields_with_nistitl(corrected, record_type, 3, 13, 14) == [(expected[0], "5", "")]


def test_orientation_and_reversal_are_written_back():
    data = build_transaction((9, EFS | {301: [(-36, 30)], 315: "U", 321: [(9, 9)], 355: "1C"}), (13, GREY))
    [record], [rescaled] = decode_prints(data), decode_prints(data, 1000)
    assert (record.possibly_mirrored, record.mirrored) == (True, False)
    written = encode_transaction([record, rescaled, mirror_record(record), replace(record, orientation=None)])
    fields = read_fields_with_nistitl(written, 9, 301, 315, 321, 355)
    assert fields[:2] == [("-36,30", "U", "9,9", "1C"), ("-36,30", "U", "", "1C")]
    assert [orientation for orientation, *_ in fields[2:]] == ["36,30", "0,180"]


def test_defaults_are_within_the_ranges_that_nbis_accepts(pixels):
    data = encode_transaction([PrintRecord("", FingerImage(pixels))])
    [(impression, agency)] = read_fields_with_nistitl(data, 14, 3, 4)
    assert (int(impression) <= 7, len(agency), decode_prints(data)[0].impression) == (True, 9, "unknown")


def test_a_copied_wsq_states_the_overriding_dpi(pixels):
    image = decode_image(encode_image(FingerImage(pixels), "wsq"), 1000)
    [record] = decode_prints(encode_transaction([PrintRecord("", image)]))
    inner = decode_image(record.image.source)
    assert (inner.dpi, inner.pixels.tolist()) == (1000, image.pixels.tolist())


def test_changed_pixels_are_not_replaced_by_their_source(pixels):
    image = decode_image(encode_image(FingerImage(pixels), "wsq"))
    [record] = decode_prints(encode_transaction([PrintRecord("", replace(image, pixels=~image.pixels))]))
    assert np.array_equal(record.image.pixels, ~image.pixels)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.dictionaries(*[st.text(st.characters(min_codepoint=32, codec="utf-8"), max_size=9)] * 2, max_size=4))
def test_attributes_read_back(attributes):
    attributes |= {"2.018": "DOE,JANE", "2.047": "a\u241fb\u241ec", "2.002": "reserved"}
    data = encode_transaction([PrintRecord("", FingerImage(np.zeros((2, 2), np.uint8)))], "raw", attributes)
    assert decode_prints(data)[0].attributes == attributes
    assert b"2.047:a\x1fb\x1ec" in data


def describe_facts(record):
    image, source = record.image, record.source_fields
    arrays = image and image.pixels, record.region, record.cores
    return (
        (record.finger, record.impression, record.slap_fingers, source.positions, source.impression_code),
        (image and image.dpi, record.orientation, record.mirrored, record.negative, record.attributes),
        [None if array is None else array.shape for array in arrays],
    )


def test_nists_transactions_keep_their_facts(shared):
    for path in sorted(set((shared / "formats/ansi-nist").iterdir()) - set(shared.glob("formats/*/type-8-*"))):
        originals = read_prints(path)
        data = encode_transaction(originals, "raw")
        copies = decode_prints(data)
        assert list(map(describe_facts, copies)) == list(map(describe_facts, originals)), path
        assert len([record for record in parse_with_nistitl(data) if record.type > 9]) == sum(
            bool(one.image) for one in originals
        )
        for copy, original in zip(copies, originals, strict=True):
            assert original.minutiae is None or are_minutiae_close(copy.minutiae, original.minutiae)
            for kept, fields in zip(
                copy.source_fields.markup_records, original.source_fields.markup_records, strict=True
            ):
                assert fields.items() <= kept.items()


def test_orientation_sign_agrees_with_the_cores_and_deltas_of_nists_sample(shared):
    """A delta lies on the side of the core that faces away from the fingertip."""
    path = shared / "formats/ansi-nist/type9-efs.an2k"
    blocks = [block for block in split_records(path.read_bytes()) if block.type == 9]
    cosines = []
    for record, block in zip(read_prints(path), blocks, strict=True):
        if deltas := block.get_rows(321):
            core, delta = (complex(int(rows[0][0]), -int(rows[0][1])) for rows in (block.get_rows(320), deltas))
            cosines.append(np.cos(np.angle(core - delta) - (np.pi / 2 + record.orientation.angle)))
    assert len(cosines) == 3
    assert min(cosines) > np.cos(np.pi / 4)  # the delta of a loop also lies to one side
