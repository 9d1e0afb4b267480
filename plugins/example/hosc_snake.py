import torch
from torch import Tensor

from hosc_lightning import Activation, require_positive


class Snake(Activation):
    """The Snake activation: ``x + sin(alpha * x)**2 / alpha`` (Ziyin, Hartwig and Ueda, 2020).

    Args:
        alpha: Frequency of the periodic term.
    """

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        require_positive(alpha=alpha)
        self.alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sin(self.alpha * x) ** 2 / self.alpha
