import math

import numpy as np
import pytest
import torch

from hosc_lightning import UserError, registry
from hosc_lightning.fields.mlp import Mlp

FORMULAS = {
    "hosc": ({"beta": 3}, lambda x: np.tanh(3 * np.sin(30 * x))),
    "siren": ({}, lambda x: np.sin(30 * x)),
    "finer": ({}, lambda x: np.sin(30 * (abs(x) + 1) * x)),
    "gauss": ({}, lambda x: np.exp(-((30 * x) ** 2))),
    "relu": ({}, lambda x: np.maximum(x, 0)),
    "scaled_sine": ({"beta": 3}, lambda x: 3 * np.sin(30 * x)),
    "hosc_finer": ({"beta": 3}, lambda x: np.tanh(3 * np.sin(30 * (abs(x) + 1) * x))),
}


def build_activation(name, **arguments):
    return registry.load_plugin("activation", name)(**arguments)


@pytest.mark.parametrize("name", FORMULAS)
def test_activation_matches_formula(name):
    arguments, formula = FORMULAS[name]
    x = torch.linspace(-1, 1, 1001, dtype=torch.float64)
    np.testing.assert_allclose(
        build_activation(name, **arguments)(x), formula(x.numpy()), atol=1e-8
    )


@pytest.mark.parametrize("name", ["hosc", "siren", "gauss", "relu", "scaled_sine"])
def test_lipschitz_equals_max_absolute_derivative(name):
    function = build_activation(name, **FORMULAS[name][0])
    x = torch.linspace(-0.3, 0.3, 60001, dtype=torch.float64, requires_grad=True)
    (derivative,) = torch.autograd.grad(function(x).sum(), x)
    assert derivative.abs().max().item() == pytest.approx(function.lipschitz, rel=1e-5)


def test_wire_matches_complex_valued_network():
    mlp = Mlp(2, 3, build_activation("wire"), width=16, depth=2).double()
    x = 0.1 * torch.rand(50, 2, dtype=torch.float64)
    z = mlp.layers[0](x)
    for layer in [*mlp.layers[1:], None]:
        features = torch.exp(20j * z - (10 * z).abs() ** 2)
        if layer is not None:
            weight = torch.complex(*layer.parts.chunk(2, dim=1))
            z = features @ weight.T + torch.complex(*layer.bias.chunk(2))
    real, negated_imaginary = mlp.output.weight.chunk(2, dim=1)
    expected = (features @ torch.complex(real, -negated_imaginary).T).real + mlp.output.bias
    assert features.shape[1] == 11
    assert features.abs().max() > 0.1
    torch.testing.assert_close(mlp(x), expected, atol=1e-6, rtol=0)


def test_finer_detaches_chirp_factor_only_in_training():
    x = torch.tensor([0.4], dtype=torch.float64, requires_grad=True)
    carrier_derivative = 30 * math.cos(30 * 1.4 * 0.4)
    for training, factor in [(True, 1.4), (False, 1.8)]:
        (derivative,) = torch.autograd.grad(build_activation("finer").train(training)(x), x)
        assert derivative.item() == pytest.approx(carrier_derivative * factor)


def test_periodic_activation_applies_siren_init_and_first_layer_settings():
    hosc = build_activation("hosc", beta=2, first_beta=5, omega=20, first_omega=3000, first_bias=7)
    mlp = Mlp(2, 3, hosc, width=256, depth=2)
    settings = [(activation.beta.item(), activation.omega.item()) for activation in mlp.activations]
    assert settings == [(5, 3000), (2, 20), (2, 20)]
    hidden_bound = math.sqrt(6 / 256) / 20
    for layer, bound in zip(
        [*mlp.layers, mlp.output], [0.5, hidden_bound, hidden_bound, hidden_bound], strict=True
    ):
        assert 0.97 * bound < layer.weight.abs().max() <= bound
    assert 6.5 < mlp.layers[0].bias.abs().max() <= 7


def test_radial_init_has_uniform_row_norms():
    layer = build_activation("siren", first_init="radial").build_layer(2, 256, "first")
    norms = layer.weight.detach().norm(dim=1).sort().values * math.sqrt(2)
    torch.testing.assert_close(norms, torch.linspace(0, 1, 256), atol=1 / 200, rtol=0)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf])
@pytest.mark.parametrize("name", ["beta", "first_beta", "omega"])
def test_activation_rejects_non_positive_or_non_finite_setting(name, value):
    with pytest.raises(UserError, match=f"^{name} must be"):
        build_activation("hosc", **{name: value})
