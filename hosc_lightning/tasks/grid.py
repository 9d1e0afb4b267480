"""The base task of the signals that are sampled on a grid: images, audio and video."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.batches import Samples
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.contracts.errors import UserError, require_positive
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.data.calibration import (
    Normalization,
    compute_median_frequencies,
    compute_output_scale,
)
from hosc_lightning.data.grid_sampler import GridSampler
from hosc_lightning.data.interpolated_points import InterpolatedPointSampler
from hosc_lightning.data.split import SampleSplit
from hosc_lightning.evaluation.grid import GridEvaluator
from hosc_lightning.evaluation.metrics import fidelity
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.field import Field
from hosc_lightning.tasks.base import Task
from hosc_lightning.training.callbacks.step_loop import StepRecord

# On a longer axis, float32's rounding error would exceed 1/30 of the sample spacing.
_MAX_FLOAT32_AXIS_LENGTH = 2**20


class GridTask(Task):
    """Fits a coordinate field to a grid signal.

    Args:
        signal: The signal to fit.
        activation: The activation plugin.
        encoding: The encoding plugin.
        width: Neurons per layer.
        depth: The number of hidden-to-hidden layers: the paper's "3 x 256" is depth 3.
        batch_size: Samples in the global batch; by default, all of them.
        calibration: The median frequency, in radians per coordinate unit, that the first layer is
            tuned for. Each axis is scaled by the signal's median frequency divided by this. If it
            is null, coordinates are not scaled.
        normalization: The network's output range. ``signed`` is [-1, 1], ``unit`` is [0, 1], and
            ``standard`` is set by the signal's mean and standard deviation.
        between: The fraction of each batch that is drawn between the samples, with interpolated
            targets. It is reduced for a signal with more values than the field has parameters.
        in_holes: The sampling density in masked regions, relative to a uniform one. Their targets
            are inpainted with a spline.
        mask: Nonzero at each missing sample. It is broadcast over the signal's leading axes.
        holdout: The fraction of samples to exclude from training and evaluate afterwards.
    """

    batch_type = Samples
    evaluator_type: ClassVar[type[GridEvaluator]] = GridEvaluator
    signal: Grid
    field: CoordinateField
    sampler: GridSampler

    def __init__(
        self,
        signal: Grid,
        activation: Activation,
        encoding: Encoding,
        width: int = 256,
        depth: int = 3,
        batch_size: int | None = None,
        calibration: float | None = None,
        normalization: Normalization = "signed",
        between: float = 0.0,
        in_holes: float = 0.0,
        mask: np.ndarray | None = None,
        holdout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(batch_size=batch_size, calibration=calibration)
        self.signal, self.calibration, self.normalization = signal, calibration, normalization
        for name, fraction in {"between": between, "in_holes": in_holes}.items():
            if not 0 <= fraction < 1:
                raise UserError(f"--model.{name} must be at least 0 and below 1, got {fraction}")
        self.split = SampleSplit.from_mask_and_holdout(signal, mask, holdout)
        self.field = CoordinateField(
            len(signal.shape),
            signal.channels,
            activation,
            encoding,
            width,
            depth,
            limits=signal.limits,
            float64_input=max(signal.shape) > _MAX_FLOAT32_AXIS_LENGTH,
            shape=signal.shape,
        )
        self._parameter_count = sum(parameter.numel() for parameter in self.field.parameters())
        train_mask = self.split.train_mask
        train_count = signal.count if train_mask is None else int(train_mask.sum())
        batch_size = min(batch_size or train_count, train_count)
        between *= min(1, self._parameter_count / (train_count * signal.channels)) ** 2
        point_sampler = InterpolatedPointSampler(
            signal.shape, batch_size, between, in_holes, self.split.groups.get("masked")
        )
        self.sampler = GridSampler(signal, self.field, batch_size, train_mask, point_sampler)
        self.evaluator = self.evaluator_type(signal, self.split.groups)
        self._mse_per_loss = 1.0

    @property
    def trainable_network(self) -> nn.Module:
        return self.field.network

    def calibrate(self) -> None:
        """Set the field's input and output scales from the training samples."""
        train_samples = self.split.select_train_samples(self.signal)
        offset, gain = compute_output_scale(train_samples, self.normalization)
        self.field.offset.copy_(torch.from_numpy(offset))
        self.field.gain.copy_(torch.from_numpy(gain))
        low, high = train_samples.value_range
        self._mse_per_loss = float(2 * gain.max() / (high - low)) ** 2
        calibration = None if self.field.network.encoding.is_table else self.calibration
        # Only the spectrum and interpolation read samples outside the training set.
        if calibration is not None or self.sampler.interpolated_points.count > 0:
            self.sampler.signal = self.split.inpaint_signal(self.signal, train_samples.value_range)
        if calibration is not None:
            frequencies = compute_median_frequencies(self.sampler.signal, self._parameter_count)
            self.field.network.calibrate(torch.tensor(frequencies), calibration)

    def get_first_layer_factor(self) -> float:
        """Divide the first layer's learning rate by the input scale, which amplifies its steps."""
        network = self.field.network
        is_unencoded = network.mlp.in_features == self.field.in_features
        return self.first_layer_lr / max(1.0, is_unencoded * float(network.scale.max()))

    def compute_train_metrics(self, record: StepRecord) -> dict[str, float]:
        if not self.loss.is_squared_error:
            return {}
        mse = record.loss * self._mse_per_loss
        return {"mse": mse, "psnr": fidelity.compute_psnr(mse)}

    def set_field(self, field: Field) -> None:
        if field.out_features != self.signal.channels:
            raise UserError(
                f"the field has {field.out_features} channels, but the signal has "
                f"{self.signal.channels}"
            )
        super().set_field(field)
