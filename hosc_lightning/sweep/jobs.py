"""The messages between a sweep and its workers."""

from dataclasses import dataclass
from pathlib import Path

from hosc_lightning.config.resolution import Flag
from hosc_lightning.io.run import Run
from hosc_lightning.report.results import Status


@dataclass(frozen=True)
class Job:
    """A run to start or resume.

    Attributes:
        flags: The flags of ``fit``.
        run: The run directory.
        log_path: The file that receives stdout and stderr.
        thread_count: The number of PyTorch threads.
        runs_per_compilation: The mean number of runs that share one compiled step.
    """

    flags: tuple[Flag, ...]
    run: Run
    log_path: Path
    thread_count: int
    runs_per_compilation: float


@dataclass(frozen=True)
class JobResult:
    """A job's final status, its error message, and whether the worker can run another job."""

    status: Status
    message: str = ""
    is_worker_usable: bool = True
