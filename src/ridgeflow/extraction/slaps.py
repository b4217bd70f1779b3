"""Finding the fingertips in the image of a hand."""

from math import prod

from ridgeflow.extraction.parameters import DEFAULT_PARAMETERS, ExtractionParameters
from ridgeflow.flow.network import predict_crop_flow
from ridgeflow.preprocessing.localization import resample_image
from ridgeflow.preprocessing.slap_segmentation import segment_fingertips
from ridgeflow.types.arrays import Floats
from ridgeflow.types.image import FingerImage

_SLAP_FINGER_COUNT = 4


def find_fingertips(
    image: FingerImage, max_count: int = _SLAP_FINGER_COUNT, parameters: ExtractionParameters = DEFAULT_PARAMETERS
) -> list[Floats]:
    """Segment an image that is known to be a slap, with the fingers pointing upwards.

    Parameters
    ----------
    image : FingerImage
    max_count : int
        Only this many fingertips, the largest, are returned.
    parameters : ExtractionParameters

    Returns
    -------
    list of float arrays, shape (vertex_count, 2)
        Convex polygons in the pixels of `image`, from left to right. Empty above `parameters.max_slap_area`.
    """
    if prod(image.working_shape) > parameters.max_slap_area:
        return []
    prediction = predict_crop_flow(resample_image(image, None, None, parameters), parameters)
    return segment_fingertips(prediction, max_count, image.scale, parameters)
