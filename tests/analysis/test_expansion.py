import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import jv

from hosc_lightning import PeriodicActivation, UserError, analysis

weight_lists = st.lists(st.floats(-4, 4), min_size=1, max_size=3)


class AsymmetricPeriodic(PeriodicActivation):
    def forward(self, x):
        return torch.cos(self.omega * x + 1) ** 2 + torch.sin(self.omega * x)


def make_random_network(input_count, neuron_count, weight_scale):
    rng = np.random.default_rng(0)
    return analysis.SineNetwork(
        frequencies=rng.normal(size=(input_count, 2)),
        phases=rng.normal(size=input_count),
        weights=rng.normal(size=(neuron_count, input_count)) * weight_scale,
        biases=rng.normal(size=neuron_count),
        output=rng.normal(size=(2, neuron_count)),
        offset=rng.normal(size=2),
    )


def evaluate_network(network, x):
    inputs = np.sin(x @ network.frequencies.T + network.phases)
    return network.offset + np.sin(inputs @ network.weights.T + network.biases) @ network.output.T


def compute_max_error(series, field, points):
    return np.abs(series(points) - field(points).numpy()).max()


@pytest.mark.parametrize(("width", "axis_count"), [(1, 1), (2, 3), (4, 2)])
def test_expand_matches_siren_field(make_small_field, width, axis_count):
    field = make_small_field("siren", axis_count=axis_count, width=width)
    points = torch.rand(12, axis_count).double()
    series = analysis.expand(analysis.sine_network(field), order=8 if width == 4 else 12)
    assert compute_max_error(series, field, points) < 1e-6


@pytest.mark.parametrize("activation", ["hosc", "scaled_sine", AsymmetricPeriodic()], ids=str)
def test_expand_matches_periodic_activation_on_fourier_encoding(
    make_plugin, make_small_field, points, activation
):
    encoding = make_plugin("fourier", "encoding", frequencies=1, sigma=1)
    field = make_small_field(activation, encoding, depth=0)
    field.network.mlp.layers[0].weight /= 10
    series = analysis.expand(analysis.sine_network(field), order=30)
    assert compute_max_error(series, field, points) <= series.error + 1e-12 < 1e-6


@pytest.mark.parametrize("activation", ["hosc", AsymmetricPeriodic()], ids=str)
def test_largest_terms_match_field_with_two_periodic_layers(make_small_field, points, activation):
    field = make_small_field(activation, width=2)
    field.network.mlp.layers[1].weight /= 8
    series = analysis.largest_terms(analysis.sine_network(field, 1e-7), 20000)
    assert compute_max_error(series, field, points) < 1e-6


@pytest.mark.parametrize("tolerance", [0.1, 1e-3, 1e-9])
def test_sine_network_truncation_error_is_within_reported_bound(
    make_small_field, points, tolerance
):
    field = make_small_field("hosc")
    network = analysis.sine_network(field, tolerance)
    error = compute_max_error(lambda x: evaluate_network(network, x.numpy()), field, points)
    assert error <= network.error < 10 * tolerance


@pytest.mark.parametrize("activation", ["siren", "hosc"])
def test_merged_series_matches_fft_of_periodic_field(make_plugin, make_small_field, activation):
    encoding = make_plugin("periodic", "encoding", period=2.0, count=2)
    field = make_small_field(activation, encoding, depth=0)
    field.network.mlp.layers[0].weight /= 8
    series = analysis.largest_terms(analysis.sine_network(field), 8000).merged()
    grid = torch.cartesian_prod(*[torch.arange(64).double() / 32] * 2)
    expected = np.fft.fft2(field(grid).view(64, 64, 2), axes=(0, 1), norm="forward")
    frequencies, coefficients = series.exponential()
    actual = np.zeros_like(expected)
    actual[tuple(np.rint(frequencies.T / np.pi).astype(int))] = coefficients
    actual[0, 0] = series.offset
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_series_forms_match_network_before_and_after_merging(points):
    series, x = analysis.expand(network := make_random_network(2, 3, 0.5), 10), points.numpy()
    expected = evaluate_network(network, x)
    for variant in (series, series.merged()):
        angles = x @ variant.frequencies.T
        (amplitudes, phases), (sines, cosines) = variant.amplitude_phase(), variant.sine_cosine()
        frequencies, coefficients = variant.exponential()
        for values in (
            (amplitudes * np.sin(angles[..., None] + phases)).sum(1),
            np.sin(angles) @ sines + np.cos(angles) @ cosines,
            np.exp(1j * x @ frequencies.T) @ coefficients,
        ):
            np.testing.assert_allclose(variant.offset + values, expected, atol=1e-8)


@pytest.mark.parametrize("neuron_count", [1, 5])
def test_frequency_count_is_independent_of_neuron_count(neuron_count):
    series = analysis.expand(make_random_network(3, neuron_count, 1), order=2)
    assert len(series.merged()) == analysis.frequency_count(3, 2) == 62


