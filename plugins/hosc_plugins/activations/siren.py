import torch
from torch import Tensor

from hosc_lightning import PeriodicActivation


class Siren(PeriodicActivation):
    """SIREN's sine: ``sin(omega * x)``."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.sin(self.omega * x)

    @property
    def lipschitz(self) -> float:
        return abs(self.omega.item())
