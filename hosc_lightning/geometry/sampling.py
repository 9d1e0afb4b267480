"""Sampling along rays."""

import math

import torch
from torch import Tensor

from hosc_lightning.geometry.compositing import compute_render_weights


def intersect_ray_aabb(origins: Tensor, directions: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distances (N,) at which rays (N, 3) enter and exit the axis-aligned ``box``.

    ``box`` (2, 3) is its min and max corners. For a ray that misses, the exit precedes the entry.
    """
    plane_distances = (box[:, None] - origins) / directions.where(directions != 0, 1e-12)
    return plane_distances.amin(0).amax(1), plane_distances.amax(0).amin(1)


def sample_exponential_distances(
    near: Tensor, far: Tensor, growth: Tensor | float, offsets: Tensor, count: int | None = None
) -> Tensor:
    """Return the distances ``near * exp(growth * (i + offsets))``, (N, count).

    A step's length is ``growth`` times its distance, so it is proportional to a pixel's footprint.
    ``near``, ``far`` and ``offsets`` are (N,). By default, ``count`` takes every ray to ``far``.
    """
    if count is None:
        count = math.ceil(math.log(max(float((far / near).max()), 1)) / growth) if len(near) else 0
    factors = torch.exp(growth * torch.arange(max(count, 1), device=near.device, dtype=near.dtype))
    return (near * torch.exp(growth * offsets))[:, None] * factors


def compact_rows(values: Tensor, mask: Tensor) -> Tensor:
    """Left-align each row's ``values`` (N, S) where ``mask`` is true, and pad them with zeros.

    >>> compact_rows(torch.tensor([[1, 2, 3], [4, 5, 6]]), torch.tensor([[0, 1, 1], [0, 0, 1]]) > 0)
    tensor([[2, 3],
            [6, 0]])
    """
    rows, columns = mask.nonzero(as_tuple=True)
    counts = rows.bincount(minlength=len(mask))
    row_starts = counts.cumsum(0) - counts
    packed_columns = torch.arange(len(rows), device=rows.device) - row_starts[rows]
    packed = values.new_zeros(len(mask), int(counts.max()) if len(rows) else 1)
    packed[rows, packed_columns] = values[rows, columns]
    return packed


def resample_by_weight(
    optical_depths: Tensor, max_samples: int, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    """Resample each ray by stratified inverse-CDF sampling of its render weights.

    The selected samples get optical depths that divide the ray's total opacity among them. So
    opacity is exact, and colour is unbiased over ``offsets``. Even a nearly transparent ray keeps
    one sample, and so a gradient.

    Args:
        optical_depths: (N, S).
        max_samples: The sample count of an opaque ray. A translucent ray gets fewer.
        offsets: (N,), the jitter of each ray's strata, in [0, 1).

    Returns:
        The selected column indices (N, max_samples), in ascending order, and their optical depths,
        which are 0 for padding.
    """
    cdf = compute_render_weights(optical_depths).cumsum(1)
    opacity = cdf[:, -1:]
    sample_counts = (opacity * max_samples).ceil().clamp(1, max_samples)
    strata = torch.arange(max_samples, device=cdf.device)
    quantiles = (strata + offsets[:, None].clamp(1e-3, 1 - 1e-3)) / sample_counts * opacity
    columns = torch.searchsorted(cdf, quantiles).clamp(max=cdf.shape[1] - 1)
    # A run of strata that select the same sample is merged into its first stratum.
    run_ends = torch.searchsorted(columns, columns, right=True).minimum(sample_counts)
    is_run_start = (strata < sample_counts) & (columns.diff(prepend=columns[:, :1] - 1) > 0)
    stratum_weight = opacity.clamp(max=1 - 1e-4) / sample_counts
    resampled = torch.log1p(-stratum_weight * strata) - torch.log1p(-stratum_weight * run_ends)
    return columns, resampled.where(is_run_start, 0)
