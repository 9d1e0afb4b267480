"""Running every method on an activation or a field, and recording why any is skipped.

The field names of the dataclasses here are the keys of ``analysis.json``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hosc_lightning import registry
from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.fourier_series import Harmonics, harmonics
from hosc_lightning.analysis.gates import Gate, gating, validate_kappa
from hosc_lightning.analysis.network_bounds import (
    NetworkBound,
    compute_network_bound,
    validate_point_count,
)
from hosc_lightning.analysis.networks import Network, extract_networks
from hosc_lightning.analysis.scalar_activation import Lipschitz, ScalarActivation, lipschitz
from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.sine_networks import sine_network
from hosc_lightning.analysis.spectra import Spectrum, get_grid_shape, spectrum
from hosc_lightning.analysis.tangent_kernel import Kernel, initial_ntk, ntk
from hosc_lightning.analysis.term_search import largest_terms, validate_term_count
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError, require_positive
from hosc_lightning.contracts.periodic import PeriodicActivation
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.fields.field import Field

_NTK_POINT_COUNT, _EXPANSION_POINT_COUNT = 64, 2048
_MAX_BETA_COUNT, _MAX_BETA = 30, 10**6


@dataclass(frozen=True)
class AnalysisSettings:
    """The flags of ``hosc-train analyze``. Its ``--help`` describes each."""

    kappa: float = 0.5
    tolerance: float = 1e-3
    betas: tuple[float, ...] = (0.5, 1, 2, 5, 10, 20)
    points: int = 2048
    terms: int = 1000

    def __post_init__(self) -> None:
        validate_kappa(self.kappa)
        validate_point_count(self.points)
        validate_term_count(self.terms)
        require_positive(tolerance=self.tolerance)
        if (beta_count := len(self.betas)) > _MAX_BETA_COUNT:
            raise UserError(f"betas must have at most {_MAX_BETA_COUNT} values, got {beta_count}")
        for beta in self.betas:
            if not 0 < beta <= _MAX_BETA:
                raise UserError(f"betas must be above 0 and at most {_MAX_BETA:,}, got {beta}")


@dataclass(frozen=True)
class Skipped:
    """Replaces the result of a method that does not apply, and holds the reason."""

    not_applicable: str


@dataclass(frozen=True)
class ActivationProperties:
    curve: ScalarActivation
    lipschitz: Lipschitz
    gating: Gate
    harmonics: Harmonics | Skipped


@dataclass(frozen=True)
class BetaResult:
    beta: float
    gating: Gate | Skipped
    ntk: Kernel | Skipped


@dataclass(frozen=True)
class Expansion:
    """A field's largest terms, merged by frequency, and their approximation error."""

    sine_inputs: int
    sine_neurons: int
    terms: int
    proven_largest: bool
    largest_error: float
    explained_variance: float
    series: Series


@dataclass(frozen=True)
class ActivationAnalysis:
    activation: ActivationProperties | Skipped
    ntk: Kernel | Skipped
    siren_ntk: Kernel
    against_beta: list[BetaResult] | Skipped


@dataclass(frozen=True)
class FieldAnalysis:
    activations: dict[str, list[ActivationProperties | Skipped]]
    bounds: dict[str, NetworkBound | Skipped]
    ntk: Kernel | Skipped
    expansion: Expansion | Skipped
    spectrum: list[Spectrum] | Skipped
    signal: dict[str, Any] | Skipped


def run_or_skip[T](method: Callable[..., T], *arguments: Any) -> T | Skipped:
    """Return ``method(*arguments)``, or ``Skipped`` if it raises ``NotApplicableError``."""
    try:
        return method(*arguments)
    except NotApplicableError as error:
        return Skipped(str(error))


