"""Counter-based random numbers, which need no state on the host."""

import math

import numpy as np
import torch
from torch import Tensor

_MASK = 2**32 - 1


def _hash_uint32(x: Tensor) -> Tensor:
    """A bijection of [0, 2**32) in int64. Its multipliers are below 2**31, so none overflows."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD & _MASK
    x = (x ^ (x >> 15)) * 0x735A2D97 & _MASK
    return x ^ (x >> 15)


def make_seed_key(seed: int, device: torch.device) -> Tensor:
    """Return the key (1,) that ``sample_uniform`` takes for a seed of any size."""
    return torch.tensor([int(np.random.SeedSequence(seed).generate_state(1)[0])], device=device)


def sample_uniform(
    seed_key: Tensor, batch_index: Tensor, shape: tuple[int, ...], stream: int = 0
) -> Tensor:
    """Return float64 values in [0, 1) that depend only on the arguments, on any device.

    Args:
        seed_key: (1,), from ``make_seed_key``.
        batch_index: (1,) int64.
        shape: The shape of the result, with fewer than 2**32 elements.
        stream: Separates several draws for one batch; from 0 to 3.
    """
    key = _hash_uint32(_hash_uint32(4 * batch_index + stream & _MASK) ^ seed_key)
    # The XOR comes first: Inductor folds a multiple of an arange into a 32-bit index expression.
    counters = torch.arange(math.prod(shape), device=key.device) ^ key
    return (_hash_uint32(counters * 0x61C88647 + key & _MASK).double() / 2**32).view(shape)
