"""Batches of points around a shape: BACON's coarse-to-fine sampling."""

import math
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.batches import Distances
from hosc_lightning.data.device_rows import upload
from hosc_lightning.data.sampler import BatchSampler, SamplerPlacement, StepContext
from hosc_lightning.geometry.reference_sdf import ReferenceSdf

_POOL_SIZE = 2**20
_LABELLING_THREAD_COUNT = 4


class DistanceSampler(BatchSampler):
    """Displaces surface points by Laplace noise, alternately fine and coarse.

    True distances are computed on the CPU, and cost more than the step that learns them. So the
    device holds a pool of about a million labelled points, which is replaced after ``reuse``
    passes. Beside an accelerator, background threads label the next generation of the pool.

    Args:
        reference: Samples the surface and computes true distances.
        batch_size: Points in the global batch.
        coarse_noise: The Laplace scale of the odd rows.
        fine_noise: That of the even rows.
        reuse: Passes over each generation of the pool.
    """

    def __init__(
        self,
        reference: ReferenceSdf,
        batch_size: int,
        coarse_noise: float,
        fine_noise: float,
        reuse: int,
    ) -> None:
        self.reference, self.batch_size, self.reuse = reference, batch_size, reuse
        self.steps_per_epoch = math.ceil(_POOL_SIZE / batch_size)
        self.slot_count = max(1, _POOL_SIZE // batch_size)
        self._is_fine = np.arange(batch_size) % 2 == 0
        self._noise_scales = np.where(self._is_fine, fine_noise, coarse_noise)[:, None]
        self._seed, self._rank_slice = 0, slice(None)
        self._pool, self._rank_is_fine = torch.empty(0), torch.empty(0)
        self._generations: dict[int, int] = {}
        self._executor: ThreadPoolExecutor | None = None
        self._futures: dict[tuple[int, int], Future[Tensor]] = {}

    def start(self, placement: SamplerPlacement) -> None:
        self._seed, self._rank_slice, self._generations = placement.seed, placement.rank_slice, {}
        self._rank_is_fine = torch.from_numpy(self._is_fine[self._rank_slice]).to(placement.device)
        shape = self.slot_count, len(self._rank_is_fine), 4
        self._pool = torch.empty(shape, dtype=torch.float32, device=placement.device)
        if placement.is_static:
            self._executor = ThreadPoolExecutor(_LABELLING_THREAD_COUNT)

    def stop(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)
        self._executor, self._futures = None, {}

    def prefetch(self, batch_index: int) -> None:
        generation, slot = self._locate_batch(batch_index)
        if self._generations.get(slot) == generation:
            return
        future = self._futures.pop((generation, slot), None)
        upload(self._pool[slot], future.result() if future else self._label(generation, slot))
        if self._executor is not None:
            upcoming = [(generation + 1, slot)]
            if not self._generations:
                indices = range(batch_index + 1, batch_index + self.slot_count)
                upcoming = [*map(self._locate_batch, indices), *upcoming]
            for key in upcoming:
                if key not in self._futures:
                    self._futures[key] = self._executor.submit(self._label, *key)
        self._generations[slot] = generation

    def sample_batch(self, context: StepContext) -> Distances:
        rows = self._pool.index_select(0, context.batch_index % self.slot_count)[0]
        return Distances(rows[:, :3], rows[:, 3], self._rank_is_fine)

    def _locate_batch(self, batch_index: int) -> tuple[int, int]:
        """Return a batch's generation of the pool, and its slot."""
        return batch_index // (self.slot_count * self.reuse), batch_index % self.slot_count

    def _label(self, generation: int, slot: int) -> Tensor:
        """Return this rank's rows (N, 4): a point and its signed distance."""
        rng = np.random.default_rng([self._seed, generation, slot])
        points = self.reference.sample_surface(self.batch_size, rng)
        points = points + self._noise_scales * rng.laplace(size=points.shape)
        points = ((points[self._rank_slice] + 0.5) % 1 - 0.5).astype(np.float32)
        return torch.from_numpy(np.column_stack([points, self.reference.compute_distances(points)]))
