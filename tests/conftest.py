import gc
import hashlib
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import cachetools
import hypothesis
import pytest

# Must precede the import of NumPy and PyTorch, whose idle threads busy-wait on the other test process's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Shrinking a failing example takes up to 5 minutes, so the test would reach `faulthandler_timeout`.
if os.environ.get("CI"):
    hypothesis.settings.register_profile(
        "no-shrinking", hypothesis.settings(), phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate]
    )
    hypothesis.settings.load_profile("no-shrinking")

MAX_NETWORK_CACHE_BYTES = 200 << 20
# Node id prefixes in execution order; "" stands for all others. Slow files run early, so that the test processes
# finish together. Tests that call `os.fork` run before Ray and Playwright have started threads in the process.
EXECUTION_ORDER = (
    "tests/test_",
    "tests/gallery/",
    "tests/training/",
    "tests/gallery/sharding/",
    "tests/matching/",
    "tests/server/",
    "tests/cli/",
    "",
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        return EXECUTION_ORDER.index(max(filter(item.nodeid.startswith, EXECUTION_ORDER), key=len))

    items.sort(key=get_rank)
    gc.collect()
    gc.freeze()  # otherwise each full collection traverses the objects of every imported library


@pytest.fixture(scope="session", autouse=True)
def cache_network_outputs():
    """Runs each network once per distinct input, since many tests extract the same images."""
    from ridgeflow.runtime import inference

    load_session = inference._load_session

    @cachetools.cached(
        cachetools.LRUCache(MAX_NETWORK_CACHE_BYTES, getsizeof=lambda output: output.nbytes),
        key=lambda session, values: (session, values.dtype, values.shape, hashlib.sha256(values.tobytes()).digest()),
        lock=threading.Lock(),
    )
    def run_session(session, values):
        return session.run(None, {"input": values})[0]

    def load_cached_session(path):
        session = load_session(path)
        return SimpleNamespace(run=lambda _, inputs: [run_session(session, inputs["input"]).copy()])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inference, "_load_session", load_cached_session)
        yield


@pytest.fixture(scope="session")
def shared():
    """The directory of real prints and format samples; tests that need it are skipped where it is absent."""
    directory = Path(os.environ.get("RIDGEFLOW_DATA", Path(__file__).parents[2] / "shared"))
    if not (directory / "prints").is_dir():
        pytest.skip("no real data: set RIDGEFLOW_DATA")
    return directory


@pytest.fixture(scope="session")
def scans():
    """Four synthetic fingers, each as two impressions."""
    from ridgeflow.synthesis.fingers import generate_finger
    from ridgeflow.synthesis.impressions import simulate_impression

    fingers = [generate_finger(seed) for seed in range(4)]
    return [[simulate_impression(finger, seed, rolled=True).image for seed in range(2)] for finger in fingers]


@pytest.fixture(scope="session")
def templates(scans):
    import ridgeflow as rf

    return [[rf.extract(image) for image in finger] for finger in scans]


@pytest.fixture(scope="session")
def labelled_scan():
    """A rolled impression of the first of those fingers, with its true region, flow, ridges and minutiae."""
    from ridgeflow.synthesis.fingers import generate_finger
    from ridgeflow.synthesis.impressions import simulate_impression

    return simulate_impression(generate_finger(0), 2, rolled=True)


@pytest.fixture(scope="session")
def simulated_latent(labelled_scan):
    """A simulated latent of that impression."""
    import numpy as np

    from ridgeflow.synthesis.marks import Source, simulate_mark

    return simulate_mark(
        np.random.default_rng(4), Source(labelled_scan.image.pixels, labelled_scan.mask), severity=0.5, shape=(480, 480)
    )


@pytest.fixture(scope="session")
def make_contaminated_template():
    """Makes 60 random minutiae among 22 shared ones, which are irregular and lie elsewhere in each image."""
    import numpy as np

    import ridgeflow as rf

    def build_template(finger):
        shared_rows = np.random.default_rng(1000).uniform((0, 0, 0), (170, 170, 2 * np.pi), (22, 3))
        random_rows = np.random.default_rng(finger).uniform((0, 0, 0), (420, 420, 2 * np.pi), (70, 3))
        table = np.vstack([shared_rows, random_rows[random_rows[:, :2].max(axis=1) > 180]])
        return rf.Template(rf.Minutiae.from_arrays(*(table + np.array([25 * finger, 0, 0])).T), (800, 800))

    return build_template
