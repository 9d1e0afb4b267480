"""Scoring a run's stored field."""

from collections.abc import Sequence

import torch

from hosc_lightning.api.run_fit import suppress_lightning_messages
from hosc_lightning.config.input_hashes import verify_input
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.merging import uses_cuda
from hosc_lightning.config.resolution import Flag
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.fields.field import Field
from hosc_lightning.io.run import Run
from hosc_lightning.tasks.base import Task

_INPUT_FLAGS = ("data.path", "data.dataset", "data.mask")


def restore_task(run: Run, flags: Sequence[Flag] = (), field: Field | None = None) -> Task:
    """Return the run's task with its signal and field, on one device, ready to ``evaluate``.

    Args:
        run: The run.
        flags: Flags of ``fit``. Unless one selects the input, that must be the run's own.
        field: A field to use in place of the run's.
    """
    stored = StoredConfig.read(run)
    field, config = field or run.field, stored.resolve_for_evaluation(flags)
    with suppress_lightning_messages():
        cli = TaskCLI(config)
    signal = cli.data.signal
    if not any(key.startswith(_INPUT_FLAGS) for key, _ in flags):
        verify_input(stored, cli.data)
        if isinstance(signal, Grid) and list(signal.shape) != list(field.signal["shape"]):
            raise UserError(
                f"the signal has shape {signal.shape}, but {run.path} was fitted to "
                f"{tuple(field.signal['shape'])}: give the original with --data.path"
            )
    cli.model.set_field(field)
    if (is_cuda := uses_cuda([config.values])) and not torch.cuda.is_available():
        raise UserError("--trainer.accelerator is cuda, but there is no CUDA device")
    return cli.model.to("cuda" if is_cuda else "cpu")
