"""The network of the fixed-length embedding: it pools minutia descriptors into zones around the pose."""

import numpy as np
import torch
from torch import nn

from ridgeflow.extraction.embedding import BITS, RELIABILITY, X, Y
from ridgeflow.types.embedding import ZONE_BITS, ZONE_COUNT

_GOLDEN_ANGLE = 2.39996  # radians


class EmbeddingNetwork(nn.Module):
    """Maps ``[print, minutia, feature]`` to ``[print, zone, bit]``, with each zone's weight after its bits.

    It learns the zones' centres and widths, a linear mix of the descriptor bits, and each minutia's weight. A hidden
    layer over the descriptors did no better on the validation fingers, nor did more zones. Adding the grid
    descriptors to the trained network lowers the separation of mates, since their positions do not recur.
    """

    def __init__(self) -> None:
        super().__init__()
        ranks = np.arange(ZONE_COUNT) + 0.5
        radii = 2.4 * (ranks / ZONE_COUNT) ** 0.6  # the zones start on a Vogel spiral, densest at the centre
        centres = radii * np.exp(1j * _GOLDEN_ANGLE * ranks) + 0.3j
        self.x, self.y, self.log_width = (
            nn.Parameter(torch.tensor(values, dtype=torch.float32))
            for values in (centres.real, centres.imag, np.log(0.7 * radii / np.sqrt(ranks)))
        )
        self.head_mix = nn.Linear(ZONE_BITS, ZONE_BITS, bias=False)
        self.head_place = nn.Sequential(nn.Linear(BITS, 32), nn.ReLU(), nn.Linear(32, ZONE_BITS + 1))
        nn.init.eye_(self.head_mix.weight)
        nn.init.normal_(self.head_place[-1].weight, std=0.01)

    def forward(self, minutiae: torch.Tensor) -> torch.Tensor:
        geometry = self.head_place(minutiae[..., :BITS])
        values = self.head_mix(minutiae[..., BITS:]) + geometry[..., 1:]
        x, y, reliability = (minutiae[..., column, None] for column in (X, Y, RELIABILITY))
        assignments = torch.exp(-((x - self.x) ** 2 + (y - self.y) ** 2) / (2 * torch.exp(2 * self.log_width)))
        assignments = assignments / (((assignments * assignments).sum(-1, keepdim=True) + 1e-8).sqrt() + 0.1)
        assignments = assignments * reliability**0.7 * geometry[..., :1].exp()
        mass = (assignments * assignments).sum(1)[..., None] + 1e-8
        return torch.cat([assignments.transpose(1, 2) @ values, (mass / (mass + 1)).sqrt()], dim=-1)
