"""Running a block of optimizer steps for each iteration of Lightning's loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.block_size import get_max_block_size
from hosc_lightning.training.callbacks.budget import Budget, Position
from hosc_lightning.training.lightning_internals import run_pre_step_hooks, skip_steps
from hosc_lightning.training.loss_scaler import LossScaler
from hosc_lightning.training.objective import PrecomputedGradients
from hosc_lightning.training.runner import StepRunner
from hosc_lightning.training.schedules import Schedule


@dataclass(frozen=True)
class StepRecord:
    """A step that is logged.

    Attributes:
        step: Its 1-based number.
        seconds: The run's time at its end, interpolated within its block.
        lr: The learning rate of the first parameter group.
        loss: The mean loss over the global batch, without loss scaling.
        sampler_mse: The sampler's estimate of the MSE, if it makes one.
    """

    step: int
    seconds: float
    lr: float
    loss: float
    sampler_mse: float


class StepLoop(BlockCallback):
    """Runs all but the last step of a block itself, and that one through Lightning's hooks.

    An iteration of Lightning's loop takes longer than a step on a GPU. Both routes run the same
    stages, so the weights do not depend on where blocks end.

    Attributes:
        seed: The run's seed.
        batch_index: The number of batches drawn so far.
        records: The logged steps of the current iteration.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget, self.loss_scaler = budget, LossScaler()
        self.seed, self.batch_index = torch.initial_seed(), 0
        self.records: list[StepRecord] = []
        self._runner: StepRunner | None = None
        self._intervals = [1]
        self._positions: list[Position] = []
        self._learning_rates: list[float] = []
        self._start_seconds = 0.0

    @property
    def runner(self) -> StepRunner:
        assert self._runner is not None, "training has not started"
        return self._runner

    def start(self, runner: StepRunner, block_intervals: list[int]) -> None:
        """Train with ``runner``, ending blocks at the multiples of ``block_intervals``."""
        self._runner = runner
        self._intervals = [1] if runner.static_optimizer is None else block_intervals

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        runner, self.records, self._start_seconds = self.runner, [], self.budget.seconds
        max_step_count = get_max_block_size(trainer.global_step, self._intervals)
        self._positions = self.budget.plan_block(trainer, max_step_count)
        schedule = []
        for position in self._positions:
            for config in trainer.lr_scheduler_configs:
                if isinstance(config.scheduler, Schedule):
                    config.scheduler.set_position(*position)
            rates = [float(group["lr"]) for group in runner.step.optimizer.param_groups]
            schedule.append([position.progress, *rates])
        self._learning_rates = [row[1] for row in schedule]
        runner.check_host_state()
        runner.step.start_block(schedule)
        for position in self._positions[:-1]:
            runner.compute_gradients()
            runner.apply_gradients(position.step + 1)
        if len(self._positions) > 1:
            skip_steps(trainer, len(self._positions) - 1)

    def compute_loss(self) -> Tensor:
        """Return the next batch's mean loss, whose ``backward`` sets the gradients."""
        runner, step = self.runner, self.runner.step
        runner.compute_gradients()
        self.batch_index = runner.batch_index
        factor = step.gradient_factor
        return PrecomputedGradients.apply(step.loss, factor, step.gradients, *step.parameters)

    def finish_block(
        self, trainer: Trainer, closure: Callable[[], Any], step_optimizer: Callable[[], None]
    ) -> None:
        """Take the block's last optimizer step, and fill ``records``.

        Args:
            trainer: The trainer.
            closure: Lightning's closure, which computes the loss and calls ``backward``.
            step_optimizer: Lightning's own optimizer step, which calls ``closure``.
        """
        runner, step = self.runner, self.runner.step
        if runner.static_optimizer is None:
            step.apply_gradients(step_optimizer)
        else:
            closure()
            run_pre_step_hooks(trainer, step.optimizer)
            for gradient, parameter in zip(step.gradients, step.parameters, strict=True):
                gradient.zero_() if parameter.grad is None else gradient.copy_(parameter.grad)
            runner.apply_gradients(trainer.global_step + 1)
        self.records = self._read_records(trainer)

    def _read_records(self, trainer: Trainer) -> list[StepRecord]:
        interval = max(1, trainer.log_every_n_steps)  # type: ignore[attr-defined]
        rows = [
            row
            for row, (step, _, is_last) in enumerate(self._positions)
            if step == 0 or (step + 1) % interval == 0 or is_last
        ]
        if not rows:
            return []
        count, start = len(self._positions), self._start_seconds
        history = trainer.strategy.reduce(self.runner.step.history[:count].clone()).tolist()
        step_seconds = (self.budget.seconds - start) / count
        return [
            StepRecord(
                self._positions[row].step + 1,
                start + (row + 1) * step_seconds,
                self._learning_rates[row],
                *history[row],
            )
            for row in rows
        ]

    def on_train_end(self, *_: Any) -> None:
        if self._runner is not None:
            self._runner.step.sampler.stop()
            self._runner = None

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()

    def state_dict(self) -> dict[str, Any]:
        return {"loss_scaler": self.loss_scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.loss_scaler.load_state_dict(state_dict["loss_scaler"])
