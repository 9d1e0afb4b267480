"""The points of a batch whose values are interpolated: between samples, or in masked regions."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.data.device_rows import DeviceRows
from hosc_lightning.data.rng import sample_uniform
from hosc_lightning.data.sampler import StepContext
from hosc_lightning.geometry.grid_coordinates import unravel_indices


class InterpolatedPointSampler:
    """Draws positions off the grid.

    Args:
        shape: The grid's sample count along each axis.
        batch_size: Points in a batch.
        between: The fraction of the batch, after the masked points, that lies anywhere.
        in_holes: The fraction of the batch in masked regions, over their fraction of the grid.
        mask: Flat flags of the masked samples.

    Attributes:
        count: Interpolated points in a batch.
        masked_count: Those of them in masked regions.

    >>> sampler = InterpolatedPointSampler([4], 100, 0.1, 0.4, np.array([0, 0, 1, 1], bool))
    >>> sampler.masked_count, sampler.count
    (20, 28)
    """

    def __init__(
        self,
        shape: Sequence[int],
        batch_size: int,
        between: float,
        in_holes: float,
        mask: np.ndarray | None,
    ) -> None:
        indices = np.flatnonzero(mask if mask is not None and in_holes else [])
        self.shape, self.lengths = shape, torch.tensor(shape)
        self.masked_indices = DeviceRows(torch.from_numpy(indices), torch.device("cpu"))
        requested = math.ceil(batch_size * in_holes * len(indices) / math.prod(shape))
        self.masked_count = min(requested, batch_size - 1)
        self.count = self.masked_count + int((batch_size - self.masked_count) * between)

    def move_to(self, device: torch.device) -> None:
        self.lengths = self.lengths.to(device)
        self.masked_indices = DeviceRows(self.masked_indices.rows, device)

    def sample_positions(self, context: StepContext) -> Tensor:
        """Return float64 positions (count, axes), in units of samples."""
        shape = self.count, len(self.shape) + 1
        draws = sample_uniform(context.seed_key, context.batch_index, shape)
        positions = (draws[:, 1:] * self.lengths - 0.5) * (self.lengths > 1)
        if not (count := self.masked_count):
            return positions
        indices = self.masked_indices.read((draws[:count, 0] * len(self.masked_indices)).long())
        offsets = (draws[:count, 1:] - 0.5) * (self.lengths > 1)
        return torch.cat([unravel_indices(indices, self.shape) + offsets, positions[count:]])
