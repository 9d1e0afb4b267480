"""The strategies and precisions that a step supports."""

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins import MixedPrecision

from hosc_lightning.contracts.errors import UserError

HALF_DTYPES = {"16-mixed": torch.float16, "bf16-mixed": torch.bfloat16}


def validate_strategy(strategy: object) -> None:
    """Refuse a strategy, by name or instance, that shards the weights."""
    name = strategy if isinstance(strategy, str) else type(strategy).__name__
    if any(kind in name.lower() for kind in ("fsdp", "deepspeed", "modelparallel")):
        raise UserError(
            f"{name} shards the weights, but each chunk of a step needs all of them, and a field "
            "is small: use --trainer.strategy ddp"
        )


def configure_precision(trainer: Trainer) -> None:
    """Refuse 16-bit weights, and remove Lightning's ``GradScaler``: the step scales its loss."""
    if trainer.precision in ("16-true", "bf16-true"):
        raise UserError(
            "16-bit weights cannot hold a field's phases: use --trainer.precision bf16-mixed"
        )
    if isinstance(trainer.precision_plugin, MixedPrecision):
        trainer.precision_plugin.scaler = None
