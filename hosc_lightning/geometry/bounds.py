"""Estimating a scene's bounding box from its views."""

import torch
from torch import Tensor

from hosc_lightning.contracts.scene import Views
from hosc_lightning.geometry.cameras import compute_focus_point
from hosc_lightning.geometry.occupancy import compute_cell_points, count_visible_views

_RESOLUTION = 64


def compute_camera_box(views: Views, fraction: float) -> Tensor:
    """Return the min and max corners (2, 3) of a cube centred on the cameras' focus point.

    Half of its side is ``fraction`` of the median distance from a camera to that point.
    """
    centre = compute_focus_point(views.cameras.poses)
    half_side = fraction * (views.cameras.poses[:, :, 3] - centre).norm(dim=1).median()
    return torch.stack([centre - half_side, centre + half_side])


def compute_visual_hull_box(views: Views) -> Tensor | None:
    """Return the box (2, 3) of the alpha masks' visual hull, or ``None`` if it is empty."""
    box = compute_camera_box(views, 1.0)
    unit_points = compute_cell_points(torch.arange(_RESOLUTION**3), _RESOLUTION)
    for _ in range(3):
        cell_size = (box[1] - box[0]) / _RESOLUTION
        points = box.mean(0) + unit_points * (box[1] - box[0]) / 2
        view_counts = count_visible_views(views, points, radius=float(cell_size.norm()) / 2)
        # A point in under half of the views cannot be carved reliably, and is not the subject.
        hull_points = points[view_counts >= 0.5 * len(views.cameras)]
        if len(hull_points) == 0:
            return None
        box = torch.stack([hull_points.amin(0) - cell_size, hull_points.amax(0) + cell_size])
    return box
