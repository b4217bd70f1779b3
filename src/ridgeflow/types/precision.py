"""Floating-point results that do not depend on the CPU's instruction set.

NumPy and OpenCV select their code by instruction set, so a transcendental function or a filter differs between CPUs in
the last bits. An 8-bit network amplifies such a difference. The four arithmetic operations and the square root are
correctly rounded everywhere and need none of this.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ridgeflow.types.arrays import Floats


def evaluate_in_float64(function: Callable[..., Any], *arguments: ArrayLike) -> Floats:
    """Call `function` on `arguments` as ``float64``, and round to ``float32``, which drops the CPU-dependent bits."""
    return np.asarray(function(*(np.asarray(argument, np.float64) for argument in arguments)), np.float32)


def compute_cos_sin(angles: ArrayLike) -> tuple[Floats, Floats]:
    """Return the cosine and the sine of `angles`, in radians."""
    return evaluate_in_float64(np.cos, angles), evaluate_in_float64(np.sin, angles)
