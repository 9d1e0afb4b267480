"""Ray generation, projection and camera paths."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hosc_lightning.contracts.scene import Cameras

_UNDISTORTION_ITERATIONS = 10


def camera_rays(
    cameras: Cameras, indices: Tensor, has_distortion: bool | None = None
) -> tuple[Tensor, Tensor]:
    """Return the world-space origins and unit directions (N, 3) of rays through pixel centres.

    Args:
        cameras: One for each view.
        indices: (N,), flat indices into (views, rows, columns).
        has_distortion: Whether any lens is distorted. Passing it avoids a host synchronisation.

    >>> poses, intrinsics = torch.eye(4)[None, :3], torch.tensor([[1.0, 1, 0.5, 0.5]])
    >>> camera_rays(Cameras(poses, intrinsics, torch.zeros(1, 5), (1, 1)), torch.tensor([0]))[1] + 0
    tensor([[ 0.,  0., -1.]])
    """
    height, width = cameras.size
    ray_cameras = cameras[indices // (height * width)]
    pixels = torch.stack([indices % width, indices // width % height], dim=1) + 0.5
    image_points = (pixels - ray_cameras.intrinsics[:, 2:]) / ray_cameras.intrinsics[:, :2]
    if cameras.distortion.any() if has_distortion is None else has_distortion:
        image_points = _undistort_points(image_points, ray_cameras.distortion)
    x, y = image_points[:, 0], image_points[:, 1]
    camera_directions = torch.stack([x, -y, -torch.ones_like(x)], dim=1)
    directions = (ray_cameras.poses[:, :, :3] * camera_directions[:, None]).sum(2)
    return ray_cameras.poses[:, :, 3], normalize(directions, dim=1)


def _undistort_points(distorted: Tensor, coefficients: Tensor) -> Tensor:
    """Invert OpenCV's lens model, ``coefficients`` (N, 5), at ``distorted`` (N, 2).

    Kornia's ``undistort_points`` synchronises with the host, so it cannot be part of the step.
    """
    k1, k2, p1, p2, k3 = coefficients.unbind(1)
    x, y = distorted_x, distorted_y = distorted.unbind(1)
    for _ in range(_UNDISTORTION_ITERATIONS):
        r2 = x * x + y * y
        radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
        x, y = (
            (distorted_x - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)) / radial,
            (distorted_y - 2 * p2 * x * y - p1 * (r2 + 2 * y * y)) / radial,
        )
    return torch.stack([x, y], dim=1)


def project_points(cameras: Cameras, view_index: int, points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (x, y) in pixels (N, 2) and the depths (N,) of ``points`` (N, 3) in one view."""
    pose, intrinsics = cameras.poses[view_index], cameras.intrinsics[view_index]
    camera_points = (points - pose[:, 3]) @ torch.linalg.inv(pose[:, :3]).T
    depths = -camera_points[:, 2]
    image_points = torch.stack([camera_points[:, 0], -camera_points[:, 1]], dim=1)
    image_points = image_points / depths.clamp(min=1e-9)[:, None]
    if cameras.distortion[view_index].any():
        from kornia.geometry.calibration import distort_points

        identity = torch.eye(3, dtype=image_points.dtype, device=image_points.device)
        distorted = distort_points(image_points, identity, cameras.distortion[view_index])
        # The distortion polynomial is not monotonic: it maps distant points back into the image.
        image_extent = intrinsics.new_tensor(cameras.size[::-1]) / intrinsics[:2]
        is_near_image = (image_points.abs() < 0.75 * image_extent).all(1, keepdim=True)
        image_points = distorted.where(is_near_image, image_points)
    return image_points * intrinsics[:2] + intrinsics[2:], depths


def compute_focus_point(poses: Tensor) -> Tensor:
    """Return the least-squares intersection (3,) of the optical axes of ``poses`` (V, 3, 4).

    If the axes are parallel or diverge, the result is a fallback point in front of the cameras.
    """
    origins, axes = poses[:, :, 3].double(), -normalize(poses[:, :, 2].double(), dim=1)
    rig_radius = (origins - origins.mean(0)).norm(dim=1).max().item() or 1.0
    fallback = (origins + 3 * rig_radius * axes).mean(0)
    projections = torch.eye(3, device=poses.device) - axes[:, :, None] * axes[:, None]
    regularizer = 1e-3 * torch.eye(3, device=poses.device)
    right_hand_side = (projections @ (origins - fallback)[:, :, None]).mean(0)[:, 0]
    nearest = fallback + torch.linalg.solve(projections.mean(0) + regularizer, right_hand_side)
    is_in_front = ((nearest - origins) * axes).sum(1).median() > 0
    return (nearest if is_in_front else fallback).to(poses.dtype)


def look_at(positions: Tensor, target: Tensor, up: Tensor) -> Tensor:
    """Return camera-to-world poses (V, 3, 4) at ``positions`` (V, 3) that face ``target`` (3,).

    Each camera looks down its -z axis, with its +y axis as close as possible to ``up`` (3,).
    """
    back = normalize(positions - target, dim=1)
    right = normalize(torch.linalg.cross(up.expand_as(back), back), dim=1)
    return torch.stack([right, torch.linalg.cross(back, right), back, positions], dim=2)


def build_orbit_cameras(cameras: Cameras, frame_count: int) -> Cameras:
    """Return a closed path at the median elevation and distance of ``cameras``.

    It is a circle if they surround their focus point. Otherwise it oscillates within their arc.
    """
    centre = compute_focus_point(cameras.poses)
    right_axes, up_axes = cameras.poses[:, :, 0], cameras.poses[:, :, 1]
    # Hand-held cameras have little roll, so the world's up is orthogonal to every right axis.
    up = torch.linalg.eigh(right_axes.T @ right_axes - 0.05 * up_axes.T @ up_axes).eigenvectors[
        :, 0
    ]
    up = up if (up_axes @ up).sum() > 0 else -up
    offsets = cameras.poses[:, :, 3] - centre
    distances = offsets.norm(dim=1)
    elevation = (offsets @ up / distances).median().clamp(-0.95, 0.95).asin()
    east = normalize(torch.linalg.cross(up, torch.eye(3)[up.abs().argmin()]), dim=0)
    north = torch.linalg.cross(up, east)
    azimuths = torch.atan2(offsets @ north, offsets @ east).sort().values
    max_gap, gap_index = azimuths.diff(append=azimuths[:1] + math.tau).max(0)
    orbit_azimuths = torch.arange(frame_count) * math.tau / frame_count
    if max_gap > math.tau / 3:
        arc = math.tau - max_gap
        orbit_azimuths = azimuths[gap_index] - arc / 2 + 0.4 * arc * orbit_azimuths.sin()
    radial = orbit_azimuths.cos()[:, None] * east + orbit_azimuths.sin()[:, None] * north
    positions = centre + distances.median() * (elevation.cos() * radial + elevation.sin() * up)
    intrinsics = cameras.intrinsics.median(0).values.expand(frame_count, 4)
    poses = look_at(positions, centre, up)
    return Cameras(poses, intrinsics, torch.zeros(frame_count, 5), cameras.size)
