"""The CUDA configuration has static shapes, no synchronisation, and all its state in tensors."""

import importlib
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from hosc_lightning import Run, load
from hosc_lightning.backends.cuda.backend import CudaBackend
from hosc_lightning.cli.arguments import split_flags
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.data import distance_sampler
from hosc_lightning.data.sampler import SamplerPlacement
from hosc_lightning.training.callbacks.base import BlockCallback
from hosc_lightning.training.loss_scaler import LossScaler
from hosc_lightning.training.objective import Objective
from hosc_lightning.training.parameter_groups import build_optimizer
from hosc_lightning.training.runner import StepRunner
from hosc_lightning.training.static_optimizer import StaticOptimizer
from hosc_lightning.training.step import TrainStep


@pytest.fixture(autouse=True)
def _small_distance_pool(monkeypatch):
    """The pool is then replaced after 32 steps."""
    monkeypatch.setattr(distance_sampler, "_POOL_SIZE", 256)


@pytest.fixture
def fused_adam_on_meta(monkeypatch):
    """PyTorch's fused Adam is one in-place kernel, which it does not offer on this device."""
    adam = importlib.import_module("torch.optim.adam")
    monkeypatch.setattr(adam, "_device_dtype_check_for_fused", lambda _: None)
    monkeypatch.setattr(torch, "_fused_adam_", lambda *_, **__: None)


@pytest.mark.parametrize("config", ["tuned", "paper"])
def test_step_runs_on_meta_device(task_flags, config, request, fused_adam_on_meta):
    """Reading a value or making a data-dependent shape raises on this device."""
    name = request.node.callspec.params["task_flags"]
    configs = [f"--config=paper/{name}.yaml"] if config == "paper" else []
    flags = [flag for flag in task_flags if "reuse" not in flag]
    task, meta = (
        TaskCLI(resolve_config(split_flags([*configs, *flags]))).model,
        torch.device("meta"),
    )
    task.calibrate()
    optimizer = build_optimizer(task, task.optimizer_settings, 1.0)
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        task.to(meta)
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    task.sampler.start(SamplerPlacement(meta, slice(None), seed=0, is_static=True))
    (average := task.weight_average.average).start(list(task.parameters()), 0)
    half = torch.float16
    backend = CudaBackend(512, is_static=True, forward_dtype=half, backward_dtype=half)
    objective = Objective(task.trainable_network, task.loss)
    step = TrainStep(objective, task.sampler, optimizer, backend, 0, LossScaler(), average)
    runner = StepRunner(step, StaticOptimizer(optimizer), batch_index=31)
    try:
        for step_number in (1, 40):  # Both refresh the bases; the second, the sampler too.
            runner.compute_gradients()
            runner.apply_gradients(step_number)
    finally:
        task.sampler.stop()
    assert all(tensor.is_meta for tensor in step.get_state_tensors())
    assert optimizer.state.keys() <= set(step.parameters)
    assert len(optimizer.state) >= 3


def test_replayed_steps_equal_direct_steps(task_flags, cuda_configuration, hosc_train, caplog):
    common = ["fit", *task_flags, "--trainer.max_steps=51", "--trainer.log_every_n_steps=1"]
    hosc_train(*common, "--out=direct", "--model.step.cuda_graphs=false")
    hosc_train(*common, "--out=replayed")
    assert "Running" not in caplog.text
    actual, expected = (load(name).state_dict() for name in ("replayed", "direct"))
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)
    actual, expected = (Run(Path(name)).curves | {"seconds": []} for name in ("replayed", "direct"))
    assert actual == expected
    assert actual["step"] == list(range(1, 52))
    assert len(set(actual["loss"])) == 51


class OperatorCounter(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.counts[operator.name()] += 1
        return operator(*args, **(kwargs or {}))


class ReadCounter(TorchFunctionMode):
    """Counts the calls that would synchronise a GPU."""

    NAMES = frozenset(
        {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
    )

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if (name := getattr(function, "__name__", "")) in self.NAMES:
            self.counts[name] += 1
        return function(*args, **(kwargs or {}))


class HostProfiler(BlockCallback):
    """Counts from the end of the first step to the end of the last."""

    def __init__(self):
        self.operators, self.reads, self.is_counting = OperatorCounter(), ReadCounter(), False

    def on_train_batch_end(self, trainer, *_):
        if not self.is_counting:
            self.is_counting = True
            self.operators.__enter__()
            self.reads.__enter__()

    def on_train_end(self, *_):
        self.reads.__exit__(None, None, None)
        self.operators.__exit__(None, None, None)


def test_host_work_outside_replays_is_bounded(task_flags, cuda_configuration):
    cli = TaskCLI(resolve_config(split_flags([*task_flags, "--trainer.max_steps=201"])))
    trainer, profiler = cli.build_trainer(), HostProfiler()
    trainer.callbacks.insert(0, profiler)
    trainer.fit(cli.model)
    assert trainer.global_step == 201
    assert 0 < profiler.operators.counts.total() <= 5 * 200, profiler.operators.counts
    assert 0 < profiler.reads.counts.total() <= 200 / 20, profiler.reads.counts
