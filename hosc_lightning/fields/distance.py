"""The signed distance field."""

import torch
from torch import Tensor

from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.fields.coordinate import CoordinateNetwork
from hosc_lightning.fields.field import Field, sample_uniform_points


class NormalizedSdfNetwork(CoordinateNetwork):
    """Maps points (..., 3) in the normalised cube [-0.5, 0.5]^3 to signed distances (..., 1).

    A loss receives this network. ``offset`` makes its initial mean output zero for any activation's
    biases: distances and their learning rates are small, so training would take hundreds of steps
    to remove that mean.
    """

    offset: Tensor

    def __init__(self, activation: Activation, encoding: Encoding, width: int, depth: int) -> None:
        super().__init__([512] * 3, 1, activation, encoding, width, depth)
        self.register_buffer("offset", torch.zeros(()))
        with torch.no_grad():
            self.offset -= self(torch.rand(256, 3) - 0.5).mean()

    def forward(self, coords: Tensor) -> Tensor:
        return self.offset + super().forward(2 * coords if self.encoding.is_table else coords)


class DistanceField(Field):
    """Maps points (..., 3) to signed distances (..., 1), both in the input shape's units.

    Distances are negative inside. Outside the training cube, the field increases with the distance
    to that cube.

    Args:
        activation: The nonlinearity.
        encoding: Applied to the points before the first layer.
        width: Neurons per layer.
        depth: The number of hidden-to-hidden layers.

    Attributes:
        centre: (3,), the centre of the training cube.
        side: (), its side length.
    """

    kind = "distance"
    input_names, output_names = ["points"], ["distances"]
    centre: Tensor
    side: Tensor

    def __init__(
        self, activation: Activation, encoding: Encoding, width: int = 256, depth: int = 3
    ) -> None:
        super().__init__()
        self.network = NormalizedSdfNetwork(activation, encoding, width, depth)
        # Float64, since a scan's coordinates may be far larger than its size.
        self.register_buffer("centre", torch.zeros(3, dtype=torch.float64))
        self.register_buffer("side", torch.ones((), dtype=torch.float64))

    def forward(self, points: Tensor) -> Tensor:
        if points.shape[-1] != 3:
            raise ValueError(f"points must have shape (..., 3), got {tuple(points.shape)}")
        normalized = ((points - self.centre) / self.side).to(self.network.scale.dtype)
        clamped = normalized.clamp(-0.5, 0.5)
        distances = self.network(clamped)
        distances = distances + (normalized - clamped).abs().sum(-1, keepdim=True) / 3**0.5
        return distances * self.side.to(distances.dtype)

    def denormalize_points(self, points: Tensor) -> Tensor:
        """Map ``points`` (..., 3) from the normalised cube to the shape's units, in float64."""
        return self.centre.to(points.device) + self.side.item() * points.double()

    def make_example_inputs(self, count: int) -> tuple[Tensor, ...]:
        points = self.denormalize_points(sample_uniform_points(count, 3) / 2)
        return (points.to(self.side.device, torch.float32),)

    def compute_example_output(self, row_count: int) -> Tensor:
        return self.network(self.network.scale.new_zeros(row_count, 3))
