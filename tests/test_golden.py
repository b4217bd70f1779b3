"""Golden templates and scores of the synthetic prints in `fixtures/v1/prints`: the same on every CPU.

After a deliberate change of the models or the algorithms, regenerate them with `python tests/test_golden.py`.
"""

import json
import platform
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest

import ridgeflow as rf

GOLDEN_DIRECTORY = Path(__file__).parent / "fixtures" / "golden"
RESULTS_PATH = GOLDEN_DIRECTORY / "results.json"
IMAGE_PATHS = sorted((GOLDEN_DIRECTORY.parent / "v1" / "prints").glob("*.wsq"))
SCORE_TOLERANCE = 1e-3  # score points; the reranker is a float32 network
NETWORK_PROGRAM = """
import hashlib
import numpy as np
from ridgeflow.runtime.inference import run_network
shapes = dict(flow=(1, 20, 24, 24), ridges=(1, 32, 16, 16), descriptor=(20, 13, 11, 11), pose=(1, 4, 48, 48))
shapes |= {"code": (1, 40, 133), "fast-flow": shapes["flow"], "fast-ridges": shapes["ridges"]}
for name, shape in shapes.items():
    inputs = np.random.default_rng(0).integers(256, size=shape).astype(np.float32) / 256
    print(name, hashlib.sha256(run_network(name + ".onnx", inputs).tobytes()).hexdigest())
"""


def extract_template(path):
    return rf.extract(rf.read_image(path), latent=path.stem.startswith("latent"))


def compute_scores():
    templates = {path.stem: rf.read_template(path) for path in sorted(GOLDEN_DIRECTORY.glob("*.rft"))}
    return {f"{a} {b}": rf.compare(templates[a], templates[b]).score for a, b in combinations(templates, 2)}


def regenerate_golden_files():
    for path in IMAGE_PATHS:
        rf.write_template(extract_template(path), GOLDEN_DIRECTORY / f"{path.stem}.rft")
    results = {"scores": compute_scores()}
    RESULTS_PATH.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


@pytest.fixture(scope="module")
def golden():
    return json.loads(RESULTS_PATH.read_bytes())


@pytest.mark.parametrize("path", IMAGE_PATHS, ids=lambda path: path.stem)
def test_extraction_gives_the_golden_template(path):
    expected = rf.read_template(GOLDEN_DIRECTORY / f"{path.stem}.rft")
    assert extract_template(path).to_bytes() == expected.to_bytes()


def test_matching_gives_the_golden_scores(golden):
    assert compute_scores() == pytest.approx(golden["scores"], abs=SCORE_TOLERANCE, rel=0)


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_networks_give_identical_outputs_without_avx():
    """ONNX Runtime cannot be restricted, so the CPU is emulated. test_portability.py restricts the other libraries."""
    native, emulated = (
        subprocess.run([*prefix, sys.executable, "-c", NETWORK_PROGRAM], capture_output=True, check=True).stdout
        for prefix in ([], ["qemu-x86_64", "-cpu", "Nehalem"])
    )
    assert len(native.splitlines()) == 7
    assert emulated.splitlines() == native.splitlines()


if __name__ == "__main__":
    regenerate_golden_files()
