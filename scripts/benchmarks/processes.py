"""Running hosc-train in a subprocess, and measuring its time and memory."""

import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HOSC_TRAIN = [sys.executable, "-m", "hosc_lightning"]


@dataclass(frozen=True)
class ProcessResult:
    """A finished process's stdout, wall time in seconds, and peak RSS in gigabytes."""

    output: str
    seconds: float
    gigabytes: float


# A child inherits its parent's peak RSS, so commands are started from this small process.
_LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}")
sys.exit(status != 0)"""


def measure_command(command: list[str | Path], **environment: str) -> ProcessResult:
    """Run ``command`` with additional ``environment`` variables. Exit if it fails."""
    start = time.perf_counter()
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    result = subprocess.run(
        launcher, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )
    if result.returncode:
        sys.exit(f"command failed: {command}")
    output, _, kibibytes = result.stdout.rstrip().rpartition("\n")
    return ProcessResult(output, time.perf_counter() - start, int(kibibytes) * 1024 / 1e9)


def measure_fit(
    temp_directory: Path, *flags: str | Path, **environment: str
) -> tuple[ProcessResult, Path]:
    """Run ``hosc-train fit``, and return its measurements and its run directory."""
    run_directory = Path(tempfile.mkdtemp(dir=temp_directory))
    output_flags = ["--out", run_directory, "--trainer.enable_progress_bar=false"]
    return measure_command(
        [*HOSC_TRAIN, "fit", *flags, *output_flags], **environment
    ), run_directory


def measure_baseline(signal: str | Path, *flags: str) -> tuple[float, float]:
    """Return plain PyTorch's median seconds per step after the first, and its peak gigabytes."""
    process = measure_command(
        [sys.executable, Path(__file__).parents[1] / "plain_pytorch.py", signal, *flags]
    )
    seconds = json.loads(process.output)
    return statistics.median(seconds[1:] or seconds), process.gigabytes


def get_data_path(name: str) -> Path:
    return Path(os.environ["HOSC_DATA_DIR"], name)


def make_time_flags(seconds: int) -> list[str]:
    """Return the flag of a time budget, or no flag for 0, which keeps the config's budget."""
    return [f"--trainer.max_time={{seconds: {seconds}}}"] if seconds else []


def read_log_column(run_directory: Path, column: str) -> list[float]:
    with (run_directory / "metrics.csv").open() as file:
        return [float(row[column]) for row in csv.DictReader(file)]


def read_step_seconds(run_directory: Path) -> float:
    """Return the median seconds per step between consecutive rows of ``metrics.csv``."""
    steps, seconds = (read_log_column(run_directory, column) for column in ("step", "seconds"))
    row_pairs = itertools.pairwise(zip(steps, seconds, strict=True))
    return statistics.median((end[1] - start[1]) / (end[0] - start[0]) for start, end in row_pairs)


def print_fit_result(name: str, process: ProcessResult, run_directory: Path) -> None:
    metrics = json.loads((run_directory / "metrics.json").read_text())
    metrics_text = "  ".join(f"{key} {value:.6g}" for key, value in metrics.items())
    step_seconds = read_step_seconds(run_directory)
    cost = f"{process.seconds:7.2f} s  {process.gigabytes:.2f} GB  {step_seconds:.3g} s/step"
    print(f"{name:<28}{cost}  {metrics_text}", flush=True)
