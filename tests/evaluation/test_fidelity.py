import numpy as np
import pytest
import skimage

from hosc_lightning import Image
from hosc_lightning.evaluation.metrics import fidelity


def test_psnr_and_strip_wise_ssim_match_scikit_image():
    clean = skimage.data.hubble_deep_field()[:500]
    noisy = (clean / 255 + np.random.default_rng(0).normal(0, 0.05, clean.shape)).clip(0, 1)
    images, arrays = (Image(noisy), Image(clean)), (clean / 255, noisy)
    psnr = skimage.metrics.peak_signal_noise_ratio(*arrays, data_range=1)
    ssim = skimage.metrics.structural_similarity(
        *arrays, data_range=1, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert fidelity.compute_psnr(fidelity.compute_mse(*arrays)) == pytest.approx(psnr, abs=1e-4)
    assert fidelity.compute_ssim(*images) == pytest.approx(ssim, abs=1e-4)
