"""An exponential moving average of weights, with all state on their device."""

from collections.abc import Sequence

import torch
from torch import Tensor


class MovingAverage:
    """Keeps ``decay * average + (1 - decay) * weights``, from the weights after the first step.

    ``update`` is called before each optimizer step, so ``averages`` lacks the newest weights.
    """

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.weights: list[Tensor] = []
        self.averages: list[Tensor] = []
        self.step_count = torch.tensor(0)

    def start(self, weights: Sequence[Tensor], step_count: int) -> None:
        """Follow ``weights``, which have taken ``step_count`` steps."""
        self.weights = list(weights)
        self.averages = [
            average.detach().to(weight, copy=True)
            for average, weight in zip(self.averages or weights, weights, strict=True)
        ]
        self.step_count = torch.tensor(step_count, device=weights[0].device)

    @torch.no_grad()
    def update(self) -> None:
        fraction = torch.where(self.step_count <= 1, 1.0, 1 - self.decay)
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.lerp_(weight, fraction.to(weight.dtype))
        self.step_count.add_(1)
