"""Logging the training metrics."""

from collections.abc import Callable
from typing import Any

from lightning.pytorch import LightningModule, Trainer

from hosc_lightning.io.metrics_log import append_rows, truncate_rows
from hosc_lightning.io.run import Run
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.step_loop import StepLoop, StepRecord


class MetricsLogger(BlockCallback):
    """Sends each logged step to the trainer's loggers, and the latest to ``callback_metrics``.

    Args:
        loop: Gives the logged steps.
        compute_metrics: Derives the task's own metrics, such as ``psnr``, from one.
    """

    def __init__(
        self, loop: StepLoop, compute_metrics: Callable[[StepRecord], dict[str, float]]
    ) -> None:
        self.loop, self.compute_metrics = loop, compute_metrics

    def get_rows(self) -> list[dict[str, float]]:
        """Return the rows of ``metrics.csv`` for the current iteration."""
        return [
            {"step": r.step, "seconds": round(r.seconds, 4), "lr": r.lr, "loss": r.loss}
            | self.compute_metrics(r)
            for r in self.loop.records
        ]

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        rows = self.get_rows()
        for row in rows:
            step = int(row.pop("step"))
            for logger in trainer.loggers:
                logger.log_metrics(row, step)
        if rows:
            pl_module.log_dict(rows[-1], logger=False)


class MetricsWriter(BlockCallback):
    """Appends the rows of ``metrics`` to the run's ``metrics.csv``, on rank 0."""

    def __init__(self, run: Run, metrics: MetricsLogger) -> None:
        self.run, self.metrics = run, metrics

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            truncate_rows(self.run.metrics_log_path, trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero and (rows := self.metrics.get_rows()):
            append_rows(self.run.metrics_log_path, rows)
