"""A grid's coordinates, computed from flat indices: no coordinate table is stored."""

from collections.abc import Sequence

import torch
from torch import Tensor


def unravel_indices(indices: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the position (N, axes) along each axis of flat ``indices`` (N,)."""
    axes = []
    for length in shape[:0:-1]:
        quotients = indices // length
        axes.append(indices - quotients * length)
        indices = quotients
    return torch.stack([indices, *axes[::-1]], dim=1)


def normalize_positions(positions: Tensor, shape: Sequence[int]) -> Tensor:
    """Return float64 coordinates (N, axes), from -1 at an axis's first sample to 1 at its last."""
    axes = zip(positions.double().unbind(1), shape, strict=True)
    return torch.stack([axis * 2 / max(length - 1, 1) for axis, length in axes], dim=1) - 1


def compute_grid_coords(indices: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the float64 coordinates (N, axes) of flat ``indices`` (N,).

    >>> compute_grid_coords(torch.tensor([0, 1, 5]), (2, 3)).tolist()
    [[-1.0, -1.0], [-1.0, 0.0], [1.0, 1.0]]
    """
    return normalize_positions(unravel_indices(indices, shape), shape)
