import sys

import numpy as np
import pytest
import trimesh

from hosc_lightning import Surface, UserError
from hosc_lightning.geometry.reference_sdf import MeshSdf, PointCloudSdf, build_reference_sdf
from hosc_plugins.datasets.stanford import Stanford

SPHERE = trimesh.creation.icosphere(4, 0.3)
POINTS = np.random.default_rng(0).uniform(-0.5, 0.5, (4000, 3)).astype(np.float32)
RADII = np.linalg.norm(POINTS, axis=1)


def build_mesh_sdf(*meshes):
    pytest.importorskip("open3d")
    merged = trimesh.util.concatenate(meshes)
    return MeshSdf(merged.vertices.astype(np.float32), merged.faces)


def make_sphere_mesh(faces):
    return trimesh.Trimesh(SPHERE.vertices, faces, process=False)


@pytest.mark.parametrize("flipped_fraction", [0, 0.05, 0.5, 1])
def test_mesh_sdf_ignores_face_winding(flipped_fraction):
    is_flipped = np.random.default_rng(1).random((len(SPHERE.faces), 1)) < flipped_fraction
    mesh = make_sphere_mesh(np.where(is_flipped, SPHERE.faces[:, ::-1], SPHERE.faces))
    distances = build_mesh_sdf(mesh).compute_distances(POINTS)
    np.testing.assert_allclose(distances, RADII - 0.3, atol=1e-3)


def test_mesh_sdf_deduplicates_two_sided_faces():
    distances = build_mesh_sdf(SPHERE, make_sphere_mesh(SPHERE.faces[:, ::-1])).compute_distances(
        POINTS
    )
    np.testing.assert_allclose(distances, RADII - 0.3, atol=1e-3)


def test_mesh_sdf_signs_are_correct_despite_holes():
    face_mask = np.abs(SPHERE.triangles_center).max(1) < 0.29
    is_unambiguous = np.abs(RADII - 0.3) > 0.03
    is_inside = (
        build_mesh_sdf(make_sphere_mesh(SPHERE.faces[face_mask])).compute_distances(POINTS) < 0
    )
    np.testing.assert_array_equal(is_inside[is_unambiguous], RADII[is_unambiguous] < 0.3)


def test_mesh_sdf_is_positive_in_cavity():
    shell = build_mesh_sdf(SPHERE, make_sphere_mesh(SPHERE.faces[:, ::-1]).apply_scale(0.5))
    np.testing.assert_allclose(
        shell.compute_distances(POINTS), np.abs(RADII - 0.225) - 0.075, atol=1e-3
    )


def test_mesh_sdf_of_overlapping_parts_is_their_union():
    shifts = np.array([[0.1, 0, 0], [-0.1, 0, 0]])
    sdf = build_mesh_sdf(*(SPHERE.copy().apply_translation(shift) for shift in shifts))

    def compute_union_sdf(points):
        return np.linalg.norm(points[:, None] - shifts, axis=2).min(1) - 0.3

    actual, expected = sdf.compute_distances(POINTS), compute_union_sdf(POINTS)
    np.testing.assert_allclose(actual[expected > 0], expected[expected > 0], atol=1e-3)
    assert actual[expected < -0.03].max() <= -0.0099
    assert np.abs(compute_union_sdf(sdf.sample_surface(500, np.random.default_rng(0)))).max() < 1e-3


def test_surface_samples_are_uniform_by_area():
    sdf = build_mesh_sdf(trimesh.creation.box((0.2, 0.4, 0.8)))
    points = sdf.sample_surface(20000, np.random.default_rng(0))
    fractions = np.isclose(np.abs(points), [0.1, 0.2, 0.4], rtol=1e-5).mean(0)
    np.testing.assert_allclose(fractions, np.array([4, 2, 1]) / 7, atol=0.01)


def test_mesh_sdf_rejects_open_surface():
    with pytest.raises(UserError, match="encloses no volume"):
        build_mesh_sdf(make_sphere_mesh(SPHERE.faces[SPHERE.triangles_center[:, 0] > 0.25]))


@pytest.mark.parametrize("normal_scale", [5, -0.1])
def test_point_cloud_sdf_ignores_normal_length_and_global_orientation(normal_scale):
    sdf = PointCloudSdf(SPHERE.vertices.astype(np.float32), normal_scale * SPHERE.vertices)
    np.testing.assert_allclose(sdf.compute_distances(POINTS), RADII - 0.3, atol=0.02, rtol=0)
    radii = np.linalg.norm(sdf.sample_surface(500, np.random.default_rng(0)), axis=1)
    np.testing.assert_allclose(radii, 0.3, atol=1e-3)


def test_missing_open3d_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(UserError, match=r"hosc-lightning\[sdf\]"):
        build_reference_sdf(Surface(SPHERE.vertices, SPHERE.faces))


@pytest.mark.parametrize("name", ["bunny", "dragon"])
def test_mesh_sdf_signs_match_winding_number_on_real_scans(data_directory, name):
    pytest.importorskip("open3d")
    surface = Stanford(name).load(None)
    sdf, points = build_reference_sdf(surface), POINTS[:300] * np.float32([0.9, 0.8, 0.5])
    triangles, windings = surface.get_normalized_vertices()[surface.faces], []
    for point in points:
        a, b, c = (corners := triangles - point).transpose(1, 0, 2)
        la, lb, lc = np.linalg.norm(corners, axis=2).T
        denominator = la * lb * lc + (a * b).sum(1) * lc + (b * c).sum(1) * la + (c * a).sum(1) * lb
        windings.append(np.arctan2((a * np.cross(b, c)).sum(1), denominator).sum() / (2 * np.pi))
    windings = np.abs(windings)
    is_unambiguous = np.abs(windings - 0.5) > 0.1
    assert 20 < (windings > 0.5).sum() < 270
    np.testing.assert_array_equal(
        sdf.compute_distances(points)[is_unambiguous] < 0, windings[is_unambiguous] > 0.5
    )
