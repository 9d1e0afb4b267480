"""The backend interface, whose default implementation is the reference for the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.activation import Role

# A product with at most this many input or output features is faster as elementwise operations,
# which the compiler fuses into the adjacent activation.
MAX_ELEMENTWISE_FEATURES = 4


@dataclass(frozen=True)
class Backend:
    """PyTorch's eager operators: the only backend with derivatives of every order.

    Attributes:
        chunk_size: Points evaluated at once.
        is_compiled: Whether operations are fused with ``torch.compile``.
        is_static: Whether the step must have static shapes and no host synchronisation.
        is_captured: Whether the step is recorded with ``capture`` and replayed.
        forward_dtype: Operand type of the hidden layers' forward products; ``None`` keeps the
            weights' type. The first layer and the activations are never rounded, since that
            would destroy coordinates and phases.
        backward_dtype: The same for their backward products.
    """

    chunk_size: int = 4096
    is_compiled: bool = False
    is_static: bool = False
    is_captured: bool = False
    forward_dtype: torch.dtype | None = None
    backward_dtype: torch.dtype | None = None

    def apply_layer(self, layer: Any, x: Tensor, role: Role) -> Tensor:
        """Return ``layer(x)`` for ``x`` (N, in). An ``nn.Linear`` keeps a float64 ``x``."""
        if type(layer).forward is not nn.Linear.forward:
            return layer(x.to(next(layer.parameters()).dtype))
        bias = None if layer.bias is None else layer.bias.to(x.dtype)
        return self.apply_linear(x, layer.weight.to(x.dtype), bias, role)

    def apply_linear(self, x: Tensor, weight: Tensor, bias: Tensor | None, role: Role) -> Tensor:
        """Return ``x @ weight.T + bias``, (N, out)."""
        return nn.functional.linear(x, weight, bias)

    def run_module(self, function: Callable[[Any, Tensor], Tensor], module: Any, x: Tensor) -> Any:
        """Return ``function(module, x)``: an MLP or a table, on any number of rows."""
        return function(module, x)

    def run_static[**P, R](self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Call a part of the step whose shapes are the same in every step if ``is_static``."""
        return function(*args, **kwargs)

    def capture(self, function: Callable[[], None]) -> Callable[[], None]:
        """Record the tensor operations of ``function``, and return a callable that replays them.

        Tensors that ``function`` modifies are in an unspecified state afterwards.
        """
        return function


def apply_elementwise_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return ``x @ weight.T + bias`` as a sum over the few columns of ``x`` (N, in)."""
    y: Any = sum(x[:, column, None] * weight[:, column] for column in range(weight.shape[1]))
    return y if bias is None else y + bias
