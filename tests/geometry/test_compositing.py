import math

import pytest
import torch

from hosc_lightning.geometry.compositing import composite_samples


@pytest.mark.parametrize("density", [0.0, 0.3, 5.0])
def test_compositing_uniform_slab_matches_beer_lambert_law(density):
    """The slab spans distances 2 to 3. Its depth is the mean of a truncated exponential."""
    distances = 2 + (torch.arange(2000, dtype=torch.float64)[None] + 0.5) / 2000
    colour, background = torch.tensor([0.9, 0.2, 0.4]), torch.tensor([0.0, 1, 0.5])
    optical_depths = torch.full_like(distances, density / 2000)
    rendering = composite_samples(optical_depths, colour.expand(1, 2000, 3), distances, background)
    opacity = 1 - math.exp(-density)
    assert rendering.opacity.item() == pytest.approx(opacity)
    torch.testing.assert_close(
        rendering.rgb[0].float(), opacity * colour + (1 - opacity) * background
    )
    expected_depth = 2 + 1 / density - 1 / math.expm1(density) if density else 0
    assert rendering.depth.item() == pytest.approx(expected_depth, abs=1e-5)


def test_opaque_sample_occludes_later_samples():
    rendering = composite_samples(
        torch.tensor([[0, 1e9, 1e9]]), torch.eye(3)[None], torch.ones(1, 3), torch.ones(3)
    )
    assert rendering.rgb.tolist() == [[0, 1, 0]]
