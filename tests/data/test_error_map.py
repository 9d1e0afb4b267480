import pytest
import torch

from hosc_lightning.data.error_map import ErrorMap


def test_mse_estimate_corrects_for_importance_sampling_and_stale_errors():
    error_map, errors = ErrorMap(torch.ones(5000), 0.15), torch.rand(5000) ** 6
    error_map.errors.copy_(5 * errors)
    error_map.update_cdf()
    pixels = error_map.sample_pixels(torch.rand(4000, 2, dtype=torch.float64))
    assert errors[pixels].mean() > 2 * errors.mean()
    estimate = error_map.record_errors(pixels, errors[pixels])
    assert estimate.item() == pytest.approx(errors.mean().item(), rel=0.08)
