"""Per-view metrics of rendered images."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from hosc_lightning.contracts.signals import Image
from hosc_lightning.evaluation.metrics import fidelity
from hosc_lightning.evaluation.metrics.perceptual import compute_lpips


def compute_view_metrics(
    predictions: Sequence[Tensor], targets: Iterable[Tensor], device: torch.device
) -> dict[str, list[float]]:
    """Return the available metrics for each pair of (rows, columns, 3) images in [0, 1]."""
    pairs = list(zip(predictions, targets, strict=True))
    images = [(Image(prediction.numpy()), Image(target.numpy())) for prediction, target in pairs]
    mses = [fidelity.compute_mse(prediction.values, target.values) for prediction, target in images]
    table = {
        "psnr": [fidelity.compute_psnr(mse) for mse in mses],
        "mse": mses,
        "ssim": [
            value for pair in images if (value := fidelity.compute_ssim(*pair, device)) is not None
        ],
        "lpips": compute_lpips(pairs, device),
    }
    return {name: values for name, values in table.items() if values}
