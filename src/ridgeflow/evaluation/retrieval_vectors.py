"""The orientation vectors of an evaluation's prints, for the retrieval protocol of Jiang 2006."""

from collections.abc import Sequence

from ridgeflow.baselines.jiang2006.feature_table import compute_retrieval_vector
from ridgeflow.baselines.jiang2006.features import extract_orientation_vector
from ridgeflow.baselines.jiang2006.orientation_vector import INVALID_ELEMENT, OrientationVector
from ridgeflow.evaluation.datasets import Sample
from ridgeflow.evaluation.runner import EvaluationRunner
from ridgeflow.extraction.orientation_field import JIANG_METHOD
from ridgeflow.types.errors import NoRidgesError
from ridgeflow.types.masks import build_working_mask


class VectorExtractor:
    """Extracts each print's orientation vector once, with the flow `method`.

    `JIANG_METHOD` runs no network: it takes each whole image at its stated dpi. Other methods extract templates.
    """

    def __init__(self, runner: EvaluationRunner, method: str = "auto") -> None:
        self.runner, self._method = runner, method
        self._vectors: dict[tuple[Sample, bool], OrientationVector | None] = {}

    def extract_vectors(self, samples: Sequence[Sample], use_masks: bool) -> list[OrientationVector | None]:
        """Return each sample's vector, or None if extraction fails. `use_masks` gives the dataset's masks."""
        if self._method != JIANG_METHOD:
            templates = self.runner.extract_templates(samples, use_masks, self._method)
            return [compute_retrieval_vector(template) if template else None for template in templates]
        keys = [(sample, use_masks and sample.mask is not None) for sample in samples]
        missing_keys = [key for key in dict.fromkeys(keys) if key not in self._vectors]
        vectors = self.runner.try_map("Extracting (Jiang 2006)", lambda key: _extract_from_image(*key), missing_keys)
        self._vectors.update(zip(missing_keys, vectors, strict=True))
        return [self._vectors[key] for key in keys]


def _extract_from_image(sample: Sample, use_mask: bool) -> OrientationVector:
    image = sample.read_image()
    mask = build_working_mask(sample.read_masks()[0], image) if use_mask else None
    vector = extract_orientation_vector(image.get_working_pixels(), mask)
    if (vector.elements == INVALID_ELEMENT).all():
        raise NoRidgesError(f"{image.name}: no usable ridges were found")
    return vector
