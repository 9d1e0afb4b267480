"""Training an encoding's table beside the network."""

from collections.abc import Callable
from typing import Any

from torch import nn
from torch.optim import AdamW, Optimizer


class CombinedOptimizer(Optimizer):
    """The network's ``optimizer``, and Instant-NGP's Adam for the ``tables``.

    A table's entries get sparse, independent gradients, so they need a far higher learning rate
    than the network, and a preconditioner over them would cost much and gain nothing.
    """

    def __init__(
        self, optimizer: Optimizer, tables: list[nn.Parameter], lr: float, weight_decay: float
    ) -> None:
        adam = AdamW(tables, lr, (0.9, 0.99), eps=1e-15, weight_decay=weight_decay, fused=True)
        self._parts = [optimizer, adam]
        super().__init__([group for part in self._parts for group in part.param_groups], {})

    def get_parts(self) -> list[Optimizer]:
        """Return the two optimizers, bound to this one's state and parameter groups."""
        groups = iter(self.param_groups)
        for part in self._parts:  # Loading a checkpoint replaces both attributes.
            part.state, part.param_groups = self.state, [next(groups) for _ in part.param_groups]
        return self._parts

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for part in self.get_parts():
            part.step()
        return loss
