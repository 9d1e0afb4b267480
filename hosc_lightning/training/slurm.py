"""Running under SLURM: the cluster environment, and requeueing a job into its own run."""

import logging
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import write_text
from hosc_lightning.io.run import DEFAULT_PARENT_DIRECTORY, JOB_FILE_NAME, Run

log = logging.getLogger(__name__)


def get_job_id() -> str | None:
    """Return the SLURM job's ID, which a requeued job keeps."""
    return os.environ.get("SLURM_JOB_ID")


def add_cluster_environment(plugins: list[Any], is_single_process: bool) -> list[Any]:
    """Return the trainer's ``plugins``, with Lightning's own requeueing disabled under SLURM.

    It saves a checkpoint in the working directory, in the middle of a step.
    """
    has_environment = any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    if has_environment or TorchElasticEnvironment.detect() or not SLURMEnvironment.detect():
        return plugins
    if is_single_process:
        return [*plugins, LightningEnvironment()]
    try:
        return [*plugins, SLURMEnvironment(auto_requeue=False)]
    except RuntimeError as error:
        raise UserError(str(error)) from error


def record_job(run: Run) -> None:
    """Mark ``run`` as the current job's, if there is one."""
    if job_id := get_job_id():
        write_text(job_id, run.path / JOB_FILE_NAME)


def iter_job_runs(output_directory: Path | None) -> Iterator[Run]:
    """Yield the runs with a checkpoint that this job has started, in ``--out`` or ``runs/``.

    Finished ones count only after a restart, when the job's script repeats its earlier fits.
    """
    if not (job_id := get_job_id()):
        return
    is_restart = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    directories = [output_directory] if output_directory else DEFAULT_PARENT_DIRECTORY.glob("*")
    for run in map(Run, sorted(directories)):
        job_path = run.path / JOB_FILE_NAME
        is_own = job_path.is_file() and job_path.read_bytes() == job_id.encode()
        if (
            is_own
            and run.checkpoint_path.exists()
            and (is_restart or not run.metrics_path.exists())
        ):
            yield run


def requeue_job() -> None:
    try:
        subprocess.run(["scontrol", "requeue", str(get_job_id())], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        log.warning("The SLURM job was not requeued: %s", error)
