import numpy as np
import torch
from PIL import Image

from hosc_lightning.backends.eager import Backend
from hosc_lightning.data.interpolated_points import InterpolatedPointSampler
from hosc_lightning.data.interpolation import interpolate_cubic
from hosc_lightning.data.sampler import StepContext


def test_interpolation_matches_pillow_bicubic():
    pixels = torch.rand(9, 11)
    expected = np.array(Image.fromarray(pixels.numpy()).resize((33, 27), Image.BICUBIC))
    positions = (torch.cartesian_prod(torch.arange(27.0), torch.arange(33.0)) - 1) / 3
    values = interpolate_cubic(lambda indices: pixels.view(-1, 1)[indices], (9, 11), positions)
    np.testing.assert_allclose(values.view(27, 33)[4:-4, 4:-4], expected[4:-4, 4:-4], atol=1e-5)


def test_masked_points_have_requested_density():
    mask = np.zeros((20, 30), bool)
    mask[5:10, 6:18] = True
    sampler = InterpolatedPointSampler(mask.shape, 8000, 0, in_holes=0.5, mask=mask.flatten())
    context = StepContext(Backend(), torch.tensor([5]), torch.tensor([0]), torch.zeros(1))
    rows, columns = sampler.sample_positions(context).round().long().T
    assert len(rows) == 8000 * 0.5 * mask.mean()
    assert mask[rows, columns].all()
    assert len((rows * 30 + columns).unique()) > 0.9 * mask.sum()


def test_single_masked_sample_gets_a_point_unless_batch_size_is_one():
    mask = np.arange(10**6) == 77
    samplers = (InterpolatedPointSampler([10**6], size, 0, 0.5, mask) for size in (1, 2, 8192))
    assert [sampler.count for sampler in samplers] == [0, 1, 1]
