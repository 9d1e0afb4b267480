import math

import pytest
import torch

from hosc_lightning import Cameras, camera_rays, look_at
from hosc_lightning.geometry.cameras import build_orbit_cameras, compute_focus_point, project_points

UP, TARGET = torch.tensor([0.0, 1, 0]), torch.tensor([3.0, -2, 1])


def make_camera_ring(degrees, distortion=(0, 0, 0, 0, 0)):
    angles = torch.tensor(degrees) * math.pi / 180
    positions = TARGET + torch.stack([4 * angles.cos(), 3 + 0 * angles, 4 * angles.sin()], dim=1)
    intrinsics = torch.tensor([50.0, 60, 21, 14]).expand(len(angles), 4)
    coefficients = torch.tensor(distortion).float().expand(len(angles), 5)
    return Cameras(look_at(positions, TARGET, UP), intrinsics, coefficients, (30, 40))


@pytest.mark.parametrize("distortion", [(0, 0, 0, 0, 0), (0.2, -0.1, 0.01, -0.02, 0.05)])
def test_camera_rays_and_projection_match_opencv_model(distortion):
    cameras, (k1, k2, p1, p2, k3) = make_camera_ring([10, 80], distortion), distortion
    origins, directions = camera_rays(cameras, torch.arange(1200, 2400))
    right, up, back = (directions @ cameras.poses[1, :, :3]).T
    x, y = right / -back, up / back
    r2 = x**2 + y**2
    radial = 1 + k1 * r2 + k2 * r2**2 + k3 * r2**3
    u = 50 * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x**2)) + 21
    v = 60 * (y * radial + p1 * (r2 + 2 * y**2) + 2 * p2 * x * y) + 14
    pixels = torch.cartesian_prod(torch.arange(30), torch.arange(40)).flip(1) + 0.5
    assert (back < 0).all()
    torch.testing.assert_close(torch.stack([u, v], 1), pixels, atol=2e-3, rtol=0)
    torch.testing.assert_close(
        project_points(cameras, 1, origins + 2 * directions)[0], pixels, atol=2e-3, rtol=0
    )


def test_focus_point_is_axis_intersection_or_in_front_of_parallel_cameras():
    torch.testing.assert_close(
        compute_focus_point(make_camera_ring([0, 40, 90]).poses), TARGET, atol=0.1, rtol=0
    )
    parallel_poses = torch.eye(4)[:3].repeat(3, 1, 1)
    parallel_poses[:, 0, 3] = torch.tensor([-1.0, 0, 1])
    assert compute_focus_point(parallel_poses).tolist() == pytest.approx([0, 0, -3], abs=1e-4)


@pytest.mark.parametrize(
    ("degrees", "expected_arc"), [(range(0, 360, 45), 355), (range(-30, 40, 10), 48)]
)
def test_orbit_keeps_elevation_distance_and_arc_of_cameras(degrees, expected_arc):
    x, y, z = (build_orbit_cameras(make_camera_ring(list(degrees)), 72).poses[:, :, 3] - TARGET).T
    torch.testing.assert_close(y, torch.full((72,), 3.0), atol=0.15, rtol=0)
    torch.testing.assert_close(x.hypot(z), torch.full((72,), 4.0), atol=0.15, rtol=0)
    azimuths = torch.atan2(z, x).rad2deg()
    assert (azimuths.max() - azimuths.min()).item() == pytest.approx(expected_arc, abs=2)


def test_resized_cameras_scale_and_centre_the_projection():
    point = TARGET[None] + 0.3
    original = project_points(make_camera_ring([0]), 0, point)[0]
    resized = project_points(make_camera_ring([0]).resize((60, 100)), 0, point)[0]
    torch.testing.assert_close(resized, 2 * original + torch.tensor([10, 0]))
