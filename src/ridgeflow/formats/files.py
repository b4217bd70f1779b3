"""The one place where a user's files are opened, and the limits that all formats share."""

import io
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ridgeflow.formats.gallery_guard import check_not_gallery_file
from ridgeflow.runtime.atomic_write import open_atomic
from ridgeflow.types.errors import FormatError, InputError, check_type
from ridgeflow.types.image import MAX_PIXELS

PathLike = str | os.PathLike[str]
Source = PathLike | bytes | bytearray | memoryview | BinaryIO  # a file's path, its content, or a binary file object
Destination = PathLike | BinaryIO | None  # None: the content is returned

MAX_FILE_BYTES = 512 << 20  # an 8 x 8 inch card at 1,000 dpi in raw 16-bit colour takes 384 million
MAX_RECORDS = 1000  # records, pages or views of one file; the limit of ANSI/NIST-ITL
MAX_FILE_PIXELS = 400_000_000  # all images of one file; a ten-print card at 1,000 dpi has 40 million
_CHUNK_BYTES = 1 << 20


def to_path(path: PathLike) -> Path:
    """Validate a user's path argument and convert it to a `Path`."""
    check_type(path, str | os.PathLike, "a path must be a str or a Path")
    if "\0" in str(path):
        raise FormatError(f"{str(path)!r:.200}: a path cannot contain a null character")
    return Path(path)


def open_input_file(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> BinaryIO:
    """Open a user's file for binary reading.

    Raises
    ------
    FormatError
        If `path` cannot be opened, is not a regular file, is larger than `max_bytes` or is a gallery's own file.
    """
    file_path = to_path(path)
    check_not_gallery_file(file_path)
    try:
        status = file_path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise FormatError(f"{path}: a directory, not a file")
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device may never reach end of file
            raise FormatError(f"{path}: not a regular file")
        if status.st_size > max_bytes:
            raise FormatError(f"{path}: larger than the limit of {max_bytes >> 20} MB")
        return file_path.open("rb")
    except (OSError, ValueError) as error:
        raise FormatError(f"{path}: {_describe_error(error)}") from error


def read_bytes(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read a user's file. Raises `FormatError` as `open_input_file` does, and if the file is empty."""
    try:
        with open_input_file(path, max_bytes) as file:
            data = file.read()
    except OSError as error:
        raise FormatError(f"{path}: {_describe_error(error)}") from error
    if not data:
        raise FormatError(f"{path}: the file is empty")
    return data


def get_file_name(file: Source | Destination) -> str:
    """Return the name of a path or a file object for messages; "<bytes>" if there is none."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "<bytes>"


def get_extension(destination: Destination) -> str:
    """Return the lower-case extension of a path or of a file object's name, without the dot; possibly empty."""
    return Path(get_file_name(destination)).suffix[1:].lower()


def read_source(source: Source, max_bytes: int = MAX_FILE_BYTES) -> tuple[bytes, str]:
    """Return the content and the name of `source`. A file object is read from its position, and stays open."""
    name = get_file_name(source)
    if isinstance(source, str | os.PathLike):
        return read_bytes(source, max_bytes), name
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    else:
        _check_binary_file(source, "read")
        buffer = io.BytesIO()
        try:  # a pipe or a socket may return less than was requested
            while buffer.tell() <= max_bytes and (chunk := source.read(_CHUNK_BYTES)):
                buffer.write(chunk)
        except (OSError, ValueError, TypeError) as error:
            raise FormatError(f"{name}: cannot be read: {_describe_error(error)}") from error
        data = buffer.getvalue()
    if len(data) > max_bytes:
        raise FormatError(f"{name}: larger than the limit of {max_bytes >> 20} MB")
    if not data:
        raise FormatError(f"{name}: the file is empty")
    return data, name


def write_destination(destination: Destination, data: bytes) -> bytes | None:
    """Write `data` to a path, as `write_private_file` does, or to a file object. Return it if `destination` is None."""
    if destination is None:
        return data
    if isinstance(destination, str | os.PathLike):
        write_private_file(destination, data)
        return None
    _check_binary_file(destination, "write")
    try:
        remainder = data
        while remainder:  # an unbuffered file may accept only a part
            remainder = remainder[destination.write(remainder) or len(remainder) :]
    except (OSError, ValueError, TypeError) as error:
        raise FormatError(f"{get_file_name(destination)}: cannot be written: {_describe_error(error)}") from error
    return None


def _check_binary_file(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase):
        raise InputError(
            f"{getattr(file, 'name', 'the file')}: the file object is in text mode; open it in binary mode"
        )
    if not hasattr(file, method):
        alternative = "bytes" if method == "read" else "None"
        raise InputError(
            f"a path must be a str, a Path, a binary file object or {alternative}, not {type(file).__name__}"
        )


def write_private_file(path: PathLike, data: bytes) -> None:
    """Write a user's file atomically, with mode 0600 because prints are personal data.

    Raises
    ------
    FormatError
        If `path` cannot be written or is a gallery's own file.
    """
    write_private_chunks(path, [data])


def write_private_chunks(path: PathLike, chunks: Iterable[bytes]) -> None:
    """Like `write_private_file`, for content that is too large to hold in memory."""
    file_path = to_path(path)
    check_not_gallery_file(file_path)
    try:
        is_stream = file_path.exists() and not file_path.is_file()  # a device or a pipe must not be replaced
        with file_path.open("wb") if is_stream else open_atomic(Path(os.path.realpath(path))) as file:
            file.writelines(chunks)
    except (OSError, ValueError) as error:
        raise FormatError(f"{path}: cannot be written: {_describe_error(error)}") from error


def _describe_error(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).lower()


def check_image_size(name: str, width: int, height: int, max_pixels: int) -> None:
    """Reject an image by the size in its header, before memory is allocated for it."""
    if width < 1 or height < 1:
        raise FormatError(f"{name}: the image is empty ({width} x {height})")
    if width * height > max_pixels:
        raise FormatError(f"{name}: {width} x {height} is larger than the limit of {max_pixels:,} pixels")


def check_total_pixels(name: str, total_pixels: int, max_pixels: int) -> None:
    """Reject the pages of a file together. The limit is scaled down with `max_pixels`, that of one page."""
    if total_pixels > MAX_FILE_PIXELS * max_pixels / MAX_PIXELS:
        raise FormatError(f"{name}: its pages together exceed the limit of {MAX_FILE_PIXELS:,} pixels")


@contextmanager
def translate_parse_errors(name: str, format_description: str) -> Iterator[None]:
    """Convert a parser's exceptions to `FormatError`. The message of a `ValueError` is reported as the cause."""
    try:
        yield
    except InputError as error:
        raise FormatError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error
    except (struct.error, IndexError) as error:
        raise FormatError(f"{name}: the {format_description} is truncated or corrupt") from error
    except (ValueError, OverflowError) as error:
        raise FormatError(f"{name}: the {format_description} is corrupt: {str(error)[:200]}") from error
    except MemoryError as error:
        raise FormatError(f"{name}: not enough memory to read the {format_description}") from error
