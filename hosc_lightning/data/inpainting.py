"""Inpainting a grid with a spline in tension, which minimises curvature and gradient energy."""

import itertools

import torch
from torch import Tensor, nn

_TENSION = 0.2
_ITERATION_COUNT = 20
_SAMPLES_PER_BLOCK = 2**20
_MARGIN = 8


def inpaint_with_spline(values: Tensor, is_known: Tensor) -> Tensor:
    """Return ``values`` with the unknown samples filled, coarse to fine and block by block.

    Args:
        values: A grid of one to three axes. It must be 0 at the unknown samples.
        is_known: Boolean, of the same shape.

    >>> line = torch.tensor([0.0, 1, 2, 0, 0, 5, 6, 7])
    >>> is_known = torch.tensor([1, 1, 1, 0, 0, 1, 1, 1]).bool()
    >>> inpaint_with_spline(line, is_known).round(decimals=3).tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]
    """
    if is_known.all():
        return values
    pool = getattr(nn.functional, f"avg_pool{values.ndim}d")
    window = [min(2, length) for length in values.shape]
    means, known_fractions = (
        pool(x.float()[None], window, ceil_mode=True)[0] for x in (values, is_known)
    )
    coarse = inpaint_with_spline(means / known_fractions.clamp(min=1e-6), known_fractions > 0)
    mode = ("linear", "bilinear", "trilinear")[values.ndim - 1]
    filled = nn.functional.interpolate(coarse[None, None], values.shape, mode=mode)[0, 0]
    torch.where(is_known, values, filled, out=filled)
    block_side = round(_SAMPLES_PER_BLOCK ** (1 / values.ndim))
    for corner in itertools.product(*(range(0, length, block_side) for length in values.shape)):
        block = tuple(
            slice(max(0, start - _MARGIN), start + block_side + _MARGIN) for start in corner
        )
        if not is_known[block].all():
            # The margin's outer edge has an artificial boundary condition, so it is discarded.
            interior = tuple(
                slice(min(start, _MARGIN), min(start, _MARGIN) + block_side) for start in corner
            )
            solution = _run_conjugate_gradient(filled[block], is_known[block])
            filled[block][interior] = solution[interior]
    return filled


def _run_conjugate_gradient(values: Tensor, is_known: Tensor) -> Tensor:
    """Return ``values`` after a fixed number of CG iterations on the unknown samples."""
    unknown_mask = (~is_known).float()

    def apply_operator(x: Tensor) -> Tensor:
        curvature = _apply_negative_laplacian(x)
        return (_apply_negative_laplacian(curvature) + _TENSION * curvature) * unknown_mask

    direction = residual = -apply_operator(values)
    for _ in range(_ITERATION_COUNT):
        product = apply_operator(direction)
        residual_energy = residual.square().sum().clamp(min=1e-30)
        step_size = residual_energy / (direction * product).sum().clamp(min=1e-30)
        values, residual = values + step_size * direction, residual - step_size * product
        direction = residual + residual.square().sum() / residual_energy * direction
    return values


def _apply_negative_laplacian(x: Tensor) -> Tensor:
    """Return the negative Laplacian of ``x``, with Neumann (zero-flux) boundaries."""
    result = torch.zeros_like(x)
    for axis, length in enumerate(x.shape):
        differences = x.diff(dim=axis)
        result.narrow(axis, 0, length - 1).sub_(differences)
        result.narrow(axis, 1, length - 1).add_(differences)
    return result
