"""Stopping cleanly on Ctrl-C, SIGTERM and SLURM's SIGUSR1."""

import signal
import threading
from typing import Any

from lightning.pytorch import LightningModule, Trainer

from hosc_lightning.contracts.errors import InterruptedRunError
from hosc_lightning.training import slurm
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.checkpoint import Checkpointer, is_true_on_any_rank


def get_stop_signals() -> list[int]:
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGUSR1] if slurm.get_job_id() else [])]


class InterruptHandler(BlockCallback):
    """Finishes the current block, saves through ``checkpointer``, and raises.

    SIGUSR1 also requeues the SLURM job.
    """

    def __init__(self, checkpointer: Checkpointer) -> None:
        self.checkpointer, self._is_interrupted = checkpointer, False
        self._is_requeue_requested = False
        self._previous_handlers: dict[int, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in get_stop_signals():
                self._previous_handlers[number] = signal.signal(number, self._handle_signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        checkpointer = self.checkpointer
        if checkpointer.can_save(trainer) and is_true_on_any_rank(trainer, self._is_interrupted):
            checkpointer.save(trainer)
            if is_true_on_any_rank(trainer, self._is_requeue_requested) and trainer.is_global_zero:
                slurm.requeue_job()
            raise InterruptedRunError(
                f"stopped after {trainer.global_step} steps, with the field so far saved. "
                f"To continue: {checkpointer.run.resume_command}"
            )

    def on_train_end(self, *_: Any) -> None:
        while self._previous_handlers:
            signal.signal(*self._previous_handlers.popitem())

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def _handle_signal(self, number: int, _: Any) -> None:
        self._is_interrupted = True
        self._is_requeue_requested |= number not in (signal.SIGINT, signal.SIGTERM)
        if number == signal.SIGINT:  # A second Ctrl-C reaches the original handler.
            signal.signal(number, self._previous_handlers.pop(number))
