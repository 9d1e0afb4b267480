"""Random permutations of more indices than could be stored."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

_ROUND_COUNT = 4


class FeistelPermutation:
    """One permutation of ``range(count)`` per epoch, in memory that grows as the root of ``count``.

    It is a Feistel network on the rows and columns of the smallest square that holds the indices.
    Results outside the range are permuted again until they fall inside (cycle walking). There are
    fewer than ``2 * side`` of them, so their final values are tabulated with the round keys, and
    ``permute`` has no loop that depends on the data.

    >>> permutation = FeistelPermutation(7)
    >>> sorted(permutation.permute(np.arange(7), permutation.make_keys(0, [0]), 0).tolist())
    [0, 1, 2, 3, 4, 5, 6]
    """

    def __init__(self, count: int) -> None:
        self.count, self.side = count, math.isqrt(count - 1) + 1
        self.key_size = _ROUND_COUNT * self.side + self.side**2 - count + 1

    def make_keys(self, seed: int, epochs: Sequence[int]) -> np.ndarray:
        """Return the int64 keys (len(epochs), key_size) of these epochs' permutations."""
        keys = np.zeros((len(epochs), self.key_size), np.int64)
        round_size = _ROUND_COUNT * self.side
        for key, epoch in zip(keys, epochs, strict=True):
            key[:round_size] = np.random.default_rng([seed, epoch]).integers(
                self.side, size=round_size
            )
        walked, outside = keys[:, round_size + 1 :], np.arange(self.count, self.side**2)
        walked[:] = outside
        rows, columns = np.indices(walked.shape).reshape(2, -1)
        while len(rows):
            values = self._apply_rounds(walked[rows, columns], keys, rows * self.key_size)
            walked[rows, columns] = values
            # A cycle that lies wholly outside the range is never entered.
            is_pending = (values >= self.count) & (values != outside[columns])
            rows, columns = rows[is_pending], columns[is_pending]
        return keys

    def permute[Array: (np.ndarray, Tensor)](
        self, indices: Array, keys: Array, key_rows: Array | int
    ) -> Array:
        """Return the permuted ``indices`` (N,), each under its row ``key_rows`` of ``keys``."""
        offsets: Any = key_rows * self.key_size
        values = self._apply_rounds(indices, keys, offsets)
        excess = (values - (self.count - 1)).clip(0)
        # The table's first entry is 0, and serves every value that is inside the range.
        walked = keys.reshape(-1)[offsets + _ROUND_COUNT * self.side + excess]
        return values * (excess == 0) + walked

    def _apply_rounds(self, indices: Any, keys: Any, offsets: Any) -> Any:
        left = indices // self.side
        right = indices - left * self.side
        for start in range(0, _ROUND_COUNT * self.side, self.side):
            total = left + keys.reshape(-1)[offsets + start + right]
            left, right = right, total - total // self.side * self.side
        return left * self.side + right
