"""A field's derivatives by autograd. Both are differentiable, so a loss can use them."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


@torch.enable_grad()
def gradient(field: Callable[[Tensor], Tensor], coords: Tensor) -> Tensor:
    """Return ``d field_c / d x_a``, (..., channels, axes), at ``coords`` (..., axes).

    >>> gradient(lambda x: x.prod(-1, keepdim=True), torch.tensor([2.0, 3.0])).tolist()
    [[3.0, 2.0]]
    """
    coords = coords if coords.requires_grad else coords.detach().requires_grad_()
    gradients = [_differentiate(values, coords) for values in field(coords).unbind(-1)]
    return torch.stack(gradients, dim=-2)


@torch.enable_grad()
def laplacian(
    field: Callable[[Tensor], Tensor], coords: Tensor, axes: Iterable[int] | None = None
) -> Tensor:
    """Return ``sum_a d^2 field_c / d x_a^2``, (..., channels), at ``coords`` (..., axes).

    The sum is over ``axes``, by default all of them.

    >>> laplacian(lambda x: x.pow(3).sum(-1, keepdim=True), torch.tensor([2.0, 3.0])).tolist()
    [30.0]
    """
    coords = coords if coords.requires_grad else coords.detach().requires_grad_()
    axes = list(range(coords.shape[-1]) if axes is None else axes)
    laplacians = [
        torch.stack([_differentiate(partials[..., axis], coords)[..., axis] for axis in axes]).sum(
            0
        )
        for partials in gradient(field, coords).unbind(-2)
    ]
    return torch.stack(laplacians, dim=-1)


def _differentiate(values: Tensor, coords: Tensor) -> Tensor:
    if not values.requires_grad:  # The gradient of a linear function has no autograd graph.
        return torch.zeros_like(coords)
    return torch.autograd.grad(values.sum(), coords, create_graph=True, materialize_grads=True)[0]
