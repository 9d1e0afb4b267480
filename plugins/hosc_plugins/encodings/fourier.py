import math
from collections.abc import Sequence

import torch
from torch import Tensor

from hosc_lightning import Encoding, require_at_most, require_positive

_MAX_FREQUENCIES = 2**16


class Fourier(Encoding):
    """Random Fourier features: ``[sin(2 pi B x), cos(2 pi B x)]``, with ``B`` normal and frozen.

    Args:
        frequencies: Number of rows of ``B``.
        sigma: Standard deviation of ``B``, in cycles per unit of calibrated coordinate.
    """

    matrix: Tensor

    def __init__(self, frequencies: int = 128, sigma: float = 10.0) -> None:
        super().__init__()
        require_positive(frequencies=frequencies, sigma=sigma)
        require_at_most(_MAX_FREQUENCIES, frequencies=frequencies)
        self.frequencies, self.sigma = frequencies, sigma

    def build(self, shape: Sequence[int]) -> None:
        self.register_buffer("matrix", self.sigma * torch.randn(self.frequencies, len(shape)))

    def forward(self, coords: Tensor) -> Tensor:
        phases = math.tau * coords @ self.matrix.T.to(coords.dtype)
        return torch.cat([phases.sin(), phases.cos()], dim=1)
