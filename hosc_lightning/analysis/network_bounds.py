"""A network's Lipschitz bound, and the maximum Jacobian norm that a random search finds."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hosc_lightning.analysis.layer_bounds import (
    LayerBound,
    compute_layer_bound,
    compute_spectral_norms,
)
from hosc_lightning.analysis.networks import (
    Network,
    TensorFunction,
    compute_jacobians,
    extract_affine_map,
    extract_networks,
)
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.field import Field

_MAX_POINTS = 2**16
_JACOBIAN_CHUNK_SIZE = 512
_SEARCH_ITERATIONS, _SEARCH_TOP_K = 6, 8


@dataclass(frozen=True)
class NetworkBound:
    """Bounds on the spectral norm of a network's Jacobian with respect to its coordinates.

    Attributes:
        bound: ``encoding * prod(layer.bound) * output``.
        proven: Whether each factor holds globally. If not, ``bound`` holds at the sampled points.
        largest: The maximum norm that the search found.
        at: The coordinates of that maximum, ``(axes,)``.
        encoding: The maximum Jacobian norm of the calibration and encoding.
        layers: One entry for each layer that has an activation.
        output: The spectral norm of the output layer, including the field's gain.
    """

    bound: float
    proven: bool
    largest: float
    at: list[float]
    encoding: float
    layers: list[LayerBound]
    output: float


def lipschitz_bounds(field: Field, points: int = 2048) -> dict[str, NetworkBound]:
    """Bound ``|J|`` by ``|J_encoding| * prod(L * |W|) * |W_out|``, and search for its maximum.

    Norms are spectral, in output units per unit of coordinate.

    Args:
        field: A radiance field gives the keys ``density`` and ``colour``; any other, ``field``.
        points: The number of uniformly sampled points that initialise the search.

    Example:
        >>> from hosc_lightning import CoordinateField
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> from hosc_plugins.encodings.identity import Identity
        >>> field = CoordinateField(2, 3, Hosc(beta=2), Identity(), width=8, depth=1)
        >>> result = lipschitz_bounds(field)["field"]
        >>> result.largest < result.bound, [layer.lipschitz for layer in result.layers]
        (True, [60.0, 60.0])
    """
    validate_point_count(points)
    networks = extract_networks(field)
    return {name: compute_network_bound(network, points) for name, network in networks.items()}


def validate_point_count(point_count: int) -> None:
    if not 1 <= point_count <= _MAX_POINTS:
        raise UserError(f"points must be from 1 to {_MAX_POINTS:,}, got {point_count}")


def compute_network_bound(network: Network, point_count: int) -> NetworkBound:
    """Bound the Jacobian of ``network``, and search from ``point_count`` uniform points."""
    uniform_points = network.sample_points(point_count)
    argmax_point, max_norm = _search_max_jacobian_norm(network, uniform_points)
    # The factors are measured at argmax_point too, so that their product is at least max_norm.
    points = torch.cat([argmax_point[None], uniform_points])
    encoding_norms = _compute_jacobian_norms(network.encode, points)
    features, layer_bounds = network.encode(points), []
    for index, (layer, activation) in enumerate(network.layers):
        weight, _ = extract_affine_map(layer, features, f"layer {index}")
        pre_activations, width = layer(features), activation.layer_width(network.mlp.width)
        layer_bounds.append(compute_layer_bound(activation, weight, pre_activations, width))
        features = activation(pre_activations)
    encoding_norm = float(encoding_norms.max())
    output_norm = float(compute_spectral_norms(network.extract_output_map()[0]))
    # The identity, and an encoding of sine-cosine pairs, have the same Jacobian norm everywhere.
    has_constant_norm = bool(encoding_norms.min() >= (1 - 1e-12) * encoding_norm)
    return NetworkBound(
        bound=encoding_norm * math.prod(layer.bound for layer in layer_bounds) * output_norm,
        proven=has_constant_norm and all(layer.closed_form for layer in layer_bounds),
        largest=max_norm,
        at=argmax_point.tolist(),
        encoding=encoding_norm,
        layers=layer_bounds,
        output=output_norm,
    )


def _compute_jacobian_norms(function: TensorFunction, points: Tensor) -> Tensor:
    jacobians = (compute_jacobians(function, chunk) for chunk in points.split(_JACOBIAN_CHUNK_SIZE))
    return torch.cat([compute_spectral_norms(chunk) for chunk in jacobians])


def _search_max_jacobian_norm(network: Network, points: Tensor) -> tuple[Tensor, float]:
    """Return the best point and its norm, after repeatedly perturbing the top-k of ``points``.

    Step sizes are log-uniform, since a field may have detail at any scale.
    """
    generator, norms = torch.Generator().manual_seed(0), _compute_jacobian_norms(network, points)
    repeat_count = max(1, len(points) // _SEARCH_TOP_K**2)
    for _ in range(_SEARCH_ITERATIONS):
        origins = points[norms.argsort(descending=True)[:_SEARCH_TOP_K]].repeat(repeat_count, 1)
        step_sizes = 10 ** (-1 - 5 * torch.rand(len(origins), 1, generator=generator))
        candidates = origins + step_sizes * torch.randn(origins.shape, generator=generator)
        candidates = candidates.clamp(-network.radius, network.radius)
        points = torch.cat([points, candidates])
        norms = torch.cat([norms, _compute_jacobian_norms(network, candidates)])
    return points[norms.argmax()], float(norms.max())
