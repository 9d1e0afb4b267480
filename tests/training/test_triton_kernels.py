"""The CUDA configuration's kernels are generated and compiled for an H100, without running them."""

import copy

import pytest
import torch
from torch._functorch import config as autograd_config
from torch._inductor.compile_fx import compile_fx
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch.utils import _triton

from hosc_lightning.backends.cuda import backend
from hosc_lightning.backends.cuda.intrinsics import INTRINSIC_PASS

triton = pytest.importorskip("triton")


@pytest.fixture
def kernel_assemblies(monkeypatch):
    """The PTX of every kernel that Inductor generates, or the error from compiling it."""
    assemblies = []

    def compile_kernel(kernel, metadata):
        signature = metadata["signature"]
        block_sizes = {name: 32 for name, kind in signature.items() if kind == "constexpr"}
        source = triton.compiler.ASTSource(kernel, signature, block_sizes | metadata["constants"])
        target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
        try:
            assemblies.append(triton.compile(source, target).asm["ptx"])
        except triton.CompilationError as error:
            assemblies.append(error)
        return kernel

    def make_decorator(*_, triton_meta, **__):
        return lambda kernel: compile_kernel(kernel, triton_meta)

    def generate_kernels(graph, inputs):
        options = {"cpu_backend": "triton", "deterministic": True, "fx_graph_cache": False}
        options |= {"post_grad_custom_post_pass": INTRINSIC_PASS, "compile_threads": 1}
        with autograd_config.patch(force_non_lazy_backward_lowering=True):
            compile_fx(copy.deepcopy(graph), inputs, config_patches=options)
        return graph

    for name in ("pointwise", "reduction", "persistent_reduction", "foreach"):
        monkeypatch.setattr(triton_heuristics, name, make_decorator)
    monkeypatch.setattr(triton_helpers, "set_driver_to_cpu", lambda: None)
    monkeypatch.setattr(_triton, "triton_hash_with_backend", lambda: "sm_90")
    monkeypatch.setattr(
        backend,
        "_compile",
        lambda function: torch.compile(function, backend=generate_kernels, dynamic=False),
    )
    yield assemblies
    torch.compiler.reset()


def test_kernels_compile_for_sm_90(
    task_flags, cuda_configuration, kernel_assemblies, hosc_train, caplog
):
    flags = ["--model.step.compile=true", "--model.step.cuda_graphs=false", "--model.depth=2"]
    hosc_train(
        "fit", *task_flags, *flags, "--trainer.max_steps=2", "--trainer.precision=bf16-mixed"
    )
    assert [error for error in kernel_assemblies if not isinstance(error, str)] == []
    assert "Running" not in caplog.text
    assert any("sin.approx" in assembly for assembly in kernel_assemblies)
