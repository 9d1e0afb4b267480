import math
from typing import Self

import torch
from torch import Tensor, nn

from hosc_lightning import Activation, Role
from hosc_plugins.activations.gauss import truncated_gaussian


class Wire(Activation):
    """WIRE's complex Gabor wavelet: ``exp(1j * omega * x - |scale * x|**2)``.

    A complex row is stored as ``[real, imaginary]``, of twice the length, because complex
    parameters break fused optimizers and compilation. The first layer's pre-activations are real.

    Args:
        omega: Carrier frequency.
        scale: Inverse width of the envelope.
        first_omega: Carrier frequency of the first layer. Defaults to ``omega``.
        first_scale: Scale of the first layer. Defaults to ``scale``.
        learn_omega: Train each layer's frequency.
        learn_scale: Train each layer's scale.
    """

    omega: Tensor
    scale: Tensor

    def __init__(
        self,
        omega: float = 20.0,
        scale: float = 10.0,
        first_omega: float | None = None,
        first_scale: float | None = None,
        learn_omega: bool = False,
        learn_scale: bool = False,
    ) -> None:
        super().__init__()
        self.register_setting("omega", omega, first_omega, learn_omega)
        self.register_setting("scale", scale, first_scale, learn_scale)
        self.complex_input = False

    def forward(self, x: Tensor) -> Tensor:
        real, imaginary = x.chunk(2, dim=-1) if self.complex_input else (x, 0.0)
        envelope = truncated_gaussian(
            self.omega * imaginary + self.scale**2 * (real**2 + imaginary**2)
        )
        phase = self.omega * real
        return torch.cat([envelope * torch.cos(phase), envelope * torch.sin(phase)], dim=-1)

    def copy_for(self, role: Role) -> Self:
        layer_copy = super().copy_for(role)
        layer_copy.complex_input = role == "hidden"
        return layer_copy

    def layer_width(self, nominal: int) -> int:
        return max(1, int(nominal / math.sqrt(2)))

    def build_layer(self, fan_in: int, fan_out: int, role: Role) -> nn.Module:
        if role == "hidden":
            return ComplexLinear(fan_in, fan_out)
        layer = nn.Linear(fan_in, fan_out)
        if role == "output":
            # The real part of a complex layer is a real layer initialised for half of ``fan_in``.
            for parameter in layer.parameters():
                parameter.data.mul_(math.sqrt(2))
        return layer


class ComplexLinear(nn.Linear):
    """A complex layer on ``[real, imaginary]`` rows, with PyTorch's default initialisation."""

    def __init__(self, real_fan_in: int, fan_out: int) -> None:
        nn.Module.__init__(self)
        self.in_features, self.out_features = real_fan_in, 2 * fan_out
        bound = 1 / math.sqrt(real_fan_in // 2)
        self.parts = nn.Parameter(torch.empty(fan_out, real_fan_in).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(2 * fan_out).uniform_(-bound, bound))

    @property
    def weight(self) -> Tensor:  # type: ignore[override]
        real, imaginary = self.parts.chunk(2, dim=1)
        return torch.cat([torch.cat([real, -imaginary], dim=1), self.parts.roll(real.shape[1], 1)])
