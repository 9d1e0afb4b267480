"""Ending a run on the moving average of its weights."""

from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.moving_average import MovingAverage


class WeightAverage(BlockCallback):
    """Starts and stores ``average``, which the step updates, and copies it into the final field."""

    def __init__(self, decay: float) -> None:
        if not 0 <= decay < 1:
            raise UserError(f"weight_average must be at least 0 and below 1, not {decay}")
        self.average = MovingAverage(decay)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.average.start(list(pl_module.get_submodule("field").parameters()), trainer.global_step)

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.should_stop:
            self.average.update()
            torch._foreach_copy_(self.average.weights, self.average.averages)

    def state_dict(self) -> dict[str, Any]:
        return {"averages": self.average.averages}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.average.averages = state_dict["averages"]
