import math

import torch
from torch import Tensor

from hosc_lightning import Activation


def truncated_gaussian(exponent: Tensor) -> Tensor:
    """Return ``exp(-exponent)``, or 0 below about 1e-9, to avoid slow subnormal products."""
    return torch.where(exponent > 20, 0.0, torch.exp(-exponent.clamp(max=20)))


class Gauss(Activation):
    """The Gaussian: ``exp(-(scale * x)**2)``.

    Args:
        scale: Inverse width of the Gaussian.
        first_scale: Scale of the first layer. Defaults to ``scale``.
        learn_scale: Train each layer's scale.
    """

    scale: Tensor

    def __init__(
        self, scale: float = 30.0, first_scale: float | None = None, learn_scale: bool = False
    ) -> None:
        super().__init__()
        self.register_setting("scale", scale, first_scale, learn_scale)

    def forward(self, x: Tensor) -> Tensor:
        return truncated_gaussian((self.scale * x).square())

    @property
    def lipschitz(self) -> float:
        return abs(self.scale.item()) * math.sqrt(2 / math.e)
