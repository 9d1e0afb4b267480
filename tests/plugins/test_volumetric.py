import torch

from hosc_plugins.losses.volumetric import _compute_distortion_loss


def test_distortion_loss_matches_pairwise_sum():
    weights, distances = torch.rand(4, 6), torch.rand(4, 6).cumsum(1) + 1
    pairwise_distances = (distances.log()[:, :, None] - distances.log()[:, None]).abs()
    expected = (weights[:, :, None] * weights[:, None] * pairwise_distances).sum()
    torch.testing.assert_close(_compute_distortion_loss(weights, distances), expected)
