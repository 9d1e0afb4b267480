"""Sampling without replacement, in shuffled epochs."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.data.device_rows import DeviceRows, upload
from hosc_lightning.data.permutation import FeistelPermutation

_BATCHES_PER_UPLOAD = 64


class EpochIndexSampler:
    """Draws flat indices so that each is drawn once per epoch.

    Args:
        candidates: The indices to draw from, or their count to draw from all.
        batch_size: Indices in a batch; at most their count.
        seed: Selects the permutations.
        device: The device of the indices.
    """

    def __init__(
        self, candidates: np.ndarray | int, batch_size: int, seed: int, device: torch.device
    ) -> None:
        if isinstance(candidates, int):
            self.candidates, self.count = None, candidates
        else:
            self.candidates = DeviceRows(torch.from_numpy(candidates), device)
            self.count = len(candidates)
        self.batch_size, self.seed = batch_size, seed
        self.permutation = FeistelPermutation(self.count)
        # A ring buffer: epoch e is in row e % len(keys).
        epoch_count = math.ceil(_BATCHES_PER_UPLOAD * batch_size / self.count) + 1
        shape = epoch_count, self.permutation.key_size
        self.keys = torch.zeros(shape, dtype=torch.int64, device=device)
        self._loaded_epochs = range(0)

    def prefetch(self, batch_index: int) -> None:
        """Upload the permutation keys of the epochs that the batch covers, if they are missing."""
        start = batch_index * self.batch_size
        first, last = start // self.count, (start + self.batch_size - 1) // self.count
        if first not in self._loaded_epochs or last not in self._loaded_epochs:
            self._loaded_epochs = range(first, first + len(self.keys))
            keys = self.permutation.make_keys(self.seed, self._loaded_epochs)
            upload(self.keys, torch.from_numpy(np.roll(keys, first, axis=0)))

    def sample_indices(self, batch_index: Tensor, is_static: bool = True) -> Tensor:
        """Return the indices (batch_size,) of the batch ``batch_index`` (1,).

        Unless ``is_static``, a CPU computes them in NumPy, and sorts them for cache locality.
        """
        if batch_index.is_cpu and not is_static:
            indices = self._permute(int(batch_index), np.arange(self.batch_size), self.keys.numpy())
            indices = torch.from_numpy(np.sort(indices))
        else:
            rows = torch.arange(self.batch_size, device=batch_index.device)
            indices = self._permute(batch_index, rows, self.keys)
        return indices if self.candidates is None else self.candidates.read(indices)

    def _permute(self, batch_index: Any, rows: Any, keys: Any) -> Any:
        positions = batch_index * self.batch_size + rows
        epochs = positions // self.count
        key_rows = epochs - epochs // len(keys) * len(keys)  # NumPy's % is several times slower.
        return self.permutation.permute(positions - epochs * self.count, keys, key_rows)
