"""Evaluating a field in chunks, on a backend selected by the point count."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from hosc_lightning.backends.eager import Backend
from hosc_lightning.backends.selection import StepSettings, Workload, select_backend
from hosc_lightning.fields.coordinate import get_table_parameters
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.mlp import find_mlps, use_backend

log = logging.getLogger(__name__)


def describe_workload(field: Field, point_count: float) -> Workload:
    """Return the workload of evaluating ``field`` at ``point_count`` points."""
    widths = [mlp.width for mlp in find_mlps(field) for _ in mlp.layers]
    return Workload(widths, [table.numel() for table in get_table_parameters(field)], point_count)


def disable_compilation(backend: Backend, error: Exception) -> Backend:
    """Log ``error`` as the cause, and return ``backend`` without compilation."""
    cause = (str(error).strip() or repr(error)).splitlines()[0]
    log.warning("Running without torch.compile, at half the speed or less. %s", cause)
    return replace(backend, is_compiled=False)


@contextmanager
def inference_context(field: Field, point_count: float) -> Iterator[Callable[[Tensor], Tensor]]:
    """Put ``field`` in eval mode, without gradients, for about ``point_count`` points.

    Yields:
        A function that evaluates the field on (N, axes) in chunks, and returns (N, channels) on
        the field's device.
    """
    device, was_training = next(field.parameters()).device, field.training
    backend = select_backend(device, describe_workload(field, point_count), StepSettings())
    try:
        field.eval()
        with torch.no_grad():
            try:
                if backend.is_compiled:
                    with use_backend(field, backend):
                        field.compute_example_output(backend.chunk_size)
            except RuntimeError as error:  # The base class of the compiler's exceptions.
                backend = disable_compilation(backend, error)
            with use_backend(field, backend):
                yield lambda rows: torch.cat(
                    [field(chunk.to(device)) for chunk in rows.split(backend.chunk_size)]
                )
    finally:
        field.train(was_training)
