"""Running one of a sweep's jobs in this process."""

import gc
import math
import shutil
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial

import torch
import torch._dynamo  # Otherwise the first optimizer imports it, while its run's timer is running.
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer

from hosc_lightning.api.run_fit import FitOptions, run_fit
from hosc_lightning.config.escaping import escape_interpolation
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.contracts.errors import (
    DataNotFoundError,
    DivergedError,
    InterruptedRunError,
    UserError,
)
from hosc_lightning.sweep.jobs import Job, JobResult


def run_job(job: Job) -> JobResult:
    """Run ``job``, with its output redirected to its log. Only an interruption is raised."""
    previous_thread_count = torch.get_num_threads()
    with (
        job.log_path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace") as log,
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        try:
            torch.set_num_threads(job.thread_count)
            _fit_trial(job)
        except InterruptedRunError:
            raise
        except DivergedError as error:
            return JobResult("diverged", str(error))
        except UserError as error:
            return JobResult(
                "missing" if isinstance(error, DataNotFoundError) else "failed", str(error)
            )
        except (Exception, SystemExit) as error:  # A plugin may raise anything.
            traceback.print_exc()
            # A device error persists for the life of the process.
            is_usable = not isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError)
            message = f"{type(error).__name__}: {error}".splitlines()[0]
            return JobResult("failed", message, is_usable and _is_device_usable())
        finally:
            torch.set_num_threads(previous_thread_count)
    return JobResult("done")


def release_memory() -> None:
    """Free the last run's tensors, which a reference cycle of trainer and task keeps alive."""
    gc.collect()
    torch.cuda.empty_cache()


def _is_device_usable() -> bool:
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _fit_trial(job: Job) -> None:
    if not (has_checkpoint := job.run.checkpoint_path.exists()):
        shutil.rmtree(job.run, ignore_errors=True)
    overrides = {"trainer": {"default_root_dir": escape_interpolation(str(job.run.path))}}
    options = FitOptions(
        output_directory=job.run.path,
        resume=job.run if has_checkpoint else None,
        log_message=print,
        prepare=partial(_plan_shared_compilation, job.runs_per_compilation),
    )
    run_fit(resolve_config(job.flags, overrides=overrides), options)


def _plan_shared_compilation(run_count: float, cli: TaskCLI, trainer: Trainer) -> None:
    """Decide on compilation for all ``run_count`` runs that share it, and store the decision.

    The warm-up is not timed, so under a time budget a worker's first run gets as many steps as
    its later ones.
    """
    if trainer.world_size > 1:
        raise UserError(
            f"a sweep's run must use 1 device, got {trainer.world_size}: "
            "use --jobs, not --trainer.devices"
        )
    task = cli.model
    step_limits = [trainer.max_steps, (trainer.max_epochs or -1) * task.sampler.steps_per_epoch]
    step_count = min((limit for limit in step_limits if limit > 0), default=math.inf)
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    timers = [callback for callback in callbacks if isinstance(callback, Timer)]
    seconds = min((timer.time_remaining() or math.inf for timer in timers), default=math.inf)
    task.is_warm_up_timed = False
    if task.step_settings.compile is None:
        workload = task.describe_workload(run_count * step_count, run_count * seconds)
        task.step_settings = replace(task.step_settings, compile=workload.should_compile())
        cli.config.model.step.compile = task.step_settings.compile