@given(weight_lists, st.integers(0, 5), st.integers(1, 200))
def test_amplitudes_and_errors_are_within_bounds(weights, order, count):
    neuron = analysis.sine_neuron(weights, np.sqrt([2, 3, 5][: len(weights)]), 0.3, bias=1)
    truncated, x = analysis.expand(neuron, order), np.linspace(-20, 20, 100)[:, None]
    bounds = analysis.amplitude_bound(weights, truncated.orders)
    assert (np.abs(truncated.coefficients[:, 0]) <= bounds * (1 + 1e-12) + 1e-290).all()
    for series in (truncated, analysis.largest_terms(neuron, count)):
        assert np.abs(series(x) - evaluate_network(neuron, x)).max() <= series.error + 1e-13


@pytest.mark.parametrize(("neuron_count", "weight_scale"), [(1, 0.4), (1, 3), (4, 0.4), (4, 2)])
def test_largest_terms_match_exhaustive_enumeration(neuron_count, weight_scale):
    network = make_random_network(3, neuron_count, weight_scale)
    table = jv(np.arange(-14, 15)[:, None, None], network.weights.T)
    orders = np.array(list(itertools.product(range(29), repeat=3)))
    products = table[orders, np.arange(3)].prod(1)
    expected = np.linalg.norm(products * np.exp(1j * network.biases) @ network.output.T, axis=1)
    expected = np.sort(expected)[::-1]
    series = analysis.largest_terms(network, 301)
    np.testing.assert_allclose(np.linalg.norm(series.coefficients, axis=1), expected[:301])
    assert len(np.unique(series.orders, axis=0)) == 301
    assert expected[301] * (1 - 1e-9) <= series.ceiling <= expected[300] * (1 + 1e-9)


def test_ceiling_bounds_omitted_terms_at_search_step_limit(monkeypatch):
    monkeypatch.setattr("hosc_lightning.analysis.term_search._MAX_SEARCH_STEPS", 64)
    network = make_random_network(3, 200, 1)
    series, full_series = analysis.largest_terms(network, 50), analysis.expand(network, 6)
    is_omitted = ~(full_series.orders[:, None] == series.orders).all(2).any(1)
    max_omitted_amplitude = np.linalg.norm(full_series.coefficients[is_omitted], axis=1).max()
    assert series.ceiling >= max_omitted_amplitude > np.linalg.norm(series.coefficients[-1])


def test_largest_terms_of_wide_neuron_omit_no_larger_neighbour():
    weights = np.random.default_rng(0).uniform(-0.6, 0.6, 64)
    series = analysis.largest_terms(analysis.sine_neuron(weights, np.arange(64)), 1000)
    amplitudes, order_keys = np.abs(series.coefficients[:, 0]), set(map(bytes, series.orders))
    np.testing.assert_allclose(amplitudes, np.abs(jv(series.orders, weights).prod(1)))
    assert len(order_keys) == 1000
    abs_orders = np.abs(series.orders)
    ratios = np.abs(jv(abs_orders + 1, weights) / jv(abs_orders, weights))
    larger_neighbours = np.argwhere(amplitudes[:, None] * ratios > amplitudes[-1] * (1 + 1e-9))
    assert len(larger_neighbours) > 0
    for term, j in larger_neighbours:
        assert bytes(abs_orders[term] + (np.arange(64) == j)) in order_keys


@pytest.mark.parametrize(
    ("activation", "encoding", "depth", "expected_message"),
    [
        ("hosc", "identity", 2, "depth 2"),
        ("finer", "identity", 1, "period"),
        ("relu", "periodic", 0, "period"),
        ("siren", "positional", 0, "only sines and cosines"),
        ("siren", "fourier", 1, "raw coordinates"),
    ],
)
def test_sine_network_rejects_unsupported_architecture(
    make_small_field, activation, encoding, depth, expected_message
):
    with pytest.raises(analysis.NotApplicableError, match=expected_message):
        analysis.sine_network(make_small_field(activation, encoding, depth=depth))


def test_expansion_rejects_invalid_arguments_and_oversized_arrays():
    wide_neuron = analysis.sine_neuron(np.ones(64), np.arange(64))
    for method, arguments, expected_message in [
        (analysis.expand, (wide_neuron, 1), "use largest_terms"),
        (analysis.expand, (wide_neuron, -1), "at least 0"),
        (analysis.largest_terms, (wide_neuron, 10**9), "number of terms"),
        (analysis.largest_terms, (analysis.sine_neuron([1e12], [1]), 5), "Bessel"),
        (analysis.sine_neuron, ([1, 2], [1]), "weights"),
        (analysis.sine_neuron, ([math.nan], [1]), "finite"),
    ]:
        with pytest.raises(UserError, match=expected_message):
            method(*arguments)


def test_expand_matches_scipy_bessel_for_large_weight():
    series = analysis.expand(analysis.sine_neuron([-700.5], [1]), order=900)
    np.testing.assert_allclose(series.coefficients, jv(series.orders, -700.5), atol=1e-12)
