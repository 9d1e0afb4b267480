"""Conversion of a neuron or a one-hidden-layer field to a network with only sine activations."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.fourier_series import Harmonics, harmonics
from hosc_lightning.analysis.networks import (
    Network,
    compute_jacobians,
    extract_affine_map,
    extract_networks,
)
from hosc_lightning.analysis.scalar_activation import lipschitz
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.field import Field

MAX_ENTRIES = 2**25


@dataclass(frozen=True)
class SineNetwork:
    """``offset + output @ sin(weights @ sin(frequencies @ x + phases) + biases)``.

    Attributes:
        frequencies: ``(inputs, axes)``, in radians per unit of coordinate.
        phases: ``(inputs,)``, in radians.
        weights: ``(neurons, inputs)``, multiplied by the activation's omega.
        biases: ``(neurons,)``, multiplied by the activation's omega.
        output: ``(channels, neurons)``.
        offset: ``(channels,)``.
        error: A bound on the absolute error against the source network, from truncated harmonics.
    """

    frequencies: np.ndarray
    phases: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    output: np.ndarray
    offset: np.ndarray
    error: float = 0.0


def check_entry_limit(entry_count: int, description: str, hint: str) -> None:
    """Raise ``NotApplicableError`` if an array of ``entry_count`` exceeds ``MAX_ENTRIES``."""
    if entry_count > MAX_ENTRIES:
        raise NotApplicableError(
            f"{description} would exceed the maximum of {MAX_ENTRIES:,} array entries: {hint}"
        )


def sine_neuron(
    weights: ArrayLike,
    frequencies: ArrayLike,
    phases: ArrayLike = 0.0,
    bias: float = 0.0,
    activation: Activation | None = None,
    tolerance: float = 1e-9,
) -> SineNetwork:
    """Build ``activation(sum_j weights[j] * sin(frequencies[j] @ x + phases[j]) + bias)``.

    Args:
        weights: ``(inputs,)``.
        frequencies: ``(inputs, axes)``, or ``(inputs,)`` for one axis, in radians per unit.
        phases: ``(inputs,)`` or a scalar, in radians.
        bias: Added to the sum.
        activation: The default is ``sin``. HOSC becomes one sine neuron per harmonic.
        tolerance: Passed to ``harmonics``.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> sine_neuron([0.1, 0.2], [3, 5], activation=Hosc(omega=1), tolerance=1e-3).weights
        array([[0.1, 0.2],
               [0.3, 0.6],
               [0.5, 1. ]])
    """
    a, w, phi = (np.asarray(values, dtype=float) for values in (weights, frequencies, phases))
    shapes_match = w.ndim in (1, 2) and a.shape == w.shape[:1] and phi.shape in ((), a.shape)
    if not (shapes_match and w.size and np.isfinite(a.sum() + w.sum() + phi.sum() + bias)):
        raise UserError(
            "weights (n,), frequencies (n, axes), phases (n,) and bias must be finite and have "
            f"these shapes, got shapes {a.shape}, {w.shape} and {phi.shape}"
        )
    neuron = SineNetwork(
        frequencies=w.reshape(len(a), -1),
        phases=np.broadcast_to(phi, a.shape),
        weights=a[None],
        biases=np.array([bias]),
        output=np.ones((1, 1)),
        offset=np.zeros(1),
    )
    return neuron if activation is None else _substitute_activation(neuron, activation, tolerance)


def sine_network(field: Field, tolerance: float = 1e-9) -> SineNetwork:
    """Convert a field with one hidden layer over periodic inputs, without its clamp.

    The field needs a periodic activation, and either depth 0 on an encoding of sines and cosines,
    or depth 1 on raw coordinates. A distance field is converted in its normalised coordinates, and
    a radiance field as its log density.

    Args:
        field: Any other architecture raises ``NotApplicableError``.
        tolerance: Passed to ``harmonics`` for each activation.

    Example:
        >>> from hosc_lightning import CoordinateField
        >>> from hosc_plugins.activations.siren import Siren
        >>> from hosc_plugins.encodings.identity import Identity
        >>> network = sine_network(CoordinateField(2, 3, Siren(), Identity(), width=4, depth=1))
        >>> network.frequencies.shape, network.weights.shape, network.output.shape
        ((4, 2), (4, 4), (3, 4))
    """
    network, *_ = extract_networks(field).values()
    *input_layers, (hidden_layer, hidden_activation) = network.layers
    if len(input_layers) > 1:
        raise NotApplicableError(
            f"the field has depth {len(input_layers)}, and the expansion requires depth 0 or 1"
        )
    points = network.sample_points(16)
    features = network.encode(points)
    if input_layers:
        ((first_layer, first_activation),) = input_layers
        series = harmonics(first_activation, tolerance)
        try:
            first_weights, first_biases = extract_affine_map(
                lambda x: first_layer(network.encode(x)), points, "the first layer"
            )
        except NotApplicableError as error:
            reason = "the expansion at depth 1 requires raw coordinates, not an encoding"
            raise NotApplicableError(reason) from error
        frequencies, phases = _expand_harmonics(first_weights.numpy(), first_biases.numpy(), series)
        features = first_activation(first_layer(features))
        amplitudes, mean, input_error = series.amplitudes, series.mean, series.error
    else:
        frequencies, phases = _extract_encoding_sinusoids(network)
        amplitudes, mean, input_error = np.ones(1), 0.0, 0.0
    hidden_map = extract_affine_map(hidden_layer, features, "the hidden layer")
    weights, biases = (x.numpy() for x in hidden_map)
    output, offset = (x.numpy() for x in network.extract_output_map())
    check_entry_limit(weights.size * len(amplitudes), "the sine inputs", "raise the tolerance")
    sine_weights, sine_biases = np.kron(weights, amplitudes), biases + mean * weights.sum(1)
    result = SineNetwork(frequencies, phases, sine_weights, sine_biases, output, offset)
    result = _substitute_activation(result, hidden_activation, tolerance)
    max_weight_sum = (np.abs(output) @ np.abs(weights).sum(1)).max()
    propagated_error = input_error * lipschitz(hidden_activation).constant * max_weight_sum
    return replace(result, error=result.error + float(propagated_error))


def _extract_encoding_sinusoids(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies and phases of an encoding of the form ``[sin(W x), cos(W x)]``."""
    points = network.sample_points(16)
    jacobian = compute_jacobians(network.encode, 0 * points[:1])[0]
    frequencies = jacobian[: len(jacobian) // 2]
    angles, features = points @ frequencies.T, network.encode(points)
    expected = torch.cat([angles.sin(), angles.cos()], dim=1)
    if features.shape != expected.shape or not torch.allclose(features, expected, atol=1e-7):
        raise NotApplicableError(
            "the expansion at depth 0 requires an encoding of only sines and cosines"
        )
    return frequencies.repeat(2, 1).numpy(), np.repeat([0, np.pi / 2], len(frequencies))


def _expand_harmonics(
    weights: np.ndarray, biases: np.ndarray, series: Harmonics
) -> tuple[np.ndarray, np.ndarray]:
    """Return a layer's weights and biases with one row per (neuron, harmonic of ``series``)."""
    omegas = series.omega * series.orders
    return np.kron(weights, omegas[:, None]), (np.outer(biases, omegas) + series.phases).ravel()


def _substitute_activation(
    network: SineNetwork, activation: Activation, tolerance: float
) -> SineNetwork:
    """Return ``network`` with its hidden sine replaced by the Fourier series of ``activation``."""
    series, output = harmonics(activation, tolerance), network.output
    entry_count = network.weights.size * len(series.orders)
    check_entry_limit(entry_count, "the sine neurons", "raise the tolerance")
    weights, biases = _expand_harmonics(network.weights, network.biases, series)
    return replace(
        network,
        weights=weights,
        biases=biases,
        output=np.kron(output, series.amplitudes),
        offset=network.offset + series.mean * output.sum(1),
        error=series.error * float(np.abs(output).sum(1).max()),
    )
