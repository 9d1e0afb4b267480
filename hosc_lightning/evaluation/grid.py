"""Evaluating fields of images, audio and video."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.signals import Grid, Image
from hosc_lightning.contracts.spool import spool
from hosc_lightning.data.device_rows import decode_stored_rows, view_stored_rows
from hosc_lightning.distributed import get_rank
from hosc_lightning.evaluation.evaluator import (
    Evaluation,
    Evaluator,
    describe_failure,
    distributed_inference,
)
from hosc_lightning.evaluation.metrics import fidelity
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.geometry.grid_coordinates import compute_grid_coords

_CPU_TILE_SIZE = 2**16
_GPU_TILE_SIZE = 2**20


class GridEvaluator(Evaluator):
    """Works tile by tile, so that only the quantised reconstruction is ever held whole.

    Args:
        signal: The target.
        subsets: Flat flags of samples, each reported as ``<name>_psnr``.
    """

    def __init__(self, signal: Grid, subsets: dict[str, np.ndarray]) -> None:
        self.signal, self.subsets = signal, subsets

    def evaluate(self, field: CoordinateField) -> Evaluation:
        signal, device = self.signal, field.gain.device
        tile_errors: list[tuple[float, int]] = []
        subset_sums = dict.fromkeys(self.subsets, 0.0)
        moments = torch.zeros(2, signal.channels, dtype=torch.float64, device=device)
        train_mask = self.subsets.get("train")
        scale = (2 / (signal.value_range[1] - signal.value_range[0])) ** 2

        def score_tiles(tiles: Iterator[tuple[slice, Tensor]]) -> Iterator[np.ndarray]:
            stored = view_stored_rows(signal)
            for rows, values in tiles:
                target = decode_stored_rows(stored[rows].to(device), signal.full_scale)
                errors = (values.double() - target).square_()
                tile_errors.append((scale * float(errors.mean()), len(errors)))
                for name, flags in self.subsets.items():
                    selected = errors[torch.from_numpy(flags[rows]).to(device)]
                    subset_sums[name] += scale * float(selected.sum()) / signal.channels
                if train_mask is not None:
                    target = target[torch.from_numpy(train_mask[rows]).to(device)]
                target = target.double()
                moments.add_(torch.stack([target.sum(0), target.square_().sum(0)]))
                yield signal.encode(values.numpy(force=True))

        with distributed_inference(field, signal.count) as function:
            tiles = self._predict_tiles(function, device)
            if get_rank() != 0:
                deque(tiles, maxlen=0)
                return Evaluation({})
            result = signal.with_values(spool(score_tiles(tiles)).reshape(signal.values.shape))
        errors, sizes = np.array(tile_errors).T
        evaluation = self._summarize(result, errors, sizes, device)
        for name, flags in self.subsets.items():
            evaluation.metrics[f"{name}_psnr"] = fidelity.compute_psnr(
                subset_sums[name] / int(flags.sum())
            )
        train_count = signal.count if train_mask is None else int(train_mask.sum())
        mean, mean_square = moments / train_count
        train_sum = subset_sums.get("train", float(errors @ sizes))
        variance = scale * float((mean_square - mean.square()).mean())
        return replace(evaluation, failure=describe_failure(train_sum / train_count, variance))

    def _get_tile_size(self, device: torch.device) -> int:
        return _CPU_TILE_SIZE if device.type == "cpu" else _GPU_TILE_SIZE

    def _predict_tiles(
        self, function: Callable[[Tensor], Tensor], device: torch.device
    ) -> Iterator[tuple[slice, Tensor]]:
        count, tile_size = self.signal.count, self._get_tile_size(device)
        for start in range(0, count, tile_size):
            stop = min(start + tile_size, count)
            coords = compute_grid_coords(
                torch.arange(start, stop, device=device), self.signal.shape
            )
            yield slice(start, stop), function(coords).float()

    def _summarize(
        self, result: Grid, errors: np.ndarray, sizes: np.ndarray, device: torch.device
    ) -> Evaluation:
        """Combine the tiles' MSEs, which are from before quantisation."""
        mse = float(np.average(errors, weights=sizes))
        metrics = {"psnr": fidelity.compute_psnr(mse), "mse": mse}
        is_image = isinstance(result, Image)
        if is_image and (ssim := fidelity.compute_ssim(result, self.signal, device)) is not None:
            metrics["ssim"] = ssim
        return Evaluation(metrics, result)


class AudioEvaluator(GridEvaluator):
    """Adds ``snr``. The PSNR of audio is high even for silence, since its peaks are rare."""

    def _summarize(
        self, result: Grid, errors: np.ndarray, sizes: np.ndarray, device: torch.device
    ) -> Evaluation:
        metrics = super()._summarize(result, errors, sizes, device).metrics
        snr = fidelity.compute_snr(fidelity.compute_power(self.signal), metrics["mse"])
        return Evaluation({"snr": snr} | metrics, result)


class VideoEvaluator(GridEvaluator):
    """Averages the metrics over frames. Its reconstruction includes each frame's metrics."""

    def _get_tile_size(self, device: torch.device) -> int:
        return math.prod(self.signal.shape[1:])

    def _summarize(
        self, result: Grid, errors: np.ndarray, sizes: np.ndarray, device: torch.device
    ) -> Evaluation:
        frames = {
            "psnr": [fidelity.compute_psnr(error) for error in errors],
            "mse": errors.tolist(),
        }
        means = {name: float(np.mean(values)) for name, values in frames.items()}
        return Evaluation(means, (result, frames))
