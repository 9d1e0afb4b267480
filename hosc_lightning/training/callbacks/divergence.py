"""Stopping a run that diverges, with its last good weights."""

from collections.abc import Iterable
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor

from hosc_lightning.contracts.errors import DivergedError
from hosc_lightning.training.callbacks.base import BlockCallback


class DivergenceGuard(BlockCallback):
    """Raises ``DivergedError``, and restores the last weights seen with a finite gradient.

    It checks once per block. A non-finite gradient within a block reaches the weights, and through
    them the gradient of the block's last step.
    """

    def __init__(self) -> None:
        self._weights: list[Tensor] = []
        self._good_weights: list[Tensor] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._weights = [weight for weight in pl_module.parameters() if weight.requires_grad]
        self._good_weights = [weight.detach().clone() for weight in self._weights]

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        gradients = (weight.grad for weight in self._weights if weight.grad is not None)
        self._require_finite(trainer, gradients)
        with torch.no_grad():
            torch._foreach_copy_(self._good_weights, self._weights)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.check_weights(trainer)

    def check_weights(self, trainer: Trainer) -> None:
        """Check the newest weights, from which no loss has been computed yet."""
        self._require_finite(trainer, self._weights)

    @torch.no_grad()
    def _require_finite(self, trainer: Trainer, tensors: Iterable[Tensor]) -> None:
        if not torch.nn.utils.get_total_norm(tensors).isfinite():
            torch._foreach_copy_(self._weights, self._good_weights)
            raise DivergedError(
                f"the loss or its gradient was NaN or infinite after {trainer.global_step} "
                "steps (try a lower --model.optimizer.lr)"
            )
