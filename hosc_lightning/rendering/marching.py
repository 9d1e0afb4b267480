"""Finding the samples that contribute along rays, and rendering whole views from them."""

import math

import torch
from torch import Tensor

from hosc_lightning.contracts.scene import Cameras
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.geometry.cameras import camera_rays
from hosc_lightning.geometry.sampling import (
    compact_rows,
    intersect_ray_aabb,
    resample_by_weight,
    sample_exponential_distances,
)

EARLY_STOP_OPTICAL_DEPTH = 6.0  # It transmits a quarter of a percent of the light.
_UNBOUNDED_EXTENT = 16  # As a multiple of the scene's box.
_CPU_RAY_CHUNK_SIZE = 4096
_GPU_RAY_CHUNK_SIZE = 2**15
_MAX_STEPS_PER_CHUNK = 2**25  # About 2 GB. A ray's step count grows with the focal length.
_SAMPLES_PER_RENDERED_RAY = 48


def get_marching_box(field: RadianceField) -> Tensor:
    """Return the corners (2, 3) of the box outside which rays are not sampled."""
    centre = field.bounds.mean(0)
    return centre + (field.bounds - centre) * (_UNBOUNDED_EXTENT if field.unbounded else 1)


def count_max_steps(field: RadianceField, origins: Tensor, min_stride: float = 1.0) -> int:
    """Return an upper bound on the marching steps of any ray from ``origins`` (V, 3)."""
    low, high = get_marching_box(field)
    nearest = (origins - origins.clamp(low, high)).norm(dim=1).maximum(field.near)
    farthest = (origins - low).abs().maximum((origins - high).abs()).norm(dim=1)
    log_ratio = float((farthest / nearest).max().log())
    return max(1, math.ceil(log_ratio / (min_stride * float(field.growth))))


def find_occupied_steps(
    field: RadianceField,
    origins: Tensor,
    directions: Tensor,
    offsets: Tensor,
    growth: Tensor | float,
    step_count: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the distances (N, S) of each ray's steps, and whether each is in an occupied cell.

    ``S`` is ``step_count``, or by default what the longest ray needs.
    """
    near, far = intersect_ray_aabb(origins, directions, get_marching_box(field))
    steps = sample_exponential_distances(near.maximum(field.near), far, growth, offsets, step_count)
    points = torch.addcmul(origins[:, None], steps[..., None], directions[:, None])
    return steps, field.is_occupied(points) & (steps < far[:, None])


def select_samples(
    distances: Tensor, densities: Tensor, optical_depths: Tensor, max_samples: int, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the distances and lengths (N, max_samples) that represent the steps (N, S)."""
    columns, merged_depths = resample_by_weight(optical_depths, max_samples, offsets)
    densities = densities.gather(1, columns)
    return distances.gather(1, columns), (merged_depths / densities).where(densities != 0, 0)


@torch.no_grad()
def march_rays(
    field: RadianceField,
    origins: Tensor,
    directions: Tensor,
    offsets: Tensor,
    max_samples: int,
    stride: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Return the distances and lengths (N, max_samples) of the samples that represent each ray.

    Steps in empty cells are skipped. The density of the others is evaluated in segments, until
    the ray is opaque, and they are then resampled by their weights.

    Args:
        field: The scene.
        origins: (N, 3).
        directions: (N, 3), of unit length.
        offsets: (N, 2) in [0, 1), which jitter the steps and the resampling.
        max_samples: The maximum number of samples on a ray. Padding has length 0.
        stride: Multiplies the length of every step.
    """
    growth = stride * float(field.growth)
    distances = compact_rows(
        *find_occupied_steps(field, origins, directions, offsets[:, 0], growth)
    )
    densities, ray_depths = torch.zeros_like(distances), origins.new_zeros(len(origins))
    start = 0
    while start < distances.shape[1]:
        segment = slice(start, start := start + max(8, start // 3))
        is_pending = (distances[:, segment] > 0) & (ray_depths < EARLY_STOP_OPTICAL_DEPTH)[:, None]
        rays, columns = is_pending.nonzero(as_tuple=True)
        if len(rays) == 0:
            break
        displacements = distances[:, segment][rays, columns, None] * directions[rays]
        densities[:, segment][rays, columns] = field.query_density(origins[rays] + displacements)
        ray_depths += growth * (densities[:, segment] * distances[:, segment]).sum(1)
    densities, distances = densities[:, :start], distances[:, :start]
    optical_depths = growth * densities * distances
    return select_samples(distances, densities, optical_depths, max_samples, offsets[:, 1])


@torch.no_grad()
def render_view(field: RadianceField, cameras: Cameras, view: int) -> Tensor:
    """Return (rows, columns, 5) on the CPU: colour, opacity, and distance along the ray."""
    device = field.bounds.device
    cameras, pixel_count = cameras.to(device), cameras.size[0] * cameras.size[1]
    chunk_size = _CPU_RAY_CHUNK_SIZE if device.type == "cpu" else _GPU_RAY_CHUNK_SIZE
    step_count = count_max_steps(field, cameras.poses[view, None, :, 3])
    chunk_size = max(1, min(chunk_size, _MAX_STEPS_PER_CHUNK // step_count))
    image = torch.empty(pixel_count, 5)
    for start in range(0, pixel_count, chunk_size):
        pixels = torch.arange(start, min(start + chunk_size, pixel_count), device=device)
        rays = camera_rays(cameras, view * pixel_count + pixels)
        origins, directions = (column.to(field.bounds.dtype) for column in rays)
        offsets = origins.new_full((len(pixels), 2), 0.5)
        samples = march_rays(field, origins, directions, offsets, _SAMPLES_PER_RENDERED_RAY)
        rendering = field.render(origins, directions, *samples)
        columns = [rendering.rgb.clamp(0, 1), rendering.opacity[:, None], rendering.depth[:, None]]
        image[start : start + chunk_size] = torch.cat(columns, dim=1)
    return image.reshape(*cameras.size, 5)
