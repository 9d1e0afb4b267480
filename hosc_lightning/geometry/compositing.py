"""Volume rendering."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rendering:
    """The composited samples of N rays.

    Attributes:
        rgb: (N, 3), composited over the background.
        opacity: (N,), in [0, 1].
        depth: (N,), the expected termination distance, in scene units; 0 for a transparent ray.
        weights: (N, S), the fraction of its ray's colour that each sample contributes.
    """

    rgb: Tensor
    opacity: Tensor
    depth: Tensor
    weights: Tensor


def compute_render_weights(optical_depths: Tensor) -> Tensor:
    """Return ``w_i = exp(-sum_{j<i} tau_j) (1 - exp(-tau_i))`` for ``optical_depths`` (N, S).

    >>> compute_render_weights(torch.full((1, 3), 2.0).log())
    tensor([[0.5000, 0.2500, 0.1250]])
    """
    preceding_depths = torch.nn.functional.pad(optical_depths, (1, 0))[:, :-1].cumsum(1)
    return torch.exp(-preceding_depths) * -torch.expm1(-optical_depths)


def composite_samples(
    optical_depths: Tensor, colours: Tensor, distances: Tensor, background: Tensor
) -> Rendering:
    """Composite each ray's samples: ``C = sum_i w_i c_i + (1 - sum_i w_i) background``.

    Args:
        optical_depths: (N, S), each sample's density times its interval length.
        colours: (N, S, 3), RGB in [0, 1].
        distances: (N, S), from the ray's origin, in scene units.
        background: (3,), RGB in [0, 1].
    """
    weights = compute_render_weights(optical_depths)
    opacity = weights.sum(1)
    rgb = (weights[..., None] * colours).sum(1) + (1 - opacity[:, None]) * background
    return Rendering(rgb, opacity, (weights * distances).sum(1) / opacity.clamp(min=1e-6), weights)
