"""The parameters of the dictionary method."""

import math
from dataclasses import dataclass, replace
from numbers import Integral

from ridgeflow.flow.dictionary.words import PATCH_SIZES
from ridgeflow.types.errors import InputError


@dataclass(frozen=True)
class DictionarySettings:
    """The defaults come from ``benchmarks/dictionary_study.py``; `PUBLISHED_10` and `PUBLISHED_8` are the paper's."""

    patch_size: int | None = None  # blocks; None selects sizes for the latent, from coarse to fine
    overlap: float = 0.7  # the fraction of a patch that its neighbour also covers
    candidates: int = 8  # n_c
    tolerance: float = math.pi / 12  # radians; orientations closer than this match (eq. 1)
    diversity_rule: bool = True
    diversity: float = 0.8  # candidates match on less than this fraction of their blocks
    context: bool = True  # the compatibility term of eq. 2
    context_weight: float = 1.0  # w_c

    any_angle: bool = True  # else the latent is within 50 degrees of upright
    likelihood: bool = True  # every orientation of a block gets a vote; else only the Fourier peak
    suppress_surface: bool = True  # discount, in the likelihood, a texture that the background shares
    prior: float = 0.15  # blocks' worth of votes for a word that is e times as common
    softness: float = 0.07  # candidates this far above the least energy weigh 1/e; 0 takes the best alone
    rounds: int = 3  # each uses the previous one's ridge period, smoothed flow and overlapping flow
    refine: bool = True  # move the merged field to the nearest peak of the votes

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value, is_integer = getattr(self, name), isinstance(low, int)
            if name == "patch_size" and value is None:
                continue
            if not low <= value <= high or (is_integer and not isinstance(value, Integral)):
                raise InputError(
                    f"{name} must be a {'whole ' * is_integer}number from {low} to {high:.4g}, not {value}"
                )


_LIMITS = {
    "patch_size": (PATCH_SIZES[0], PATCH_SIZES[-1]),
    "overlap": (0.1, 0.9),
    "candidates": (1, 64),
    "tolerance": (0.01, math.pi / 2),
    "diversity": (0.01, 1.0),
    "context_weight": (0.0, 100.0),
    "prior": (0.0, 100.0),
    "softness": (0.0, 100.0),
    "rounds": (1, 10),
}

PUBLISHED_10 = DictionarySettings(
    patch_size=10,
    overlap=0.8,  # the paper gives no value; chosen on the training latents of NIST SD27
    candidates=6,
    tolerance=math.pi / 12,
    diversity=0.8,
    context_weight=1.0,
    any_angle=False,
    likelihood=False,
    suppress_surface=False,
    prior=0.0,
    softness=0.0,
    rounds=1,
    refine=False,
)
PUBLISHED_8 = replace(PUBLISHED_10, patch_size=8)
