"""Previews of a shape and its reconstruction, shaded from two viewpoints.

Surface points are rasterised with a depth buffer. This handles meshes and point clouds alike, and
its cost depends on the image's size rather than on the face count.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from hosc_lightning.contracts.surface import Surface
from hosc_lightning.evaluation.previews.images import (
    apply_log_colormap,
    make_image_preview,
    to_uint8,
)
from hosc_lightning.geometry.reference_sdf import (
    ReferenceSdf,
    compute_face_normals,
    sample_triangles,
)
from hosc_lightning.io.previews import Preview

_IMAGE_SIDE_RANGE = (96, 384)
_POINTS_PER_PIXEL = 4
_AZIMUTHS = {"From the front": 20, "From behind": 200}
_ELEVATION, _FIELD_OF_VIEW = 15, 1.2
_DISTANCE_RANGE = (1e-4, 0.03)
_ALBEDO, _LIGHT_DIRECTION = np.array([0.85, 0.78, 0.68]), np.array([-0.38, 0.53, 0.76])


def preview_shape(
    surface: Surface,
    reference_sdf: ReferenceSdf,
    vertices: np.ndarray,
    faces: np.ndarray,
    resolution: int,
) -> list[Preview]:
    """Return a front and a back view of ``surface``, the extracted mesh and its error.

    Args:
        surface: The target.
        reference_sdf: Its SDF, in the normalised cube.
        vertices: (V, 3), of the extracted mesh, in the shape's units.
        faces: (F, 3), of the extracted mesh.
        resolution: That of the meshing grid. A higher one gives larger images.
    """
    side = int(np.clip(2 * resolution, *_IMAGE_SIDE_RANGE))
    point_count = _POINTS_PER_PIXEL * side**2
    normalized = ((vertices - surface.centre) / surface.side).astype("f")
    prediction = _sample_oriented_points(normalized, faces, point_count)
    if surface.faces is None and surface.normals is not None:
        stride = math.ceil(len(surface.vertices) / point_count)
        target = surface.get_normalized_vertices()[::stride], surface.normals[::stride]
    else:
        target = _sample_oriented_points(
            surface.get_normalized_vertices(), np.asarray(surface.faces), point_count
        )
    previews = []
    for title, azimuth in _AZIMUTHS.items():
        axes, panels = _make_camera_axes(azimuth), []
        for points, normals in (target, prediction):
            index_map = _rasterize_points(points @ axes.T, side)
            visible = index_map[is_covered := index_map >= 0]
            panels.append(
                _scatter_over_white(is_covered, _shade_normals(normals[visible] @ axes.T))
            )
        distances = (
            np.abs(reference_sdf.compute_distances(points[visible]))
            if len(visible)
            else np.zeros(0)
        )
        error_colours = apply_log_colormap(distances, _DISTANCE_RANGE)
        panels.append(_scatter_over_white(is_covered, error_colours))
        caption = "The error is the distance to the reference, whose longest side is 0.9."
        previews.append(make_image_preview(title, panels, caption, _DISTANCE_RANGE))
    return previews


def _sample_oriented_points(
    vertices: np.ndarray, faces: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return surface points (count, 3) and their normals; none for an empty mesh."""
    if len(faces) == 0:
        return np.zeros((0, 3), "f"), np.zeros((0, 3), "f")
    normals, areas = compute_face_normals(vertices, faces)
    rng = np.random.default_rng(0)
    points, face_indices = sample_triangles(vertices, faces, areas.cumsum(), count, rng)
    return points, normals[face_indices]


def _make_camera_axes(azimuth: float) -> np.ndarray:
    """Return the camera's right, up and back axes as rows (3, 3). ``azimuth`` is in degrees."""
    yaw, pitch = math.radians(azimuth), math.radians(_ELEVATION)
    right = np.array([math.cos(yaw), 0, -math.sin(yaw)])
    back = math.cos(pitch) * np.array([math.sin(yaw), math.tan(pitch), math.cos(yaw)])
    return np.stack([right, np.cross(back, right), back]).astype("f")


def _rasterize_points(points: np.ndarray, side: int) -> np.ndarray:
    """Return the index (side, side) of the frontmost of ``points`` in each pixel, or -1."""
    x, y, z = torch.from_numpy(points).T
    column, row = (
        ((0.5 + coordinate / _FIELD_OF_VIEW) * side).floor().long() for coordinate in (x, -y)
    )
    (in_view,) = ((row >= 0) & (row < side) & (column >= 0) & (column < side)).nonzero().T
    pixels, z = (row * side + column)[in_view], z[in_view]
    depth_buffer = torch.full((side**2,), -2.0).scatter_reduce(0, pixels, z, "amax")
    is_frontmost = z == depth_buffer[pixels]
    index_map = torch.full((side**2,), -1)
    index_map = index_map.scatter_reduce(0, pixels[is_frontmost], in_view[is_frontmost], "amax")
    radius = min(side // 8, math.ceil(1.5 * side / math.sqrt(max(1, len(points)))))
    index_map = _fill_depth_holes(index_map, depth_buffer.view(1, side, side), radius)
    return index_map.view(side, side).numpy()


def _fill_depth_holes(index_map: Tensor, depth_buffer: Tensor, radius: int) -> Tensor:
    """Where a hole between points exposes the far side, use the frontmost point in ``radius``."""
    dilated, source_pixels = max_pool2d(
        depth_buffer, 2 * radius + 1, 1, radius, return_indices=True
    )
    closed = -max_pool2d(-dilated, 2 * radius + 1, 1, radius)
    is_hole = (closed - depth_buffer > 4 * radius / depth_buffer.shape[1]).flatten()
    return torch.where(is_hole, index_map[source_pixels.flatten()], index_map)


def _shade_normals(normals: np.ndarray) -> np.ndarray:
    """Return uint8 RGB (N, 3). Faces may have either winding, so normals are flipped to +z."""
    lengths = np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    front_normals = normals / np.copysign(lengths, normals[:, 2:])
    intensity = 0.15 + 0.6 * (front_normals @ _LIGHT_DIRECTION).clip(0) + 0.25 * front_normals[:, 2]
    return to_uint8(intensity[:, None] * _ALBEDO)


def _scatter_over_white(is_covered: np.ndarray, colours: np.ndarray) -> np.ndarray:
    image = np.full((*is_covered.shape, 3), 255, np.uint8)
    image[is_covered] = colours
    return image
