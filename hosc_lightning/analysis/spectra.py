"""Measured power spectra of a field, its signal and their difference."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.networks import TensorFunction, extract_networks
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Grid, Signal
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.field import Field

_SAMPLES_PER_AXIS = 2**15
_MIN_LINE_LENGTH, _MAX_LINE_LENGTH = 4, 1024
_DEFAULT_RESOLUTION = 512
_CHUNK_SIZE = 2048


@dataclass(frozen=True)
class Spectrum:
    """Power along one axis, averaged over channels. Each array is ``(bins,)``.

    Attributes:
        axis: The axis index, in array order.
        frequencies: In cycles per sample, up to 0.5.
        field: The field's power in each bin. The bins sum to approximately a line's variance.
        signal: The signal's power, if a signal was given.
        error: The power of ``field - signal``, if a signal was given.
    """

    axis: int
    frequencies: np.ndarray
    field: np.ndarray
    signal: np.ndarray | None = None
    error: np.ndarray | None = None


def get_grid_shape(field: Field) -> tuple[int, ...]:
    """Return the sample count per axis. A field without a grid gets ``_DEFAULT_RESOLUTION``."""
    if not isinstance(field, CoordinateField):
        return (_DEFAULT_RESOLUTION,) * 3
    stored_shape = getattr(field, "signal", {}).get("shape") or field.get_init_args()["shape"]
    return tuple(stored_shape or [_DEFAULT_RESOLUTION] * field.in_features)


def validate_signal_shape(field: Field, signal: Signal) -> Grid:
    """Return ``signal`` if it is a grid of the shape that ``field`` was fitted to."""
    expected_shape = (*get_grid_shape(field), getattr(field, "out_features", None))
    if not isinstance(signal, Grid) or signal.values.shape != expected_shape:
        raise UserError(
            f"the signal has shape {signal.primary_array.shape}, but the field was fitted to "
            f"shape {expected_shape}"
        )
    return signal


def spectrum(field: Field, signal: Grid | None = None) -> list[Spectrum]:
    """Return, for each axis, the mean of ``|FFT(hann * line)|**2`` over random lines of samples.

    A line has at most 1,024 samples, so the cost is independent of the signal's size.

    Args:
        field: A distance field is measured as its distance, a radiance field as its log density.
        signal: The signal that ``field`` was fitted to. It is sampled on the same lines.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> from hosc_plugins.encodings.identity import Identity
        >>> field = CoordinateField(2, 3, Hosc(), Identity(), width=4, depth=0, shape=(16, 64))
        >>> [axis_spectrum.field.shape for axis_spectrum in spectrum(field)]
        [(8,), (32,)]
    """
    (network, *_), shape = extract_networks(field).values(), get_grid_shape(field)
    if signal is not None:
        validate_signal_shape(field, signal)
    if max(shape) < _MIN_LINE_LENGTH:
        raise NotApplicableError(f"no axis of shape {shape} has {_MIN_LINE_LENGTH} or more samples")
    min_value, max_value = getattr(field, "limits", None) or (-np.inf, np.inf)

    def evaluate_field(coords: Tensor) -> Tensor:
        return network(coords * network.radius).clamp(min_value, max_value)

    axes = [axis for axis, length in enumerate(shape) if length >= _MIN_LINE_LENGTH]
    return [_compute_axis_spectrum(axis, shape, evaluate_field, signal) for axis in axes]


def _compute_axis_spectrum(
    axis: int, shape: tuple[int, ...], function: TensorFunction, signal: Grid | None
) -> Spectrum:
    line_length, axis_lengths = min(shape[axis], _MAX_LINE_LENGTH), np.array(shape)
    line_count, direction = _SAMPLES_PER_AXIS // line_length, np.eye(len(shape), dtype=int)[axis]
    start_limits = axis_lengths - (line_length - 1) * direction
    starts = np.random.default_rng(0).integers(start_limits, size=(line_count, 1, len(shape)))
    indices = starts + np.arange(line_length)[:, None] * direction
    coords = torch.from_numpy(indices * 2 / (axis_lengths - 1).clip(min=1) - 1).flatten(0, 1)
    values = torch.cat([function(chunk) for chunk in coords.split(_CHUNK_SIZE)])
    predictions = values.numpy().reshape(line_count, line_length, -1)
    lines = [predictions]
    if signal is not None:
        targets = signal.decode(signal.values[tuple(np.moveaxis(indices, 2, 0))])
        lines += [targets, predictions - targets]
    return Spectrum(axis, np.fft.rfftfreq(line_length)[1:], *map(_compute_mean_power, lines))


def _compute_mean_power(lines: np.ndarray) -> np.ndarray:
    """Return the power in each bin above DC, of ``lines`` ``(count, length, channels)``."""
    from scipy.signal import periodogram  # Deferred: the import takes half a second.

    _, density = periodogram(lines, window="hann", axis=1)
    return density.mean((0, 2))[1:] / lines.shape[1]
