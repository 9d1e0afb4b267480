"""Cubic interpolation of a grid.

A network with about as many parameters as the signal has values can pass through every sample
and still oscillate between them. Training on interpolated values prevents that.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def interpolate_cubic(
    read_values: Callable[[Tensor], Tensor], shape: Sequence[int], positions: Tensor
) -> Tensor:
    """Return Catmull-Rom values (N, channels). Past an edge, the edge's samples repeat.

    Args:
        read_values: Maps flat indices (M,) to values (M, channels).
        shape: The grid's sample count along each axis.
        positions: (N, axes), in units of samples.

    >>> interpolate_cubic(lambda indices: indices[:, None] ** 2.0, [9], torch.tensor([[2.5]]))
    tensor([[6.2500]])
    """
    floor = positions.floor()
    taps = torch.arange(-1, 3, device=positions.device)
    distances = ((positions - floor).float()[..., None] - taps).abs()
    axis_weights = torch.where(
        distances < 1,
        (1.5 * distances - 2.5) * distances * distances + 1,
        ((2.5 - 0.5 * distances) * distances - 4) * distances + 2,
    )
    neighbours = floor.long()[..., None] + taps
    indices, weights = neighbours[:, 0].clamp(0, shape[0] - 1), axis_weights[:, 0]
    for axis, length in enumerate(shape[1:], start=1):
        axis_indices = neighbours[:, axis, None].clamp(0, length - 1)
        indices = (indices[..., None] * length + axis_indices).flatten(1)
        weights = (weights[..., None] * axis_weights[:, axis, None]).flatten(1)
    values = read_values(indices.flatten()).unflatten(0, indices.shape)
    return (values * weights[..., None]).sum(1)
