import itertools

import numpy as np
import pytest
import torch
from scipy.interpolate import RegularGridInterpolator

from hosc_lightning import UserError
from hosc_plugins.encodings.hashgrid import HashGrid


def build_hashgrid(shape, **arguments):
    grid = HashGrid(**arguments)
    grid.build(shape)
    grid.table.data.normal_()
    return grid


@pytest.mark.parametrize("shape", [(9,), (5, 7), (3, 6, 4), (3, 2, 5, 4)])
def test_dense_level_matches_multilinear_interpolation(shape):
    grid = build_hashgrid(shape, levels=1, features=2, max_share=2)
    coords = torch.cat([torch.rand(50, len(shape)) * 2 - 1, torch.ones(1, len(shape))])
    axes = [np.linspace(-1, 1, length) for length in shape]
    expected = RegularGridInterpolator(axes, grid.table.detach().T.reshape(*shape, 2).numpy())
    np.testing.assert_allclose(grid(coords).detach(), expected(coords.numpy()), atol=1e-5)


def test_hashed_level_uses_instant_ngp_hash():
    grid = build_hashgrid((65, 65, 65), levels=1, features=1, max_parameters=1024)
    for corner in itertools.product((0, 17, 64), repeat=3):
        row = (corner[0] * 805459861 ^ corner[1] * 2654435761 ^ corner[2]) % 1024
        assert grid(torch.tensor([corner]) / 32 - 1).item() == grid.table[0, row].item()


def test_hashgrid_enforces_parameter_and_axis_limits():
    assert 0.8e5 < build_hashgrid((100, 100, 100), max_share=0.1).table.numel() <= 1e5
    assert build_hashgrid((4000, 4000), max_parameters=2**16).table.numel() <= 2**16
    with pytest.raises(UserError, match="1 to 4 axes"):
        build_hashgrid((2,) * 5)


def test_hashgrid_coordinate_gradient_passes_gradcheck():
    coords = (torch.rand(5, 3, dtype=torch.float64) * 1.8 - 0.9).requires_grad_()
    assert torch.autograd.gradcheck(
        build_hashgrid((40, 40, 40), levels=3, max_share=0.1).double(), coords
    )


def test_hashgrid_resolves_adjacent_samples_on_long_axis():
    grid = build_hashgrid((2**25,), levels=1, features=1, max_parameters=2**12)
    coords = 1 - torch.arange(50, dtype=torch.float64)[:, None] * 2 / (2**25 - 1)
    assert len(grid(coords).unique()) == 50
