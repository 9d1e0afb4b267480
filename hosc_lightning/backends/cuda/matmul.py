"""A linear layer with 16-bit operands and float32 parameter gradients."""

from typing import Any

import torch
from torch import Tensor

_MAX_SPLITS = 32
_MIN_ROWS_PER_SPLIT = 512


def _bmm_float32(a: Tensor, b: Tensor) -> Tensor:
    if a.is_cuda and a.dtype != torch.float32:
        return torch.bmm(a, b, out_dtype=torch.float32)
    return torch.bmm(a.float(), b.float())


def reduce_outer_products(a: Tensor, b: Tensor) -> Tensor:
    """Return float32 ``a.T @ b`` for ``a`` (N, A) and ``b`` (N, B).

    The result has too few tiles to occupy a GPU, so the rows are split among several products.
    """
    split_count = max(1, min(_MAX_SPLITS, len(a) // _MIN_ROWS_PER_SPLIT))
    stop = len(a) // split_count * split_count
    a_splits, b_splits = (rows[:stop].unflatten(0, (split_count, -1)) for rows in (a, b))
    total = _bmm_float32(a_splits.mT, b_splits).sum(0)
    return total if stop == len(a) else total + a[stop:].float().T @ b[stop:].float()


class CudaLinear(torch.autograd.Function):
    """``x @ weight.T + bias``, with operands rounded to ``forward_dtype`` and ``backward_dtype``.

    The compiler fuses the conversions into the activations, so only 16-bit rows reach memory.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        forward_dtype: torch.dtype,
        backward_dtype: torch.dtype,
    ) -> Tensor:
        ctx.save_for_backward(x.to(backward_dtype), weight.to(backward_dtype))
        y = (x.to(forward_dtype) @ weight.to(forward_dtype).T).float()
        return y if bias is None else y + bias

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        g = gradient.to(x.dtype)
        x_gradient = (g @ weight).float() if ctx.needs_input_grad[0] else None
        bias_gradient = g.sum(0, dtype=torch.float32) if ctx.needs_input_grad[2] else None
        return x_gradient, reduce_outer_products(g, x), bias_gradient, None, None
