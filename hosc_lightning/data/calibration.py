"""Estimating a field's input and output scales from its signal, before training."""

import math
from typing import Literal

import numpy as np
import scipy.fft

from hosc_lightning.contracts.signals import Grid

Normalization = Literal["signed", "unit", "standard"]

_MAX_SAMPLE_COUNT = 2**24
# Coefficients below this fraction of the signal's standard deviation are noise, 46 dB or more down.
_NOISE_FLOOR = 0.01
# Above this, the first layer's frequencies are too sparse for later layers to generate the rest.
_MAX_FREQUENCY_PRODUCT_PER_PARAMETER = 0.2
# Keeps the targets small: large outputs saturate a sine network's hidden layers, and it collapses.
_STANDARD_DEVIATIONS_PER_UNIT = 4


def _subsample_signal(signal: Grid) -> np.ndarray:
    """Return the decoded values at a stride that keeps their transform to a second or two."""
    axis_count = len(signal.shape)
    stride = math.ceil((signal.values.size / _MAX_SAMPLE_COUNT) ** (1 / axis_count))
    return signal.decode(signal.values[(slice(None, None, stride),) * axis_count])


def compute_median_frequencies(signal: Grid, parameter_count: int) -> list[float]:
    """Return the median frequency of ``signal`` along each axis, in radians per coordinate unit.

    It is the amplitude-weighted median of the ``parameter_count`` largest DCT coefficients. A
    network cannot represent many more coefficients than it has parameters, so a signal that is too
    large for it is calibrated to the part that it can learn.
    """
    values = _subsample_signal(signal)
    axes = tuple(range(len(signal.shape)))
    values -= values.mean(axes, dtype=np.float64).astype(np.float32)
    amplitudes = np.linalg.norm(scipy.fft.dctn(values, axes=axes, norm="ortho"), axis=-1)
    threshold = _NOISE_FLOOR * math.sqrt(np.square(amplitudes).mean())
    if amplitudes.size > parameter_count:
        threshold = max(
            threshold, np.partition(amplitudes.ravel(), -parameter_count)[-parameter_count]
        )
    weights = np.maximum(amplitudes - threshold, 0)
    medians = []
    for axis in axes:
        cdf = weights.sum(tuple(set(axes) - {axis}), dtype=np.float64).cumsum()
        half_periods = max(1, int(np.searchsorted(cdf, cdf[-1] / 2)))
        medians.append(half_periods * math.pi / 2)
    max_product = _MAX_FREQUENCY_PRODUCT_PER_PARAMETER * parameter_count
    reduction = max(1.0, math.prod(medians) / max_product) ** (1 / len(axes))
    return [median / reduction for median in medians]


def compute_output_scale(
    signal: Grid, normalization: Normalization
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``offset`` and ``gain`` (channels,) of ``value = offset + gain * output``.

    ``signed`` maps the signal's value range to [-1, 1], and ``unit`` to [0, 1]. ``standard``
    subtracts each channel's mean and uses one gain for all, which weights them equally in the loss.
    A constant channel, such as an opaque alpha, gets a gain of 0 and is reproduced exactly.
    """
    low, high = signal.value_range
    ones = np.ones(signal.channels)
    if normalization == "signed":
        return ones * (high + low) / 2, ones * (high - low) / 2
    if normalization == "unit":
        return ones * low, ones * (high - low)
    count, sums, square_sums = signal.count, 0 * ones, 0 * ones
    rows = signal.values.reshape(-1, signal.channels)
    origin = signal.decode(rows[0])
    for start in range(0, count, 2**16):
        block = signal.decode(rows[start : start + 2**16].T.copy()) - origin[:, None]
        sums, square_sums = sums + block.sum(1), square_sums + np.square(block).sum(1)
    variance = np.maximum(square_sums / count - (sums / count) ** 2, 0)
    is_varying = variance > 0
    standard_deviation = math.sqrt(variance.sum() / max(int(is_varying.sum()), 1))
    return origin + sums / count, is_varying * _STANDARD_DEVIATIONS_PER_UNIT * standard_deviation
