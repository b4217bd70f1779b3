"""One print of a file, with the file's metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ridgeflow.types.arrays import Floats
from ridgeflow.types.fingers import SLAP_FINGERS
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.rectification import PointMap
from ridgeflow.types.template import Template

Impression = Literal["unknown", "plain", "rolled", "latent", "slap", "photograph"]

# ANSI/NIST-ITL's impression codes, which ISO/IEC 19794-2 and INCITS 378 share.
_IMPRESSIONS: dict[Impression, tuple[int, ...]] = {
    "plain": (0, 2, 8, 20, 22, 24, 26, 41),
    "rolled": (1, 3, 21, 23, 25, 27, 42),
    "latent": (*range(4, 8), *range(12, 16), *range(32, 40)),  # of a finger; a palm; a sole or an unknown area
}
_PLAIN_THUMBS = {11: 1, 12: 6}  # the plain thumbs of a card; position code: finger
_PALM_AND_SOLE_POSITIONS = (*range(20, 39), *range(60, 80), *range(81, 87))
_PALM_AND_SOLE_IMPRESSIONS = (10, 11, 30, 31)
IMPRESSION_CODES: dict[Impression, int] = {
    "unknown": 29,
    "plain": 0,
    "rolled": 1,
    "latent": 4,
    "slap": 0,
    "photograph": 24,  # contactless
}


class Box(NamedTuple):
    """The bounding box of one finger of a slap: ``pixels[top:bottom, left:right]``."""

    finger: int
    left: int
    top: int
    right: int
    bottom: int


class Orientation(NamedTuple):
    """The counter-clockwise `angle` by which a print deviates from upright, within +-`uncertainty`; in radians."""

    angle: float
    uncertainty: float


class SourceFields(NamedTuple):
    """What a file states of a print beyond the attributes of `PrintRecord`. A writer copies what still applies.

    Attributes
    ----------
    positions : tuple of int
        ANSI/NIST-ITL position codes; several are candidates.
    impression_code : int
    decoded : (int, str, tuple of int)
        The `finger`, `impression` and `slap_fingers` that the codes gave, by which a later change is detected.
    image_fields : mapping of int to bytes
        The descriptive fields of a Type-13 or Type-14 record, by number.
    markup_records : tuple of mapping of int to bytes
        The fields of each Type-9 record of the print. The first is the one that was read.
    """

    positions: tuple[int, ...]
    impression_code: int
    decoded: tuple[int, Impression, tuple[int, ...]]
    image_fields: Mapping[int, bytes] = {}
    markup_records: tuple[Mapping[int, bytes], ...] = ()


@dataclass(frozen=True, eq=False)
class PrintRecord:
    """A print of a file. Positions are in the pixels of `image` if there is one, else in those of `template`.

    Attributes
    ----------
    name : str
        Used in warnings and error messages.
    image : FingerImage or None
    template : Template or None
        The minutiae that the file lists. A record has an image, a template or both.
    finger : int
        1 to 10; 0 if it is unknown, and for a slap.
    impression : {"unknown", "plain", "rolled", "latent", "slap", "photograph"}
        The image of a "photograph" is a fingertip that `single_prints` has flattened and mirrored to resemble a scan.
    slap_fingers : tuple of int
        The fingers of a slap, from left to right, without those that the file declares missing.
    boxes : tuple of Box
        The segmentation of a slap, if the file has one.
    region : ndarray of shape (n, 2), or None
        The polygon of the foreground, as x, y.
    cores : ndarray of shape (n, 2), or None
        Positions x, y.
    mirrored, negative : bool
        Whether the file declares a lateral or a tonal reversal. The pixels are as in the file.
    flipped : bool
        Whether this record is the mirror image of the file's.
    from_slap : (int, int) or None
        The left and top of `image` in the slap or page from which it was cropped.
    possibly_mirrored : bool
        Whether the file declares that a lateral reversal is possible, so that both versions must be searched.
    orientation : Orientation or None
        As an examiner stated it.
    attributes : mapping of str to str
        The file's text fields about the subject: those of a transaction's Type-2 record.
    source_fields : SourceFields or None
    map_to_file : callable or None
        For a "photograph": maps complex positions x + iy in `image` to the file's image.
    """

    name: str
    image: FingerImage | None = None
    template: Template | None = None
    finger: int = 0
    impression: Impression = "unknown"
    slap_fingers: tuple[int, ...] = ()
    boxes: tuple[Box, ...] = ()
    region: Floats | None = field(default=None, repr=False)
    cores: Floats | None = field(default=None, repr=False)
    mirrored: bool = False
    flipped: bool = False
    from_slap: tuple[int, int] | None = None
    negative: bool = False
    possibly_mirrored: bool = False
    orientation: Orientation | None = None
    attributes: Mapping[str, str] = field(default_factory=dict, repr=False)
    source_fields: SourceFields | None = field(default=None, repr=False)
    map_to_file: PointMap | None = field(default=None, repr=False)

    @property
    def minutiae(self) -> Minutiae | None:
        """The minutiae that the file lists, or None."""
        return None if self.template is None else self.template.minutiae

    @property
    def latent(self) -> bool | None:
        """Whether this is a latent, or None if the file does not state it."""
        return None if self.impression == "unknown" else self.impression == "latent"


def decode_position_and_impression(position_code: int, impression_code: int) -> tuple[int, Impression, tuple[int, ...]]:
    """Convert ANSI/NIST-ITL codes to the `finger`, `impression` and `slap_fingers` of a `PrintRecord`."""
    impression: Impression = next((name for name, codes in _IMPRESSIONS.items() if impression_code in codes), "unknown")
    if position_code in SLAP_FINGERS and impression != "latent":
        return 0, "slap", SLAP_FINGERS[position_code]
    return position_code if 0 <= position_code <= 10 else _PLAIN_THUMBS.get(position_code, 0), impression, ()


def is_palm_or_sole(position_code: int, impression_code: int) -> bool:
    """Return whether the codes describe a reference print of a palm or a sole. A latent's origin is only presumed."""
    is_finger = position_code not in _PALM_AND_SOLE_POSITIONS and impression_code not in _PALM_AND_SOLE_IMPRESSIONS
    return not is_finger and impression_code not in _IMPRESSIONS["latent"]
