"""Learning-rate schedules over the fraction of the budget spent, in steps or in time."""

import math

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from hosc_lightning.contracts.errors import require_positive


class Schedule(LRScheduler):
    """Decays the learning rate from the optimizer's initial one to a final one over the budget.

    Args:
        optimizer: The optimizer whose learning rates are set.
        final_ratio: The learning rate at the end of the budget, as a fraction of the initial one.
        final_lr: The exact learning rate of the last step. It overrides ``final_ratio``.
        warmup_steps: The number of steps of linear warm-up.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        final_ratio: float = 0.0,
        final_lr: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        require_positive(final_lr=final_lr)
        self.final_ratio, self.final_lr, self.warmup_steps = final_ratio, final_lr, warmup_steps
        self.position = (0, 0.0, False)
        super().__init__(optimizer)

    def interpolate_lr(self, initial_lr: float, end_lr: float, progress: float) -> float:
        """Return the learning rate at ``progress`` in [0, 1]."""
        raise NotImplementedError

    def set_position(self, step: int, progress: float, is_last: bool) -> None:
        """Set the learning rates of ``step``, which starts at ``progress`` in [0, 1]."""
        self.position = (step, progress, is_last)
        for group, lr in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = lr

    def get_lr(self) -> list[float | Tensor]:
        step, progress, is_last = self.position
        if is_last and self.final_lr is not None:
            return [self.final_lr for _ in self.base_lrs]
        warmup_factor = min(1.0, (step + 1) / (self.warmup_steps + 1))
        return [
            warmup_factor
            * self.interpolate_lr(
                initial_lr, self.final_lr or initial_lr * self.final_ratio, progress
            )
            for initial_lr in map(float, self.base_lrs)
        ]


class Constant(Schedule):
    """No decay."""

    def interpolate_lr(self, initial_lr: float, end_lr: float, progress: float) -> float:
        return initial_lr


class Linear(Schedule):
    """Linear decay."""

    def interpolate_lr(self, initial_lr: float, end_lr: float, progress: float) -> float:
        return end_lr + (initial_lr - end_lr) * (1 - progress)


class Cosine(Schedule):
    """Decay along half a period of a cosine."""

    def interpolate_lr(self, initial_lr: float, end_lr: float, progress: float) -> float:
        return end_lr + (initial_lr - end_lr) * (1 + math.cos(math.pi * progress)) / 2


class Geometric(Schedule):
    """Exponential decay. The paper uses ``lr * 0.1 ** (t / T)``."""

    def __init__(
        self,
        optimizer: Optimizer,
        final_ratio: float = 0.1,
        final_lr: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        require_positive(final_ratio=final_ratio)
        super().__init__(optimizer, final_ratio, final_lr, warmup_steps)

    def interpolate_lr(self, initial_lr: float, end_lr: float, progress: float) -> float:
        return initial_lr * (end_lr / initial_lr) ** progress if initial_lr else 0.0
