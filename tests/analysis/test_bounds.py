import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd.functional import jacobian

from hosc_lightning import Activation, UserError, analysis, load
from hosc_lightning.analysis.networks import extract_networks

ACTIVATIONS = ["hosc", "siren", "finer", "gauss", "wire", "relu", "scaled_sine", "hosc_finer"]
ENCODINGS = ["positional", "fourier", "hashgrid", "periodic"]


class Glu(Activation):
    def forward(self, x):
        return torch.nn.functional.glu(x)


def compute_jacobian_norm(function, point):
    return float(torch.linalg.matrix_norm(jacobian(function, point), 2))


@pytest.mark.parametrize(
    ("activation", "encoding"),
    [(name, "identity") for name in (*ACTIVATIONS, Glu())]
    + [(name, encoding) for name in ("hosc", "wire") for encoding in ENCODINGS],
    ids=str,
)
def test_max_jacobian_norm_matches_autograd_and_is_within_bounds(
    make_small_field, activation, encoding
):
    field = make_small_field(activation, encoding, width=6)
    result = analysis.lipschitz_bounds(field, points=32)["field"]
    assert result.largest == pytest.approx(
        compute_jacobian_norm(field, torch.tensor(result.at, dtype=torch.double))
    )
    assert result.largest <= result.bound
    assert all(layer.largest <= layer.bound * (1 + 1e-12) for layer in result.layers)
    has_closed_form = activation in ("hosc", "siren", "gauss", "relu", "scaled_sine")
    assert result.proven == (has_closed_form and encoding != "hashgrid")


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(0.1, 20), st.integers(1, 4), st.integers(0, 2))
def test_proven_bound_holds_at_unsampled_points(
    make_plugin, make_small_field, seed, beta, width, depth
):
    torch.manual_seed(seed)
    field = make_small_field(make_plugin("hosc", beta=beta), width=width, depth=depth)
    bound = analysis.lipschitz_bounds(field, points=1)["field"].bound
    start, step = 4 * torch.randn(2000, 2).double(), 1e-4 * torch.randn(2000, 2).double()
    assert ((field(start + step) - field(start)).norm(dim=1) / step.norm(dim=1)).max() <= bound


def test_single_neuron_attains_bound_and_closed_form_saturation(make_plugin, make_small_field):
    activation = make_plugin("hosc", beta=14, omega=4 * math.pi)
    field = make_small_field(activation, axis_count=1, channel_count=1, width=1, depth=0)
    field.network.scale.fill_(1)
    field.network.mlp.layers[0].weight.fill_(2)
    result = analysis.lipschitz_bounds(field, points=8192)["field"]
    output_norm = float(field.gain * field.network.mlp.output.weight.abs())
    assert (result.bound, result.largest) == pytest.approx([14 * 4 * math.pi * 2 * output_norm] * 2)
    unsaturated_fraction = 2 / math.pi * math.asin(math.acosh(10) / 14)
    assert result.layers[0].saturated == pytest.approx(1 - unsaturated_fraction, abs=0.015)


@pytest.mark.parametrize("activation", ["hosc", "wire", Glu()], ids=str)
def test_layer_max_norm_matches_dense_jacobian(make_small_field, activation):
    field = make_small_field(activation, width=6)
    result, mlp = analysis.lipschitz_bounds(field, points=8)["field"], field.network.mlp
    uniform_points = extract_networks(field)["field"].sample_points(8)
    points = torch.cat([torch.tensor([result.at], dtype=float), uniform_points])
    features = mlp.activations[0](mlp.layers[0](points * field.network.scale))
    norms = [
        compute_jacobian_norm(lambda x: mlp.activations[1](mlp.layers[1](x[None]))[0], x)
        for x in features
    ]
    assert result.layers[1].largest == pytest.approx(max(norms), rel=1e-2)
    assert (result.layers[1].saturated is None) == isinstance(activation, Glu)


def test_extracted_networks_match_distance_and_radiance_fields(project_root):
    sdf, nerf = (load(project_root / "tests/stored" / task).double() for task in ("sdf", "nerf"))
    network = extract_networks(sdf)["field"]
    x = network.sample_points(8)
    torch.testing.assert_close(network(x) * sdf.side, sdf(sdf.denormalize_points(x)))
    density, colour = extract_networks(nerf).values()
    x = colour.sample_points(8)
    expected = (density(x[:, :3]).exp()[:, 0] / nerf.radius, colour(x).sigmoid())
    torch.testing.assert_close(
        nerf.query_density_and_rgb(nerf.from_unit(x[:, :3]), x[:, 3:]), expected
    )


def test_lipschitz_bounds_rejects_invalid_point_count_layer_and_weights(make_small_field):
    field = make_small_field("hosc")
    with pytest.raises(UserError, match="points"):
        analysis.lipschitz_bounds(field, points=10**7)
    field.network.mlp.layers[1] = torch.nn.LayerNorm(4)
    with pytest.raises(analysis.NotApplicableError, match="layer 1 is not an affine"):
        analysis.lipschitz_bounds(field, points=8)
    field.network.mlp.output.bias.fill_(math.nan)
    with pytest.raises(UserError, match="NaN"):
        analysis.lipschitz_bounds(field)
