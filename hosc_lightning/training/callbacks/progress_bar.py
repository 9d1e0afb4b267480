"""The progress bar: the quality so far, and the remaining time."""

import sys
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from tqdm.auto import tqdm

from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.budget import Budget
from hosc_lightning.training.callbacks.metrics_log import MetricsLogger


class BudgetProgressBar(ProgressBar, BlockCallback):
    """One bar for the whole ``budget``, in steps or in time, with the latest of ``metrics``."""

    def __init__(self, budget: Budget, metrics: MetricsLogger) -> None:
        super().__init__()
        self.budget, self.metrics = budget, metrics
        self._is_enabled, self._quality = True, ""
        self._bar: Any = None

    def enable(self) -> None:
        self._is_enabled = True

    def disable(self) -> None:
        self._is_enabled = False

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        for row in self.metrics.get_rows()[-1:]:
            scores = (f"{name} {row[name]:.1f} dB" for name in ("snr", "psnr") if name in row)
            self._quality = next(scores, f"loss {row['loss']:.3g}")
        progress = 1.0 if self.budget.is_last_step else self.budget.progress
        postfix = f"step {trainer.global_step}, {self._quality}".rstrip(", ")
        if self._bar is None:
            self._bar = tqdm(
                total=1.0,
                initial=progress,
                postfix=postfix,
                disable=not self._is_enabled,
                bar_format="{percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left{postfix}",
                mininterval=0.25 if sys.stderr.isatty() else 5,
                miniters=0,
            )
        self._bar.set_postfix_str(postfix, refresh=False)
        self._bar.update(progress - self._bar.n)

    def on_train_end(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
