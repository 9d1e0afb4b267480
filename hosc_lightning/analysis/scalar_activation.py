"""An activation as a function of one real variable: derivative, period and Lipschitz constant."""

import copy
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import require_positive

SAMPLE_COUNT = 2**16


def copy_as_float64[Module: nn.Module](module: Module) -> Module:
    """Return a frozen float64 copy on the CPU, in eval mode, where FINER's gradient is exact."""
    return copy.deepcopy(module).to("cpu").double().eval().requires_grad_(False)


def get_abs_setting(activation: Activation, name: str) -> float | None:
    """Return the absolute value of the attribute ``name``, if it is a non-zero scalar."""
    value = getattr(activation, name, None)
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    return abs(value) if isinstance(value, int | float) and value else None


class ScalarActivation:
    """An elementwise activation, from real ``(N,)`` to ``(N, components)``. WIRE has 2 components.

    Attributes:
        radius: The default domain is ``[-radius, radius]``, on the activation's length scale.
        period: ``2 pi / omega``, if the activation has an ``omega`` and that period.
    """

    def __init__(self, activation: Activation) -> None:
        self.activation = activation = copy_as_float64(activation)
        omega = get_abs_setting(activation, "omega")
        self.radius = math.tau / (omega or activation.lipschitz or 1.0)
        x = self.make_grid(202)
        try:
            values, pair_values = self(x), activation(x.view(-1, 2).clone())
            is_elementwise = torch.allclose(pair_values.view(101, -1, 2).mT.flatten(0, 1), values)
        except RuntimeError, ValueError, IndexError:  # The activation requires another row length.
            is_elementwise = False
        if not is_elementwise:
            raise NotApplicableError("the activation is not an elementwise function of real inputs")
        is_periodic = omega and torch.allclose(self(x + self.radius), values)
        self.period = self.radius if is_periodic else None

    def __call__(self, x: Tensor) -> Tensor:
        return self.activation(x.double()[:, None].clone())

    def make_grid(self, point_count: int, radius: float | None = None) -> Tensor:
        """Return ``(point_count,)`` evenly spaced points on ``[-radius, radius]``."""
        return torch.linspace(-1, 1, point_count, dtype=torch.float64) * (radius or self.radius)

    @torch.enable_grad()
    def compute_derivative(self, x: Tensor) -> Tensor:
        """Return ``f'(x)``, ``(N, components)``, at ``x`` ``(N,)``."""
        x = x.detach().double().requires_grad_()
        components = [torch.autograd.grad(y.sum(), x, retain_graph=True)[0] for y in self(x).T]
        return torch.stack(components, dim=1)

    def compute_slope(self, x: Tensor) -> Tensor:
        """Return ``|f'(x)|``, ``(N,)``, the norm over the components."""
        return self.compute_derivative(x).norm(dim=1)

    def find_max_slope(self, radius: float) -> float:
        """Return the maximum slope on ``[-radius, radius]``, by a coarse-to-fine grid search."""
        coarse_grid = self.make_grid(SAMPLE_COUNT + 1, radius)
        argmax_point = coarse_grid[self.compute_slope(coarse_grid).argmax()]
        fine_grid = argmax_point + self.make_grid(1025, 2 * radius / SAMPLE_COUNT)
        return float(self.compute_slope(fine_grid.clamp(-radius, radius)).max())


@dataclass(frozen=True)
class Lipschitz:
    """An activation's maximum slope.

    Attributes:
        closed_form: The plugin's ``lipschitz``, if it defines one.
        measured: The maximum slope found on ``[-radius, radius]``.
        radius: The half-width of the measured interval.
        grows: Whether the maximum slope exceeds ``1.5 * measured`` on an interval 16 times as
            wide. If so, ``measured`` is not a global constant. FINER's slope is unbounded.
    """

    closed_form: float | None
    measured: float
    radius: float
    grows: bool

    @property
    def constant(self) -> float:
        """``closed_form`` if it is defined, otherwise ``measured``."""
        return self.measured if self.closed_form is None else self.closed_form


def lipschitz(activation: Activation, radius: float | None = None) -> Lipschitz:
    """Measure the Lipschitz constant ``max |f'(x)|``. For HOSC it is ``beta * omega``.

    Args:
        activation: An elementwise activation of real inputs.
        radius: Measure on ``[-radius, radius]``. The default is ``2 pi / omega``.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> result = lipschitz(Hosc(beta=8, omega=30))
        >>> result.closed_form, round(result.measured, 6)
        (240.0, 240.0)
    """
    require_positive(radius=radius)
    function = ScalarActivation(activation)
    radius = radius or function.radius
    measured = function.find_max_slope(radius)
    grows = function.find_max_slope(16 * radius) > 1.5 * measured
    return Lipschitz(function.activation.lipschitz, measured, radius, grows)
