"""The activation contract."""

import copy
from typing import Literal, Self

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.errors import require_positive
from hosc_lightning.contracts.plugin import Plugin

Role = Literal["first", "hidden", "output"]


class Activation(Plugin, nn.Module):
    """A nonlinearity and the initialisation of its layers. Only ``forward`` is required."""

    _first_layer_settings: tuple[tuple[str, float], ...] = ()

    def forward(self, x: Tensor) -> Tensor:
        """Map pre-activations ``(N, width)`` to features ``(N, F)``, each row independently."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def register_setting(
        self, name: str, value: float, first: float | None = None, learn: bool = False
    ) -> None:
        """Store a positive scalar as the tensor ``self.<name>``, to avoid recompiling per value.

        Args:
            name: The attribute name.
            value: The value in the hidden layers.
            first: The value in the first layer. Defaults to ``value``.
            learn: Whether to register a trainable parameter, one per layer, instead of a buffer.
        """
        require_positive(**{name: value, f"first_{name}": first})
        if learn:
            self.register_parameter(name, nn.Parameter(torch.tensor(float(value))))
        else:
            self.register_buffer(name, torch.tensor(float(value)))
        if first is not None:
            self._first_layer_settings += ((name, first),)

    def copy_for(self, role: Role) -> Self:
        """Return a deep copy for one layer, with its own parameters and ``role``'s settings."""
        layer_copy = copy.deepcopy(self)
        if role == "first":
            for name, value in self._first_layer_settings:
                getattr(layer_copy, name).data.fill_(value)
        return layer_copy

    def build_layer(self, fan_in: int, fan_out: int, role: Role) -> nn.Module:
        """Return the initialised layer that precedes this activation, or the output layer.

        An ``nn.Linear``, or a subclass that inherits its ``forward``, uses the fast matmul kernels.
        """
        return nn.Linear(fan_in, fan_out)

    def constrain(self, layer: nn.Module) -> None:
        """Constrain the preceding hidden ``layer`` in place. Called after each optimizer step."""

    def layer_width(self, nominal: int) -> int:
        """Return the neuron count of a layer in a network whose width is ``nominal``."""
        return nominal

    @property
    def lipschitz(self) -> float | None:
        """The Lipschitz constant, or ``None`` if it has no closed form."""
        return None
