"""The batches of a scene."""

import math

import torch
from torch import Tensor, distributed

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.batches import Rays
from hosc_lightning.contracts.scene import Scene
from hosc_lightning.data.device_rows import DeviceRows
from hosc_lightning.data.error_map import ErrorMap
from hosc_lightning.data.occupancy import OccupancyTracker
from hosc_lightning.data.rng import sample_uniform
from hosc_lightning.data.sampler import BatchSampler, SamplerPlacement, StepContext
from hosc_lightning.distributed import get_world_size
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.geometry.cameras import camera_rays
from hosc_lightning.rendering.marching import count_max_steps, march_rays
from hosc_lightning.rendering.static_marching import march_rays_static

_BACKGROUND_TOLERANCE = 0.05


class RaySampler(BatchSampler):
    """Draws training pixels by their error, and marches their rays through the occupancy grid.

    Args:
        scene: Its training views are sampled.
        field: Gives the densities, and holds the occupancy grid.
        batch_size: Rays in the global batch.
        uniform_fraction: The fraction of rays that are drawn uniformly.
        max_samples: The maximum number of samples on a ray.
        initial_stride: Multiplies the marching step at first, and falls to 1 over a third of the
            budget.
    """

    refresh_interval = 32
    has_update = True

    def __init__(
        self,
        scene: Scene,
        field: RadianceField,
        batch_size: int,
        uniform_fraction: float,
        max_samples: int,
        initial_stride: float,
    ) -> None:
        self.field, self.cameras, self.is_masked = field, scene.train.cameras, scene.is_masked
        self.batch_size, self.points_per_row = batch_size, max_samples
        self.initial_stride = initial_stride
        self.has_distortion = bool(self.cameras.distortion.any())
        self._pixels = DeviceRows(scene.train.pixels.reshape(-1, 4), torch.device("cpu"))
        self.steps_per_epoch = math.ceil(len(self._pixels) / batch_size)
        self.error_map = ErrorMap(self._pixels.rows[:, 3], uniform_fraction)
        self.occupancy = OccupancyTracker(field, torch.empty(0, dtype=torch.int64))
        self._rank_slice, self._max_step_count = slice(None), 0
        self._batch_pixels = torch.zeros(batch_size, dtype=torch.int64)
        self._batch_errors = torch.zeros(batch_size)

    def set_candidate_cells(self, cells: Tensor) -> None:
        """Mark only ``cells`` as occupied, and track those from now on."""
        self.field.occupancy.fill_(False)[cells] = True
        self.occupancy = OccupancyTracker(self.field, cells)
        self._max_step_count = count_max_steps(
            self.field, self.cameras.poses[:, :, 3], min(1.0, self.initial_stride)
        )

    def start(self, placement: SamplerPlacement) -> None:
        device, self._rank_slice = placement.device, placement.rank_slice
        self.cameras = self.cameras.to(device)
        self._pixels = DeviceRows(self._pixels.rows, device)
        self._batch_pixels = self._batch_pixels.to(device)
        self._batch_errors = self._batch_errors.to(device, self.field.bounds.dtype)
        self.error_map.move_to(device)
        self.occupancy.move_to(device)

    def refresh(self, context: StepContext) -> None:
        self.error_map.update_cdf()
        shape = self.occupancy.probe_count, 3
        offsets = sample_uniform(context.seed_key, context.batch_index, shape, stream=1)
        self.occupancy.update(context.batch_index // self.refresh_interval, offsets)

    def sample_batch(self, context: StepContext) -> Rays:
        with torch.no_grad():
            columns = context.backend.run_static(RaySampler._sample, self, context)
        return Rays(*columns, self._batch_errors[self._rank_slice])

    def update(self, context: StepContext) -> Tensor:
        if get_world_size() > 1:
            distributed.all_reduce(self._batch_errors)
        record = ErrorMap.record_errors
        return 4 * context.backend.run_static(
            record, self.error_map, self._batch_pixels, self._batch_errors
        )

    def get_chunk_size(self, batch: Rays, backend: Backend) -> int:
        if backend.is_static:
            return super().get_chunk_size(batch, backend)
        chunk_count = math.ceil(int(batch.lengths.count_nonzero()) / backend.chunk_size / 2)
        return max(1, math.ceil(len(batch) / max(1, chunk_count)))

    def state_dict(self) -> dict[str, Tensor]:
        errors, cdf = self.error_map.errors, self.error_map.cdf
        return {"errors": errors, "running": cdf, "depths": self.occupancy.optical_depths}

    def _sample(self, context: StepContext) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        field, dtype = self.field, self.field.bounds.dtype
        draws = sample_uniform(context.seed_key, context.batch_index, (self.batch_size, 4))
        pixels = self.error_map.sample_pixels(draws[:, :2])
        self._batch_pixels.copy_(pixels)
        self._batch_errors.zero_()
        pixels, offsets = pixels[self._rank_slice], draws[self._rank_slice, 2:].to(dtype)
        origins, directions = camera_rays(self.cameras, pixels, self.has_distortion)
        origins, directions = origins.to(dtype).contiguous(), directions.to(dtype)
        stride = (self.initial_stride ** (1 - 3 * context.progress).clamp(min=0)).to(dtype)
        rays = field, origins, directions, offsets, self.points_per_row
        if context.backend.is_static:
            distances, lengths = march_rays_static(*rays, stride, self._max_step_count)
        else:
            distances, lengths = march_rays(*rays, float(stride))
        targets = self._pixels.read(pixels).to(dtype)
        if not self.is_masked:
            # A pixel of the background's colour may be transparent. Any other is opaque.
            differences = (targets[:, :3] - field.background).abs().amax(1, keepdim=True)
            alpha = targets[:, 3:].where(differences >= _BACKGROUND_TOLERANCE, math.nan)
            targets = torch.cat([targets[:, :3], alpha], dim=1)
        return origins, directions, distances, lengths, targets
