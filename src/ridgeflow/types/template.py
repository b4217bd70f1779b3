"""The features of one print."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from ridgeflow.types.arrays import Pixels
from ridgeflow.types.drawable import Drawable
from ridgeflow.types.embedding import EMBEDDING_BYTES
from ridgeflow.types.errors import InputError, NoRidgesError
from ridgeflow.types.image import DPI_RANGE, WORKING_DPI
from ridgeflow.types.minutiae import MIN_MINUTIAE, Minutiae
from ridgeflow.types.pattern import Pattern
from ridgeflow.types.pose import ORIENTATION_ELEMENT_COUNT, Pose
from ridgeflow.types.template_codec import deserialize_template, serialize_template
from ridgeflow.types.template_kinds import MATCHING_MODES, TEMPLATE_KINDS, MatchingMode
from ridgeflow.types.template_kinds import TemplateKind as TemplateKind
from ridgeflow.types.texture import MAX_SPAN, MAX_SPAN_TEXT, Texture


@dataclass(frozen=True, eq=False)
class Template(Drawable):
    """The features by which a print is compared.

    Attributes
    ----------
    minutiae : Minutiae
        In the pixels of the print's image.
    shape : (int, int)
        The height and width of that image.
    dpi : float
        The resolution of that image.
    quality : int
        From 0 to 100.
    kind : {"scan", "mark", "minutiae"}
        What the print is: a scan, a latent, or minutiae without an image.
    matching_mode : {"sparse", "dense"}
        How the print is matched: by the descriptors of its minutiae, or also by descriptors at every cell of its
        ridge map. By default "dense" for a latent and "sparse" otherwise.
    extractor : int
        Identifies the models that computed the descriptors. Descriptors of two extractors are not comparable.
    texture : Texture or None
        The ridge map and the descriptors; None without an image.
    scale_unsure : bool
        Whether `dpi` is an unreliable estimate, so that the matcher also tries a second scale.
    pattern : Pattern
        The pattern class, cores and deltas.
    pose : Pose or None
        The centre and direction of the finger, in pixels at 500 dpi.
    ridge_period : float
        The dominant ridge period in pixels at 500 dpi; 0 if unknown.
    embedding : ndarray of uint8, shape (EMBEDDING_BYTES,), or None
        The fixed-length descriptor by which a large gallery is ranked.
    orientation_elements : ndarray of uint8, shape (ORIENTATION_ELEMENT_COUNT,), or None
        The orientation vector of Jiang 2006 around `pose`. Only `method="gradient"` stores one.
    rectified_minutiae : Minutiae or None
        `minutiae` in the image that was analysed, where that was a flattened photograph or an unstretched swipe.
        `texture`, `pose` and `dpi` then refer to that image too.
    unknown_sections : tuple of (bytes, bytes)
        The tag and payload of each section that a later release wrote. `to_bytes` writes them back.
    """

    minutiae: Minutiae
    shape: tuple[int, int]
    dpi: float = WORKING_DPI
    quality: int = 0
    kind: TemplateKind = "minutiae"
    _: KW_ONLY
    matching_mode: MatchingMode | None = None
    extractor: int = 0
    texture: Texture | None = field(default=None, repr=False)
    scale_unsure: bool = False
    pattern: Pattern = field(default_factory=Pattern)
    pose: Pose | None = None
    ridge_period: float = 0.0
    embedding: Pixels | None = field(default=None, repr=False)
    orientation_elements: Pixels | None = field(default=None, repr=False)
    rectified_minutiae: Minutiae | None = field(default=None, repr=False)
    unknown_sections: tuple[tuple[bytes, bytes], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.matching_mode is None:
            object.__setattr__(self, "matching_mode", "dense" if self.kind == "mark" else "sparse")
        if self.kind not in TEMPLATE_KINDS:
            raise InputError(f"a template's kind must be one of {TEMPLATE_KINDS}, not {self.kind!r}")
        if self.matching_mode not in MATCHING_MODES:
            raise InputError(f"a template's matching_mode must be one of {MATCHING_MODES}, not {self.matching_mode!r}")
        if self.texture is None and len(self.minutiae) < MIN_MINUTIAE:
            raise NoRidgesError(f"a template without an image needs at least {MIN_MINUTIAE} minutiae")
        if self.rectified_minutiae is not None and len(self.rectified_minutiae) != len(self.minutiae):
            raise InputError("a template's rectified_minutiae must have the length of its minutiae")
        for name, length in (("embedding", EMBEDDING_BYTES), ("orientation_elements", ORIENTATION_ELEMENT_COUNT)):
            values = getattr(self, name)
            if values is not None and (values.shape != (length,) or values.dtype != np.uint8):
                raise InputError(f"a template's {name} must be {length} values of uint8")
        if not DPI_RANGE[0] <= self.dpi <= DPI_RANGE[1]:
            raise InputError(f"a template's dpi must be from {DPI_RANGE[0]} to {DPI_RANGE[1]}, not {self.dpi}")
        if self.texture is None and max(np.ptp(self.minutiae.x), np.ptp(self.minutiae.y)) * self.scale > MAX_SPAN:
            raise InputError(f"the minutiae span more than {MAX_SPAN_TEXT} at {self.dpi:g} dpi, which no finger does")

    @property
    def scale(self) -> float:
        """Pixels at 500 dpi per pixel of the template's image."""
        return WORKING_DPI / self.dpi

    def get_working_minutiae(self) -> Minutiae:
        """Return the minutiae as they are matched: in the frame of `texture`, at 500 dpi."""
        return (self.minutiae if self.rectified_minutiae is None else self.rectified_minutiae).rescale(self.scale)

    def to_bytes(self) -> bytes:
        """Serialize the template in Ridgeflow's own format, which is lossless and deterministic."""
        return serialize_template(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "template", *, trusted: bool = False) -> Template:
        """Deserialize the result of `to_bytes`, of this or an earlier release.

        Parameters
        ----------
        data : bytes
        name : str
            Used in error messages.
        trusted : bool
            Skip the checksum and the range checks. Only for the output of `to_bytes` whose integrity the caller has
            verified: kernels index arrays with these values.

        Raises
        ------
        FormatError
            If `data` is not a template, is corrupt or has a later format version.
        """
        return deserialize_template(data, cls, name, trusted)
