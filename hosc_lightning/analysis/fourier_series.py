"""The truncated Fourier series of a periodic activation."""

from dataclasses import dataclass

import numpy as np
import torch

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.scalar_activation import SAMPLE_COUNT, ScalarActivation
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import require_positive

_MAX_ORDER = SAMPLE_COUNT // 8


@dataclass(frozen=True)
class Harmonics:
    """``mean + sum(amplitudes * sin(orders * omega * x + phases))``, to within ``error``.

    Each array is ``(harmonics,)``, by ascending order. ``phases`` is in radians.
    """

    omega: float
    mean: float
    orders: np.ndarray
    amplitudes: np.ndarray
    phases: np.ndarray
    error: float


def harmonics(activation: Activation, tolerance: float = 1e-9) -> Harmonics:
    """Compute the Fourier series of a periodic activation.

    For HOSC, ``tanh(beta sin u) = sum g_m sin(m u)`` over odd ``m``.

    Args:
        activation: Must be real-valued, and have an ``omega`` and the period ``2 pi / omega``.
        tolerance: The maximum sum of the omitted amplitudes.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> series = harmonics(Hosc(beta=1), tolerance=1e-3)
        >>> series.orders.tolist(), series.amplitudes.round(3).tolist()
        ([1, 3, 5], [0.812, 0.054, 0.005])
    """
    require_positive(tolerance=tolerance)
    function = ScalarActivation(activation)
    values = function(torch.arange(SAMPLE_COUNT).double() * function.radius / SAMPLE_COUNT)
    if function.period is None or values.shape[1] != 1:
        raise NotApplicableError("the activation is not real-valued with period 2 pi / omega")
    spectrum = np.fft.rfft(values[:, 0].numpy(), norm="forward")
    coefficients = 2j * spectrum[1:]
    amplitudes = np.abs(coefficients)
    sorted_indices = np.argsort(amplitudes)
    cumulative_amplitudes = amplitudes[sorted_indices].cumsum()
    omitted_count = min(np.searchsorted(cumulative_amplitudes, tolerance), len(amplitudes) - 1)
    included_indices = np.sort(sorted_indices[omitted_count:])
    if included_indices[-1] >= _MAX_ORDER:
        raise NotApplicableError(
            f"tolerance {tolerance:g} requires harmonics above the maximum order of "
            f"{_MAX_ORDER:,}: raise the tolerance"
        )
    return Harmonics(
        omega=2 * np.pi / function.period,
        mean=float(spectrum[0].real),
        orders=included_indices + 1,
        amplitudes=amplitudes[included_indices],
        phases=np.angle(coefficients[included_indices]),
        error=float(amplitudes[sorted_indices[:omitted_count]].sum()),
    )
