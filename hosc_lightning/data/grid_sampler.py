"""The batches of a grid signal."""

import math

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.batches import Samples
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.data.device_rows import DeviceRows, decode_stored_rows, view_stored_rows
from hosc_lightning.data.epoch_indices import EpochIndexSampler
from hosc_lightning.data.interpolated_points import InterpolatedPointSampler
from hosc_lightning.data.interpolation import interpolate_cubic
from hosc_lightning.data.sampler import BatchSampler, SamplerPlacement, StepContext
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.geometry.grid_coordinates import normalize_positions, unravel_indices


class GridSampler(BatchSampler):
    """Draws samples in shuffled epochs, followed by interpolated points.

    Args:
        signal: The source of the values.
        field: Its ``normalize`` maps them to the network's range.
        batch_size: Points in the global batch; at most the number of training samples.
        train_mask: Flat flags of the samples to draw; by default, all.
        interpolated_points: Draws the points that are not samples.
    """

    def __init__(
        self,
        signal: Grid,
        field: CoordinateField,
        batch_size: int,
        train_mask: np.ndarray | None,
        interpolated_points: InterpolatedPointSampler,
    ) -> None:
        self.signal, self.field, self.batch_size = signal, field, batch_size
        self.train_mask, self.interpolated_points = train_mask, interpolated_points
        self.shape, self.full_scale = signal.shape, signal.full_scale
        self.train_count = signal.count if train_mask is None else int(train_mask.sum())
        self.steps_per_epoch = math.ceil(self.train_count / batch_size)
        self._rank_slice, self._full_batch = slice(None), list[Tensor]()
        # Placeholders until ``start``, which knows the seed and the device.
        self._rows = DeviceRows(torch.empty(0), torch.device("cpu"))
        self._indices = EpochIndexSampler(1, 1, 0, torch.device("cpu"))

    def start(self, placement: SamplerPlacement) -> None:
        device, mask = placement.device, self.train_mask
        candidates = self.train_count if mask is None else np.flatnonzero(mask)
        sample_count = self.batch_size - self.interpolated_points.count
        self._rank_slice = placement.rank_slice
        self._rows = DeviceRows(view_stored_rows(self.signal), device)
        self._indices = EpochIndexSampler(candidates, sample_count, placement.seed, device)
        self.interpolated_points.move_to(device)
        if sample_count == self.train_count:
            indices = np.arange(candidates) if isinstance(candidates, int) else candidates
            self._full_batch = self._gather_samples(torch.from_numpy(indices).to(device), None)

    def prefetch(self, batch_index: int) -> None:
        if not self._full_batch:
            self._indices.prefetch(batch_index)

    def sample_batch(self, context: StepContext) -> Samples:
        columns = self._full_batch or context.backend.run_static(GridSampler._sample, self, context)
        return Samples(*columns)[self._rank_slice]

    def _sample(self, context: StepContext) -> list[Tensor]:
        indices = self._indices.sample_indices(context.batch_index, context.backend.is_static)
        points = self.interpolated_points
        return self._gather_samples(
            indices, points.sample_positions(context) if points.count else None
        )

    def _gather_samples(self, indices: Tensor, off_grid_positions: Tensor | None) -> list[Tensor]:
        positions, values = unravel_indices(indices, self.shape), self._read_values(indices)
        if off_grid_positions is not None:
            interpolated = interpolate_cubic(self._read_values, self.shape, off_grid_positions)
            positions = torch.cat([positions.double(), off_grid_positions])
            values = torch.cat([values, interpolated])
        return [normalize_positions(positions, self.shape), self.field.normalize(values)]

    def _read_values(self, indices: Tensor) -> Tensor:
        return decode_stored_rows(self._rows.read(indices), self.full_scale)
