"""Updating a radiance field's occupancy grid from its density."""

import math

import torch
from torch import Tensor

from hosc_lightning.contracts.scene import Views
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.geometry.occupancy import compute_cell_points, count_visible_views

_MAX_CELLS_PER_UPDATE = 2**17
_DECAY = 0.7
_EMPTY_OPTICAL_DEPTH = 0.01  # Across a cell.


def find_candidate_cells(field: RadianceField, views: Views, carve: bool) -> Tensor:
    """Return the cells that enough views see and, if ``carve``, that no alpha mask excludes."""
    cells = torch.arange(field.resolution**3)
    points = field.from_unit(compute_cell_points(cells, field.resolution))
    radius = float((field.bounds[1] - field.bounds[0]).norm()) / field.resolution / 2
    view_counts = count_visible_views(views, points, radius if carve else None)
    # What a single camera sees has no defined depth, and would become a floater.
    return cells[view_counts >= min(3, len(views.cameras))]


class OccupancyTracker:
    """Probes the candidate ``cells`` in rotation, and clears those whose density stays low.

    Attributes:
        optical_depths: The decaying maximum of the optical depth across each candidate; infinite
            until its first probe.
        probe_count: Cells probed in one update.
    """

    def __init__(self, field: RadianceField, cells: Tensor) -> None:
        self.field, self.cells = field, cells
        self.optical_depths = torch.full((len(cells),), math.inf, dtype=torch.float32)
        self._stride = max(1, math.ceil(len(cells) / _MAX_CELLS_PER_UPDATE))
        self.probe_count = math.ceil(len(cells) / self._stride)

    def move_to(self, device: torch.device) -> None:
        self.cells, self.optical_depths = self.cells.to(device), self.optical_depths.to(device)

    @torch.no_grad()
    def update(self, update_index: Tensor, offsets: Tensor) -> None:
        """Probe the cells of ``update_index`` (1,), at ``offsets`` (probe_count, 3) in [0, 1)."""
        field = self.field
        steps = self._stride * torch.arange(self.probe_count, device=offsets.device)
        indices = (update_index % self._stride + steps) % len(self.cells)
        cells = self.cells[indices]
        unit = compute_cell_points(cells, field.resolution, offsets.to(field.bounds.dtype))
        points = field.from_unit(unit)
        cell_sizes = (points - field.from_unit(unit * (1 - 2 / field.resolution))).norm(dim=1)
        cell_sizes = cell_sizes / unit.norm(dim=1).clamp(min=1e-6)
        previous = _DECAY * self.optical_depths[indices].nan_to_num(posinf=0)
        optical_depths = (field.query_density(points) * cell_sizes).float().maximum(previous)
        self.optical_depths[indices] = optical_depths
        # While all densities are low, the densest cells stay: an empty grid could never recover.
        threshold = optical_depths.mean().clamp(max=_EMPTY_OPTICAL_DEPTH)
        field.occupancy[cells] = optical_depths >= threshold
