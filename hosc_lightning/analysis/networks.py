"""A uniform float64 representation of every field type, as one or two networks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.scalar_activation import copy_as_float64
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.coordinate import CoordinateField, CoordinateNetwork
from hosc_lightning.fields.distance import DistanceField
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.mlp import Mlp
from hosc_lightning.fields.radiance import RadianceField

TensorFunction = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Network:
    """``offset + gain * mlp(encode(x))`` on the cube ``[-radius, radius]**axis_count``.

    Attributes:
        gain: ``(channels,)``. MLP outputs beyond ``channels`` are discarded.
    """

    encode: TensorFunction
    mlp: Mlp
    gain: Tensor
    offset: Tensor | float
    axis_count: int
    radius: float = 1.0

    def __call__(self, points: Tensor) -> Tensor:
        """Map ``(N, axis_count)`` to ``(N, channels)``."""
        return self._scale_outputs(self.mlp(self.encode(points)))

    @property
    def layers(self) -> list[tuple[nn.Module, Activation]]:
        """Each layer except the output layer, with the activation that follows it."""
        return list(zip(self.mlp.layers, cast(list[Activation], self.mlp.activations), strict=True))

    def extract_output_map(self) -> tuple[Tensor, Tensor]:
        """Return the weight and bias from the last activation's features to the channels."""
        features = self.encode(self.sample_points(4))
        for layer, activation in self.layers:
            features = activation(layer(features))
        return extract_affine_map(
            lambda x: self._scale_outputs(self.mlp.output(x)), features, "the output layer"
        )

    def sample_points(self, count: int) -> Tensor:
        """Return uniform points ``(count, axis_count)``, from a generator with a fixed seed."""
        generator = torch.Generator().manual_seed(0)
        unit_points = torch.rand(count, self.axis_count, dtype=torch.float64, generator=generator)
        return (2 * unit_points - 1) * self.radius

    def _scale_outputs(self, outputs: Tensor) -> Tensor:
        return self.offset + self.gain * outputs[:, : len(self.gain)]


def extract_networks(field: Field) -> dict[str, Network]:
    """Return copies of the networks of ``field`` by name, without any clamp, exp or sigmoid."""
    if not isinstance(field, CoordinateField | DistanceField | RadianceField):
        raise UserError(
            f"field must be a CoordinateField, DistanceField or RadianceField, got "
            f"{type(field).__name__}: load one with hosc_lightning.load"
        )
    if not all(parameter.isfinite().all() for parameter in field.parameters()):
        raise UserError("the field has NaN or infinite weights: fit it again")
    clone, unit_gain = copy_as_float64(field), torch.ones(1, dtype=torch.float64)
    if isinstance(clone, CoordinateField):
        encode, mlp = _make_encoder(clone.network), clone.network.mlp
        return {"field": Network(encode, mlp, clone.gain, clone.offset, clone.in_features)}
    if isinstance(clone, DistanceField):
        encode, mlp = _make_encoder(clone.network, 0.5), clone.network.mlp
        return {"field": Network(encode, mlp, unit_gain, clone.network.offset, 3, 0.5)}

    def encode_colour_inputs(inputs: Tensor) -> Tensor:
        points, directions = inputs[:, :3], inputs[:, 3:]
        return torch.cat([clone.geometry(points)[:, 1:], clone.view_gain * directions], dim=1)

    encode, mlp = _make_encoder(clone.geometry), clone.geometry.mlp
    colour_gain = clone.colour_gain * unit_gain.expand(3)
    return {
        "density": Network(encode, mlp, clone.density_gain * unit_gain, clone.density_offset, 3),
        "colour": Network(encode_colour_inputs, clone.colour, colour_gain, 0.0, 6),
    }


def _make_encoder(network: CoordinateNetwork, radius: float = 1.0) -> TensorFunction:
    scale = 1 / radius if network.encoding.is_table else network.scale
    return lambda points: network.encoding(points * scale)


def extract_affine_map(
    function: TensorFunction, inputs: Tensor, name: str
) -> tuple[Tensor, Tensor]:
    """Return the weight ``(out, in)`` and bias ``(out,)`` of ``function``.

    They are recovered by evaluation, since a plugin may build any layer, and are verified on
    ``inputs`` ``(N, in)``. ``name`` identifies ``function`` in the error message.
    """
    bias = function(inputs.new_zeros(1, inputs.shape[1]))[0]
    weight = (function(torch.eye(inputs.shape[1], dtype=inputs.dtype)) - bias).T
    if not torch.allclose(function(inputs[:16]), inputs[:16] @ weight.T + bias):
        raise NotApplicableError(f"{name} is not an affine map")
    return weight, bias


@torch.enable_grad()
def compute_jacobians(function: TensorFunction, points: Tensor) -> Tensor:
    """Return the Jacobians ``(N, outputs, axes)`` of a row-wise function at ``(N, axes)``."""
    points = points.detach().requires_grad_()
    values = function(points)
    # A VJP is linear in its cotangent, so differentiating it takes one backward pass per axis.
    # Ordinary backpropagation would take one per output, and an encoding has many outputs.
    cotangent = torch.zeros_like(values, requires_grad=True)
    (vjp,) = torch.autograd.grad(values, points, cotangent, create_graph=True)
    columns = [torch.autograd.grad(x.sum(), cotangent, retain_graph=True)[0] for x in vjp.T]
    return torch.stack(columns, dim=2)
