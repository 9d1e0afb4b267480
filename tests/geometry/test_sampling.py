import torch
from hypothesis import given
from hypothesis import strategies as st

from hosc_lightning.geometry.compositing import compute_render_weights
from hosc_lightning.geometry.sampling import intersect_ray_aabb, resample_by_weight


def test_intersect_ray_aabb_handles_hit_miss_and_interior_origin():
    origins = torch.tensor([[0.0, 0, 5], [3, 0, 5], [0, 0, 0]])
    box = torch.tensor([[-1.0, -1, -2], [1, 1, 2]])
    near, far = intersect_ray_aabb(origins, torch.tensor([[0.0, 0, -1]]).expand(3, 3), box)
    assert (near[0], far[0], near[2], far[2]) == (3, 7, -2, 2)
    assert far[1] < near[1]


@given(st.lists(st.floats(1e-6, 2), min_size=1, max_size=20), st.integers(1, 12))
def test_resampling_preserves_opacity_and_mean_weights(optical_depths, max_samples):
    optical_depths = torch.tensor(optical_depths, dtype=torch.float64).expand(500, -1)
    offsets = (torch.arange(500).double() + 0.5) / 500
    columns, resampled = resample_by_weight(optical_depths, max_samples, offsets)
    expected, actual = compute_render_weights(optical_depths), compute_render_weights(resampled)
    torch.testing.assert_close(actual.sum(1), expected.sum(1), atol=2e-4, rtol=0)
    mean_weights = torch.zeros_like(expected).scatter_add(1, columns, actual).mean(0)
    torch.testing.assert_close(mean_weights, expected[0], atol=3e-3, rtol=0)
    assert (resampled[:, 0] > 0).all()
