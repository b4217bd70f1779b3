"""A grey image with its resolution, and its resampling to the working resolution of 500 dpi."""

from __future__ import annotations

from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from ridgeflow.types.arrays import Pixels
from ridgeflow.types.bicubic import resize_bicubic
from ridgeflow.types.drawable import Drawable
from ridgeflow.types.errors import InputError, check_type

WORKING_DPI = 500
DPI_RANGE = (100, 5000)  # wider than any scanner's; a value outside it is a typing error
MAX_PIXELS = 100_000_000  # an 8 x 8 inch card at 1,000 dpi has 64 million
_MIN_CUBIC_FACTOR = 0.7  # a stronger reduction needs area averaging against aliasing


@dataclass(frozen=True, eq=False)
class FingerImage(Drawable):
    """The image of a print.

    Attributes
    ----------
    pixels : ndarray of uint8, shape (height, width)
    dpi : float
        The resolution in pixels an inch.
    name : str
        Used in warnings and error messages.
    source : bytes or None
        The file from which `pixels` were decoded. A gallery stores it instead of them.
    dpi_known : bool
        False if no plausible resolution was stated, so that `dpi` is a default.
    dpi_tagged : bool
        True if only the file states `dpi`. Extraction checks a default or tagged value against the ridge period.
    preview : ndarray of uint8, shape (rows, columns, 3), or None
        A small RGB version of a colour image, by which a photograph of fingers is recognized.
    """

    pixels: Pixels
    dpi: float = WORKING_DPI
    name: str = "image"
    source: bytes | None = field(default=None, repr=False)
    dpi_known: bool = True
    dpi_tagged: bool = False
    preview: Pixels | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        try:
            pixels = np.asarray(self.pixels)
        except ValueError as error:
            raise InputError(f"{self.name}: the rows of pixels must have equal lengths") from error
        if pixels.ndim != 2 or pixels.dtype != np.uint8 or pixels.size == 0:
            raise InputError(
                f"{self.name}: pixels must be a two-dimensional uint8 array, not {pixels.dtype} of shape {pixels.shape}"
            )
        check_dpi(self.dpi, self.name)
        if pixels.size * max(1.0, self.scale) ** 2 > MAX_PIXELS:
            raise InputError(f"{self.name}: larger than the limit of {MAX_PIXELS:,} pixels")
        object.__setattr__(self, "pixels", np.ascontiguousarray(pixels))

    @property
    def scale(self) -> float:
        """Pixels at 500 dpi per pixel of this image."""
        return WORKING_DPI / self.dpi

    @property
    def working_shape(self) -> tuple[int, int]:
        """The height and width at 500 dpi."""
        height, width = self.pixels.shape
        return max(1, round(height * self.scale)), max(1, round(width * self.scale))

    def get_working_pixels(self) -> Pixels:
        """Return the pixels resampled to 500 dpi."""
        return resample(self.pixels, self.working_shape)


def check_dpi(dpi: float, name: str) -> None:
    """Raise `InputError`, beginning with `name`, unless `dpi` is a number within `DPI_RANGE`."""
    check_type(dpi, Real, f"{name}: dpi must be a number")
    if not DPI_RANGE[0] <= dpi <= DPI_RANGE[1]:
        raise InputError(f"{name}: dpi must be from {DPI_RANGE[0]} to {DPI_RANGE[1]}, not {dpi}")


def check_image(image: object) -> None:
    """Raise `InputError` unless `image` is a `FingerImage`."""
    sources = "read_image(path) or FingerImage(pixels) (extract_record takes a record of read_prints)"
    check_type(image, FingerImage, f"the image must be a FingerImage, from {sources}")


def resample(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Resize `pixels` to `shape` (height, width) without aliasing."""
    if pixels.shape == shape:
        return pixels
    if shape[0] >= _MIN_CUBIC_FACTOR * pixels.shape[0]:
        return resize_bicubic(pixels, shape)
    import cv2  # deferred for start-up time

    return np.asarray(cv2.resize(pixels, (shape[1], shape[0]), interpolation=cv2.INTER_AREA), np.uint8)
