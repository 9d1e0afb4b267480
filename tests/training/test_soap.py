import copy

import pytest
import pytorch_optimizer
import torch

from hosc_lightning.backends.eager import Backend
from hosc_lightning.training.eigenbasis import refine_eigenbasis
from hosc_lightning.training.soap import LayerSoap


def minimize_loss(optimizer, compute_loss, step_count):
    for _ in range(step_count):
        optimizer.zero_grad()
        compute_loss().backward()
        optimizer.step()
    return compute_loss().item()


def test_layer_soap_matches_adamw_for_scalar_parameter():
    actual, expected = (torch.nn.Parameter(torch.tensor(2.0)) for _ in range(2))
    minimize_loss(LayerSoap([actual], 0.1, weight_decay=0.2), lambda: actual**4, 25)
    minimize_loss(
        torch.optim.AdamW([expected], 0.1, (0.9, 0.99), 1e-12, 0.2), lambda: expected**4, 25
    )
    torch.testing.assert_close(actual, expected)


def test_layer_soap_converges_like_reference_soap_on_ill_conditioned_problem():
    left, right = (
        torch.linalg.qr(torch.randn(size, size)).Q * torch.logspace(0, -2, size)
        for size in (12, 10)
    )
    target, losses = torch.randn(12, 10), []
    for optimizer_type in (LayerSoap, pytorch_optimizer.SOAP, torch.optim.Adam):
        weight = torch.nn.Parameter(torch.zeros(12, 10))
        optimizer = optimizer_type([weight], lr=0.03, betas=(0.9, 0.99), eps=1e-12, weight_decay=0)

        def compute_loss(weight=weight):
            return (left.T @ (weight - target) @ right).square().sum()

        losses.append(minimize_loss(optimizer, compute_loss, 200))
    layer_soap_loss, reference_soap_loss, adam_loss = losses
    assert layer_soap_loss < 3 * reference_soap_loss
    assert layer_soap_loss < adam_loss / 10


def test_stacked_layers_match_separate_parameter_groups():
    stacked = torch.nn.Sequential(*(torch.nn.Linear(5, 6) for _ in range(2))).double()
    separate, x = copy.deepcopy(stacked), torch.randn(40, 5, dtype=torch.float64)
    groups = [{"params": layer.parameters()} for layer in separate]
    losses = [
        minimize_loss(
            LayerSoap(parameters, 0.01, slow_weight=1),
            lambda layers=layers: sum(layer(x).sub(1).pow(4).mean() for layer in layers),
            25,
        )
        for layers, parameters in [(stacked, stacked.parameters()), (separate, groups)]
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@pytest.mark.parametrize("is_static", [False, True])
def test_update_stays_bounded_when_basis_rotates_momentum_into_unused_entries(is_static):
    """A gradient is diagonal in its own eigenbases, so off-diagonal second moments start at 0."""
    weight, gradient = torch.nn.Parameter(torch.zeros(16, 16)), torch.randn(16, 16)
    optimizer, max_update = LayerSoap([weight], 1.0, (0.8, 0.99), 1e-15, slow_weight=1), 0.0
    for step in range(1, 11):
        weight.grad = gradient if step < 10 else 1e-6 * gradient
        if step == 10:  # Simulates late training: different eigenbases and a near-zero gradient.
            for axis in (1, 2):
                optimizer.state[weight][f"covariance{axis}"].add_(torch.arange(16.0).diag())
        previous_weight = weight.detach().clone()
        optimizer.update_parameters(Backend(is_static=is_static))
        max_update = max(max_update, (weight - previous_weight).abs().max().item())
    assert max_update < 20


def test_cholesky_refinement_matches_householder_qr():
    gradients = torch.randn(3, 12, 40) * torch.logspace(0, -1, 12)[:, None]
    covariance, basis = gradients @ gradients.mT, torch.linalg.qr(torch.randn(3, 12, 12)).Q
    actual, actual_order = refine_eigenbasis(covariance, basis, use_cholesky=True)
    expected, expected_order = refine_eigenbasis(covariance, basis, use_cholesky=False)
    assert torch.equal(actual_order, expected_order)
    identity = torch.eye(12).expand(3, -1, -1)
    torch.testing.assert_close((actual.mT @ expected).abs(), identity, atol=2e-3, rtol=0)


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_cholesky_refinement_of_singular_covariance_is_orthonormal(rank):
    gradients, basis = 1e-8 * torch.randn(2, 257, rank), torch.linalg.qr(torch.randn(2, 257, 257)).Q
    refined, _ = refine_eigenbasis(gradients @ gradients.mT, basis, use_cholesky=True)
    identity = torch.eye(257).expand(2, -1, -1)
    torch.testing.assert_close(refined.mT @ refined, identity, atol=0.02, rtol=0)
    projected_norm = (refined[..., :rank].mT @ gradients).norm() if rank else 0
    assert projected_norm >= 0.99 * gradients.norm()
