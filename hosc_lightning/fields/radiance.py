"""The radiance field."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.contracts.errors import require_at_most, require_positive
from hosc_lightning.fields.coordinate import CoordinateNetwork
from hosc_lightning.fields.field import Field, sample_uniform_points
from hosc_lightning.fields.mlp import Mlp
from hosc_lightning.geometry.compositing import Rendering, composite_samples
from hosc_lightning.geometry.occupancy import (
    compute_cell_indices,
    compute_cell_points,
    contract_points,
    uncontract_points,
)

# Keyed by ``unbounded``. Unbounded scenes start lower: a higher density lets each view overfit
# with floaters at its near plane.
_INITIAL_LOG_DENSITY = {False: 1.0, True: -1.0}
_MAX_RESOLUTION = 512


class RadianceField(Field):
    """``field(points, directions) -> (density, rgb)``, in the scene's units.

    A density network maps position to density and features, and a colour network maps those
    features and the viewing direction to colour.

    Args:
        activation: The nonlinearity of both networks.
        encoding: Applied to positions.
        width: Neurons per layer of the density network.
        depth: The number of hidden-to-hidden layers of the density network.
        features: The number of features that it passes to the colour network.
        colour_width: Neurons per layer of the colour network.
        colour_depth: The number of hidden-to-hidden layers of the colour network.
        density_gain: Multiplies the density network's output before the exponential.
        colour_gain: Multiplies the colour network's output before the sigmoid.
        view_gain: Multiplies the viewing direction. A lower value reduces view dependence.
        resolution: Cells along each axis of the occupancy grid.
        unbounded: Whether space outside ``bounds`` is contracted rather than empty.
        detail: The scene's approximate extent in pixels, from which an encoding derives its size.

    Attributes:
        bounds: (2, 3), the min and max corners of the scene's box.
        occupancy: (resolution ** 3,), whether each cell may have density, flat in (x, y, z) order.
        background: (3,), the background's RGB.
        near: (), the minimum distance of a sample from its camera.
        growth: (), the ratio of a marching step's length to its distance from the camera.
        density_offset: (), fixes the initial mean log density, for any activation's biases.
    """

    kind = "radiance"
    input_names, output_names = ["points", "directions"], ["density", "rgb"]
    bounds: Tensor
    occupancy: Tensor
    background: Tensor
    near: Tensor
    growth: Tensor
    density_offset: Tensor

    def __init__(
        self,
        activation: Activation,
        encoding: Encoding,
        width: int = 182,
        depth: int = 2,
        features: int = 182,
        colour_width: int = 182,
        colour_depth: int = 2,
        density_gain: float = 1.0,
        colour_gain: float = 1.0,
        view_gain: float = 1.0,
        resolution: int = 128,
        unbounded: bool = False,
        detail: int = 200,
    ) -> None:
        super().__init__()
        require_positive(features=features, resolution=resolution)
        require_at_most(_MAX_RESOLUTION, resolution=resolution)
        self.density_gain, self.colour_gain, self.view_gain = density_gain, colour_gain, view_gain
        self.resolution, self.unbounded = resolution, unbounded
        self.geometry = CoordinateNetwork(
            [detail] * 3, 1 + features, activation, encoding, width, depth
        )
        self.colour = Mlp(features + 3, 3, activation, colour_width, colour_depth)
        self.register_buffer("bounds", torch.tensor([[-1.0] * 3, [1.0] * 3]))
        self.register_buffer("occupancy", torch.ones(resolution**3, dtype=torch.bool))
        self.register_buffer("background", torch.ones(3))
        self.register_buffer("near", torch.tensor(0.1))
        self.register_buffer("growth", torch.tensor(0.01))
        with torch.no_grad():
            mean_output = density_gain * self.geometry(torch.rand(256, 3) * 2 - 1)[:, 0].mean()
        self.register_buffer("density_offset", _INITIAL_LOG_DENSITY[unbounded] - mean_output)

    def forward(self, points: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the density (...), zero in unoccupied cells, and the RGB (..., 3) in [0, 1]."""
        points, directions = torch.broadcast_tensors(points, normalize(directions, dim=-1))
        rows = points.reshape(-1, 3).to(self.bounds.dtype)
        density, rgb = self.query_density_and_rgb(rows, directions.reshape(-1, 3).to(rows.dtype))
        density = density * self.is_occupied(rows)
        if not self.unbounded:
            density = density * (self.to_unit(rows).abs() <= 1).all(1)
        return density.reshape(points.shape[:-1]), rgb.reshape(points.shape)

    @property
    def radius(self) -> Tensor:
        """Half of the longest side of ``bounds``."""
        return (self.bounds[1] - self.bounds[0]).max() / 2

    def to_unit(self, points: Tensor) -> Tensor:
        """Map scene ``points`` (..., 3) to [-1, 1]^3, the domain of the grid and the encoding."""
        normalized = (points - self.bounds.mean(0)) * (2 / (self.bounds[1] - self.bounds[0]))
        return contract_points(normalized) if self.unbounded else normalized

    def from_unit(self, unit_points: Tensor) -> Tensor:
        """Invert ``to_unit``: map ``unit_points`` (..., 3) to the scene's units."""
        normalized = uncontract_points(unit_points) if self.unbounded else unit_points
        return self.bounds.mean(0) + normalized * (self.bounds[1] - self.bounds[0]) / 2

    def is_occupied(self, points: Tensor) -> Tensor:
        """Return the occupancy (...) of the cell that contains each of ``points`` (..., 3)."""
        cells = compute_cell_indices(self.to_unit(points.detach()), self.resolution)
        return self.occupancy[cells.long()]

    def query_density(self, points: Tensor) -> Tensor:
        """Return the density (N,) at ``points`` (N, 3), ignoring the occupancy grid."""
        raw = self._apply_in_chunks(lambda chunk: self.geometry(chunk)[:, 0], self.to_unit(points))
        return self._activate_density(raw)

    def query_density_and_rgb(self, points: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the density (N,) and RGB (N, 3) for (N, 3) inputs, ignoring occupancy."""

        def run_networks(rows: Tensor) -> Tensor:
            geometry = self.geometry(rows[:, :3])
            colour = self.colour(torch.cat([geometry[:, 1:], self.view_gain * rows[:, 3:]], dim=1))
            return torch.cat([geometry[:, :1], colour], dim=1)

        inputs = torch.cat([self.to_unit(points), directions], dim=1)
        raw = self._apply_in_chunks(run_networks, inputs)
        return self._activate_density(raw[:, 0]), torch.sigmoid(self.colour_gain * raw[:, 1:])

    def render(
        self, origins: Tensor, directions: Tensor, distances: Tensor, lengths: Tensor
    ) -> Rendering:
        """Composite the samples of N rays.

        Args:
            origins: (N, 3).
            directions: (N, 3), unit vectors.
            distances: (N, S), of the samples from their origins, in scene units.
            lengths: (N, S), the samples' interval lengths. A length of 0 marks padding.
        """
        if self.colour.backend.is_static:
            view_directions = directions[:, None].expand(*lengths.shape, 3)
            points = origins[:, None] + distances[..., None] * view_directions
            density, rgb = self.query_density_and_rgb(
                points.flatten(0, 1), view_directions.flatten(0, 1)
            )
            optical_depths = density.view(lengths.shape) * lengths
            return composite_samples(
                optical_depths, rgb.view(view_directions.shape), distances, self.background
            )
        rays, columns = indices = lengths.nonzero(as_tuple=True)
        view_directions = directions[rays]
        density, rgb = self.query_density_and_rgb(
            origins[rays] + distances[rays, columns, None] * view_directions, view_directions
        )
        densities = lengths.new_zeros(lengths.shape).index_put(indices, density)
        colours = lengths.new_zeros(*lengths.shape, 3).index_put(indices, rgb)
        return composite_samples(densities * lengths, colours, distances, self.background)

    def make_example_inputs(self, count: int) -> tuple[Tensor, ...]:
        """Return points (count, 3) in occupied cells, and unit directions (count, 3)."""
        offsets, directions = sample_uniform_points(count, 6).float().chunk(2, dim=1)
        cells = self.occupancy.nonzero()[:, 0].cpu()
        cells = cells[torch.arange(count) * len(cells) // count]
        unit_points = compute_cell_points(cells, self.resolution, (offsets + 1) / 2)
        unit_points = unit_points.to(self.bounds.device)
        return self.from_unit(unit_points).float(), normalize(directions).to(unit_points.device)

    def compute_example_output(self, row_count: int) -> Tensor:
        points = self.bounds.new_zeros(row_count, 3)
        with torch.no_grad():
            self.query_density(points)
        density, rgb = self.query_density_and_rgb(points, points)
        return density[:, None] + rgb

    def _activate_density(self, raw: Tensor) -> Tensor:
        """Apply a truncated exponential, whose clamp has a straight-through gradient."""
        log_density = self.density_gain * raw + self.density_offset
        clamped = log_density + (log_density.clamp(-30, 15) - log_density).detach()
        return torch.exp(clamped) / self.radius

    def _apply_in_chunks(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply ``function`` to cache-sized chunks of ``x``, padded to a few fixed row counts.

        Matrix kernels are generated for each shape, and the sample count differs in every step.
        """
        if torch.compiler.is_exporting() or self.colour.backend.is_static:
            return function(x)
        chunk_size = self.colour.backend.chunk_size
        row_multiple = max(2, chunk_size // 16)
        padded = pad(x, (0, 0, 0, -len(x) % row_multiple if len(x) else row_multiple))
        return torch.cat([function(chunk) for chunk in padded.split(chunk_size)])[: len(x)]
