"""Cache-sized chunks of any row count, the best matrix kernels, and fused activations."""

import ctypes
import logging
import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from hosc_lightning.backends.cpu.matmul import CpuMatmul
from hosc_lightning.backends.eager import (
    MAX_ELEMENTWISE_FEATURES,
    Backend,
    apply_elementwise_linear,
)
from hosc_lightning.contracts.activation import Role


@dataclass(frozen=True)
class CpuBackend(Backend):
    """Compiles each MLP and table separately, for a dynamic row count."""

    def apply_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None, role: Role) -> Tensor:
        is_narrow = weight.shape[1] <= MAX_ELEMENTWISE_FEATURES
        if is_narrow and self.is_compiled:
            return apply_elementwise_linear(x, weight, bias)
        if is_narrow or x.dtype != torch.float32:
            return super().apply_linear(x, weight, bias, role)
        dtypes = (self.forward_dtype, self.backward_dtype) if role == "hidden" else (None, None)
        y = CpuMatmul.apply(x, weight, dtypes[0] or x.dtype, dtypes[1] or x.dtype)
        return y if bias is None else y + bias

    def run_module(self, function: Callable[[Any, Tensor], Tensor], module: Any, x: Tensor) -> Any:
        if not self.is_compiled:
            return function(module, x)
        x = x.contiguous()
        torch._dynamo.maybe_mark_dynamic(x, 0)
        return _compile(function, torch.get_num_threads())(module, x)


@cache
def _compile(function: Callable[..., Tensor], thread_count: int) -> Callable[..., Tensor]:
    from hosc_lightning.backends.compiler import compile_function
    from hosc_lightning.backends.cpu.polynomials import POLYNOMIAL_PASS

    # It would warn that there is no CUDA runtime.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    options = {"post_grad_custom_post_pass": POLYNOMIAL_PASS, "cpp.threads": thread_count}
    return compile_function(function, options)


def retain_freed_memory() -> None:
    """Stop glibc from returning each chunk's buffers to the system and faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**28)
