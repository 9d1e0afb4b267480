"""The LightningModule that every task extends."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch
from lightning.pytorch import Callback, LightningModule
from lightning.pytorch.cli import LRSchedulerCallable, OptimizerCallable
from torch import Tensor, nn

from hosc_lightning.backends.selection import StepSettings, Workload, select_backend
from hosc_lightning.contracts.batches import Batch
from hosc_lightning.contracts.errors import UserError, require_positive
from hosc_lightning.contracts.loss import Loss
from hosc_lightning.contracts.metadata import SignalMetadata
from hosc_lightning.contracts.signals import Signal
from hosc_lightning.data.sampler import BatchSampler, SamplerPlacement
from hosc_lightning.distributed import get_rank_slice
from hosc_lightning.evaluation.evaluator import Evaluation, Evaluator
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.inference import describe_workload
from hosc_lightning.io.previews import Preview
from hosc_lightning.io.storage import serialize_field
from hosc_lightning.training.callbacks.block_size import find_block_intervals
from hosc_lightning.training.callbacks.budget import Budget
from hosc_lightning.training.callbacks.divergence import DivergenceGuard
from hosc_lightning.training.callbacks.metrics_log import MetricsLogger
from hosc_lightning.training.callbacks.step_loop import StepLoop, StepRecord
from hosc_lightning.training.callbacks.weight_average import WeightAverage
from hosc_lightning.training.lightning_internals import StepCounter
from hosc_lightning.training.objective import Objective
from hosc_lightning.training.parameter_groups import OptimizerSettings, build_optimizer
from hosc_lightning.training.runner import StepRunner
from hosc_lightning.training.schedules import Geometric, Schedule
from hosc_lightning.training.static_optimizer import StaticOptimizer, is_capturable
from hosc_lightning.training.step import TrainStep
from hosc_lightning.training.strategies import HALF_DTYPES, configure_precision, validate_strategy

log = logging.getLogger(__name__)


class Task(LightningModule, ABC):
    """Composes a field, a sampler, a training step and an evaluator.

    Args:
        loss: The loss plugin.
        optimizer: Builds the optimizer from parameter groups. By default, Adam at 5e-4.
        lr_scheduler: Builds the schedule from the optimizer.
        first_layer_lr: Learning rate of the first layer, as a fraction of the optimizer's.
        table_lr: Learning rate of an encoding's table, such as ``hashgrid``'s.
        weight_average: The decay of a moving average of the weights, which becomes the field.
        step: How the step is computed.
        table_decay: Decoupled weight decay of a table. It clears entries that few samples reach.
    """

    signal_type: ClassVar[type[Signal]]
    batch_type: ClassVar[type[Batch]]
    failure_advice: ClassVar[str] = (
        "Train for longer (--trainer.max_steps), lower --model.optimizer.lr, or for a large signal "
        "add parameters (--model.encoding hashgrid)."
    )
    # Each task's constructor sets these.
    signal: Signal
    field: Field
    sampler: BatchSampler
    evaluator: Evaluator

    def __init__(
        self,
        loss: Loss,
        optimizer: OptimizerCallable | None = None,
        lr_scheduler: LRSchedulerCallable | None = None,
        first_layer_lr: float = 1.0,
        table_lr: float = 0.01,
        weight_average: float | None = None,
        step: StepSettings = StepSettings(),  # noqa: B008
        table_decay: float = 0.0,
    ) -> None:
        super().__init__()
        require_positive(first_layer_lr=first_layer_lr, table_lr=table_lr)
        if loss.batch_type is not self.batch_type:
            raise UserError(
                f"the loss {type(loss).__name__} takes {loss.batch_type.__name__}, "
                f"but this task has {self.batch_type.__name__}: choose another --model.loss"
            )
        if table_decay < 0:
            raise UserError(f"table_decay must be 0 or more, not {table_decay}")
        self.loss, self.step_settings, self.first_layer_lr = loss, step, first_layer_lr
        make_optimizer = optimizer or partial(torch.optim.Adam, lr=5e-4)
        self.optimizer_settings = OptimizerSettings(make_optimizer, table_lr, table_decay)
        self.make_schedule = lr_scheduler or Geometric
        self.budget, self.guard = Budget(), DivergenceGuard()
        self.step_loop = StepLoop(self.budget)
        self.metrics_logger = MetricsLogger(self.step_loop, self.compute_train_metrics)
        self.weight_average = None if weight_average is None else WeightAverage(weight_average)
        self.is_warm_up_timed = True

    @property
    def trainable_network(self) -> nn.Module:
        """The part of the field that the loss is given."""
        return self.field

    def calibrate(self) -> None:
        """Set the field's constants from the training data."""

    def get_first_layer_factor(self) -> float:
        return self.first_layer_lr

    def compute_train_metrics(self, record: StepRecord) -> dict[str, float]:
        """Return the metrics of a training step that are logged beside its loss."""
        return {}

    @abstractmethod
    def write_reconstruction(self, reconstruction: Any, directory: Path) -> Path:
        """Write an evaluation's reconstruction, and return its path."""

    @abstractmethod
    def make_previews(self, reconstruction: Any) -> list[Preview]:
        """Return an evaluation's reconstruction beside the signal, small enough for a page."""

    @abstractmethod
    def describe_signal(self) -> SignalMetadata:
        """Return the metadata of the signal that is stored with the field."""

    def set_field(self, field: Field) -> None:
        """Evaluate a stored field in place of the task's own."""
        self.field = field

    def serialize_field(self) -> bytes:
        return serialize_field(self.field, self.describe_signal().to_dict())

    def evaluate(self) -> Evaluation:
        """Score the field on the whole signal, and warn if it failed. Every rank must call this."""
        with torch.autocast(self.device.type, enabled=False):
            evaluation = self.evaluator.evaluate(self.field)
        if evaluation.failure is not None:
            log.warning("The fit failed: %s. %s", evaluation.failure, self.failure_advice)
        return evaluation

    def describe_workload(self, step_count: float, max_seconds: float) -> Workload:
        """Return the workload of training for at most ``step_count`` steps on one device."""
        point_count = step_count * self.sampler.batch_size * self.sampler.points_per_row
        return replace(
            describe_workload(self.field, point_count),
            max_seconds=max_seconds,
            is_training=True,
            needs_derivatives=self.loss.needs_derivatives,
        )

    def setup(self, stage: str) -> None:
        validate_strategy(self.trainer.strategy)
        configure_precision(self.trainer)
        if stage == "fit":
            self.calibrate()

    def configure_callbacks(self) -> list[Callback]:
        averages = [self.weight_average] if self.weight_average else []
        return [self.budget, self.step_loop, self.guard, self.metrics_logger, *averages]

    def configure_optimizers(self) -> Any:
        optimizer = build_optimizer(self, self.optimizer_settings, self.get_first_layer_factor())
        schedule = {"scheduler": self.make_schedule(optimizer), "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def train_dataloader(self) -> StepCounter:
        return StepCounter(self.sampler.steps_per_epoch)

    def on_train_start(self) -> None:
        trainer, budget, loop, sampler = self.trainer, self.budget, self.step_loop, self.sampler
        workload = self.describe_workload(budget.max_steps / trainer.world_size, budget.max_seconds)
        workload = replace(workload, half_dtype=HALF_DTYPES.get(str(trainer.precision)))
        backend = select_backend(self.device, workload, self.step_settings)
        rank_slice = get_rank_slice(sampler.batch_size, trainer.global_rank, trainer.world_size)
        sampler.start(SamplerPlacement(self.device, rank_slice, loop.seed, backend.is_static))
        objective, optimizer = Objective(self.trainable_network, self.loss), trainer.optimizers[0]
        average = self.weight_average.average if self.weight_average else None
        step = TrainStep(
            objective, sampler, optimizer, backend, loop.seed, loop.loss_scaler, average
        )
        # Another scheduler may read metrics or change the betas, so it needs Lightning's step.
        has_schedule = isinstance(trainer.lr_scheduler_configs[0].scheduler, Schedule)
        is_static = backend.is_static and has_schedule and is_capturable(optimizer)
        static_optimizer = StaticOptimizer(optimizer) if is_static else None
        runner = StepRunner(step, static_optimizer, loop.batch_index)
        loop.start(runner, find_block_intervals(trainer, Task))
        if backend.is_compiled or backend.is_captured or not self.is_warm_up_timed:
            start_time = time.monotonic()
            runner.warm_up(trainer.global_step)
            budget.exclude_seconds(0 if self.is_warm_up_timed else time.monotonic() - start_time)

    def training_step(self, *_: Any) -> Tensor:
        # Compiled functions guard on autocast's state, which must be that of the warm-up.
        with torch.autocast(self.device.type, enabled=False, cache_enabled=True):
            return self.step_loop.compute_loss()

    def optimizer_step(  # type: ignore[override]
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Callable[[], Any]
    ) -> None:
        step = partial(super().optimizer_step, epoch, batch_idx, optimizer, optimizer_closure)
        self.step_loop.finish_block(self.trainer, optimizer_closure, step)

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        if not isinstance(scheduler, Schedule):  # ``StepLoop`` sets the position of a ``Schedule``.
            super().lr_scheduler_step(scheduler, metric)

    def test_dataloader(self) -> range:
        return range(1)

    def test_step(self, *_: Any) -> None:
        self.log_dict(self.trainer.strategy.broadcast(self.evaluate().metrics), batch_size=1)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["batches"] = {"seed": self.step_loop.seed, "drawn": self.step_loop.batch_index}
        checkpoint["signal"] = self.signal.compute_fingerprint()
        if state := self.sampler.state_dict():
            checkpoint["rays"] = state  # The stored key: only the ray sampler has state.

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self.signal.matches_fingerprint(checkpoint["signal"]):
            raise UserError("this is not the signal that the run was fitting: check --data.path")
        self.step_loop.seed = checkpoint["batches"]["seed"]
        self.step_loop.batch_index = checkpoint["batches"]["drawn"]
        if self.trainer.state.fn == "fit":
            self.sampler.load_state_dict(checkpoint.get("rays", {}))
