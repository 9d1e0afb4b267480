"""Running or resuming a sweep in its output directory."""

import json
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from hosc_lightning.config.files import read_config
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.contracts.errors import InterruptedRunError, UserError
from hosc_lightning.io.atomic import lock_directory
from hosc_lightning.report.comparisons import compare_sweep
from hosc_lightning.report.pages import write_site
from hosc_lightning.report.ranking import METRICS
from hosc_lightning.report.results import FINAL_STATUSES, Result, SweepManifest, TrialRecord
from hosc_lightning.report.settings import flatten_config
from hosc_lightning.report.tables import write_tables
from hosc_lightning.sweep.definition import Trial
from hosc_lightning.sweep.inputs import verify_sweep_inputs
from hosc_lightning.sweep.jobs import Job
from hosc_lightning.sweep.workers import run_jobs

# Each combination of these flags is a different network, and is compiled separately.
_ARCHITECTURE_KEYS = ("model.activation", "model.encoding", "model.width", "model.depth")


def run_sweep(
    title: str, trials: Sequence[Trial], output_directory: Path, worker_count: int | None
) -> list[Result]:
    """Run the trials that ``output_directory`` has no result for, and write tables and pages.

    Args:
        title: The title of the tables.
        trials: The trials, in the order of the returned results.
        output_directory: A new or empty directory, or that of a sweep to resume.
        worker_count: 0 runs the trials in this process. ``None`` starts one worker per GPU, or
            else as many as the CPU cores allow.
    """
    if worker_count is not None and worker_count < 0:
        raise UserError(f"--jobs must be at least 0, got {worker_count}")
    for name in {value for trial in trials for key, value in trial.flags if key == "config"}:
        read_config(str(name))
    gpu_ids = _list_gpu_ids(trials)
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with lock_directory(output_directory):
            max_workers = (len(gpu_ids) or _count_cores()) if worker_count is None else worker_count
            manifest = _prepare_manifest(output_directory, trials, max_workers)
            manifest.title = title
            manifest.write()
            if worker_count is None:
                worker_count = len(gpu_ids) or max(1, _count_cores() // manifest.threads)
            try:
                _run_remaining_trials(manifest, trials, worker_count, gpu_ids)
            finally:
                write_tables(title, manifest.list_results(), output_directory)
            write_site([compare_sweep(manifest)], output_directory / "report")
    except OSError as error:
        raise UserError(f"cannot write to {output_directory}: {error}") from error
    except KeyboardInterrupt, InterruptedRunError:
        raise InterruptedRunError(
            "interrupted, and the progress is saved. "
            f"To resume, repeat the command with --out {output_directory}"
        ) from None
    return manifest.list_results()


def _prepare_manifest(directory: Path, trials: Sequence[Trial], max_workers: int) -> SweepManifest:
    """Read or create the manifest of ``directory``, and add ``trials`` to it.

    Raises:
        UserError: If a trial has a saved run with different settings or input.
    """
    has_manifest = (directory / SweepManifest.FILE_NAME).exists()
    if not has_manifest and any(not path.name.startswith(".") for path in directory.iterdir()):
        raise UserError(f"{directory} is not empty and is not a sweep: choose another --out")
    manifest = SweepManifest.read(directory) if has_manifest else SweepManifest(directory)
    saved_names = {
        name
        for name in manifest.records
        if manifest.get_result(name).status in FINAL_STATUSES
        or manifest.get_run(name).checkpoint_path.exists()
    }
    if not saved_names:
        architectures = {
            tuple(flag for flag in trial.flags if flag[0] in _ARCHITECTURE_KEYS) for trial in trials
        }
        # One value for all trials: compiling only some methods would bias equal time budgets.
        manifest.sharing = len(trials) / len(architectures)
        cores_per_worker = _count_cores() // max(1, min(max_workers, len(trials)))
        manifest.threads = max(1, min(torch.get_num_threads(), cores_per_worker))
    for trial in trials:
        try:
            settings = _resolve_settings(trial)
        except UserError:
            if trial.name in saved_names:
                raise
            settings = {}  # The worker gets the same error, and sets the trial's status.
        if trial.name not in saved_names:
            record = TrialRecord(trial.method, trial.signal, trial.seed, settings)
            manifest.records[trial.name] = record
            continue
        stored = manifest.records[trial.name].settings
        # The accelerator matters only through the batch size and the budget that it selects.
        keys = (key for key in settings | stored if key != "trainer.accelerator")
        if key := next((k for k in keys if settings.get(k, ...) != stored.get(k, ...)), None):
            raise UserError(
                f"{directory} has run {manifest.get_result(trial.name).label} with {key} "
                f"{stored.get(key, 'unset')}, not {settings.get(key, 'unset')}: "
                "choose another --out"
            )
    verify_sweep_inputs(manifest, trials, saved_names)
    manifest.shown = [trial.name for trial in trials]
    return manifest


def _resolve_settings(trial: Trial) -> dict[str, Any]:
    """Return the trial's merged config and the flags that override it, by dotted key."""
    config = resolve_config(trial.flags)
    return json.loads(json.dumps(flatten_config(config.values) | dict(config.flags), default=str))


def _run_remaining_trials(
    manifest: SweepManifest, trials: Sequence[Trial], worker_count: int, gpu_ids: Sequence[str]
) -> None:
    """Run each trial whose status is not final, and record its result in ``manifest``."""
    (log_directory := manifest.path / "logs").mkdir(exist_ok=True)
    jobs = [
        Job(
            trial.flags,
            manifest.get_run(trial.name),
            log_directory / f"{trial.name}.txt",
            manifest.threads,
            manifest.sharing,
        )
        for trial in trials
        if manifest.get_result(trial.name).status not in FINAL_STATUSES
    ]
    total = len(trials)
    print(f"{manifest.title}: {len(jobs)} of {total} runs remaining in {manifest.path}", flush=True)
    with _treat_sigterm_as_sigint(), closing(run_jobs(jobs, worker_count, gpu_ids)) as completed:
        for number, (job, job_result) in enumerate(completed, total - len(jobs) + 1):
            record = manifest.records[name := job.run.path.name]
            record.status, record.note = job_result.status, job_result.message
            manifest.write()
            print(f"[{number}/{total}] {_format_result(manifest.get_result(name))}", flush=True)


def _format_result(result: Result) -> str:
    metric_texts = (
        f"{metric.title} {metric.format_value(result.metrics[name])}"
        for name, metric in METRICS.items()
        if name in result.metrics and name != "parameters"
    )
    return f"{result.label}: {'  '.join(metric_texts) or f'{result.status}. {result.message}'}"


@contextmanager
def _treat_sigterm_as_sigint() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _count_cores() -> int:
    return os.process_cpu_count() or 1


def _list_gpu_ids(trials: Sequence[Trial]) -> list[str]:
    """Return the GPUs that ``trials`` can use, as values of ``CUDA_VISIBLE_DEVICES``."""
    accelerators = set()
    for trial in trials:
        with suppress(UserError):  # An invalid trial uses no device.
            accelerators.add(_resolve_settings(trial).get("trainer.accelerator"))
    if accelerators <= {"cpu"}:
        return []
    count, visible_ids = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible_ids.split(",")[:count] if visible_ids else [str(index) for index in range(count)]
