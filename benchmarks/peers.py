"""Other open software as `ridgeflow.evaluation` systems, and its accuracy beside ours. Needs the extra `benchmarks`.

python -m benchmarks.peers [SECTION...] [--data DIRECTORY] [--part test]
"""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import ridgeflow as rf
from benchmarks.data import BenchmarkData, ResultRow, Section, run_sections
from ridgeflow.evaluation import Evaluator, System, measure_identification, measure_verification
from ridgeflow.types.arrays import Mask
from ridgeflow.types.image import resample

_PNG_SIGNATURE = b"\x89PNG"


def create_nbis_system() -> System:
    """Return MINDTCT and Bozorth3. The binding takes the bytes of an image file, and assumes 500 dpi."""
    import nbis

    settings = {"min_quality": 0.0, "get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    mindtct = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(**settings, ppi=None))

    def extract_minutiae(image: rf.FingerImage, _mask: Mask | None) -> Any:
        is_ready = image.scale == 1 and (image.source or b"").startswith(_PNG_SIGNATURE)
        png = image.source if is_ready else rf.write_image(rf.FingerImage(image.get_working_pixels()))
        return mindtct.extract_minutiae(png)

    return System("NBIS", extractor=extract_minutiae, matcher=lambda probe, reference: probe.compare(reference))


def create_pyfing_system() -> System:
    """Return Ridgeflow with pyfing's flow network, which runs on Keras with the torch backend, on one thread."""
    os.environ["KERAS_BACKEND"] = "torch"
    import pyfing
    import torch

    torch.set_num_threads(1)
    network = pyfing.Snfoe()

    def estimate_flow(image: rf.FingerImage, mask: Mask | None) -> rf.FlowField:
        foreground = np.ones(image.pixels.shape, bool) if mask is None else mask
        working_mask = resample(foreground * np.uint8(255), image.working_shape)
        with torch.no_grad():
            angles = network.run(image.get_working_pixels(), working_mask)[0] % np.pi
        return rf.FlowField(angles, 1 / image.scale, np.ones_like(angles), np.ones(angles.shape, bool))

    return System("pyfing", flow=estimate_flow)


def measure_nbis(data: BenchmarkData) -> Iterator[ResultRow]:
    """NBIS on rolled and plain prints, and Ridgeflow's paired difference from it."""
    evaluator, nbis = Evaluator(), create_nbis_system()
    for dataset in map(data.read_dataset, ("sd4", "minex")):
        ours, theirs = evaluator.compute_scores(dataset), evaluator.compute_scores(dataset, nbis)
        for name, measure in ("EER", measure_verification), ("Rank-1", measure_identification):
            yield ResultRow(f"`{dataset.name}` {name}, NBIS", measure(theirs)[name].format_percent())
            yield ResultRow(f"`{dataset.name}` {name}, ours minus NBIS's", measure(ours, theirs)[name].format_percent())


def measure_pyfing(data: BenchmarkData) -> Iterator[ResultRow]:
    """pyfing's flow network on real latents, in degrees, masks given, and Ridgeflow's paired difference from it."""
    evaluator, pyfing, latents = Evaluator(), create_pyfing_system(), data.read_dataset("sd27")
    yield ResultRow("`sd27` RMSD, pyfing", evaluator.measure_flow(latents, pyfing)["all"].format_value())
    difference = evaluator.measure_flow(latents, baseline=pyfing)["all"]
    yield ResultRow("`sd27` RMSD, ours minus pyfing's", difference.format_value())


SECTIONS: dict[str, Section] = {"nbis": measure_nbis, "pyfing": measure_pyfing}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
