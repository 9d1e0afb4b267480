"""A layer's three matrix products (forward, input gradient, weight gradient) on the best kernels.

On x86 PyTorch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors and so
runs at half of oneDNN's speed. Both ship inside PyTorch, and oneDNN is reached through the two
operators here. With AVX2 alone MKL is faster.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_supported()


def has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 in hardware. Emulating it is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def _matmul_nt(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b.T``."""
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")


def _matmul_tn(a: Tensor, b: Tensor) -> Tensor:
    """``a.T @ b``, as the weight gradient of a 1x1 convolution, which copies neither operand."""
    output, image = (m.contiguous()[None, :, None].permute(0, 3, 1, 2) for m in (a, b))
    kernel = a.new_empty(a.shape[1], b.shape[1], 1, 1)
    gradients = torch.ops.aten.convolution_backward(
        output, image, kernel, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [False, True, False]
    )
    return gradients[1].flatten(1).contiguous()


def _register_operator(function: Callable[[Tensor, Tensor], Tensor], axis: int) -> Any:
    """Make ``function`` opaque to the compiler. ``custom_op`` would import that on first use."""
    name = function.__name__.lstrip("_")
    torch.library.define(f"hosc_lightning::{name}", "(Tensor a, Tensor b) -> Tensor")
    torch.library.impl(f"hosc_lightning::{name}", "cpu", function)
    torch.library.impl(
        f"hosc_lightning::{name}", "meta", lambda a, b: a.new_empty(a.shape[axis], b.shape[axis])
    )
    return getattr(torch.ops.hosc_lightning, name).default


matmul_nt, matmul_tn = _register_operator(_matmul_nt, 0), _register_operator(_matmul_tn, 1)


def _uses_onednn(operand: Tensor) -> bool:
    return _USE_ONEDNN and operand.is_cpu and operand.dtype == torch.float32


class CpuMatmul(torch.autograd.Function):
    """``x @ weight.T``, with operands rounded to ``forward_dtype`` and ``backward_dtype``."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, forward_dtype: torch.dtype, backward_dtype: torch.dtype
    ) -> Tensor:
        ctx.save_for_backward(x.to(backward_dtype), weight.to(backward_dtype))
        a, b = x.to(forward_dtype), weight.to(forward_dtype)
        return (matmul_nt(a, b) if _uses_onednn(a) else a @ b.T).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        x, weight = ctx.saved_tensors
        g = gradient.to(x.dtype)
        x_gradient = None
        if ctx.needs_input_grad[0]:
            x_gradient = matmul_nt(g, weight.T) if _uses_onednn(g) else g @ weight
            x_gradient = x_gradient.to(gradient.dtype)
        weight_gradient = matmul_tn(g, x) if _uses_onednn(g) else g.T @ x
        return x_gradient, weight_gradient.to(gradient.dtype), None, None
