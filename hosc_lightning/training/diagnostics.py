"""Logging a field's gradient norms, Jacobian bounds and gating widths during training."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import nn

from hosc_lightning.analysis.gates import Gate, gating, validate_kappa
from hosc_lightning.analysis.network_bounds import (
    NetworkBound,
    compute_network_bound,
    validate_point_count,
)
from hosc_lightning.analysis.networks import Network, extract_networks
from hosc_lightning.analysis.pipeline import run_or_skip
from hosc_lightning.contracts.errors import require_positive
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.mlp import find_mlps
from hosc_lightning.io.metrics_log import append_rows, truncate_rows
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.callbacks.checkpoint import Checkpointer


class Diagnostics(BlockCallback):
    """Logs each layer's gradient norm, Jacobian bound, gating width and saturated fraction.

    The rows go to every logger, and to ``diagnostics.csv`` in the run directory. A row describes
    the weights before its optimizer step, and their unclipped gradient. Training is unaffected.

    Args:
        every_n_steps: The logging interval. Step 1 is also logged.
        points: The number of initial points of the search for the maximum Jacobian norm.
        kappa: The gating threshold, as a fraction of the activation's maximum slope.
    """

    def __init__(self, every_n_steps: int = 100, points: int = 256, kappa: float = 0.5) -> None:
        require_positive(every_n_steps=every_n_steps)
        validate_point_count(points)
        validate_kappa(kappa)
        self.every_n_steps, self.points, self.kappa = every_n_steps, points, kappa
        self._log_paths: list[Path] = []

    def get_step_intervals(self) -> list[int]:
        return [self.every_n_steps]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log_paths = [
            callback.run.path / "diagnostics.csv"
            for callback in trainer.callbacks  # type: ignore[attr-defined]
            if isinstance(callback, Checkpointer)
        ]
        if trainer.is_global_zero:
            for path in self._log_paths:
                truncate_rows(path, trainer.global_step)

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any
    ) -> None:
        step = trainer.global_step + 1
        if not trainer.is_global_zero or (step != 1 and step % self.every_n_steps):
            return
        field = cast(Field, pl_module.field)
        total_norm = _compute_gradient_norm(field)
        if not math.isfinite(total_norm):  # The divergence check will stop the run and report it.
            return
        row = {"gradient_norm": total_norm}
        networks = extract_networks(field)
        for (name, network), mlp in zip(networks.items(), find_mlps(field), strict=True):
            for index, layer in [*enumerate(mlp.layers), ("output", mlp.output)]:
                row[f"{name}/{index}/gradient_norm"] = _compute_gradient_norm(layer)
            row |= {f"{name}/{key}": value for key, value in self._iter_metrics(network)}
        for logger in trainer.loggers:
            logger.log_metrics(
                {key: value for key, value in row.items() if value is not None}, step
            )
        for path in self._log_paths:
            append_rows(path, [{"step": step} | row])

    def _iter_metrics(self, network: Network) -> Iterator[tuple[str, Any]]:
        result = run_or_skip(compute_network_bound, network, self.points)
        if isinstance(result, NetworkBound):
            yield from (("bound", result.bound), ("largest", result.largest))
            for index, layer in enumerate(result.layers):
                for key in ("lipschitz", "bound", "largest", "saturated"):
                    yield f"{index}/{key}", getattr(layer, key)
        for index, activation in enumerate(network.mlp.activations):
            if isinstance(gate := run_or_skip(gating, activation, self.kappa), Gate):
                yield f"{index}/gating_width", gate.width
                yield f"{index}/gating_bound", gate.bound


def _compute_gradient_norm(module: nn.Module) -> float:
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    return float(torch.nn.utils.get_total_norm(gradients))
