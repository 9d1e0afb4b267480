"""Ray marching with static shapes and no host synchronisation. ``march_rays`` is its reference."""

import torch
from torch import Tensor

from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.rendering.marching import (
    EARLY_STOP_OPTICAL_DEPTH,
    find_occupied_steps,
    select_samples,
)

# Opaque rays stop between segments, whose ends grow geometrically in occupied steps.
_FIRST_SEGMENT_END, _SEGMENT_GROWTH = 16, 3
# The mean queries per ray in a segment, keyed by ``unbounded``. In an unbounded scene no ray is
# empty and no mask has cleared the grid; a capture loses over 2 dB with the smaller budget.
_QUERIES_PER_RAY = {False: 16, True: 64}


def allocate_queries(
    counts: Tensor, capacity: int, offsets: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Divide ``capacity`` density queries among rays that have ``counts`` (N,) steps each.

    If the steps do not fit, every ray is subsampled by the same factor, with evenly spaced steps
    jittered by ``offsets`` (N,). Weighted sums along a ray then remain unbiased.

    Returns:
        The ray, step and weight of each query, all (capacity,). Unused queries have weight 0.

    >>> allocate_queries(torch.tensor([2, 0, 1]), 4, torch.zeros(3))
    (tensor([0, 0, 2, 2]), tensor([0, 1, 0, 0]), tensor([1., 1., 1., 0.]))
    """
    total = counts.sum().double()
    # Rounding up adds at most one query to each ray.
    fraction = torch.where(total <= capacity, 1.0, (capacity - len(counts)) / total)
    allocated = (counts.double() * fraction).ceil().long()
    ends = allocated.cumsum(0)
    queries = torch.arange(capacity, device=counts.device)
    rays = torch.searchsorted(ends, queries, right=True).clamp(max=len(counts) - 1)
    ranks, is_used = queries - (ends - allocated)[rays], queries < ends[-1]
    weights = (counts / allocated.clamp(min=1)).to(offsets.dtype)[rays]
    steps = ((ranks + offsets[rays].clamp(1e-3, 1 - 1e-3)) * weights).long()
    return rays, steps.minimum(counts[rays] - 1) * is_used, weights * is_used


def march_rays_static(
    field: RadianceField,
    origins: Tensor,
    directions: Tensor,
    offsets: Tensor,
    max_samples: int,
    stride: Tensor,
    step_count: int,
) -> tuple[Tensor, Tensor]:
    """``march_rays`` under a fixed budget of density queries, for a scalar tensor ``stride``.

    ``step_count`` is from ``count_max_steps``.
    """
    ray_count, growth = len(origins), stride * field.growth
    steps, is_occupied = find_occupied_steps(
        field, origins, directions, offsets[:, 0], growth, step_count
    )
    # Column j of a ray is its j-th occupied step. The extra last column absorbs unused writes.
    ranks = is_occupied.cumsum(1)
    distances, densities, optical_depths = (
        steps.new_zeros(ray_count, step_count + 1) for _ in range(3)
    )
    distances.scatter_(1, (ranks - 1).where(is_occupied, step_count), steps)
    queries_per_ray = max(_QUERIES_PER_RAY[field.unbounded], max_samples)
    starts, end = [0], _FIRST_SEGMENT_END
    while end < step_count:
        starts, end = [*starts, end], end * _SEGMENT_GROWTH
    for start, stop in zip(starts, [*starts[1:], step_count], strict=True):
        is_transparent = optical_depths[:, :start].sum(1) < EARLY_STOP_OPTICAL_DEPTH
        counts = (ranks[:, -1] - start).clamp(0, stop - start) * is_transparent
        capacity = ray_count * min(stop - start, queries_per_ray)
        rays, columns, weights = allocate_queries(counts, capacity, offsets[:, 0])
        query_distances = distances[rays, start + columns]
        values = field.query_density(origins[rays] + query_distances[:, None] * directions[rays])
        columns = (start + columns).where(weights > 0, step_count)
        densities[rays, columns] = values
        optical_depths[rays, columns] = growth * values * query_distances * weights
    columns_used = (tensor[:, :step_count] for tensor in (distances, densities, optical_depths))
    distances, densities, optical_depths = columns_used
    return select_samples(distances, densities, optical_depths, max_samples, offsets[:, 1])
