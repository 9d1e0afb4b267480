"""Figures of analysis results. No other module in the package imports matplotlib."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hosc_lightning.analysis.gates import Gate
from hosc_lightning.analysis.network_bounds import NetworkBound
from hosc_lightning.analysis.pipeline import (
    ActivationAnalysis,
    ActivationProperties,
    BetaResult,
    Expansion,
    FieldAnalysis,
    Skipped,
)
from hosc_lightning.analysis.spectra import Spectrum
from hosc_lightning.analysis.tangent_kernel import Kernel

_AXIS_NAMES = {"image": ["height", "width"], "video": ["time", "height", "width"]}


def iter_activation_figures(results: ActivationAnalysis, name: str) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with its file stem. ``name`` labels the activation."""
    if isinstance(results.activation, ActivationProperties):
        yield "activation", _plot_activations({name: results.activation})
    sweep = [] if isinstance(results.against_beta, Skipped) else results.against_beta
    ntks = {"siren": results.siren_ntk, name: results.ntk}
    ntks |= {f"β = {result.beta:g}": result.ntk for result in sweep}
    yield "ntk", _plot_kernels(_filter_by_type(ntks, Kernel), "grid point")
    if sweep:
        yield "beta", _plot_beta_sweep(sweep, results.siren_ntk, name)


def iter_field_figures(
    results: FieldAnalysis, signal_metadata: dict[str, Any]
) -> Iterator[tuple[str, Figure]]:
    """Yield each figure with its file stem. ``signal_metadata`` is the field's ``signal``."""
    layers, *_ = results.activations.values()
    first_and_last = {f"layer {index}": layers[index] for index in (0, len(layers) - 1)}
    if activations := _filter_by_type(first_and_last, ActivationProperties):
        yield "activation", _plot_activations(activations)
    if bounds := _filter_by_type(results.bounds, NetworkBound):
        yield "layers", _plot_layer_bounds(bounds)
    if isinstance(results.ntk, Kernel):
        yield "ntk", _plot_kernels({"fitted network": results.ntk}, "sample")
    if isinstance(results.expansion, Expansion):
        yield "expansion", _plot_expansion(results.expansion)
    if isinstance(results.spectrum, list):
        yield "spectrum", _plot_spectra(results.spectrum, signal_metadata)


def _filter_by_type[Key, Value](
    results: dict[Key, Any], result_type: type[Value]
) -> dict[Key, Value]:
    return {key: result for key, result in results.items() if isinstance(result, result_type)}


def _make_subplots(row_count: int, column_count: int, width: float = 4.6) -> tuple[Figure, Any]:
    figure = Figure((width * column_count, 3.4 * row_count), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False)


def _add_legend(axes: Any) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, frameon=False)


def _plot_activations(activations: dict[str, ActivationProperties]) -> Figure:
    figure, subplots = _make_subplots(len(activations), 2, 5.4)
    for (name, properties), (left, right) in zip(activations.items(), subplots, strict=True):
        function, constant = properties.curve, properties.lipschitz.constant
        grid = function.make_grid(4001)
        x = grid.numpy()
        if len(lines := left.plot(x, function(grid).numpy())) > 1:
            left.legend(lines, [f"output {index}" for index in range(len(lines))])
        left.set(title=name, xlabel="x", ylabel="f(x)")
        right.plot(x, function.compute_derivative(grid).numpy())
        source = "measured" if properties.lipschitz.closed_form is None else "closed form"
        style = {"color": "black", "linestyle": "--", "linewidth": 0.8}
        right.hlines([-constant, constant], x[0], x[-1], label=f"L, {source}", **style)
        in_gate = (function.compute_slope(grid) >= properties.gating.kappa * constant).numpy()
        label = f"gate, κ = {properties.gating.kappa:g}"
        right.fill_between(x, -constant, constant, in_gate, color="0.88", lw=0, label=label)
        right.set(title=f"derivative, L = {constant:.4g}", xlabel="x")
        _add_legend(right)
    return figure


