"""Static shapes, compiled across the encoding, the MLP and the loss, and replayed as graphs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from hosc_lightning.backends.cuda.matmul import CudaLinear
from hosc_lightning.backends.eager import (
    MAX_ELEMENTWISE_FEATURES,
    Backend,
    apply_elementwise_linear,
)
from hosc_lightning.contracts.activation import Role


@dataclass(frozen=True)
class CudaBackend(Backend):
    """Only ``capture`` needs a CUDA device, so the rest is tested on the CPU and on ``meta``.

    Attributes:
        needs_derivatives: Use only operators that have second derivatives.
    """

    needs_derivatives: bool = False

    def apply_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None, role: Role) -> Tensor:
        out_features, in_features = weight.shape
        if self.is_compiled and in_features <= MAX_ELEMENTWISE_FEATURES:
            return apply_elementwise_linear(x, weight, bias)
        if self.is_compiled and out_features <= MAX_ELEMENTWISE_FEATURES:
            outputs = [(x * row).sum(1) for row in weight]
            y = torch.stack(outputs, dim=1)
            return y if bias is None else y + bias
        if self.needs_derivatives or x.dtype != torch.float32:
            return super().apply_linear(x, weight, bias, role)
        dtypes = (self.forward_dtype, self.backward_dtype) if role == "hidden" else (None, None)
        return CudaLinear.apply(x, weight, bias, dtypes[0] or x.dtype, dtypes[1] or x.dtype)

    def run_static[**P, R](self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        return (_compile(function) if self.is_compiled else function)(*args, **kwargs)

    def capture(self, function: Callable[[], None]) -> Callable[[], None]:
        # A synchronisation during capture would invalidate the stream, so it is detected before.
        stream, mode = torch.cuda.Stream(), torch.cuda.get_sync_debug_mode()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with warnings.catch_warnings(action="ignore"), torch.cuda.stream(stream):
                torch.cuda.set_sync_debug_mode("error")
                function()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
            torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # In this mode, other threads such as NCCL's watchdog may call CUDA during the capture.
        capture = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        with torch.cuda.stream(stream), capture:  # A failed capture may not restore the stream.
            function()
        return graph.replay


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    from hosc_lightning.backends.compiler import compile_function

    # Kernels follow from the hardware and the shapes: a timed choice would change the rounding.
    options: dict[str, Any] = {"deterministic": True}
    if torch.cuda.is_available() and not torch.version.hip:
        from hosc_lightning.backends.cuda.intrinsics import INTRINSIC_PASS

        options["post_grad_custom_post_pass"] = INTRINSIC_PASS
    warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")
    return compile_function(function, options)
