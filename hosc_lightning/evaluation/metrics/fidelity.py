"""MSE, PSNR, SNR and SSIM."""

import math

import numpy as np
import torch
from torchmetrics.functional.image import structural_similarity_index_measure

from hosc_lightning.contracts.signals import Grid

_PIXELS_PER_STRIP = 2**16
_WINDOW_RADIUS = 5  # Of SSIM's 11 x 11 window.


def compute_mse(prediction: np.ndarray, target: np.ndarray, data_range: float = 1.0) -> float:
    """Return the MSE on the papers' scale, which maps a width of ``data_range`` to [-1, 1]."""
    return float(np.square(prediction.astype(np.float64) - target).mean()) * (2 / data_range) ** 2


def compute_psnr(mse: float) -> float:
    """Return the PSNR in dB of ``mse`` on the [-1, 1] scale, at most 200: JSON has no infinity.

    >>> compute_psnr(0.04)
    20.0
    """
    return -10 * math.log10(max(mse / 4, 1e-20))


def compute_power(signal: Grid) -> float:
    """Return the mean square of ``signal`` about zero, on the scale of ``compute_mse``."""
    values, (low, high) = signal.values.reshape(-1), signal.value_range
    power = np.einsum("i,i", values, values, dtype=np.float64) / values.size
    return float(power) * (2 / (high - low) / signal.full_scale) ** 2


def compute_snr(power: float, mse: float) -> float:
    """Return the ratio of ``power`` to ``mse`` in dB, clamped to [-200, 200].

    >>> compute_snr(0.5, 0.005), compute_snr(0.0, 0.0)
    (20.0, 200.0)
    """
    return 10 * math.log10(min(max(power / mse if mse else math.inf, 1e-20), 1e20))


def compute_ssim(
    prediction: Grid, target: Grid, device: torch.device | str = "cpu"
) -> float | None:
    """Return the mean SSIM over the 11 x 11 Gaussian windows that lie wholly inside the image.

    It is ``None`` for an image smaller than a window. Processing in strips bounds the memory use.
    """
    row_count, column_count = (length - 2 * _WINDOW_RADIUS for length in target.shape)
    if min(row_count, column_count) < 1:
        return None
    strip_height, total = max(32, _PIXELS_PER_STRIP // column_count), 0.0
    for top in range(0, row_count, strip_height):
        rows = slice(top, top + strip_height + 2 * _WINDOW_RADIUS)
        predicted_strip, target_strip = (
            torch.from_numpy(image.decode(image.values[rows]))
            .permute(2, 0, 1)
            .unsqueeze(0)
            .to(device)
            for image in (prediction, target)
        )
        # The variances are small differences, which TensorFloat-32 would round away.
        with torch.backends.cudnn.flags(enabled=False):
            _, ssim_map = structural_similarity_index_measure(
                predicted_strip, target_strip, data_range=1.0, return_full_image=True
            )
        interior = slice(_WINDOW_RADIUS, -_WINDOW_RADIUS)
        total += float(ssim_map[..., interior, interior].double().sum())
    return total / (row_count * column_count * target.channels)
