"""The first step of every analysis: crop to the print and resample it from a verified resolution."""

from dataclasses import replace
from typing import NamedTuple

from numpy.typing import ArrayLike

from ridgeflow.preprocessing.crop import Crop
from ridgeflow.preprocessing.flow_prediction import FlowPrediction
from ridgeflow.preprocessing.localization import FlowPredictor, crop_to_print, resample_image
from ridgeflow.preprocessing.parameters import DEFAULT_PREPROCESSING, PreprocessingParameters
from ridgeflow.preprocessing.periodicity import Periodicity, measure_periodicity
from ridgeflow.preprocessing.resolution import estimate_resolution
from ridgeflow.types.image import FingerImage
from ridgeflow.types.minutiae import Minutiae


class ResampledPrint(NamedTuple):
    """The result of `crop_and_resample`.

    Attributes
    ----------
    crop : Crop
        `crop.image.dpi` is the resolution that was used.
    prediction : FlowPrediction or None
        The prediction for `crop`, if verifying the resolution computed it.
    scale_unsure : bool
        Whether that resolution may be off by more than the matcher's tolerance.
    warnings : tuple of str
    """

    crop: Crop
    prediction: FlowPrediction | None = None
    scale_unsure: bool = False
    warnings: tuple[str, ...] = ()


def crop_and_resample(
    image: FingerImage,
    predictor: FlowPredictor,
    mask: ArrayLike | FingerImage | None = None,
    other_mask: ArrayLike | FingerImage | None = None,
    minutiae: Minutiae | None = None,
    parameters: PreprocessingParameters = DEFAULT_PREPROCESSING,
) -> ResampledPrint:
    """Crop `image` to its print at 500 dpi. A missing or tagged dpi is checked against the ridge period.

    Parameters
    ----------
    image : FingerImage
        A dpi that the user gave is never overridden.
    predictor : FlowPredictor
        Called once to verify the dpi, and for each trial resolution if that fails. `crop_to_print` calls it on a page.
    mask, other_mask, minutiae
        As in `extract`, in the pixels of `image`.
    parameters : PreprocessingParameters

    Returns
    -------
    ResampledPrint
    """

    def crop_image(source: FingerImage) -> Crop:
        return crop_to_print(resample_image(source, mask, other_mask, parameters), minutiae, predictor, parameters)

    def crop_at(dpi: float) -> Crop:
        return crop_image(replace(image, dpi=dpi, dpi_known=False, dpi_tagged=False))

    def measure_at(dpi: float) -> Periodicity:
        return measure_periodicity(predictor(crop_at(dpi), parameters))

    crop = crop_image(image)
    if image.dpi_known and not image.dpi_tagged:
        return ResampledPrint(crop)
    prediction = predictor(crop, parameters)
    dpi, scale_unsure, warnings = estimate_resolution(image, measure_periodicity(prediction), measure_at, parameters)
    if dpi != image.dpi:
        return ResampledPrint(crop_at(dpi), None, scale_unsure, warnings)
    return ResampledPrint(crop, prediction, scale_unsure, warnings)
