"""The CUDA configuration of the step, run on the CPU with ``make_fx`` in place of CUDA graphs."""

from dataclasses import dataclass, fields

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import _disable_current_modes

from hosc_lightning.backends.cuda.backend import CudaBackend
from hosc_lightning.backends.selection import select_backend
from hosc_lightning.tasks import base
from hosc_lightning.training.callbacks import budget


@dataclass(frozen=True)
class TracingBackend(CudaBackend):
    """Like a CUDA graph, its recording freezes Python values and refuses to read a tensor's."""

    def capture(self, function):
        with _disable_current_modes():
            graph = make_fx(lambda: function())()

        def replay():
            with _disable_current_modes(), torch.no_grad(), torch.autocast("cpu", enabled=False):
                graph()

        return replay


@pytest.fixture
def cuda_configuration(monkeypatch):
    """Every fit uses the backend that CUDA would get, with blocks whose size ignores time."""

    def select_tracing_backend(device, workload, settings):
        backend = select_backend(torch.device("cuda"), workload, settings)
        return TracingBackend(*(getattr(backend, field.name) for field in fields(backend)))

    monkeypatch.setattr(base, "select_backend", select_tracing_backend)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(budget, "_MAX_BLOCK_SECONDS", 1e6)


@pytest.fixture(params=["image", "audio", "video", "nerf", "sdf"])
def task_flags(request, tmp_path):
    """The flags of a small fit of each task, with every kind of sampler state in use."""
    common = ["--model.width=8", "--data.batch_size=128", "--trainer.accelerator=cpu"]
    common += ["--trainer.enable_progress_bar=false", "--model.weight_average=0.5"]
    if request.param == "image":
        np.save(mask := tmp_path / "mask.npy", np.eye(24, 32, dtype=bool))
        flags = [request.getfixturevalue("image_path"), f"--data.mask={mask}", "--data.holdout=0.1"]
    elif request.param == "audio":
        flags = [request.getfixturevalue("audio_path"), "--model.activation.learn_beta=true"]
    elif request.param == "video":
        flags = [request.getfixturevalue("video_path")]
    elif request.param == "nerf":
        flags = [
            request.getfixturevalue("scene_path"),
            "--model.resolution=16",
            "--model.colour_width=8",
        ]
    else:
        normals = np.random.default_rng(0).normal(size=(300, 3))
        points = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        np.savetxt(cloud := tmp_path / "sphere.xyz", np.hstack([points, normals]))
        flags = [cloud, "--model.resolution=16", "--model.reuse=16"]
    return [*map(str, flags), *common]
