"""How many steps may run before a hook needs the host."""

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, ProgressBar

from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.lightning_internals import get_checkpoint_step_interval
from hosc_lightning.training.step import MAX_BLOCK_SIZE

_STEP_HOOKS = (
    "on_train_batch_start",
    "on_train_batch_end",
    "on_before_zero_grad",
    "on_before_backward",
    "on_after_backward",
    "on_before_optimizer_step",
)
_MODULE_STEP_HOOKS = (
    *_STEP_HOOKS,
    "training_step",
    "backward",
    "optimizer_step",
    "optimizer_zero_grad",
    "configure_gradient_clipping",
    "lr_scheduler_step",
)
_EPOCH_HOOKS = ("on_train_epoch_start", "on_train_epoch_end")


def _overrides_any(instance: object, base: type, hooks: tuple[str, ...]) -> bool:
    return any(
        getattr(getattr(instance, hook), "__func__", None) is not getattr(base, hook)
        for hook in hooks
    )


def find_block_intervals(trainer: Trainer, task_type: type[LightningModule]) -> list[int]:
    """Return the step intervals at whose multiples a block must end; 1 if every step needs hooks.

    Args:
        trainer: A trainer that has started training.
        task_type: The class whose hooks support blocks. Overrides of them do not.
    """
    task, epoch_length = trainer.lightning_module, int(trainer.num_training_batches)
    if (
        trainer.world_size > 1
        or trainer.accumulate_grad_batches > 1
        or trainer.gradient_clip_val
        or _overrides_any(task, task_type, _MODULE_STEP_HOOKS)
    ):
        return [1]
    intervals = [epoch_length] * _overrides_any(task, task_type, _EPOCH_HOOKS)
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, BlockCallback):
            intervals += callback.get_step_intervals()
        elif type(callback) is ModelCheckpoint:
            intervals.append(get_checkpoint_step_interval(callback))
            intervals.append(epoch_length * (callback.every_n_epochs or 0))
        elif _overrides_any(callback, Callback, _STEP_HOOKS):
            intervals.append(epoch_length if isinstance(callback, ProgressBar) else 1)
        elif _overrides_any(callback, Callback, _EPOCH_HOOKS):
            intervals.append(epoch_length)
    return [interval for interval in intervals if interval]


def get_max_block_size(step_count: int, intervals: list[int]) -> int:
    """Return the most steps that may follow ``step_count`` steps as one block.

    >>> get_max_block_size(23, [10, 100])
    7
    """
    return min([MAX_BLOCK_SIZE, *(interval - step_count % interval for interval in intervals)])
