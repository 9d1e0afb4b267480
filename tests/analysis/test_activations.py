import math

import numpy as np
import pytest
import scipy.integrate
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hosc_lightning import Activation, UserError, analysis


class Snake(Activation):
    def forward(self, x):
        return x + torch.sin(3 * x) ** 2 / 3


class Softmax(Activation):
    def forward(self, x):
        return x.softmax(1)


@pytest.mark.parametrize("name", ["hosc", "siren", "gauss", "relu", "scaled_sine"])
def test_measured_lipschitz_matches_closed_form(make_plugin, name):
    result = analysis.lipschitz(make_plugin(name))
    assert result.measured == pytest.approx(result.closed_form, rel=1e-9)
    assert not result.grows


def test_lipschitz_is_measured_if_plugin_has_no_closed_form(make_plugin):
    snake = analysis.lipschitz(Snake())
    assert (snake.closed_form, snake.grows) == (None, False)
    assert snake.constant == pytest.approx(2)  # The slope is 1 + sin(6 x).
    # The squared slope is (omega**2 + 4 s**4 x**2) exp(-2 s**2 x**2).
    wire = analysis.lipschitz(make_plugin("wire", omega=2, scale=3))
    assert wire.constant == pytest.approx(math.sqrt(18 * math.exp(4 / 18 - 1)))


def test_lipschitz_of_finer_uses_exact_gradient_and_reports_growth(make_plugin):
    finer = make_plugin("finer")
    result = analysis.lipschitz(finer, radius=2)
    assert result.grows
    assert result.measured == pytest.approx(30 * (2 * 2 + 1), rel=0.01)
    assert finer.training


@settings(max_examples=8)
@given(st.floats(-1, 3), st.floats(0.1, 3000), st.floats(0.01, 0.99))
def test_gating_width_is_within_hosc_bound(make_plugin, log10_beta, omega, kappa):
    gate = analysis.gating(make_plugin("hosc", beta=10**log10_beta, omega=omega), kappa)
    assert 0 < gate.width <= gate.bound


def test_gating_width_is_inversely_proportional_to_beta(make_plugin):
    for beta in (20, 200, 20000):
        width = analysis.gating(make_plugin("hosc", beta=beta)).width
        assert width * beta == pytest.approx(4 / 30 * math.acosh(2**0.5), rel=1e-3)


def test_gating_of_sine_matches_closed_form_and_has_no_hosc_bound(make_plugin):
    gate = analysis.gating(make_plugin("scaled_sine", beta=5, omega=2), kappa=0.3)
    assert (gate.width, gate.window) == pytest.approx((2 * math.acos(0.3), math.pi))
    assert gate.bound is None


@pytest.mark.parametrize("beta", [1, 14])
def test_harmonics_of_hosc_match_fourier_integrals(make_plugin, beta):
    series = analysis.harmonics(make_plugin("hosc", beta=beta), tolerance=1e-6)
    assert set(series.orders % 2) == {1}
    for order, amplitude in zip(series.orders[:4], series.amplitudes, strict=False):
        integral, _ = scipy.integrate.quad(
            lambda u: np.tanh(beta * np.sin(u)), 0, np.pi, weight="sin", wvar=order
        )
        assert amplitude == pytest.approx(2 / np.pi * integral)
    u = np.linspace(0, 7, 500)
    values = np.sin(np.outer(u, series.orders) + series.phases) @ series.amplitudes
    assert np.abs(values - np.tanh(beta * np.sin(u))).max() <= series.error <= 1e-6


def test_lipschitz_rejects_non_elementwise_activation(make_plugin):
    for activation in (Softmax(), make_plugin("wire").copy_for("hidden")):
        with pytest.raises(analysis.NotApplicableError, match="not an elementwise function"):
            analysis.lipschitz(activation)


def test_harmonics_rejects_aperiodic_activation_and_unreachable_tolerance(make_plugin):
    with pytest.raises(analysis.NotApplicableError, match="period"):
        analysis.harmonics(make_plugin("hosc_finer"))
    with pytest.raises(analysis.NotApplicableError, match="raise the tolerance"):
        analysis.harmonics(make_plugin("hosc", beta=1e4))


def test_gating_rejects_kappa_out_of_range(make_plugin):
    with pytest.raises(UserError, match="kappa"):
        analysis.gating(make_plugin("hosc"), 1)
