"""Narrow-band meshing of a signed distance function on the normalised cube [-0.5, 0.5]^3."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from skimage.measure import marching_cubes
from torch import Tensor
from torch.nn.functional import interpolate

from hosc_lightning.contracts.errors import UserError

DistanceFunction = Callable[[Tensor], Tensor]

_MAX_RESOLUTION = 2048
_MAX_INITIAL_RESOLUTION = 64
_CELLS_PER_SLAB = 32
# In cells. Interpolating an exact SDF from a grid twice as coarse has an error below 1.8 cells.
_BAND_HALF_WIDTH = 2.25


def check_resolution(resolution: int) -> None:
    if not 8 <= resolution <= _MAX_RESOLUTION:
        raise UserError(f"resolution must be from 8 to {_MAX_RESOLUTION}, got {resolution}")


def evaluate_sdf_slabs(sdf: DistanceFunction, resolution: int) -> Iterator[Tensor]:
    """Yield ``sdf`` on a regular grid, in slabs (planes, resolution, resolution) along x.

    Consecutive slabs share a plane. Values are exact at every corner of a cell that the surface
    crosses. Elsewhere they may be interpolated from coarser grids, and have the correct sign.

    Args:
        sdf: Maps float32 points (N, 3) to signed distances (N,), on the CPU.
        resolution: Grid points along each axis.
    """
    cell_count, previous_plane = resolution - 1, None
    max_stride = 2 ** max(0, math.ceil(math.log2(resolution / _MAX_INITIAL_RESOLUTION)))
    coarse_size = math.ceil(cell_count / max_stride) + 1
    for start in range(0, cell_count, _CELLS_PER_SLAB):
        plane_count = min(_CELLS_PER_SLAB, cell_count - start) + 1
        values = torch.zeros(
            math.ceil((plane_count - 1) / max_stride) + 1, coarse_size, coarse_size
        )
        is_exact, stride = torch.zeros_like(values, dtype=torch.bool), max_stride
        while True:
            _evaluate_narrow_band(sdf, values, is_exact, start, stride, cell_count)
            if (stride := stride // 2) == 0:
                break
            values, is_exact = _upsample_grid(values, is_exact)
        slab = values[:plane_count, :resolution, :resolution]
        if previous_plane is not None:
            # The shared plane must be equal in both slabs, or the mesh would have cracks.
            slab[0] = previous_plane[0].where(previous_plane[1], slab[0])
        previous_plane = slab[-1], is_exact[plane_count - 1, :resolution, :resolution]
        yield slab


def _upsample_grid(values: Tensor, is_exact: Tensor) -> tuple[Tensor, Tensor]:
    """Halve the grid's spacing. The new points are interpolated, and marked as inexact."""
    size = [2 * length - 1 for length in values.shape]
    fine_values = interpolate(values[None, None], size, mode="trilinear", align_corners=True)[0, 0]
    fine_is_exact = torch.zeros(size, dtype=torch.bool)
    fine_is_exact[::2, ::2, ::2] = is_exact
    return fine_values, fine_is_exact


def _evaluate_narrow_band(
    sdf: DistanceFunction,
    values: Tensor,
    is_exact: Tensor,
    start: int,
    stride: int,
    cell_count: int,
) -> None:
    """Evaluate ``sdf`` in the narrow band, then flood-fill along sign changes outside it.

    ``values`` and ``is_exact`` are updated in place. Their first plane is plane ``start`` of the
    full grid, and their points are ``stride`` of its ``cell_count`` cells apart.
    """
    flat_values, flat_is_exact = values.view(-1), is_exact.view(-1)
    _, row_count, column_count = values.shape
    neighbour_offsets = [
        i * row_count * column_count + j * column_count + k
        for i, j, k in itertools.product((-1, 0, 1), repeat=3)
    ]
    is_in_band = flat_values.abs() < _BAND_HALF_WIDTH * stride / cell_count
    frontier = (flat_is_exact | is_in_band).nonzero()[:, 0]
    while len(frontier):
        if len(pending := frontier[~flat_is_exact[frontier]]):
            positions = torch.stack(torch.unravel_index(pending, values.shape), dim=1) * stride
            positions[:, 0] += start
            flat_values[pending] = sdf(positions / cell_count - 0.5).float()
            flat_is_exact[pending] = True
        is_inside, next_frontier = flat_values[frontier] < 0, []
        for offset in neighbour_offsets:
            neighbours = (frontier + offset).clamp(0, len(flat_values) - 1)
            changes_sign = (flat_values[neighbours] < 0) != is_inside
            next_frontier.append(neighbours[changes_sign & ~flat_is_exact[neighbours]])
        frontier = torch.cat(next_frontier).unique()


def is_poor_fit(
    target_sdf: DistanceFunction, predicted_sdf: DistanceFunction, resolution: int
) -> bool:
    """Return whether ``predicted_sdf`` is so inaccurate that a mesh at ``resolution`` is noise.

    Such a mesh could fill the cube, and take a hundred times as long to extract and to evaluate.
    """
    points = torch.quasirandom.SobolEngine(3).draw(2**15) - 0.5
    prediction, target = predicted_sdf(points), target_sdf(points)
    band_fraction, target_band_fraction = (
        (distances.abs() < _BAND_HALF_WIDTH / resolution).float().mean()
        for distances in (prediction, target)
    )
    sign_error_rate = ((prediction < 0) != (target < 0)).float().mean()
    return bool(
        sign_error_rate > 0.02
        or band_fraction > 4 * max(float(target_band_fraction), 5 / resolution)
    )


def extract_mesh(slabs: Iterable[Tensor], resolution: int) -> tuple[np.ndarray, np.ndarray]:
    """Run marching cubes on the zero level set of ``slabs``, from ``evaluate_sdf_slabs``.

    Returns:
        Vertices (V, 3) in the normalised cube, and outward-facing triangles (F, 3).
    """
    vertices, faces, start, vertex_count = [np.empty((0, 3))], [np.empty((0, 3), np.int32)], 0, 0
    # A value of nearly zero would produce coincident vertices.
    min_magnitude = 1e-3 / resolution
    for slab in slabs:
        if slab.min() < 0 <= slab.max():
            clamped = torch.where(
                slab < 0, slab.clamp(max=-min_magnitude), slab.clamp(min=min_magnitude)
            )
            points, triangles, *_ = marching_cubes(clamped.numpy(), 0.0)
            vertices.append(points + np.array([start, 0, 0]))
            faces.append(triangles + vertex_count)
            vertex_count += len(points)
        start += len(slab) - 1
    points, triangles = _weld_seam_vertices(np.concatenate(vertices), np.concatenate(faces))
    return points / (resolution - 1) - 0.5, triangles


def _weld_seam_vertices(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge the duplicate vertices on each plane that two slabs share."""
    seam_indices = np.flatnonzero(vertices[:, 0] % _CELLS_PER_SLAB == 0)
    _, first_indices, inverse = np.unique(
        vertices[seam_indices], axis=0, return_index=True, return_inverse=True
    )
    merged_indices = np.arange(len(vertices))
    merged_indices[seam_indices] = seam_indices[first_indices][inverse.ravel()]
    is_unique = merged_indices == np.arange(len(vertices))
    return vertices[is_unique], (is_unique.cumsum() - 1)[merged_indices][faces]
