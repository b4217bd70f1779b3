"""The registry of ridge flow estimators."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ridgeflow.flow.fomfe import estimate_fomfe_flow
from ridgeflow.flow.gradient import estimate_gradient_flow
from ridgeflow.flow.network import predict_crop_flow
from ridgeflow.flow.stft import estimate_stft_flow
from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction, upsample_foreground
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING, PreprocessingParameters
from ridgeflow.types.arrays import Mask
from ridgeflow.types.errors import InputError, check_type
from ridgeflow.types.flow_field import FlowField
from ridgeflow.types.flow_methods import DICTIONARY_METHODS, FLOW_METHODS
from ridgeflow.types.masks import downsample_mask

if TYPE_CHECKING:
    from ridgeflow.flow.dictionary import DictionaryOrPath, DictionarySettings


@dataclass(frozen=True, eq=False)
class FlowInputs:
    """The inputs of a `FlowEstimator`.

    Attributes
    ----------
    crop : Crop
    prediction : FlowPrediction or None
        The flow network's prediction for `crop`. It is never None for a learned estimator.
    dictionary, settings
        As in `estimate_flow`.
    parameters : PreprocessingParameters
    """

    crop: Crop
    prediction: FlowPrediction | None
    dictionary: DictionaryOrPath | None = None
    settings: DictionarySettings | None = None
    parameters: PreprocessingParameters = DEFAULT_PREPROCESSING


class FlowEstimator(Protocol):
    """A flow method. To add one, implement this, list it in `FLOW_ESTIMATORS` and name it in `FlowMethod`."""

    @property
    def is_learned(self) -> bool:
        """Whether it starts from `FlowInputs.prediction`, and keeps that grid, ridge period and foreground."""

    def estimate(self, inputs: FlowInputs) -> FlowField:
        """Return the flow in the pixels of `inputs.crop`."""


class NetworkEstimator:
    """The flow network alone."""

    is_learned = True

    def estimate(self, inputs: FlowInputs) -> FlowField:
        assert inputs.prediction is not None
        return inputs.prediction.flow


class GradientEstimator:
    """The gradient method of Jiang 2006. Without a mask, its foreground is the whole crop."""

    is_learned = False

    def estimate(self, inputs: FlowInputs) -> FlowField:
        flow, mask = estimate_gradient_flow(inputs.crop.pixels), inputs.crop.mask
        return flow if mask is None else replace(flow, region=downsample_mask(mask, round(flow.step), 0))


@dataclass(frozen=True)
class MaskedEstimator:
    """A published method that requires a foreground mask. If none is given, the flow network segments the crop."""

    estimate_in_mask: Callable[[FlowInputs, Mask], FlowField]
    is_learned = False

    def estimate(self, inputs: FlowInputs) -> FlowField:
        crop, mask = inputs.crop, inputs.crop.mask
        if mask is None:
            segmentation = inputs.prediction or predict_crop_flow(crop, inputs.parameters)
            mask = upsample_foreground(segmentation.flow, crop.pixels.shape)
            if not mask.any():
                flow = estimate_gradient_flow(crop.pixels)
                return replace(flow, region=np.zeros_like(flow.region))
        return self.estimate_in_mask(inputs, mask)


def _estimate_dictionary_flow(inputs: FlowInputs, mask: Mask, is_published: bool = False) -> FlowField:
    # Imported on first use, so that searching with a scan does not load its kernels.
    from ridgeflow.flow.dictionary import PUBLISHED_10, Dictionary, DictionarySettings, dictionary_flow

    crop, dictionary, settings = inputs.crop, inputs.dictionary, inputs.settings
    if isinstance(dictionary, str | PathLike):
        dictionary = Dictionary.load(fspath(dictionary))
    check_type(dictionary, Dictionary | None, "the dictionary must be a path or a Dictionary")
    check_type(settings, DictionarySettings | None, "the settings must be DictionarySettings")
    if settings is None and is_published:
        settings = PUBLISHED_10
    return dictionary_flow(crop.pixels, mask, crop.other_mask, dictionary=dictionary, settings=settings)


FLOW_ESTIMATORS: Mapping[str, FlowEstimator] = {
    "auto": NetworkEstimator(),
    "gradient": GradientEstimator(),
    "stft": MaskedEstimator(lambda inputs, mask: estimate_stft_flow(inputs.crop.pixels, mask)),
    "fomfe": MaskedEstimator(lambda inputs, mask: estimate_fomfe_flow(inputs.crop.pixels, mask)),
    "dictionary": MaskedEstimator(_estimate_dictionary_flow),
    "dictionary-published": MaskedEstimator(partial(_estimate_dictionary_flow, is_published=True)),
    "network": NetworkEstimator(),
}


def resolve_flow_method(method: str, dictionary_option: object = None) -> str:
    """Validate the name of a flow method.

    Parameters
    ----------
    method : str
    dictionary_option : object, optional
        Any argument that only `DICTIONARY_METHODS` take. Unless it is None, "auto" resolves to "dictionary".

    Returns
    -------
    str
        A key of `FLOW_ESTIMATORS`.

    Raises
    ------
    InputError
        If `method` is unknown or conflicts with `dictionary_option`.
    """
    check_type(method, str, "the flow method must be a name")
    if method not in FLOW_ESTIMATORS:
        raise InputError(f"unknown flow method {method!r}: choose from {', '.join(FLOW_METHODS)}")
    if dictionary_option is None or method in DICTIONARY_METHODS:
        return method
    if method != "auto":
        raise InputError(f"a dictionary is of no use to the flow method {method!r}")
    return "dictionary"
