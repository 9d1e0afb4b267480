import torch
from torch import Tensor

from hosc_lightning import Encoding, require_at_most, require_positive

_MAX_FREQUENCIES = 62


class Positional(Encoding):
    """Positional encoding of each axis: ``[x, sin(2**k * x), cos(2**k * x)]``.

    Args:
        frequencies: Number of octaves, starting at ``k = 0``.
    """

    def __init__(self, frequencies: int = 10) -> None:
        super().__init__()
        require_positive(frequencies=frequencies)
        require_at_most(_MAX_FREQUENCIES, frequencies=frequencies)
        self.frequencies = frequencies

    def forward(self, coords: Tensor) -> Tensor:
        octaves = 2 ** torch.arange(self.frequencies, dtype=coords.dtype, device=coords.device)
        phases = (octaves[:, None] * coords[:, None]).flatten(1)
        return torch.cat([coords, phases.sin(), phases.cos()], dim=1)
