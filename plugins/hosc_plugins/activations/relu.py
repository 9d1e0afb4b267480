import torch
from torch import Tensor

from hosc_lightning import Activation


class Relu(Activation):
    """The rectifier, ``max(x, 0)``. With the ``positional`` encoding it is the paper's PEMLP."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x)

    @property
    def lipschitz(self) -> float:
        return 1.0
