"""The gate: the subset of an activation's domain on which it propagates gradients."""

import math
from dataclasses import dataclass

import torch

from hosc_lightning.analysis.scalar_activation import (
    SAMPLE_COUNT,
    ScalarActivation,
    get_abs_setting,
)
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError

_BISECTION_STEPS = 40


@dataclass(frozen=True)
class Gate:
    """The set on which an activation's slope is at least ``kappa`` times its maximum.

    Attributes:
        kappa: The threshold, as a fraction of the maximum slope.
        width: The measure of the set within a window centred on 0, in pre-activation units.
        window: The window's length: one period, if the activation is periodic.
        bound: The paper's upper bound on ``width``, if the activation is HOSC.
    """

    kappa: float
    width: float
    window: float
    bound: float | None


def validate_kappa(kappa: float) -> None:
    if not 0 < kappa < 1:
        raise UserError(f"kappa must be above 0 and below 1, got {kappa}")


def gating(activation: Activation, kappa: float = 0.5) -> Gate:
    """Measure ``{x : |f'(x)| >= kappa * max |f'|}``.

    For HOSC, the width per period is at most
    ``(4 / omega) asin(min(1, acosh(kappa**-0.5) / beta))``.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> gate = gating(Hosc(beta=5, omega=1))
        >>> round(gate.width, 3), round(gate.bound, 3)
        (0.7, 0.709)
    """
    validate_kappa(kappa)
    function = ScalarActivation(activation)
    radius = function.period / 2 if function.period else function.radius
    x = function.make_grid(SAMPLE_COUNT + 1, radius)
    threshold = kappa * function.find_max_slope(radius)
    in_gate = function.compute_slope(x) >= threshold
    width = x.diff()[in_gate[1:] & in_gate[:-1]].sum()
    # At a large beta the bound's slack is below the grid spacing, so each edge is bisected.
    (edge_indices,) = in_gate.diff().nonzero(as_tuple=True)
    if len(edge_indices):
        inside = initial_inside = x[edge_indices + ~in_gate[edge_indices]]
        outside = x[edge_indices + in_gate[edge_indices]]
        for _ in range(_BISECTION_STEPS):
            midpoint = (inside + outside) / 2
            is_inside = function.compute_slope(midpoint) >= threshold
            inside, outside = midpoint.where(is_inside, inside), outside.where(is_inside, midpoint)
        width += (inside - initial_inside).abs().sum()
    return Gate(kappa, float(width), 2 * radius, _compute_hosc_bound(function, kappa))


def _compute_hosc_bound(function: ScalarActivation, kappa: float) -> float | None:
    """Return ``None`` unless the values equal HOSC's: other activations have a ``beta`` too."""
    beta, omega = (get_abs_setting(function.activation, name) for name in ("beta", "omega"))
    if not (beta and omega):
        return None
    x = function.make_grid(202)
    hosc_values = torch.tanh(beta * torch.sin(omega * x))
    if not torch.allclose(function(x).abs(), hosc_values.abs()[:, None]):
        return None
    return 4 / omega * math.asin(min(1, math.acosh(kappa**-0.5) / beta))
