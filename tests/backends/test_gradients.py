import math
import runpy
import subprocess
import sys

import pytest
import torch

from hosc_lightning import Activation, CoordinateField, Loss, Samples, registry
from hosc_lightning.backends.cpu import matmul
from hosc_lightning.backends.cpu.backend import CpuBackend
from hosc_lightning.backends.cuda.backend import CudaBackend
from hosc_lightning.backends.cuda.matmul import reduce_outer_products
from hosc_lightning.backends.selection import StepSettings, Workload, select_backend
from hosc_lightning.fields.mlp import use_backend
from hosc_lightning.training.objective import Objective
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.encodings.hashgrid import HashGrid
from hosc_plugins.encodings.identity import Identity
from hosc_plugins.encodings.positional import Positional
from hosc_plugins.losses.mse import Mse

BUILT_IN = ["hosc", "siren", "finer", "gauss", "wire", "relu", "scaled_sine", "hosc_finer"]
COMPILED = CpuBackend(is_compiled=True)


class ThirdPartyActivation(Activation):
    def __init__(self):
        super().__init__()
        self.alpha = torch.nn.Parameter(torch.tensor(2.0))

    def forward(self, x):
        return x + torch.cos(self.alpha * x) ** 2


def measure_gradient_error(activation, backend, encoding=None, device="cpu", **options):
    """Return the largest relative error of a parameter's gradient, against plain autograd."""
    field = CoordinateField(2, 3, activation, encoding or Identity(), 32, 1, **options).to(device)
    batch = Samples(torch.rand(700, 2, device=device) * 2 - 1, torch.rand(700, 3, device=device))
    expected_loss = (field(batch.coords) - batch.values).square().mean(1).sum()
    expected = torch.autograd.grad(3 * expected_loss, list(field.parameters()))
    chunk_size, scale = 350 if backend.is_static else 256, torch.tensor(3.0, device=device)
    with use_backend(field, backend):
        loss, actual = Objective(field, Mse())(batch, chunk_size, backend, scale)
    assert loss.item() == pytest.approx(expected_loss.item(), rel=1e-3)
    return max(((a - e).norm() / e.norm()).item() for a, e in zip(actual, expected, strict=True))


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, backend) for name in BUILT_IN for backend in (CpuBackend(), CudaBackend(), COMPILED)],
)
def test_gradients_match_autograd(name, backend):
    assert measure_gradient_error(registry.load_plugin("activation", name)(), backend) < 1e-4


def test_compiled_gradients_of_example_plugin(project_root):
    snake = runpy.run_path(project_root / "plugins/example/hosc_snake.py")["Snake"]
    assert measure_gradient_error(snake(alpha=2), COMPILED) < 1e-4


def test_whole_loss_compiles_as_one_graph_in_cuda_configuration():
    backend = CudaBackend(is_compiled=True, is_static=True)
    with torch._dynamo.error_on_graph_break(True):
        assert measure_gradient_error(ThirdPartyActivation(), backend) < 1e-4


def test_compiled_gradients_of_learnable_and_third_party_activations():
    hosc = Hosc(4, learn_beta=True, learn_omega=True)
    assert measure_gradient_error(hosc, COMPILED, float64_input=True) < 1e-3
    assert measure_gradient_error(ThirdPartyActivation(), COMPILED, Positional(3)) < 1e-4


@pytest.mark.parametrize("backend", [CpuBackend(), COMPILED])
def test_gradients_on_onednn(monkeypatch, backend):
    monkeypatch.setattr(matmul, "_USE_ONEDNN", torch.backends.mkldnn.is_available())
    assert measure_gradient_error(Hosc(), backend) < 1e-4


def test_compiled_gradients_of_table():
    assert measure_gradient_error(Hosc(), COMPILED, HashGrid(levels=3, max_share=0.01)) < 1e-3


@pytest.mark.parametrize(
    ("backend_type", "dtype", "low", "high"),
    [
        (CpuBackend, torch.bfloat16, 1e-3, 0.03),
        (CudaBackend, torch.bfloat16, 1e-3, 0.03),
        (CudaBackend, torch.float16, 1e-4, 0.004),
    ],
)
@pytest.mark.parametrize("rounds_forward", [False, True])
def test_16_bit_gradients_have_their_types_error(backend_type, dtype, low, high, rounds_forward):
    backend = backend_type(forward_dtype=dtype if rounds_forward else None, backward_dtype=dtype)
    assert low < measure_gradient_error(Hosc(), backend) < high


@pytest.mark.parametrize("row_count", [7, 2048, 2501])
def test_split_weight_gradient_matches_matmul(row_count):
    a, b = torch.randn(row_count, 5), torch.randn(row_count, 3)
    torch.testing.assert_close(reduce_outer_products(a, b), a.T @ b, atol=1e-3, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["hosc", "wire", "third_party"])
def test_compiled_gradients_on_cuda(name):
    activation = (
        ThirdPartyActivation if name == "third_party" else registry.load_plugin("activation", name)
    )
    backend = CudaBackend(is_compiled=True, is_static=True)
    assert measure_gradient_error(activation(), backend, device="cuda") < 1e-4


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_selected_backend_supports_loss_on_derivatives(device):
    class SlopeLoss(Loss):
        needs_derivatives = True

        def forward(self, field, chunk):
            coords = chunk.coords.clone().requires_grad_()
            (slope,) = torch.autograd.grad(field(coords).sum(), coords, create_graph=True)
            return (slope - chunk.values).square().sum()

    field = CoordinateField(2, 1, Hosc(), Identity(), 16, 1)
    batch = Samples(torch.rand(90, 2), torch.rand(90, 2))
    loss = SlopeLoss()(field, batch)
    expected = torch.autograd.grad(loss, list(field.parameters()), materialize_grads=True)
    workload = Workload([16], [], 1e12, 1e9, True, torch.float16, needs_derivatives=True)
    backend = select_backend(torch.device(device), workload, StepSettings(compile=True))
    with use_backend(field, backend):
        _, actual = Objective(field, SlopeLoss())(batch, 32, backend)
    torch.testing.assert_close(actual, list(expected), rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("point_count", "max_seconds", "expected"),
    [(1e5, 1e9, False), (1e12, 10, False), (math.inf, 300, True)],
)
def test_only_long_jobs_are_compiled(device, point_count, max_seconds, expected):
    workload = Workload([32, 32], [], point_count, max_seconds, is_training=True)
    backend = select_backend(torch.device(device), workload, StepSettings())
    assert (backend.is_compiled, backend.is_captured) == (expected, device == "cuda")


def test_changed_beta_does_not_recompile():
    measure_gradient_error(Hosc(beta=1), COMPILED)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert measure_gradient_error(Hosc(beta=2, omega=20), COMPILED) < 1e-4


def test_load_imports_no_fast_backend(project_root):
    code = (
        "import sys, torch, hosc_lightning as h; h.load(sys.argv[1])(torch.zeros(2));"
        "print(*(name for name in sys.modules if name.startswith('hosc_lightning.backends.')))"
    )
    command = [sys.executable, "-c", code, project_root / "tests/stored/image"]
    assert subprocess.check_output(command, text=True).split() == ["hosc_lightning.backends.eager"]
