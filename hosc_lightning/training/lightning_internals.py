"""Every use of Lightning's private API."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from lightning.pytorch.trainer.connectors.checkpoint_connector import _CheckpointConnector
from torch.optim import Optimizer


@dataclass(frozen=True)
class StepCounter:
    """A data loader that only gives an epoch its length.

    It is never exhausted, since ``skip_steps`` can extend an epoch of Lightning's loop.
    """

    steps_per_epoch: int

    def __len__(self) -> int:
        return self.steps_per_epoch

    def __iter__(self) -> Iterator[int]:
        return itertools.count()


def skip_steps(trainer: Trainer, step_count: int) -> None:
    """From ``on_train_batch_start``, count ``step_count`` steps as taken before the current one."""
    fit_loop: Any = trainer.fit_loop
    loop, epoch_length = fit_loop.epoch_loop, int(trainer.num_training_batches)
    epoch_count, index = divmod(loop.batch_idx + step_count, epoch_length)
    within_epoch = index - loop.batch_idx
    optimizer = loop.automatic_optimization.optim_progress.optimizer
    for progress in (loop.batch_progress, loop.scheduler_progress, *vars(optimizer).values()):
        progress.total.increment_by(step_count)
        progress.current.increment_by(within_epoch)
    fit_loop.epoch_progress.increment_by(epoch_count)
    loop._batches_that_stepped += step_count
    fetcher = fit_loop._data_fetcher
    fetcher.fetched = index + 1
    fetcher.done = loop.batch_progress.is_last_batch = index + 1 == epoch_length


def run_pre_step_hooks(trainer: Trainer, optimizer: Optimizer) -> None:
    """Call every ``on_before_optimizer_step``, and clip the gradients."""
    trainer.precision_plugin._after_closure(trainer.lightning_module, optimizer)


def get_checkpoint_step_interval(callback: ModelCheckpoint) -> int:
    """Return its ``every_n_train_steps``, or 0."""
    return callback._every_n_train_steps


class _NoHpcCheckpointConnector(_CheckpointConnector):
    @property
    def _hpc_resume_path(self) -> None:
        return None


def ignore_hpc_checkpoints(trainer: Trainer) -> None:
    """Stop a fit under SLURM from loading any ``hpc_ckpt_*.ckpt`` in the working directory."""
    trainer._checkpoint_connector = _NoHpcCheckpointConnector(trainer)


def spawns_processes(trainer: Trainer) -> bool:
    return isinstance(trainer.strategy.launcher, _MultiProcessingLauncher)


def wrap_spawned_fit(trainer: Trainer, wrapper: Callable[..., Any]) -> None:
    """Make each spawned process call the picklable ``wrapper(fit, *args)`` in place of ``fit``."""
    trainer._fit_impl = partial(wrapper, partial(Trainer._fit_impl, trainer))  # type: ignore[method-assign]
