"""Taking a directory for a new run, without replacing or removing anyone else's files."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import lock_directory, write_text
from hosc_lightning.io.run import (
    ARRAY_FILE_NAMES,
    DEFAULT_PARENT_DIRECTORY,
    JOB_FILE_NAME,
    Run,
    create_run_directory,
    is_stored_file_name,
)

# What a run can have written before its first checkpoint, besides its arrays.
_EARLY_FILE_NAMES = ("config.yaml", "metrics.csv", "diagnostics.csv")


@contextmanager
def claim_run(directory: Path | None, name: str, array_names: Sequence[str] = ()) -> Iterator[Run]:
    """Lock ``directory``, or a new one named for ``name``, for a new run.

    If the run fails before it has saved anything, its files are removed. If it is killed before
    that, the next claim removes them.

    Args:
        directory: It may hold files, but none that a run writes.
        name: Names a new directory under ``runs/`` if ``directory`` is ``None``.
        array_names: The input files that the run will write, of ``ARRAY_FILE_NAMES``.
    """
    with ExitStack() as stack:
        try:
            target = directory or DEFAULT_PARENT_DIRECTORY
            new_directories = [path for path in (target, *target.parents) if not path.exists()]
            run = Run(directory or create_run_directory(name))
            run.path.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove_empty, [run.path] * (directory is None) + new_directories)
            stack.enter_context(lock_directory(run.path))
            stale_names = _find_stale_names(run, array_names)
            _check_for_conflicts(run, array_names, stale_names)
            _remove_files(run, stale_names)
            write_text("\n".join([*_EARLY_FILE_NAMES, *array_names]), run.claim_path)
        except OSError as error:
            raise UserError(
                f"cannot write to {target} ({error.strerror}): choose another --out"
            ) from error
        try:
            yield run
        finally:
            if not run.has_saved_work():
                _remove_files(run, [*_EARLY_FILE_NAMES, *array_names, JOB_FILE_NAME])
            run.claim_path.unlink(missing_ok=True)


def _find_stale_names(run: Run, array_names: Sequence[str]) -> list[str]:
    """Return the files of a killed run that saved nothing. An array may be the new run's input."""
    if run.has_saved_work():
        return []
    if run.claim_path.is_file():
        owned = run.claim_path.read_text().splitlines()
        arrays = [name for name in array_names if name in owned and name in ARRAY_FILE_NAMES]
        return [*_EARLY_FILE_NAMES, *arrays]
    is_empty = run.config_path.is_file() and run.config_path.stat().st_size == 0
    return [run.config_path.name] * is_empty


def _check_for_conflicts(run: Run, array_names: Sequence[str], stale_names: Sequence[str]) -> None:
    if run.config_path.exists() and run.has_saved_work():
        hint = "" if run.metrics_path.exists() else f", or continue with {run.resume_command}"
        raise UserError(f"{run.path} already holds a run: choose another --out{hint}")
    for name in sorted(path.name for path in run.path.iterdir()):
        if (is_stored_file_name(name) or name.lower() in array_names) and name not in stale_names:
            raise UserError(
                f"{run.path} already holds {name}, which a run would replace: choose another --out"
            )


def _remove_files(run: Run, names: Sequence[str]) -> None:
    for path in (run.path / name for name in names):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _remove_empty(directories: Sequence[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def require_disk_space(directory: Path, byte_count: int) -> None:
    if (free := shutil.disk_usage(directory).free) < byte_count:
        raise UserError(
            f"{directory} has {free / 1e6:,.1f} MB free, and the run needs about "
            f"{byte_count / 1e6:,.1f} MB: free some space, or choose another --out"
        )
