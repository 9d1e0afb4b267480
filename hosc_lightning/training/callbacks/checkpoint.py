"""Saving a run's field and checkpoint."""

import time
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer

from hosc_lightning.contracts.errors import DivergedError
from hosc_lightning.io.atomic import atomic_write, write_bytes
from hosc_lightning.io.run import Run
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.budget import Budget
from hosc_lightning.training.callbacks.divergence import DivergenceGuard

_CHECKPOINT_INTERVAL_SECONDS = 60


def is_true_on_any_rank(trainer: Trainer, flag: bool) -> bool:
    """Every rank must call this."""
    if trainer.world_size == 1:
        return flag
    votes = torch.tensor(float(flag), device=trainer.strategy.root_device)
    return bool(trainer.strategy.reduce(votes, reduce_op="sum"))


class Checkpointer(BlockCallback):
    """Writes ``field.safetensors`` and ``last.ckpt`` every minute and at the end, on rank 0.

    Args:
        run: The run directory. Rank 0's is broadcast to the others.
        serialize_field: Returns the content of ``field.safetensors``.
        budget: Identifies the last step.
        guard: Checks the weights before they are written.
    """

    def __init__(
        self, run: Run, serialize_field: Callable[[], bytes], budget: Budget, guard: DivergenceGuard
    ) -> None:
        self.run, self.serialize_field = run, serialize_field
        self.budget, self.guard = budget, guard
        self._save_time, self._step_at_batch_start = time.monotonic(), 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.run, self._save_time = trainer.strategy.broadcast(self.run), time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._step_at_batch_start = trainer.global_step

    def can_save(self, trainer: Trainer) -> bool:
        """At a batch's end: whether no gradients are accumulating, and more steps follow."""
        return trainer.global_step > self._step_at_batch_start and not self.budget.is_last_step

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        is_due = time.monotonic() - self._save_time > _CHECKPOINT_INTERVAL_SECONDS
        if self.can_save(trainer) and is_true_on_any_rank(trainer, is_due):
            self.save(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.save(trainer)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        if isinstance(exception, DivergedError) and trainer.is_global_zero:
            write_bytes(self.serialize_field(), self.run.field_path)
            exception.add_note(f"the last good weights are in {self.run.field_path}")

    def save(self, trainer: Trainer) -> None:
        """Every rank must call this."""
        self.guard.check_weights(trainer)
        if trainer.is_global_zero:
            write_bytes(self.serialize_field(), self.run.field_path)
            with atomic_write(self.run.checkpoint_path) as temporary_path:
                trainer.save_checkpoint(temporary_path, weights_only=False)
        else:
            trainer.save_checkpoint(self.run.checkpoint_path, weights_only=False)
        self._save_time = time.monotonic()
