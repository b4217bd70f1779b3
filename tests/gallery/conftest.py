import os
import shutil
import signal
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ridgeflow as rf
from ridgeflow.extraction import template_builder
from ridgeflow.gallery.storage.columns import pack_print

CHILD_TIMEOUT_SECONDS = 90


@pytest.fixture(scope="session")
def make_template():
    def make(finger, impression=0):
        """Random minutiae; the impressions of one finger differ by a small jitter."""
        x, y, angle = np.random.default_rng(finger).uniform((40, 40, 0), (360, 360, 2 * np.pi), (40, 3)).T
        dx, dy = np.random.default_rng([finger, impression]).normal(0, 1.5, (2, 40))
        return rf.Template(rf.Minutiae.from_arrays(x + dx, y + dy, angle), (400, 400))

    return make


@pytest.fixture(scope="session")
def read_all_bytes():
    return lambda directory: b"".join(path.read_bytes() for path in sorted(directory.rglob("*")) if path.is_file())


@pytest.fixture(scope="session")
def sample_stored_bytes():
    def sample(template):
        """Short, distinctive byte strings from all that is stored of a template, in the database and the columns."""
        packed = pack_print(template, 0, template.extractor)
        parts = template.to_bytes()[64:], packed.record[8:], packed.embedding
        samples = (part[start : start + 24] for part in parts for start in range(0, len(part) - 24, 96))
        return [sample for sample in samples if len(set(sample)) > 14]

    return sample


@pytest.fixture(scope="session")
def flip_bits():
    def flip(path, offset, bits=0x10):
        with path.open("r+b") as file:
            file.seek(offset)
            byte = file.read(1)[0]
            file.seek(offset)
            file.write(bytes([byte ^ bits]))

    return flip


def wait_for_exit(process_id):
    """Return a child's exit status. After the timeout, SIGABRT makes its fault handler print a traceback."""
    deadline = time.monotonic() + CHILD_TIMEOUT_SECONDS
    while not (result := os.waitpid(process_id, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(process_id, signal.SIGABRT)
            pytest.fail(f"process {process_id} did not exit within {CHILD_TIMEOUT_SECONDS} seconds")
        time.sleep(0.002)
    return os.waitstatus_to_exitcode(result[1])


@pytest.fixture(scope="session")
def fork():
    """Runs a function in a child process, which then dies without closing anything. Returns a function that waits."""
    if not hasattr(os, "fork"):
        pytest.skip("needs os.fork")

    def start(function):
        if not (process_id := os.fork()):
            os.environ["RIDGEFLOW_THREADS"] = "1"  # the parent's thread pool does not survive the fork
            try:
                os._exit(function() or 0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        return partial(wait_for_exit, process_id)

    return start


@pytest.fixture
def upgrade_extractor(monkeypatch):
    """Calling it changes the extractor version, as new models would."""
    return lambda: monkeypatch.setattr(template_builder, "_checksum", lambda *_: 12345)


@pytest.fixture
def version_1(tmp_path):
    """A copy of the files that version 1 of the formats wrote; see fixtures/README.md."""
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / "v1", tmp_path / "v1")


@pytest.fixture
def gallery(tmp_path):
    with rf.Gallery(tmp_path / "people") as opened:
        yield opened