def analyze_activation(activation: Activation, settings: AnalysisSettings) -> ActivationAnalysis:
    """Analyse ``activation``, with SIREN as the baseline.

    If ``activation`` is periodic, SIREN gets its frequency and initialisation arguments.
    """
    arguments = activation.get_init_args() if isinstance(activation, PeriodicActivation) else {}
    siren_type = registry.load_plugin("activation", "siren")
    shared_names = arguments.keys() & siren_type().get_init_args().keys()
    return ActivationAnalysis(
        activation=run_or_skip(_measure_activation, activation, settings),
        ntk=run_or_skip(initial_ntk, activation),
        siren_ntk=initial_ntk(siren_type(**{name: arguments[name] for name in shared_names})),
        against_beta=run_or_skip(_sweep_beta, activation, settings),
    )


def analyze_field(
    field: Field, signal: Grid | Skipped, settings: AnalysisSettings
) -> FieldAnalysis:
    """Analyse ``field``. ``signal`` is its training signal, or the reason that is unavailable."""
    networks = extract_networks(field)
    primary_network, *_ = networks.values()
    return FieldAnalysis(
        activations={
            name: [
                run_or_skip(_measure_activation, activation, settings)
                for _, activation in network.layers
            ]
            for name, network in networks.items()
        },
        bounds={
            name: run_or_skip(compute_network_bound, network, settings.points)
            for name, network in networks.items()
        },
        ntk=run_or_skip(_compute_fitted_ntk, primary_network, get_grid_shape(field)),
        expansion=run_or_skip(_compute_expansion, field, primary_network, settings),
        spectrum=run_or_skip(spectrum, field, signal if isinstance(signal, Grid) else None),
        signal={"shape": signal.values.shape} if isinstance(signal, Grid) else signal,
    )


def _measure_activation(activation: Activation, settings: AnalysisSettings) -> ActivationProperties:
    return ActivationProperties(
        gating=gating(activation, settings.kappa),
        harmonics=run_or_skip(harmonics, activation, settings.tolerance),
        curve=ScalarActivation(activation),
        lipschitz=lipschitz(activation),
    )


def _sweep_beta(activation: Activation, settings: AnalysisSettings) -> list[BetaResult]:
    arguments = activation.get_init_args()
    if "beta" not in arguments:
        raise NotApplicableError("the activation has no beta argument")
    arguments.pop("first_beta", None)
    variants = {beta: type(activation)(**arguments | {"beta": beta}) for beta in settings.betas}
    return [
        BetaResult(
            beta, run_or_skip(gating, variant, settings.kappa), run_or_skip(initial_ntk, variant)
        )
        for beta, variant in sorted(variants.items())
    ]


def _compute_fitted_ntk(network: Network, shape: tuple[int, ...]) -> Kernel:
    """Return the MLP's kernel at adjacent samples, at the centre of the longest axis."""
    axis, axis_length = int(np.argmax(shape)), max(*shape, 3)
    count = min(_NTK_POINT_COUNT, axis_length)
    points = torch.zeros(count, network.axis_count, dtype=torch.float64)
    points[:, axis] = torch.linspace(-1, 1, count).double() * (count - 1) / (axis_length - 1)
    return ntk(network.mlp, network.encode(points * network.radius))


def _compute_expansion(field: Field, network: Network, settings: AnalysisSettings) -> Expansion:
    sine_form = sine_network(field, settings.tolerance)
    series = largest_terms(sine_form, settings.terms)
    min_amplitude = np.linalg.norm(series.coefficients[-1])
    merged_series, points = series.merged(), network.sample_points(_EXPANSION_POINT_COUNT)
    targets = network(points)
    residuals = targets - torch.from_numpy(merged_series(points))
    residual_variance, variance = (x.var(0, correction=0).sum() for x in (residuals, targets))
    neuron_count, input_count = sine_form.weights.shape
    return Expansion(
        sine_inputs=input_count,
        sine_neurons=neuron_count,
        terms=len(series),
        proven_largest=bool(series.ceiling <= min_amplitude * (1 + 1e-9)),
        largest_error=float(residuals.abs().max()),
        explained_variance=float(1 - residual_variance / variance),
        series=merged_series,
    )
