import torch
from torch import Tensor

from hosc_plugins.activations.hosc import Hosc


class ScaledSine(Hosc):
    """The paper's ablation of HOSC without tanh: ``beta * sin(omega * x)``."""

    def forward(self, x: Tensor) -> Tensor:
        return self.beta * torch.sin(self.omega * x)
