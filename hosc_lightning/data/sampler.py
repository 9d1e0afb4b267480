"""The batch sampler interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.batches import Batch

MAX_BATCH_SIZE = 2**24  # Of a sampler whose batch is not bounded by its signal.


@dataclass(frozen=True)
class StepContext:
    """What a batch may depend on. Values are tensors, so that a replayed step sees them change.

    Attributes:
        backend: Evaluates the field and compiles the sampler.
        seed_key: (1,), from ``make_seed_key``.
        batch_index: (1,) int64, the number of batches before this one.
        progress: (1,) float64, the fraction of the budget spent.
    """

    backend: Backend
    seed_key: Tensor
    batch_index: Tensor
    progress: Tensor


@dataclass(frozen=True)
class SamplerPlacement:
    """Where a sampler runs.

    Attributes:
        device: The device of its batches.
        rank_slice: This rank's rows of the global batch.
        seed: The run's seed.
        is_static: The backend's ``is_static``.
    """

    device: torch.device
    rank_slice: slice
    seed: int
    is_static: bool


class BatchSampler(ABC):
    """Draws the global batch as a function of the seed, the batch index and its stored state.

    For each batch the step calls ``prefetch``, ``refresh`` if ``needs_refresh``, ``sample_batch``,
    and after the loss ``update``. Only ``prefetch`` and ``needs_refresh`` may depend on the host:
    the others are captured, and keep their state in the tensors of ``state_dict``.

    Attributes:
        batch_size: Rows in the global batch.
        steps_per_epoch: Batches in one pass over the signal.
        points_per_row: The maximum number of points that the loss evaluates for a row.
        refresh_interval: Batches between calls of ``refresh``; ``None`` for no calls.
        has_update: Whether ``update`` does anything.
    """

    batch_size: int
    steps_per_epoch: int
    points_per_row = 1
    refresh_interval: int | None = None
    has_update = False

    @abstractmethod
    def start(self, placement: SamplerPlacement) -> None:
        """Move the signal and the state to the device."""

    def stop(self) -> None:  # noqa: B027
        """End any background work."""

    def prefetch(self, batch_index: int) -> None:  # noqa: B027
        """Upload what that batch needs from the host, without a synchronisation."""

    def needs_refresh(self, batch_index: int) -> bool:
        interval = self.refresh_interval
        return interval is not None and batch_index > 0 and batch_index % interval == 0

    def refresh(self, context: StepContext) -> None:  # noqa: B027
        """Recompute the state that is too expensive to update in every step."""

    @abstractmethod
    def sample_batch(self, context: StepContext) -> Batch:
        """Return this rank's rows of the global batch."""

    def update(self, context: StepContext) -> Tensor:
        """Record the last batch's errors. Return the estimated MSE of the signal, on [-1, 1]."""
        raise NotImplementedError(f"{type(self).__name__} has no update")

    def get_chunk_size(self, batch: Any, backend: Backend) -> int:
        """Return how many rows of ``batch`` the loss takes at once."""
        return max(1, backend.chunk_size // self.points_per_row)

    def state_dict(self) -> dict[str, Tensor]:
        return {}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
