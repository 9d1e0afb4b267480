import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from hosc_lightning import analysis
from hosc_lightning.fields.mlp import Mlp


def test_initial_ntk_of_hosc_matches_closed_form(make_plugin):
    activation, x, kernels = make_plugin("hosc", beta=3, omega=5), np.linspace(-1, 1, 9), []
    rng_state = torch.get_rng_state()
    actual = analysis.initial_ntk(activation, width=6, points=9, seeds=2)
    assert torch.equal(rng_state, torch.get_rng_state())
    for seed in range(2):
        torch.manual_seed(seed)
        w, b, v, _ = (p.detach().double().numpy() for p in Mlp(1, 1, activation, 6, 0).parameters())
        u = 5 * (np.outer(x, w) + b)
        values = np.tanh(3 * np.sin(u))
        slopes = v * 15 * np.cos(u) * (1 - values**2)
        kernels.append(1 + values @ values.T + (1 + np.outer(x, x)) * (slopes @ slopes.T))
    expected = np.mean(kernels, axis=0)
    diagonal, off_diagonal = np.diag(expected), expected[np.triu_indices(9, 1)]
    np.testing.assert_allclose(actual.matrix, expected)
    np.testing.assert_allclose(actual.normalized, expected / np.sqrt(np.outer(diagonal, diagonal)))
    assert actual.mean_diagonal == pytest.approx(diagonal.mean())
    assert actual.dominance == pytest.approx(diagonal.mean() / off_diagonal.std())


@pytest.mark.parametrize("plugin_names", [("wire", "identity"), ("finer", "hashgrid")])
def test_ntk_matches_per_point_backpropagation(make_small_field, points, plugin_names):
    field = make_small_field(*plugin_names).requires_grad_()
    gradients = (torch.autograd.grad(field(x)[1], list(field.parameters())) for x in points)
    jacobian = torch.stack([parameters_to_vector(gradient) for gradient in gradients])
    torch.testing.assert_close(analysis.ntk(field, points, channel=1).matrix, jacobian @ jacobian.T)


def test_ntk_rejects_kernel_over_entry_limit():
    with pytest.raises(analysis.NotApplicableError, match="fewer points"):
        analysis.ntk(torch.nn.Linear(1, 1), torch.zeros(10**5, 1))
