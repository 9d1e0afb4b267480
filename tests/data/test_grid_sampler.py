import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hosc_lightning import Audio, CoordinateField
from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.signals import Image
from hosc_lightning.data.device_rows import decode_stored_rows, view_stored_rows
from hosc_lightning.data.epoch_indices import EpochIndexSampler
from hosc_lightning.data.grid_sampler import GridSampler
from hosc_lightning.data.interpolated_points import InterpolatedPointSampler
from hosc_lightning.data.permutation import FeistelPermutation
from hosc_lightning.data.rng import make_seed_key, sample_uniform
from hosc_lightning.data.sampler import SamplerPlacement, StepContext
from hosc_lightning.distributed import get_rank_slice
from hosc_lightning.geometry.grid_coordinates import compute_grid_coords
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.encodings.identity import Identity

CPU = torch.device("cpu")


@given(st.lists(st.integers(1, 6), min_size=2, max_size=3))
def test_grid_coords_match_meshgrid(shape):
    axes = np.meshgrid(*(np.linspace(-1, 1, length) for length in shape), indexing="ij")
    coords = compute_grid_coords(torch.arange(np.prod(shape)), shape)
    np.testing.assert_allclose(coords, np.stack(axes, -1).reshape(-1, len(shape)), atol=1e-15)


@given(st.integers(1, 300), st.integers(0, 99), st.integers(0, 9))
def test_permutation_matches_iterative_cycle_walking(count, seed, epoch):
    """Stored runs depend on this exact permutation, for their holdout and their batches."""
    permutation = FeistelPermutation(count)
    side = permutation.side
    rounds = np.random.default_rng([seed, epoch]).integers(side, size=(4, side))

    def permute(index):
        left, right = divmod(index, side)
        for shifts in rounds:
            left, right = right, (left + shifts[right]) % side
        return index if (index := left * side + right) < count else permute(index)

    actual = permutation.permute(np.arange(count), permutation.make_keys(seed, [77, epoch]), 1)
    assert actual.tolist() == [permute(index) for index in range(count)]


@given(st.integers(1, 35), st.integers(0, 99))
def test_indices_are_drawn_equally_often_and_independently_of_step_order(batch_size, seed):
    def sample(sampler, step):
        sampler.prefetch(step)
        return sampler.sample_indices(torch.tensor([step]))

    forward, shuffled = (EpochIndexSampler(35, batch_size, seed, CPU) for _ in range(2))
    batches = [sample(forward, step) for step in range(140)]
    assert torch.cat(batches).bincount().tolist() == [4 * batch_size] * 35
    for step in (130, 2, 17):
        assert torch.equal(sample(shuffled, step), batches[step])
        on_host = shuffled.sample_indices(torch.tensor([step]), is_static=False)
        assert torch.equal(on_host, batches[step].sort().values)


@given(st.integers(0, 50), st.integers(1, 8))
def test_rank_slices_partition_rows(row_count, world_size):
    rows = list(range(row_count))
    slices = (get_rank_slice(row_count, rank, world_size) for rank in range(world_size))
    assert [row for rank_slice in slices for row in rows[rank_slice]] == rows


def test_uniform_samples_are_uniform_and_uncorrelated():
    arguments = [(0, 0, 0), (0, 1, 0), (1, 0, 0), (0, 0, 1), (2**63, 2**31, 0)]
    draws = [
        sample_uniform(make_seed_key(seed, CPU), torch.tensor([index]), (20_000, 2), stream)
        for seed, index, stream in arguments
    ]
    columns = torch.cat(draws, dim=1).T.numpy()
    assert all(stats.kstest(column, "uniform").pvalue > 1e-3 for column in columns)
    correlations = np.corrcoef(columns) - np.eye(len(columns))
    assert np.abs(correlations).max() < 4 / 20_000**0.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_stored_rows_decode_over_full_range(dtype):
    values = np.linspace(0, np.iinfo(dtype).max, 60).astype(dtype).reshape(4, 5, 3)
    image = Image(values)
    actual = decode_stored_rows(view_stored_rows(image), image.full_scale)
    np.testing.assert_allclose(actual, values.reshape(20, 3) / np.iinfo(dtype).max, rtol=1e-6)


def test_batch_values_match_their_coordinates():
    ramp = Audio(np.linspace(-1, 1, 101, dtype=np.float32)[:, None])
    field = CoordinateField(1, 1, Hosc(), Identity(), 4, 0)
    field.gain.fill_(0.5)
    points = InterpolatedPointSampler(ramp.shape, 64, between=0.75, in_holes=0, mask=None)
    sampler = GridSampler(ramp, field, 64, None, points)
    sampler.start(SamplerPlacement(CPU, slice(None), seed=0, is_static=False))
    sampler.prefetch(6)
    context = StepContext(Backend(), make_seed_key(0, CPU), torch.tensor([6]), torch.zeros(1))
    batch = sampler.sample_batch(context)
    is_interior = batch.coords.abs() < 0.98
    assert ((batch.coords * 50).frac().abs().sub(0.5).abs() < 0.4999).sum() == 48
    torch.testing.assert_close(batch.values[is_interior], 2 * batch.coords[is_interior].float())
