"""Inference with ONNX Runtime. Each network of the model bundle is loaded on first use."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ridgeflow.runtime.model_bundle import get_model_path
from ridgeflow.types.arrays import Array

_session_lock = threading.Lock()


def run_network(name: str, values: Array) -> Array:
    """Run a network on one batch, on the calling thread.

    Parameters
    ----------
    name : str
        The network's file name in the model bundle.
    values : ndarray
        Its only input.

    Returns
    -------
    ndarray
        Its first output.
    """
    with _session_lock:
        session = _load_session(get_model_path(name))
    return np.asarray(session.run(None, {"input": values})[0])


@cache
def _load_session(path: Path) -> Any:
    # Must precede the import, which otherwise starts a telemetry thread that the call below does not stop.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the thread pool distributes whole images over the cores
    options.enable_mem_pattern = False  # every image has a different size
    return onnxruntime.InferenceSession(
        path,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["MatmulTransposeFusion"],  # older versions have no float64 kernel for its result
    )
