"""A generated scene: glossy, striped spheres, ray-traced exactly."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, normalize

from hosc_lightning import Cameras, Scene, Views, camera_rays, look_at

# Centre, radius and colour.
_SPHERES = [
    ((0.0, 0.0, 0.0), 0.6, (0.9, 0.3, 0.2)),
    ((0.8, 0.4, -0.25), 0.35, (0.2, 0.5, 0.9)),
    ((-0.5, 0.75, -0.3), 0.3, (0.3, 0.8, 0.3)),
    ((-0.3, -0.6, 0.55), 0.25, (0.95, 0.8, 0.2)),
]


def generate_sphere_scene(size: int = 96) -> Scene:
    """Return 25 training and 8 test views of ``size`` x ``size``, on a spiral above z = 0."""
    return Scene(_render_views(25, size, 0.0), _render_views(8, size, 1.0))


def _render_views(view_count: int, size: int, first_azimuth: float) -> Views:
    view_indices = torch.arange(view_count)
    height, azimuth = (
        0.9 * (view_indices + 0.5) / view_count,
        first_azimuth + view_indices * math.pi * (3 - 5**0.5),
    )
    ring_radius = (1 - height**2).sqrt()
    positions = 4 * torch.stack(
        [ring_radius * azimuth.cos(), ring_radius * azimuth.sin(), height], dim=1
    )
    poses = look_at(positions, torch.zeros(3), torch.tensor([0.0, 0, 1]))
    intrinsics = size * torch.tensor([1.5, 1.5, 0.5, 0.5]).expand(view_count, 4)
    cameras = Cameras(poses, intrinsics, torch.zeros(view_count, 5), (size, size))
    supersampled_cameras = cameras.resize((2 * size, 2 * size))
    rgba = _trace_rays(*camera_rays(supersampled_cameras, torch.arange(view_count * 4 * size**2)))
    pixels = avg_pool2d(
        rgba.reshape(view_count, *supersampled_cameras.size, 4).permute(0, 3, 1, 2), 2
    )
    names = tuple(f"spheres/{view}" for view in range(view_count))
    return Views(cameras, pixels.permute(0, 2, 3, 1).contiguous(), names)


def _trace_rays(origins: Tensor, directions: Tensor) -> Tensor:
    light_direction = normalize(torch.tensor([0.5, -0.4, 0.8]), dim=0)
    nearest_distance = torch.full((len(origins),), math.inf)
    pixels = torch.tensor([1.0, 1, 1, 0]).repeat(len(origins), 1)
    for centre, radius, colour in _SPHERES:
        offset = torch.tensor(centre) - origins
        closest_approach = (offset * directions).sum(1)
        distance = (
            closest_approach - (radius**2 - offset.square().sum(1) + closest_approach**2).sqrt()
        )
        is_hit = distance < nearest_distance
        nearest_distance[is_hit] = distance[is_hit]
        normals = (distance[is_hit, None] * directions[is_hit] - offset[is_hit]) / radius
        stripes = 0.8 + 0.2 * torch.tanh(4 * torch.sin(12 * normals[:, 2]))
        diffuse = stripes * (0.65 + 0.35 * normals @ light_direction)
        specular = (
            0.4
            * (normals * normalize(light_direction - directions[is_hit], dim=1)).sum(1).clamp(min=0)
            ** 30
        )
        pixels[is_hit, :3] = (diffuse[:, None] * torch.tensor(colour) + specular[:, None]).clamp(
            max=1
        )
        pixels[is_hit, 3] = 1
    return pixels