def _plot_kernels(kernels: dict[str, Kernel], x_label: str) -> Figure:
    figure, subplots = _make_subplots(math.ceil(len(kernels) / 4), min(4, len(kernels)), 4.0)
    for axes, (name, kernel) in zip(subplots.flat, kernels.items(), strict=False):
        image = axes.imshow(kernel.normalized.numpy(), cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=name, xlabel=x_label)
    for axes in subplots.flat[len(kernels) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=subplots, label="normalised NTK")
    return figure


def _plot_beta_sweep(sweep: list[BetaResult], siren_ntk: Kernel, name: str) -> Figure:
    figure, ((diagonal_axes, dominance_axes, gate_axes),) = _make_subplots(1, 3)
    kernels = _filter_by_type({result.beta: result.ntk for result in sweep}, Kernel)
    for axes, key in ((diagonal_axes, "mean_diagonal"), (dominance_axes, "dominance")):
        values = [getattr(kernel, key) for kernel in kernels.values()]
        axes.plot(list(kernels), values, "o-", label=name)
        axes.axhline(getattr(siren_ntk, key), color="black", linestyle="--", label="siren")
        axes.set(title=f"NTK {key.replace('_', ' ')}", xlabel="β")
    gates = _filter_by_type({result.beta: result.gating for result in sweep}, Gate)
    gate_axes.loglog(list(gates), [gate.width for gate in gates.values()], "o-", label="measured")
    if bounds := {beta: gate.bound for beta, gate in gates.items() if gate.bound}:
        gate_axes.loglog(list(bounds), list(bounds.values()), "k--", label="bound")
    gate_axes.set(title="gating width", xlabel="β")
    for axes in (diagonal_axes, dominance_axes, gate_axes):
        _add_legend(axes)
    return figure


def _plot_layer_bounds(bounds: dict[str, NetworkBound]) -> Figure:
    figure, subplots = _make_subplots(len(bounds), 2, 5.4)
    for (name, network), (left, right) in zip(bounds.items(), subplots, strict=True):
        layer_names = [str(index) for index in range(len(network.layers))]
        for key, marker, label in (("bound", "v", "bound"), ("largest", "o", "largest found")):
            norms = [getattr(result, key) for result in (*network.layers, network)]
            left.semilogy([*layer_names, "network"], norms, marker, label=label)
        left.set(title=f"{name}: Jacobian norm", xlabel="layer")
        _add_legend(left)
        percentages = 100 * np.array([layer.saturated for layer in network.layers], dtype=float)
        right.bar_label(right.bar(layer_names, percentages), fmt="%.1f")
        right.set(title="saturated neurons", xlabel="layer", ylabel="%", ylim=(0, 108))
    return figure


def _plot_expansion(expansion: Expansion) -> Figure:
    figure, ((left, right),) = _make_subplots(1, 2, 5.4)
    amplitudes = np.linalg.norm(expansion.series.coefficients, axis=1)
    left.semilogy(np.linalg.norm(expansion.series.frequencies, axis=1), amplitudes, ".")
    title = f"{expansion.terms:,} terms, merged by frequency"
    left.set(title=title, xlabel="frequency (radians per unit)", ylabel="amplitude")
    right.semilogy(amplitudes)
    right.set(title=f"{expansion.explained_variance:.1%} of the field's variance", xlabel="rank")
    return figure


def _plot_spectra(spectra: list[Spectrum], signal_metadata: dict[str, Any]) -> Figure:
    figure, (subplots,) = _make_subplots(1, len(spectra), max(4.6, 8 / len(spectra)))
    sample_rate = signal_metadata.get("sample_rate")
    axis_names = _AXIS_NAMES.get(signal_metadata.get("kind", ""), "xyz")
    for axes, spectrum in zip(subplots, spectra, strict=True):
        frequencies = spectrum.frequencies * (sample_rate or 1)
        for key, colour, width in (("signal", "0.7", 3), ("field", "C0", 1), ("error", "C3", 1)):
            if (power := getattr(spectrum, key)) is not None:
                decibels = 10 * np.log10(power.clip(min=1e-20))
                axes.plot(frequencies, decibels, colour, lw=width, label=key)
        axis_name = "time" if sample_rate else axis_names[spectrum.axis]
        unit = "Hz" if sample_rate else "cycles per sample"
        axes.set(title=f"along {axis_name}", xlabel=unit, ylabel="power (dB)")
        _add_legend(axes)
    return figure
