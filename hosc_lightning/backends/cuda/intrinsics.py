"""Float32 sin, cos and tanh on the special function units, for compiled CUDA kernels.

The maths library's versions take longer than the memory traffic of the kernels that call them.
The absolute error of these is below 1e-6.
"""

import math
from typing import Any

import torch
from torch._inductor.virtualized import ops

from hosc_lightning.backends.compiler import (
    ApproximationPass,
    make_constant,
    reduce_range,
    register_approximation,
)


def _lower_instruction(name: str, x: Any) -> Any:
    assembly = f"{name}.approx.ftz.f32 $0, $1;"
    return ops.inline_asm_elementwise(x, asm=assembly, constraints="=f,f", dtype=torch.float32)


def _lower_sin(x: Any) -> Any:
    return _lower_instruction("sin", reduce_range(x))


def _lower_cos(x: Any) -> Any:
    return _lower_instruction("cos", reduce_range(x))


def _lower_tanh(x: Any) -> Any:
    """``1 - 2 / (exp(2 x) + 1)``. The ``tanh.approx`` instruction has only 11 correct bits."""
    one = make_constant(1.0)
    power = _lower_instruction("ex2", ops.mul(x, make_constant(2 / math.log(2))))
    return ops.fma(_lower_instruction("rcp", ops.add(power, one)), make_constant(-2.0), one)


for _name, _lowering in {"sin": _lower_sin, "cos": _lower_cos, "tanh": _lower_tanh}.items():
    register_approximation(_name, "intrinsic", _lowering)

INTRINSIC_PASS = ApproximationPass("intrinsic", __file__)
