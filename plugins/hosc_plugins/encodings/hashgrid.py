import itertools
import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from hosc_lightning import Encoding, UserError, require_at_most, require_positive

# Instant-NGP's hash multipliers, as int32. The last axis uses 1, so that neighbours along it are
# in the same cache line.
_PRIMES = (3674653429 - 2**32, 805459861, 2654435761 - 2**32, 1)
_MIN_LEVEL_SIZE = 256
_MAX_LEVELS = 64
_MAX_PARAMETERS = 2**31  # Row indices are int32.


class HashGrid(Encoding):
    """Instant-NGP's multiresolution hash encoding, for 1 to 4 axes.

    Each level interpolates learnt features between the vertices of a grid. A level with more
    vertices than table rows maps vertices to rows with a spatial hash.

    Args:
        levels: Number of grids. Their resolutions form a geometric progression.
        features: Number of features per vertex.
        coarsest: Number of cells along the longest axis of the coarsest grid.
        finest: Cells of the finest grid per signal sample, along each axis.
        max_parameters: Maximum number of table parameters.
        max_share: Maximum number of table parameters per signal sample.
    """

    is_table = True
    cells: Tensor
    strides: Tensor
    masks: Tensor
    starts: Tensor
    corners: Tensor

    def __init__(
        self,
        levels: int = 8,
        features: int = 2,
        coarsest: int = 16,
        finest: float = 1.0,
        max_parameters: int = 2**22,
        max_share: float = 1.0,
    ) -> None:
        super().__init__()
        require_positive(levels=levels, features=features, coarsest=coarsest, finest=finest)
        require_positive(max_parameters=max_parameters, max_share=max_share)
        require_at_most(_MAX_LEVELS, levels=levels, features=features)
        require_at_most(_MAX_PARAMETERS, max_parameters=max_parameters)
        self.levels, self.features, self.coarsest, self.finest = levels, features, coarsest, finest
        self.max_parameters, self.max_share = max_parameters, max_share

    def build(self, shape: Sequence[int]) -> None:
        if len(shape) > len(_PRIMES):
            raise UserError(f"the hashgrid encoding supports 1 to 4 axes, got {len(shape)}")
        finest_cell_counts = [max(1.0, self.finest * (length - 1)) for length in shape]
        level_ratio = min(1.0, self.coarsest / max(finest_cell_counts)) ** (
            1 / max(1, self.levels - 1)
        )
        cell_counts = [
            [max(1, round(count * level_ratio**level)) for count in finest_cell_counts]
            for level in reversed(range(self.levels))
        ]
        vertex_counts = [math.prod(count + 1 for count in grid) for grid in cell_counts]
        parameter_budget = min(self.max_parameters, self.max_share * math.prod(shape))
        level_sizes = _allocate_level_sizes(vertex_counts, parameter_budget / self.features)
        strides, masks = [], []
        for grid, size, vertex_count in zip(cell_counts, level_sizes, vertex_counts, strict=True):
            dense_strides = [
                math.prod(n + 1 for n in grid[axis + 1 :]) for axis in range(len(grid))
            ]
            strides.append(dense_strides if size == vertex_count else list(_PRIMES[-len(grid) :]))
            masks.append(0 if size == vertex_count else size - 1)
        layout = {
            "cells": cell_counts,
            "strides": strides,
            "masks": masks,
            "starts": [0, *itertools.accumulate(level_sizes[:-1])],
            "corners": list(itertools.product((0, 1), repeat=len(shape))),
        }
        for name, values in layout.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.int32))
        # Feature-major, so a CPU accumulates the features' gradients in parallel, in a fixed order.
        self.table = nn.Parameter(
            torch.empty(self.features, sum(level_sizes)).uniform_(-1e-4, 1e-4)
        )

    def forward(self, coords: Tensor) -> Tensor:
        # Each broadcasts to (levels, corners, N).
        dense_indices, hashed_indices, weights = cast(tuple[Tensor, ...], (0, 0, 1.0))
        for axis in range(coords.shape[1]):
            cell_counts, corner_offsets = (
                self.cells[:, axis, None, None],
                self.corners[:, axis, None],
            )
            position = (coords[:, axis].clamp(-1, 1) + 1) / 2 * cell_counts
            cell_indices = position.detach().int().clamp(min=0).minimum(cell_counts - 1)
            fractions = (position - cell_indices).to(self.table.dtype)
            axis_offsets = (cell_indices + corner_offsets) * self.strides[:, axis, None, None]
            dense_indices, hashed_indices = (
                dense_indices + axis_offsets,
                hashed_indices ^ axis_offsets,
            )
            weights = weights * torch.where(corner_offsets > 0, fractions, 1 - fractions)
        masks = self.masks[:, None, None]
        row_indices = (
            torch.where(masks > 0, hashed_indices & masks, dense_indices)
            + self.starts[:, None, None]
        )
        corner_features = self.table.gather(
            1, row_indices.flatten().long().expand(self.features, -1)
        )
        return (corner_features.unflatten(1, row_indices.shape) * weights).sum(2).flatten(0, 1).T


def _allocate_level_sizes(vertex_counts: list[int], max_row_count: float) -> list[int]:
    """Return each level's row count: its vertex count, or else a power of two.

    The row counts are as equal as a total of ``max_row_count`` allows.

    >>> _allocate_level_sizes([100, 900, 5000, 40000], 4200)
    [100, 900, 2048, 1024]
    """
    sizes = [min(vertex_count, _MIN_LEVEL_SIZE) for vertex_count in vertex_counts]
    while True:
        previous_sizes = list(sizes)
        for level, vertex_count in enumerate(vertex_counts):
            doubled_size = min(vertex_count, 2 * sizes[level])
            if sum(sizes) - sizes[level] + doubled_size <= max_row_count:
                sizes[level] = doubled_size
        if sizes == previous_sizes:
            return sizes
