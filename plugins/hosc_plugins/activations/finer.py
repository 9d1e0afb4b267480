import torch
from torch import Tensor

from hosc_lightning import PeriodicActivation


def apply_chirp(x: Tensor, training: bool) -> Tensor:
    """Return ``(|x| + 1) * x``. If ``training``, the factor is detached, as in FINER."""
    return ((x.detach() if training else x).abs() + 1) * x


class Finer(PeriodicActivation):
    """FINER's variable-period sine: ``sin(omega * (|x| + 1) * x)``."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(self.omega * apply_chirp(x, self.training))
