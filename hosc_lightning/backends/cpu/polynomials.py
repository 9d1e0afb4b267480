"""Float32 sin, cos and tanh as inline polynomials, for compiled CPU kernels.

Inductor calls a maths library for these, and the calls cost as much as the network's matrix
products. The absolute error of the polynomials is below 1e-6.

They are written as Inductor lowerings: as ordinary tensor operations they take ten times as long
to compile, because Inductor expands each reuse of a value anew.
"""

from collections.abc import Sequence
from typing import Any

from torch._inductor.virtualized import ops

from hosc_lightning.backends.compiler import (
    ApproximationPass,
    make_constant,
    reduce_range,
    register_approximation,
)

# Least-squares fits in the square of the argument, lowest power first. Those of sin and cos hold
# on [-pi, pi], and the ratio for tanh holds up to where float32 rounds it to 1.
_SIN = (0.9999995, -0.1666654, 0.008332329, -0.00019806721, 2.697583e-06, -2.0276717e-08)
_COS = (1.0, -0.49999988, 0.04166647, -0.0013887717, 2.4768018e-05, -2.7060744e-07, 1.7178385e-09)
_TANH_NUMERATOR = (1.0, 0.13452604, 0.003581391, 2.2065047e-05, 1.5491867e-08)
_TANH_DENOMINATOR = (1.0, 0.46785933, 0.026201246, 0.00034276655, 8.623568e-07)
_TANH_MAX_ARGUMENT = 8.0


def _lower_polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    total = make_constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = ops.fma(total, x, make_constant(coefficient))
    return total


def _lower_sin(x: Any) -> Any:
    x = reduce_range(x)
    return x * _lower_polynomial(x * x, _SIN)


def _lower_cos(x: Any) -> Any:
    x = reduce_range(x)
    return _lower_polynomial(x * x, _COS)


def _lower_tanh(x: Any) -> Any:
    high, low = make_constant(_TANH_MAX_ARGUMENT), make_constant(-_TANH_MAX_ARGUMENT)
    x = ops.where(ops.gt(x, high), high, ops.where(ops.lt(x, low), low, x))
    numerator = x * _lower_polynomial(x * x, _TANH_NUMERATOR)
    return numerator / _lower_polynomial(x * x, _TANH_DENOMINATOR)


for _name, _lowering in {"sin": _lower_sin, "cos": _lower_cos, "tanh": _lower_tanh}.items():
    register_approximation(_name, "polynomial", _lowering)

POLYNOMIAL_PASS = ApproximationPass("polynomial", __file__)
