from typing import Any

import torch
from torch import Tensor

from hosc_lightning import PeriodicActivation


class Hosc(PeriodicActivation):
    """Hyperbolic oscillator with saturation control: ``tanh(beta * sin(omega * x))``.

    Args:
        beta: Saturation. The function approximates a sine below 1, and a square wave above 5.
        first_beta: Saturation of the first layer. Defaults to ``beta``.
        learn_beta: Train each layer's saturation.
    """

    beta: Tensor

    def __init__(
        self,
        beta: float = 1.0,
        first_beta: float | None = None,
        learn_beta: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.register_setting("beta", beta, first_beta, learn_beta)

    def forward(self, x: Tensor) -> Tensor:
        return torch.tanh(self.beta * torch.sin(self.omega * x))

    @property
    def lipschitz(self) -> float | None:
        return abs((self.beta * self.omega).item())
