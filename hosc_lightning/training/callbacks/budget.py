"""The fraction of a run's budget that is spent, and which step is its last."""

import math
import time
from typing import Any, NamedTuple

from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Timer

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.training.callbacks.base import BlockCallback

_MAX_BLOCK_SECONDS = 1.0  # It bounds the latency of Ctrl-C and of the progress bar.
_MIN_BLOCKS_PER_TIME_BUDGET = 50


class Position(NamedTuple):
    """A step's place in the budget.

    Attributes:
        step: The number of optimizer steps before it.
        progress: The fraction of the budget spent before it.
        is_last: Whether the run ends with it.
    """

    step: int
    progress: float
    is_last: bool


class Budget(BlockCallback):
    """Measures progress by the trainer's step and time limits, whichever is nearer.

    It replaces the trainer's ``Timer``, which stops a run after the fact: the last step has to be
    known beforehand for the schedule to end on it. ``min_steps`` and ``min_epochs`` extend a time
    limit, and the schedule with it.

    Attributes:
        max_steps: The step limit, or infinity.
        max_seconds: The time limit, or infinity.
        progress: The fraction of the budget spent before the current step.
        is_last_step: Whether the current step is the last.
    """

    def __init__(self) -> None:
        self.max_steps = self.max_seconds = math.inf
        self.progress, self.is_last_step = 0.0, False
        self._min_steps, self._start_time, self._earlier_seconds = 0, time.monotonic(), 0.0
        # The time and progress at the first step, and the time and size of the previous block.
        self._anchor = 0.0, 0.0
        self._previous_block: tuple[float, int] | None = None

    @property
    def seconds(self) -> float:
        """Wall time of the run so far, including that before any resume."""
        return self._earlier_seconds + time.monotonic() - self._start_time

    def exclude_seconds(self, seconds: float) -> None:
        self._earlier_seconds -= seconds

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._start_time, self._previous_block, self.is_last_step = time.monotonic(), None, False
        self._earlier_seconds = self.progress = 0.0
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        for timer in [callback for callback in callbacks if isinstance(callback, Timer)]:
            if (remaining := timer.time_remaining()) is not None:
                self.max_seconds = remaining
                trainer.callbacks = [c for c in callbacks if c is not timer]  # type: ignore[attr-defined]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = trainer.estimated_stepping_batches
        self.max_steps = math.inf if steps < 0 else steps
        if math.isinf(self.max_steps) and math.isinf(self.max_seconds):
            raise UserError("the run has no budget: give --trainer.max_steps or --trainer.max_time")
        steps_per_epoch = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
        self._min_steps = max(trainer.min_steps or 0, (trainer.min_epochs or 0) * steps_per_epoch)

    def plan_block(self, trainer: Trainer, max_step_count: int) -> list[Position]:
        """Return the positions of the next 1 to ``max_step_count`` steps.

        Their times are extrapolated from the previous block. Under a step budget, timing affects
        only how many there are.
        """
        now, step_count, step_seconds = self.seconds, 1, 0.0
        if self._previous_block is None:
            # Start-up and compilation have spent time, but none of the schedule.
            self._anchor = now, self.progress
        else:
            step_seconds = max(1e-9, (now - self._previous_block[0]) / self._previous_block[1])
            seconds = min(_MAX_BLOCK_SECONDS, self.max_seconds / _MIN_BLOCKS_PER_TIME_BUDGET)
            if now < self.max_seconds:
                seconds = min(seconds, (self.max_seconds - now) / 2)
            step_count = max(1, min(max_step_count, int(seconds / step_seconds)))
        positions: list[Position] = []
        while len(positions) < step_count and not (positions and positions[-1].is_last):
            start = now + len(positions) * step_seconds
            positions.append(
                self._locate(trainer.global_step + len(positions), start, step_seconds)
            )
        if math.isfinite(self.max_seconds):
            positions = trainer.strategy.broadcast(positions)
        _, self.progress, self.is_last_step = positions[-1]
        self._previous_block = now, len(positions)
        return positions

    def on_before_optimizer_step(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop |= self.is_last_step

    def _locate(self, step: int, start_seconds: float, step_seconds: float) -> Position:
        progress, is_last = step / self.max_steps, step + 1 >= self.max_steps
        if math.isfinite(self.max_seconds):
            anchor_seconds, anchor_progress = self._anchor
            elapsed = (start_seconds - anchor_seconds) / max(
                1e-9, self.max_seconds - anchor_seconds
            )
            timed = min(1.0, anchor_progress + (1 - anchor_progress) * elapsed)
            timed = min(timed, step / self._min_steps) if self._min_steps else timed
            progress = max(progress, timed, self.progress)
            is_late = start_seconds + 2 * step_seconds >= self.max_seconds
            is_last = is_last or (is_late and step + 1 >= self._min_steps)
        return Position(step, progress, is_last)

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "progress": self.progress}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._earlier_seconds, self.progress = state_dict["seconds"], state_dict["progress"]
