"""Shaded images of a signed distance function on [-0.5, 0.5]^3, by sphere tracing."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hosc_lightning.geometry.meshing import DistanceFunction
from hosc_lightning.geometry.sampling import intersect_ray_aabb

_MAX_STEP_COUNT = 256
_RAY_CHUNK_SIZE = 2**18
_ALBEDO = (0.85, 0.78, 0.68)


def trace_rays(
    sdf: DistanceFunction, origins: Tensor, directions: Tensor, tolerance: float
) -> Tensor:
    """Return the distance (N,) along each ray (N, 3) to the surface, or infinity for a miss.

    A ray hits where ``sdf`` falls below ``tolerance``.
    """
    distances, far = intersect_ray_aabb(origins, directions, torch.tensor([[-0.5] * 3, [0.5] * 3]))
    hit_distances, active = torch.full_like(distances, math.inf), (distances < far).nonzero()[:, 0]
    for _ in range(_MAX_STEP_COUNT):
        if len(active) == 0:
            break
        sdf_values = sdf(origins[active] + distances[active, None] * directions[active])
        # The step is shortened because a fitted field overestimates some distances.
        distances[active] += (0.8 * sdf_values).clamp(max=0.05)
        hit_distances[active[sdf_values < tolerance]] = distances[active[sdf_values < tolerance]]
        active = active[(sdf_values >= tolerance) & (distances[active] < far[active])]
    return hit_distances


def render_shaded_image(
    sdf: DistanceFunction, size: tuple[int, int], azimuth: float, elevation: float
) -> Tensor:
    """Return an orthographic view (rows, columns, 3) in [0, 1] over white, with +y up.

    ``size`` is (rows, columns). ``azimuth`` and ``elevation`` are in degrees.
    """
    yaw, pitch = math.radians(azimuth), math.radians(elevation)
    right = torch.tensor([math.cos(yaw), 0, -math.sin(yaw)])
    horizontal = torch.tensor([math.sin(yaw), 0, math.cos(yaw)])
    back = math.cos(pitch) * horizontal + torch.tensor([0, math.sin(pitch), 0])
    up, pixel_size = torch.linalg.cross(back, right), 1.25 / min(size)
    light_direction = normalize(back + 0.7 * up - 0.5 * right, dim=0)
    image = torch.ones(size[0] * size[1], 3)
    for pixels in torch.arange(len(image)).split(_RAY_CHUNK_SIZE):
        row, column = pixels // size[1] - (size[0] - 1) / 2, pixels % size[1] - (size[1] - 1) / 2
        origins = back + pixel_size * (column[:, None] * right - row[:, None] * up)
        hit_distances = trace_rays(sdf, origins, -back.expand_as(origins), pixel_size / 4)
        if (is_hit := hit_distances.isfinite()).any():
            points = origins[is_hit] - hit_distances[is_hit, None] * back
            values = sdf(points)
            differences = [sdf(points + step) - values for step in 5e-4 * torch.eye(3)]
            normals = normalize(torch.stack(differences, dim=1), dim=1)
            diffuse = (normals @ light_direction).clamp(min=0)
            intensity = 0.15 + 0.6 * diffuse + 0.25 * (normals @ back).abs()
            image[pixels[is_hit]] = intensity[:, None] * torch.tensor(_ALBEDO)
    return image.reshape(*size, 3)
