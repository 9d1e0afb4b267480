"""The base class of the sinusoidal activations."""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.activation import Activation, Role
from hosc_lightning.contracts.errors import require_positive


class PeriodicActivation(Activation):
    """An activation with the carrier ``sin(omega * x)`` and SIREN's initialisation.

    Args:
        omega: Carrier frequency.
        first_omega: Carrier frequency of the first layer. Defaults to ``omega``.
        learn_omega: Train each layer's frequency.
        first_init: Distribution of the first layer's weights. ``uniform`` is SIREN's
            ``U(-1/fan_in, 1/fan_in)``. ``radial`` makes the row norms uniform, up to the maximum
            norm of ``uniform``. More neurons then have low frequencies, which dominate images.
        first_bias: Sample the first layer's biases from ``U(-first_bias, first_bias)``.
        radial_power: Exponent applied to the ``radial`` norms. Above 1, more norms are small.
        max_gain: Maximum norm of each hidden layer's weights, as a multiple of SIREN's initial
            norm. Above about 3, the layers become chaotic and the fit collapses to the mean.
    """

    omega: Tensor

    def __init__(
        self,
        omega: float = 30.0,
        first_omega: float | None = None,
        learn_omega: bool = False,
        first_init: Literal["uniform", "radial"] = "uniform",
        first_bias: float | None = None,
        radial_power: float = 1.0,
        max_gain: float | None = None,
    ) -> None:
        super().__init__()
        require_positive(radial_power=radial_power, max_gain=max_gain)
        self.register_setting("omega", omega, first_omega, learn_omega)
        self.first_init, self.first_bias = first_init, first_bias
        self.radial_power, self.max_gain = radial_power, max_gain

    def constrain(self, layer: Any) -> None:
        if self.max_gain is not None:
            gain = layer.weight.norm() * self.omega.abs() / math.sqrt(2 * len(layer.weight))
            layer.weight.mul_((self.max_gain / gain).clamp(max=1))

    @torch.no_grad()
    def build_layer(self, fan_in: int, fan_out: int, role: Role) -> nn.Module:
        layer = nn.Linear(fan_in, fan_out)
        bound = 1 / fan_in if role == "first" else math.sqrt(6 / fan_in) / float(self.omega)
        layer.weight.uniform_(-bound, bound)
        if role == "first" and self.first_init == "radial":
            vectors = _sample_radial_vectors(fan_out, fan_in, self.radial_power)
            layer.weight.copy_(vectors * bound * math.sqrt(fan_in))
        if role == "first" and self.first_bias is not None:
            layer.bias.uniform_(-abs(self.first_bias), abs(self.first_bias))
        return layer


def _sample_radial_vectors(count: int, dimension_count: int, power: float = 1.0) -> Tensor:
    """Return ``(count, dimension_count)`` isotropic vectors of norm ``U(0, 1) ** power``."""
    points = torch.quasirandom.SobolEngine(dimension_count + 1, scramble=True).draw(count)
    directions = torch.special.ndtri(points[:, 1:].clamp(1e-6, 1 - 1e-6))
    return points[:, :1] ** power * nn.functional.normalize(directions, dim=1)
