"""A system under evaluation: Ridgeflow, with any of its stages replaced by a caller's function."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.extraction.orientation_field import parse_user_flow
from ridgeflow.extraction.template_builder import extract
from ridgeflow.flow.estimators import resolve_flow_method
from ridgeflow.formats.images import to_finger_image
from ridgeflow.types.arrays import Array, Mask
from ridgeflow.types.errors import InputError, NoRidgesError, check_type
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.image import FingerImage, resample
from ridgeflow.types.masks import build_working_mask
from ridgeflow.types.minutiae import Minutiae
from ridgeflow.types.template import Template

_PARTIAL_STAGES = "flow", "enhancement", "minutiae"
_stage_lock = threading.RLock()  # one for all systems, since two may share a function


@dataclass(frozen=True, eq=False)
class System:
    """Ridgeflow, with any of its stages replaced by your functions.

    All but `matcher` are called with a `FingerImage` and the dataset's mask: a boolean array of the image's shape, or
    None. Results are in the pixels of that image. A function reports a print that it cannot process by returning None
    or by raising a `RidgeflowError`; any other exception ends the evaluation.

    Attributes
    ----------
    name : str
    flow : callable, optional
        Returns a `FlowField`, or radians for each pixel or block with NaN where unknown.
    enhancement : callable, optional
        Returns an image of the same shape with dark ridges. It replaces the original in every stage but `flow`.
    minutiae : callable, optional
        Returns `Minutiae`, or rows of x, y, angle and, optionally, kind and reliability.
    extractor : callable, optional
        Replaces the whole extraction. Returns a `Template`, or any object that `matcher` takes.
    matcher : callable, optional
        Called with a probe's and a reference's template. Returns a similarity.
    method : str
        Ridgeflow's flow method.
    version : str, optional
        Allows the templates of your functions to be cached on disk, under `name` and `version`. Change it with them.
    thread_safe : bool
        Whether your functions may run concurrently. Either way they are called on worker threads.
    """

    name: str = "Ridgeflow"
    _: KW_ONLY
    flow: Callable[[FingerImage, Mask | None], FlowField | ArrayLike | None] | None = None
    enhancement: Callable[[FingerImage, Mask | None], FingerImage | ArrayLike | None] | None = None
    minutiae: Callable[[FingerImage, Mask | None], Minutiae | Iterable[Iterable[float]] | None] | None = None
    extractor: Callable[[FingerImage, Mask | None], Any] | None = None
    matcher: Callable[[Any, Any], float | None] | None = None
    method: str = "auto"
    version: str | None = None
    thread_safe: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        check_type(self.name, str, "a system's name must be text")
        resolve_flow_method(self.method)
        for stage in (*_PARTIAL_STAGES, "extractor", "matcher"):
            if (function := getattr(self, stage)) is not None and not callable(function):
                raise InputError(f"{self.name}: {stage} must be callable, not {type(function).__name__}")
        stages = list_extraction_stages(self)
        if "extractor" in stages and len(stages) > 1:
            raise InputError(f"{self.name}: extractor replaces the whole extraction, so {stages[0]} would be ignored")
        if self.method != "auto" and {"flow", "extractor"} & set(stages):
            raise InputError(f"{self.name}: method={self.method!r} would be ignored beside flow or extractor")


def list_extraction_stages(system: System) -> list[str]:
    """Return the names of the extraction stages that `system` replaces."""
    return [stage for stage in (*_PARTIAL_STAGES, "extractor") if getattr(system, stage) is not None]


def extract_with_system(system: System, image: FingerImage, mask: Array | None, other_mask: Array | None) -> Any:
    """Run the system's functions, and Ridgeflow's remaining stages. The masks are as `read_mask` returns them."""
    if system.extractor is not None:
        template = _run_stage(system, "extractor", image, mask)
        if system.matcher is None:
            check_type(template, Template, f"{image.name}: without a matcher, the extractor must return a Template")
        return template
    flow = None if system.flow is None else estimate_system_flow(system, image, mask)
    if system.enhancement is not None:
        pixels = to_finger_image(_run_stage(system, "enhancement", image, mask)).pixels
        if pixels.shape != image.pixels.shape:
            raise InputError(f"{image.name}: enhancement must keep the shape {image.pixels.shape}, got {pixels.shape}")
        image = replace(image, pixels=pixels, source=None, preview=None)
    minutiae = None if system.minutiae is None else _run_stage(system, "minutiae", image, mask)
    return extract(image, None, mask, other_mask, flow, minutiae, method=system.method)


def estimate_system_flow(system: System, image: FingerImage, mask: Array | None) -> FlowField:
    """Return the validated result of `system.flow`."""
    return parse_user_flow(_run_stage(system, "flow", image, mask), image)


def compare_with_system(system: System, probe: Any, reference: Any) -> float:
    """Return the score of `system.matcher`, or NaN if it gives none."""
    score = _call_function(system, "matcher", probe, reference)
    try:
        return np.nan if score is None else float(score)
    except (TypeError, ValueError) as error:
        raise InputError(f"{system.name}: matcher must return a number, not {type(score).__name__}") from error


def _run_stage(system: System, stage: str, image: FingerImage, mask: Array | None) -> Any:
    """The function gets a copy of the pixels, so that changing them in place cannot affect a later stage."""
    foreground = build_working_mask(mask, image)
    if foreground is not None:
        foreground = resample(foreground * np.uint8(255), image.pixels.shape) > 127
    result = _call_function(system, stage, replace(image, pixels=image.pixels.copy()), foreground)
    if result is None:
        raise NoRidgesError(f"{image.name}: the {stage} function of {system.name} returned None")
    return result


def _call_function(system: System, stage: str, *arguments: object) -> Any:
    with nullcontext() if system.thread_safe else _stage_lock:
        return getattr(system, stage)(*arguments)
