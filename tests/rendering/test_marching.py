import pytest
import torch

from hosc_lightning import Cameras, RadianceField, camera_rays, look_at
from hosc_lightning.geometry.compositing import compute_render_weights
from hosc_lightning.geometry.occupancy import compute_cell_points
from hosc_lightning.rendering.marching import count_max_steps, march_rays, render_view
from hosc_lightning.rendering.static_marching import (
    allocate_queries,
    march_rays_static,
)
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.encodings.identity import Identity

POSE = look_at(torch.tensor([[0.0, -3, 0]]), torch.zeros(3), torch.tensor([0.0, 0, 1]))
CAMERA = Cameras(POSE, torch.tensor([[30.0, 30, 10, 10]]), torch.zeros(1, 5), (20, 20))


class SphereField(RadianceField):
    """A red sphere of radius 0.7 and density ``sigma``, which counts its density queries."""

    def __init__(self, sigma, unbounded=False):
        super().__init__(Hosc(), Identity(), 2, 0, 2, 2, 0, resolution=32, unbounded=unbounded)
        self.sigma, self.query_count = sigma, 0
        self.growth.fill_(0.001)

    def query_density(self, points):
        self.query_count += len(points)
        return self.sigma * (points.norm(dim=1) < 0.7)

    def query_density_and_rgb(self, points, directions):
        return self.query_density(points), torch.tensor([1.0, 0, 0]).expand(len(points), 3)


def compute_chords():
    """Return each camera ray's entry distance into the sphere, and its chord length."""
    origins, directions = camera_rays(CAMERA, torch.arange(400))
    closest = -(origins * directions).sum(1)
    half_lengths = (0.49 - origins.square().sum(1) + closest**2).clamp(min=0).sqrt()
    return closest - half_lengths, 2 * half_lengths


@pytest.mark.parametrize("unbounded", [False, True])
def test_translucent_sphere_matches_analytic_transmittance(unbounded):
    view = render_view(SphereField(1.5, unbounded), CAMERA, 0).reshape(400, 5)
    transmittance = torch.exp(-1.5 * compute_chords()[1])
    expected = torch.stack(
        [torch.ones(400), transmittance, transmittance, 1 - transmittance], dim=1
    )
    torch.testing.assert_close(view[:, :4], expected, atol=5e-3, rtol=0)


def test_marching_gives_depth_skips_empty_cells_and_stops_when_opaque():
    dense, sparse, translucent = SphereField(1e4), SphereField(1e4), SphereField(0.1)
    for field in (sparse, translucent):
        field.occupancy.copy_(compute_cell_points(torch.arange(32**3), 32).norm(dim=1) < 0.76)
    dense_view, sparse_view, _ = (
        render_view(field, CAMERA, 0) for field in (dense, sparse, translucent)
    )
    entry, chord_length = compute_chords()
    torch.testing.assert_close(sparse_view, dense_view)
    torch.testing.assert_close(
        sparse_view.reshape(400, 5)[:, 4], entry * (chord_length > 0), atol=5e-3, rtol=0
    )
    assert sparse.query_count < dense.query_count / 5
    assert sparse.query_count < translucent.query_count / 3


def test_rays_that_miss_the_bounds_render_the_background():
    field = RadianceField(Hosc(), Identity(), 4, 0, 2, 4, 0, resolution=4)
    field.bounds -= 10
    assert (render_view(field, CAMERA, 0) == torch.tensor([1, 1, 1, 0, 0])).all()


def run_static_marching(field, origins, directions, offsets):
    step_count = count_max_steps(field, origins)
    return march_rays_static(field, origins, directions, offsets, 8, torch.tensor(1.0), step_count)


@pytest.mark.parametrize("unbounded", [False, True])
def test_static_marching_matches_reference_within_budget(unbounded):
    field, offsets = SphereField(3.0, unbounded), torch.rand(400, 2)
    field.growth.fill_(0.02)
    field.occupancy.copy_(
        field.from_unit(compute_cell_points(torch.arange(32**3), 32)).norm(dim=1) < 0.9
    )
    rays = camera_rays(CAMERA, torch.arange(400))
    actual_distances, actual = run_static_marching(field, *rays, offsets)
    expected_distances, expected = march_rays(field, *rays, offsets, 8)
    assert (expected > 0).any(1).sum() > 100
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(actual_distances[expected > 0], expected_distances[expected > 0])


def test_static_marching_over_budget_keeps_mean_opacity():
    field, rays = SphereField(1.5), camera_rays(CAMERA, torch.arange(400))
    _, lengths = run_static_marching(field, *rays, torch.rand(400, 2))
    opacity = compute_render_weights(1.5 * lengths).sum(1)
    expected = 1 - torch.exp(-1.5 * compute_chords()[1])
    assert field.query_count < 400 * count_max_steps(field, rays[0]) / 5
    assert opacity.mean().item() == pytest.approx(expected.mean().item(), abs=2e-3)
    torch.testing.assert_close(opacity, expected, atol=0.12, rtol=0)


@pytest.mark.parametrize("capacity", [41, 200, 5000])
def test_allocated_queries_are_distinct_and_weights_sum_to_step_counts(capacity):
    step_counts = torch.randint(100, (40,)) * (torch.arange(40) % 3 > 0)
    rays, steps, weights = allocate_queries(step_counts, capacity, torch.rand(40))
    is_used = weights > 0
    assert (steps[is_used] < step_counts[rays[is_used]]).all()
    assert len((rays * 100 + steps)[is_used].unique()) == is_used.sum()
    torch.testing.assert_close(torch.zeros(40).index_add(0, rays, weights), step_counts.float())
