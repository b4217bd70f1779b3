"""The messages between a gallery and its workers: MessagePack of a fixed set of types, so that nothing is unpickled.

Numbers, ASCII strings, bytes and lists are plain MessagePack. Any other value is a map `{type name: arguments}`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from ridgeflow.gallery import results
from ridgeflow.gallery.enrolment_checks import EnrolmentCheck
from ridgeflow.gallery.errors import NotEnrolledError, SubjectExistsError
from ridgeflow.gallery.retrieval import RetrievalOptions
from ridgeflow.gallery.search.ranking import ClassRanking
from ridgeflow.gallery.search.stages import ShardStatistics, ShortlistEntry
from ridgeflow.gallery.search_session import SearchFilter, SearchProbe
from ridgeflow.gallery.storage.columns import PackedPrint
from ridgeflow.gallery.storage.store import NewPrint, WriteResult
from ridgeflow.gallery.storage.tables import PrintProvenance
from ridgeflow.index.depth_policy import RankRange
from ridgeflow.matching.compare import Match
from ridgeflow.types.errors import FormatError, GalleryError, InputError, NoRidgesError, RidgeflowError
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import MINUTIA_DTYPE, Minutiae
from ridgeflow.types.record import Box, Orientation, PrintRecord, SourceFields
from ridgeflow.types.template import Template

_RECORD_TYPES: tuple[type, ...] = (
    *(FingerImage, PrintRecord, Box, Match, SearchFilter, RetrievalOptions),
    *(SearchProbe, ShardStatistics, ClassRanking, RankRange, ShortlistEntry),
    *(results.Candidate, results.PairedFinger, results.RetrievedPrint, results.EnrolledPrint),
    *(results.SubjectSummary, results.FingerSummary, results.GallerySummary, results.CheckResult),
    *(RidgeflowError, FormatError, GalleryError, InputError, NoRidgesError, NotEnrolledError, SubjectExistsError),
    *(Orientation, SourceFields, NewPrint, PackedPrint, PrintProvenance, WriteResult, EnrolmentCheck),
)


def _construct_record(record_type: type, *values: object) -> object:
    """A dataclass may have keyword-only fields."""
    if not is_dataclass(record_type):
        return record_type(*values)
    return record_type(**dict(zip((field.name for field in fields(record_type) if field.init), values, strict=True)))


_CONSTRUCTORS: dict[str, Callable[..., object]] = {
    **{record_type.__name__: partial(_construct_record, record_type) for record_type in _RECORD_TYPES},
    "tuple": lambda *items: items,
    "dict": lambda *items: dict(items),
    "str": lambda data: data.decode(errors="surrogatepass"),
    "ndarray": lambda dtype, shape, data: np.frombuffer(bytearray(data), dtype).reshape(shape),
    "Minutiae": lambda data: Minutiae(np.frombuffer(bytearray(data), MINUTIA_DTYPE)),
    "Template": Template.from_bytes,
}
_SCALAR_TYPES = frozenset((type(None), bool, int, float, bytes))


def encode_message(value: object) -> bytes:
    """Serialize `value`. Raises `InputError` if it contains a type that cannot be sent."""
    return msgspec.msgpack.encode(_to_builtins(value))


def decode_message(message: bytes) -> Any:
    """Invert `encode_message`."""
    return _from_builtins(msgspec.msgpack.decode(message))


def _to_builtins(value: Any) -> object:
    if type(value) in _SCALAR_TYPES:
        return value
    if isinstance(value, str):  # a file name may contain lone surrogates, which a MessagePack string cannot
        return str.__str__(value) if value.isascii() else {"str": [value.encode(errors="surrogatepass")]}
    if isinstance(value, list):
        return [item if type(item) in _SCALAR_TYPES else _to_builtins(item) for item in value]
    if isinstance(value, Mapping):
        return {"dict": _to_builtins([[key, item] for key, item in value.items()])}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"ndarray": [value.dtype.str, value.shape, value.tobytes()]}
    if isinstance(value, Minutiae):
        return {"Minutiae": [value.records.tobytes()]}
    if isinstance(value, Template):
        return {"Template": [value.to_bytes()]}
    if isinstance(value, PrintRecord) and value.map_to_file:  # a function, which enrolment does not use
        value = replace(value, map_to_file=None)
    name = next((base.__name__ for base in type(value).__mro__ if base.__name__ in _CONSTRUCTORS), None)
    if name is None:
        raise InputError(f"a {type(value).__name__} cannot be sent to a cluster")
    if isinstance(value, Exception):
        return {name: _to_builtins([str(value)])}
    if is_dataclass(value):
        return {name: _to_builtins([getattr(value, field.name) for field in fields(value) if field.init])}
    return {name: _to_builtins(list(value))}


def _from_builtins(value: Any) -> Any:
    if type(value) is list:
        return [_from_builtins(item) if type(item) in (list, dict) else item for item in value]
    if type(value) is dict:
        ((name, arguments),) = value.items()
        return _CONSTRUCTORS[name](*_from_builtins(arguments))
    return value
