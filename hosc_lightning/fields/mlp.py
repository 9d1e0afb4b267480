"""The multilayer perceptron, built from an activation plugin."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

import torch
from torch import Tensor, nn

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.activation import Activation, Role
from hosc_lightning.contracts.errors import UserError, require_at_most, require_positive

_MAX_WIDTH, _MAX_DEPTH, _MAX_WEIGHTS = 16384, 1024, 2**28


class Mlp(nn.Module):
    """A first layer, ``depth`` hidden-to-hidden layers and a linear output layer.

    It maps (N, in_features) to (N, out_features). Each layer is built by, and followed by, a
    separate copy of ``activation``. ``first_role`` is the first layer's role: ``hidden`` if its
    input is learnt features rather than coordinates.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        activation: Activation,
        width: int,
        depth: int,
        first_role: Role = "first",
    ) -> None:
        super().__init__()
        require_positive(width=width)
        if depth < 0:
            raise UserError(f"depth must be 0 or more, got {depth}")
        require_at_most(_MAX_WIDTH, width=width)
        require_at_most(_MAX_DEPTH, depth=depth)
        if (weight_count := width * (in_features + depth * width + out_features)) > _MAX_WEIGHTS:
            raise UserError(
                f"width {width} and depth {depth} give {weight_count:,} weights, over the maximum "
                f"of {_MAX_WEIGHTS:,}: lower --model.width or --model.depth"
            )
        self.in_features, self.width = in_features, width
        self.backend = Backend()
        self.layers, self.activations = nn.ModuleList(), nn.ModuleList()
        fan_in = in_features
        self.roles: list[Role] = ["hidden" if index else first_role for index in range(depth + 1)]
        for role in self.roles:
            layer_activation = activation.copy_for(role)
            layer = layer_activation.build_layer(fan_in, layer_activation.layer_width(width), role)
            self.layers.append(layer)
            self.activations.append(layer_activation)
            with torch.no_grad():
                fan_in = layer_activation(layer(torch.zeros(2, fan_in))).shape[1]
        self.output = activation.build_layer(fan_in, out_features, "output")

    def forward(self, x: Tensor) -> Tensor:
        return self.backend.run_module(Mlp._evaluate, self, x)

    @torch.no_grad()
    def constrain(self) -> None:
        """Apply each hidden layer's activation constraint to its weights."""
        for layer, activation, role in zip(self.layers, self.activations, self.roles, strict=True):
            if role == "hidden":
                cast(Activation, activation).constrain(layer)

    def _evaluate(self, x: Tensor) -> Tensor:
        dtype = next(self.output.parameters()).dtype
        for layer, activation, role in zip(self.layers, self.activations, self.roles, strict=True):
            x = activation(self.backend.apply_layer(layer, x, role)).to(dtype)
        return self.backend.apply_layer(self.output, x, "output")


def find_mlps(field: nn.Module) -> list[Mlp]:
    """Return every MLP in ``field``."""
    return [module for module in field.modules() if isinstance(module, Mlp)]


@contextmanager
def use_backend(field: nn.Module, backend: Backend) -> Iterator[None]:
    """Evaluate the MLPs of ``field`` on ``backend``, which sets dtypes in place of autocast."""
    mlps, device = find_mlps(field), next(field.parameters()).device
    previous_backends = [mlp.backend for mlp in mlps]
    has_autocast = torch.amp.is_autocast_available(device.type)
    try:
        for mlp in mlps:
            mlp.backend = backend
        with torch.autocast(device.type, enabled=False) if has_autocast else nullcontext():
            yield
    finally:
        for mlp, previous in zip(mlps, previous_backends, strict=True):
            mlp.backend = previous
