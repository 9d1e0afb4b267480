"""Scene contraction, occupancy grid indexing, and visibility from the cameras and masks."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from hosc_lightning.contracts.scene import Views
from hosc_lightning.geometry.cameras import project_points


def contract_points(points: Tensor) -> Tensor:
    """Map unbounded ``points`` (..., 3) into [-1, 1]^3.

    The cube [-1, 1]^3 is scaled by a half. Outside it, the result is linear in disparity.

    >>> contract_points(torch.tensor([[1.0, 0, 0], [4, 0, 2]]))
    tensor([[0.5000, 0.0000, 0.0000],
            [0.8750, 0.0000, 0.4375]])
    """
    max_norm = points.abs().amax(-1, keepdim=True).clamp(min=1)
    return points * ((1 - 0.5 / max_norm) / max_norm)


def uncontract_points(contracted: Tensor) -> Tensor:
    """Invert ``contract_points``, for ``contracted`` (..., 3) in [-1, 1]^3."""
    max_norm = contracted.abs().amax(-1, keepdim=True).clamp(0.5, 1 - 1e-4)
    return contracted * (0.5 / (max_norm * (1 - max_norm)))


def compute_cell_indices(unit_points: Tensor, resolution: int) -> Tensor:
    """Return the flat cell index (...) of each of ``unit_points`` (..., 3) in [-1, 1]^3."""
    positions = unit_points * (resolution / 2) + resolution / 2
    x, y, z = positions.clamp_(0, resolution - 1).int().unbind(-1)
    return (x * resolution + y) * resolution + z


def compute_cell_points(cells: Tensor, resolution: int, offsets: Tensor | float = 0.5) -> Tensor:
    """Return a point (N, 3) in [-1, 1]^3 for each flat index in ``cells`` (N,).

    ``offsets``, a scalar or (N, 3) in [0, 1), are in cells from the cell's min corner.
    """
    corners = torch.stack([cells // resolution**2, cells // resolution, cells], dim=1) % resolution
    return (corners + offsets) * (2 / resolution) - 1


def count_visible_views(views: Views, points: Tensor, radius: float | None) -> Tensor:
    """Return the number of views (N,) whose frustum contains each of ``points``.

    Args:
        views: The images and their cameras.
        points: (N, 3), in scene units.
        radius: If given, a point counts 0 when some view has only transparent pixels within this
            distance of it, in scene units. The remaining points cover the visual hull.
    """
    cameras = views.cameras
    image_size = points.new_tensor(cameras.size[::-1])
    result = torch.zeros(len(points), dtype=torch.int32)
    counts, remaining_indices = result.clone(), torch.arange(len(points))
    for view_index in range(len(cameras)):
        pixels, depths = project_points(cameras, view_index, points)
        is_visible = (depths > 0) & ((pixels >= 0) & (pixels < image_size)).all(1)
        counts += is_visible
        if radius is not None:
            pixel_radius = radius * cameras.intrinsics[view_index, :2].max() / depths
            mask_distance = _compute_mask_distance(views.pixels[view_index, ..., 3] > 0, pixels)
            is_carved = is_visible & (mask_distance > pixel_radius)
            points, counts = points[~is_carved], counts[~is_carved]
            remaining_indices = remaining_indices[~is_carved]
    result[remaining_indices] = counts
    return result


def _compute_mask_distance(mask: Tensor, pixels: Tensor) -> Tensor:
    """Return a lower bound on the distance from ``pixels`` (N, 2) to ``mask`` or the border."""
    from scipy.ndimage import distance_transform_edt

    is_background = pad(~mask, (1, 1, 1, 1)).numpy()
    distances = torch.from_numpy(distance_transform_edt(is_background))[1:-1, 1:-1]
    height, width = mask.shape
    rows, columns = pixels[:, 1].clamp(0, height - 1), pixels[:, 0].clamp(0, width - 1)
    return distances[rows.long(), columns.long()] - 1
