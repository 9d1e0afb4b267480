"""Selecting a backend from the hardware and the job's size, never from a timing."""

import math
from dataclasses import dataclass
from typing import Literal

import torch

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.errors import require_positive

# Compiling with an empty cache costs what fusing saves on this many activations, or in this time.
_MIN_ACTIVATIONS_TO_COMPILE = 4e9
_MIN_SECONDS_TO_COMPILE = 45
_ACTIVATIONS_PER_TABLE_LOOKUP = 1000
_CUDA_TRAINING_CHUNK_ACTIVATIONS = 2**25  # The eager start-up checks then fit in 8 GB.
_CUDA_INFERENCE_CHUNK_ACTIVATIONS = 2**24


@dataclass(frozen=True)
class StepSettings:
    """How the step is computed.

    Args:
        compile: Fuse operations with ``torch.compile``. By default, unless the job is short.
        chunk_size: Points evaluated at once. By default, chosen for the device.
        bfloat16: Which hidden products a mixed ``--trainer.precision`` runs in 16 bits.
        cuda_graphs: On CUDA, capture the step and replay it.
    """

    compile: bool | None = None
    chunk_size: int | None = None
    bfloat16: Literal["all", "backward"] = "all"
    cuda_graphs: bool = True

    def __post_init__(self) -> None:
        require_positive(chunk_size=self.chunk_size)


@dataclass(frozen=True)
class Workload:
    """A job's size and kind.

    Attributes:
        layer_widths: The width of every hidden layer of the field.
        table_sizes: The parameter count of each of its tables.
        point_count: The maximum number of points that the job evaluates.
        max_seconds: Its time limit.
        is_training: Whether it computes parameter gradients.
        half_dtype: The 16-bit type allowed for hidden products, if any.
        needs_derivatives: Whether it differentiates the field twice.
    """

    layer_widths: list[int]
    table_sizes: list[int]
    point_count: float
    max_seconds: float = math.inf
    is_training: bool = False
    half_dtype: torch.dtype | None = None
    needs_derivatives: bool = False

    def should_compile(self) -> bool:
        """Whether the job is long enough to amortise compilation."""
        per_point = sum(self.layer_widths) + _ACTIVATIONS_PER_TABLE_LOOKUP * len(self.table_sizes)
        is_large = self.point_count * per_point >= _MIN_ACTIVATIONS_TO_COMPILE
        return is_large and self.max_seconds >= _MIN_SECONDS_TO_COMPILE


def select_backend(device: torch.device, workload: Workload, settings: StepSettings) -> Backend:
    """Return the backend for ``workload`` on ``device``, with the user's ``settings`` applied."""
    if device.type == "cuda":
        return _select_cuda_backend(workload, settings)
    if device.type == "cpu":
        return _select_cpu_backend(workload, settings)
    return Backend(settings.chunk_size or Backend.chunk_size)


def _select_cpu_backend(workload: Workload, settings: StepSettings) -> Backend:
    from hosc_lightning.backends.cpu.backend import CpuBackend, retain_freed_memory
    from hosc_lightning.backends.cpu.matmul import has_bfloat16

    retain_freed_memory()
    cached_floats = min(2**19 * torch.get_num_threads(), 2**22)
    chunk_size = max(64, cached_floats // max(workload.layer_widths))
    if workload.is_training:
        # Each chunk produces a gradient of the whole table, so it needs the rows to amortise that.
        chunk_size *= max(1, min(sum(workload.table_sizes) // 32, 2**17) // chunk_size)
    chunk_size = settings.chunk_size or chunk_size
    if workload.needs_derivatives:
        return Backend(chunk_size)
    dtype = torch.bfloat16 if workload.half_dtype and has_bfloat16() else None
    return CpuBackend(
        chunk_size,
        is_compiled=workload.should_compile() if settings.compile is None else settings.compile,
        forward_dtype=dtype if settings.bfloat16 == "all" else None,
        backward_dtype=dtype,
    )


def _select_cuda_backend(workload: Workload, settings: StepSettings) -> Backend:
    from hosc_lightning.backends.cuda.backend import CudaBackend

    width = max(workload.layer_widths)
    if not workload.is_training:  # Eager inference of any supported signal outruns a compilation.
        return Backend(max(64, _CUDA_INFERENCE_CHUNK_ACTIVATIONS // max(width, 64)))
    dtype = None if workload.needs_derivatives else workload.half_dtype
    if dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        dtype = None
    is_compiled = workload.should_compile() if settings.compile is None else settings.compile
    return CudaBackend(
        settings.chunk_size or max(64, _CUDA_TRAINING_CHUNK_ACTIVATIONS // max(width, 128)),
        is_compiled=is_compiled and not workload.needs_derivatives,
        is_static=True,
        is_captured=settings.cuda_graphs,
        forward_dtype=dtype if settings.bfloat16 == "all" else None,
        backward_dtype=dtype,
        needs_derivatives=workload.needs_derivatives,
    )
