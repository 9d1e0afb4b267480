"""The field of a grid signal, and the network that every field builds on."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.activation import Activation, Role
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.fields.field import Field, sample_uniform_points
from hosc_lightning.fields.mlp import Mlp


class CoordinateNetwork(nn.Module):
    """Computes ``mlp(encoding(scale * coords))``, from (..., axes) to (..., out_features).

    A loss receives this network, whose outputs are normalised.

    Attributes:
        scale: (axes,), the calibrated factor of each coordinate.
    """

    scale: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        out_features: int,
        activation: Activation,
        encoding: Encoding,
        width: int,
        depth: int,
        float64_input: bool = False,
    ) -> None:
        super().__init__()
        self.float64_input = float64_input
        self.register_buffer("scale", torch.ones(len(shape)))
        encoding.build(shape)
        self.encoding = encoding
        with torch.no_grad():
            feature_count = encoding(torch.zeros(2, len(shape))).shape[1]
        first_role: Role = "first" if encoding.is_stretched else "hidden"
        self.mlp = Mlp(feature_count, out_features, activation, width, depth, first_role)
        self.constrain()

    def calibrate(self, median_frequencies: Tensor, reference_frequency: float) -> None:
        """Adapt the input scale or the encoding to a signal's spectrum.

        Args:
            median_frequencies: (axes,), the signal's, in radians per coordinate unit.
            reference_frequency: The median frequency that the first layer is tuned for.
        """
        if self.encoding.is_stretched:
            self.scale.copy_(median_frequencies / reference_frequency)
        else:
            self.encoding.calibrate(median_frequencies)

    @torch.no_grad()
    def constrain(self) -> None:
        """Clamp the first layer's weights to the encoding's bounds. Call it after each step."""
        if (bounds := self.encoding.weight_bounds()) is not None:
            bounds = bounds / abs(getattr(self.mlp.activations[0], "omega", 1.0))
            for weight in self.mlp.layers[0].parameters():
                if weight.ndim == 2:
                    weight.clamp_(-bounds, bounds)

    def forward(self, coords: Tensor) -> Tensor:
        dtype = torch.float64 if self.float64_input else self.scale.dtype
        rows = coords.reshape(-1, coords.shape[-1]).to(dtype)
        if self.encoding.is_table:
            features = self.mlp.backend.run_module(_encode, self.encoding, rows)
        else:
            features = self.encoding(rows * self.scale)
        values = self.mlp(features)
        return values.reshape(*coords.shape[:-1], values.shape[-1])


def _encode(encoding: Encoding, coords: Tensor) -> Tensor:
    return encoding(coords).contiguous()


def get_table_parameters(field: nn.Module) -> list[nn.Parameter]:
    """Return the parameters of every table encoding in ``field``."""
    encodings = [m for m in field.modules() if isinstance(m, Encoding) and m.is_table]
    return [parameter for encoding in encodings for parameter in encoding.parameters()]


class CoordinateField(Field):
    """Maps (..., in_features) in [-1, 1] to (..., out_features) in the signal's value range.

    Args:
        in_features: The number of coordinate axes.
        out_features: The number of channels.
        activation: The nonlinearity.
        encoding: Applied to the coordinates before the first layer.
        width: Neurons per layer.
        depth: The number of hidden-to-hidden layers.
        limits: The min and max to which outputs are clamped, if the signal is bounded.
        float64_input: Use float64 through the first layer, for axes too long for float32.
        shape: The signal's sample count along each axis, from which an encoding derives its size.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> from hosc_plugins.encodings.identity import Identity
        >>> field = CoordinateField(2, 3, Hosc(beta=14), Identity())
        >>> sum(p.numel() for p in field.parameters()), field(torch.zeros(5, 7, 2)).shape
        (198915, torch.Size([5, 7, 3]))
    """

    kind = "coordinate"
    input_names, output_names = ["coords"], ["values"]
    offset: Tensor
    gain: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        activation: Activation,
        encoding: Encoding,
        width: int = 256,
        depth: int = 3,
        limits: Sequence[float] | None = None,
        float64_input: bool = False,
        shape: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features, self.limits = in_features, out_features, limits
        shape = shape or [512] * in_features
        self.network = CoordinateNetwork(
            shape, out_features, activation, encoding, width, depth, float64_input
        )
        self.register_buffer("offset", torch.zeros(out_features))
        self.register_buffer("gain", torch.ones(out_features))

    def forward(self, coords: Tensor) -> Tensor:
        if coords.shape[-1] != self.in_features:
            raise ValueError(
                f"coords must have shape (..., {self.in_features}), got {tuple(coords.shape)}"
            )
        values = self.offset + self.gain * self.network(coords)
        return values if self.limits is None else values.clamp(self.limits[0], self.limits[1])

    def make_example_inputs(self, count: int) -> tuple[Tensor, ...]:
        coords = sample_uniform_points(count, self.in_features).to(self.gain.device)
        return (coords if self.network.float64_input else coords.float(),)

    def compute_example_output(self, row_count: int) -> Tensor:
        return self(self.gain.new_zeros(row_count, self.in_features))

    def normalize(self, values: Tensor) -> Tensor:
        """Map signal ``values`` (..., out_features) to the outputs of ``network``.

        A constant channel has a gain of 0, so only its offset is subtracted.
        """
        return (values - self.offset) / self.gain.where(self.gain > 0, 1.0)
