import pytest
import torch

from hosc_lightning.backends.cpu.backend import CpuBackend
from hosc_lightning.backends.cuda.backend import CudaBackend


def evaluate_functions(_, x):
    return torch.sin(x), torch.cos(x), torch.tanh(x)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_compiled_functions_have_absolute_error_below_1e_6(device):
    magnitudes = torch.logspace(-6, 6, 200_001)
    parts = [magnitudes, -magnitudes, torch.linspace(-20, 20, 200_001), torch.tensor([torch.nan])]
    x = torch.cat(parts).to(device)
    if device == "cpu":
        results = CpuBackend(is_compiled=True).run_module(evaluate_functions, None, x)
    else:
        results = CudaBackend(is_compiled=True).run_static(evaluate_functions, None, x)
    references = evaluate_functions(None, x.double()), evaluate_functions(None, x)
    for actual, expected, library in zip(results, *references, strict=True):
        torch.testing.assert_close(actual.double(), expected, atol=1e-6, rtol=0, equal_nan=True)
        assert (actual != library).float().mean() > 0.1, "the approximation was not used"
