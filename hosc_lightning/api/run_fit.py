"""Running a fit from a ``FitConfig``. The CLI, Python and sweeps all call this."""

import logging
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from lightning.pytorch import Trainer

from hosc_lightning.api.resume import verify_checkpoint, verify_same_run
from hosc_lightning.api.spawn import forward_signals_and_errors
from hosc_lightning.config.escaping import escape_interpolation
from hosc_lightning.config.input_hashes import compute_input_hashes
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.resolution import FitConfig, get_path
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.config.tree import set_value
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import lock_directory, write_text
from hosc_lightning.io.claim import claim_run, require_disk_space
from hosc_lightning.io.run import Run
from hosc_lightning.report.pages import write_run_page
from hosc_lightning.tasks.base import Task
from hosc_lightning.tasks.results import make_run_callbacks
from hosc_lightning.training import slurm

log = logging.getLogger(__name__)

# In field sizes: the field, and two checkpoints that each hold it and the optimizer's moments.
_REQUIRED_DISK_SPACE_FACTOR = 8
_IGNORED_WARNING_PATTERNS = (
    "resuming from a checkpoint that ended",
    "LeafSpec",
    "sync_dist=True",
    "smaller than the logging interval",
)


@dataclass(frozen=True)
class FitOptions:
    """Where a fit is written, and how it is observed. None of these affects the field.

    Attributes:
        output_directory: The new run's directory; by default, a new one under ``runs/``.
        resume: A run to continue in place of starting one.
        array_keys: The path settings whose files are temporary, and move into the run.
        log_message: Receives progress messages on rank 0.
        prepare: Called before the config is stored and the run's clock starts.
    """

    output_directory: Path | None = None
    resume: Run | None = None
    array_keys: Sequence[str] = ()
    log_message: Callable[[str], None] = log.info
    prepare: Callable[[TaskCLI, Trainer], None] | None = None


def run_fit(config: FitConfig, options: FitOptions) -> Run:
    """Train, evaluate and write a run. Every rank returns it once it is complete."""
    with suppress_lightning_messages():
        cli = TaskCLI(config)
        field_size = len(cli.model.serialize_field())  # This refuses what could not be stored.
        trainer = cli.build_trainer()
        if options.prepare is not None:
            options.prepare(cli, trainer)
        if (run := options.resume) is not None:
            if run.metrics_path.exists():
                raise UserError(
                    f"{run.path} is finished; to repeat it, use --config {run.config_path}"
                )
            verify_same_run(StoredConfig.read(run), cli)
        elif (run := _find_requeued_run(cli, options.output_directory)) is not None:
            options.log_message(f"Continuing this SLURM job's run in {run.path}.")
            if run.metrics_path.exists():
                return run
        if trainer.is_global_zero:
            run = _run_on_rank_zero(cli, trainer, run, options, field_size)
        else:
            is_resumed, run = run is not None, run or Run(Path())
            _train(trainer, cli.model, run, is_resumed)
        # ddp_spawn's parent is in no process group, so there this returns its argument.
        return trainer.strategy.broadcast(run)


def _find_requeued_run(cli: TaskCLI, output_directory: Path | None) -> Run | None:
    for run in slurm.iter_job_runs(output_directory):
        with suppress(UserError):  # It is another fit of the same job.
            verify_same_run(StoredConfig.read(run), cli)
            return run
    return None


def _run_on_rank_zero(
    cli: TaskCLI, trainer: Trainer, resumed: Run | None, options: FitOptions, field_size: int
) -> Run:
    with _open_run(cli, resumed, options) as run:
        try:
            require_disk_space(run.path, _REQUIRED_DISK_SPACE_FACTOR * field_size)
            if resumed is None:
                _store_config(cli, run, options.array_keys)
            slurm.record_job(run)
            raw_size = cli.model.signal.raw_bytes
            options.log_message(
                f"Field: {field_size / 1e6:,.2f} MB. Raw signal: {raw_size / 1e6:,.2f} MB."
            )
            _train(trainer, cli.model, run, is_resumed=resumed is not None)
        except OSError as error:
            hint = f"; the saved work is intact. To continue: {run.resume_command}"
            raise UserError(f"{run.path}: {error}{hint * run.has_saved_work()}") from error
        try:
            write_run_page(run)
        except Exception as error:  # A failed report must not fail a finished run.
            log.warning("The run is complete, but its report failed: %r", error)
    return run


@contextmanager
def _open_run(cli: TaskCLI, resumed: Run | None, options: FitOptions) -> Iterator[Run]:
    if resumed is not None:
        with lock_directory(resumed.path):
            yield resumed
            resumed.claim_path.unlink(missing_ok=True)
        return
    array_names = [Path(cli.config[key]).name for key in options.array_keys]
    name = "array" if "data.path" in options.array_keys else (cli.data.path or Path()).stem
    with claim_run(options.output_directory, name or cli.spec.name, array_names) as run:
        yield run


def _store_config(cli: TaskCLI, run: Run, array_keys: Sequence[str]) -> None:
    config, hashes = cli.dump_config(), compute_input_hashes(cli.data)
    for key in array_keys:
        moved = Path(shutil.move(str(get_path(config, key)), run.path))
        set_value(config, key, escape_interpolation(str(moved.resolve())))
    config["input"] = hashes | {"arrays": list(array_keys)}
    write_text(yaml.safe_dump(config, sort_keys=False), run.config_path)


def _train(trainer: Trainer, task: Task, run: Run, is_resumed: bool) -> None:
    checkpoint_path = run.checkpoint_path if is_resumed and run.checkpoint_path.exists() else None
    if checkpoint_path is not None:
        verify_checkpoint(run, task)
    trainer.callbacks += make_run_callbacks(run, task)  # type: ignore[attr-defined]
    with forward_signals_and_errors(trainer):
        trainer.fit(task, ckpt_path=checkpoint_path, weights_only=True)


@contextmanager
def suppress_lightning_messages() -> Iterator[None]:
    """Hide Lightning's notes on hardware and on data loaders, which do not apply here."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings():
            for pattern in _IGNORED_WARNING_PATTERNS:
                warnings.filterwarnings("ignore", f".*{pattern}")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
