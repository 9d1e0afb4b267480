"""Writing the report of runs and sweeps."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import lock_directory, translate_write_errors
from hosc_lightning.io.previews import read_previews, write_previews
from hosc_lightning.io.run import DEFAULT_PARENT_DIRECTORY, Run, create_run_directory
from hosc_lightning.report.comparisons import compare_runs, compare_sweep
from hosc_lightning.report.pages import write_run_page, write_site
from hosc_lightning.report.results import SweepManifest
from hosc_lightning.report.tables import write_tables

log = logging.getLogger(__name__)


def write_report(sources: Sequence[Path], output_directory: Path | None) -> Path:
    """Write the report of ``sources``, and return the path of its main page.

    Args:
        sources: Each is a run, a sweep, or a directory of them.
        output_directory: If ``None``, the report of a single run or sweep is regenerated in place,
            and that of several goes to a new directory under ``runs/``.
    """
    matches = (directory for source in sources for directory in _find_directories(source))
    directories = list({directory.resolve(): directory for directory in matches}.values())
    manifests = [SweepManifest.read(path) for path in directories if _is_sweep(path)]
    runs = [Run(path) for path in directories if not _is_sweep(path)]
    run_comparisons = compare_runs(runs)
    for run in filter(_needs_previews, runs):
        try:
            _write_run_previews(run)
        except (OSError, ValueError) as error:
            log.warning("Cannot regenerate the previews of %s: %s", run.path, error)
    if output_directory is None and len(directories) == 1:
        if runs:
            with translate_write_errors(runs[0].report_path):
                write_run_page(runs[0])
            return runs[0].report_path
        if (output_directory := directories[0] / "report").is_symlink():
            raise UserError(f"{output_directory} is a symbolic link: choose another --out")
    with translate_write_errors(output_directory or DEFAULT_PARENT_DIRECTORY):
        output_directory = output_directory or create_run_directory("report")
        index_path = write_site(
            [*map(compare_sweep, manifests), *run_comparisons], output_directory
        )
        for comparison in run_comparisons:
            stem = f"results-{comparison.task}"
            write_tables(comparison.title, comparison.results, output_directory, stem)
    return index_path


def _is_sweep(directory: Path) -> bool:
    return (directory / SweepManifest.FILE_NAME).is_file()


def _find_directories(source: Path) -> list[Path]:
    """Return ``source`` if it is a run or a sweep, or else those of its children that are."""

    def is_run_or_sweep(path: Path) -> bool:
        return _is_sweep(path) or Run(path).config_path.is_file()

    if is_run_or_sweep(source):
        return [source]
    if children := sorted(filter(is_run_or_sweep, source.glob("*"))):
        return children
    raise UserError(f"{source} is not a run or a sweep, and contains none")


def _needs_previews(run: Run) -> bool:
    """Whether previews are missing or may be stale, as those of an unfinished run may be."""
    has_final_previews = run.metrics_path.exists() and read_previews(run.previews_path)
    return run.field_path.exists() and not has_final_previews


def _write_run_previews(run: Run) -> None:
    from hosc_lightning.api.evaluate import restore_task  # It imports Lightning.

    with lock_directory(run.path):
        task = restore_task(run)
        evaluation = task.evaluate()
        stored_metrics = run.metrics if run.metrics_path.exists() else {}
        # This detects a changed input if the run's config has no input hashes.
        for name in {"psnr", "iou"}.intersection(evaluation.metrics, stored_metrics):
            actual, expected = evaluation.metrics[name], stored_metrics[name]
            if not math.isclose(actual, expected, rel_tol=0.02):
                raise UserError(
                    f"its input has changed since the fit: {name} is {actual:.4g}, "
                    f"expected {expected:.4g}"
                )
        write_previews(task.make_previews(evaluation.reconstruction), run.previews_path)
