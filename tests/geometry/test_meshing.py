import math

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from hosc_lightning.geometry.meshing import evaluate_sdf_slabs, extract_mesh
from hosc_lightning.rendering.sphere_tracing import render_shaded_image, trace_rays


def compute_sphere_sdf(points, radius=0.3):
    return points.norm(dim=1) - radius


def compute_thin_features_sdf(points):
    """Return the distance to a torus, a thin plate and a very small sphere."""
    torus = torch.hypot(points[:, :2].norm(dim=1) - 0.3, points[:, 2]) - 0.05
    plate = (points - torch.tensor([0, 0, 0.21])).abs() - torch.tensor([0.3, 0.3, 0.005])
    return torus.minimum(plate.amax(1)).minimum(compute_sphere_sdf(points + 0.41, 0.009))


def compute_steep_sdf(points):
    """Return a function with a sphere's zero level set that greatly overestimates distances."""
    return 40 * compute_sphere_sdf(points) * (1.2 + (30 * points[:, 0]).sin())


@pytest.mark.parametrize("resolution", [33, 150])
@pytest.mark.parametrize("sdf", [compute_thin_features_sdf, compute_steep_sdf])
def test_narrow_band_mesh_matches_dense_marching_cubes(sdf, resolution):
    axis = torch.arange(resolution) / (resolution - 1) - 0.5
    dense = sdf(torch.cartesian_prod(axis, axis, axis)).reshape([resolution] * 3)
    expected_vertices, expected_faces, *_ = marching_cubes(dense.numpy(), 0)
    vertices, faces = extract_mesh(evaluate_sdf_slabs(sdf, resolution), resolution)
    assert (len(vertices), len(faces)) == (len(expected_vertices), len(expected_faces))
    assert KDTree(expected_vertices).query((vertices + 0.5) * (resolution - 1))[0].max() < 0.1


def test_sphere_mesh_is_watertight_outward_facing_and_sparsely_evaluated():
    query_counts = []
    vertices, faces = extract_mesh(
        evaluate_sdf_slabs(lambda p: query_counts.append(len(p)) or compute_sphere_sdf(p), 256), 256
    )
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(4 / 3 * math.pi * 0.3**3, rel=1e-3)
    assert sum(query_counts) < 0.05 * 256**3


def test_sdf_without_zero_crossing_gives_empty_mesh():
    vertices, faces = extract_mesh(evaluate_sdf_slabs(lambda p: compute_sphere_sdf(p, -1), 16), 16)
    assert (len(vertices), len(faces)) == (0, 0)


def test_sphere_tracing_matches_analytic_distances_and_silhouette():
    origins = torch.tensor([[0, 0, 1], [0.18, 0, 1], [0.31, 0, 1]])
    hit_distances = trace_rays(compute_sphere_sdf, origins, torch.tensor([[0.0, 0, -1]] * 3), 1e-4)
    np.testing.assert_allclose(hit_distances, [0.7, 0.76, math.inf], atol=2e-4)
    covered_count = (render_shaded_image(compute_sphere_sdf, (100, 200), 30, 15) < 1).any(2).sum()
    assert covered_count == pytest.approx(math.pi * (0.3 / 1.25 * 100) ** 2, rel=0.04)
