"""Evaluating a coordinate field on a grid, one block at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.inference import inference_context
from hosc_lightning.rendering.axes import Axis, compute_coords, count_samples
from hosc_lightning.rendering.derivative_maps import build_derivative_map
from hosc_lightning.rendering.options import RenderOptions

BLOCK_SIZE = 2**16


def iter_ranges(count: int, size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each block of ``size``, with a progress bar if that is slow."""
    for start in trange(0, count, size, disable=None, delay=2, leave=False, unit="block"):
        yield start, min(start + size, count)


@dataclass(frozen=True)
class GridFunction:
    """A ``function`` of coordinates (N, axes) on ``device``."""

    function: Callable[[Tensor], Tensor]
    device: torch.device

    def evaluate(self, axes: Sequence[Axis], start: int, stop: int) -> np.ndarray:
        """Return the float32 values (stop - start, ...) at a range of flat indices."""
        blocks = torch.arange(start, stop, device=self.device).split(BLOCK_SIZE)
        values = [self.function(compute_coords(axes, block)).float().cpu() for block in blocks]
        return torch.cat(values).numpy()

    def iter_blocks(self, axes: Sequence[Axis], size: int = BLOCK_SIZE) -> Iterator[np.ndarray]:
        return (self.evaluate(axes, *bounds) for bounds in iter_ranges(count_samples(axes), size))


@contextmanager
def open_grid_function(
    field: CoordinateField, axes: Sequence[Axis], options: RenderOptions, is_raw: bool
) -> Iterator[GridFunction]:
    """Yield the field, or the derivative that ``options.map`` names: raw, or scaled for display."""
    if options.map:
        yield GridFunction(build_derivative_map(field, options.map, is_raw), field.gain.device)
    else:
        with inference_context(field, count_samples(axes)) as function:
            yield GridFunction(function, field.gain.device)
