"""Analysing a run's field or an activation, and writing the results. Never imports Lightning."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hosc_lightning.analysis.pipeline import (
    ActivationAnalysis,
    AnalysisSettings,
    FieldAnalysis,
    Skipped,
    analyze_activation,
    analyze_field,
)
from hosc_lightning.analysis.serialization import to_json_value
from hosc_lightning.analysis.spectra import validate_signal_shape
from hosc_lightning.api.output_policy import OutputPolicy
from hosc_lightning.config.input_hashes import verify_input
from hosc_lightning.config.plugins import build_plugin, load_stored_input
from hosc_lightning.config.resolution import Flag, get_path
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.field import Field
from hosc_lightning.io.atomic import atomic_write, translate_write_errors, write_text
from hosc_lightning.io.run import Run
from hosc_lightning.io.storage import load

_JSON_FILE_NAME = "analysis.json"
_PLOT_NAMES = ("activation", "beta", "expansion", "layers", "ntk", "spectrum")


def write_activation_analysis(
    name: str,
    flags: Sequence[Flag],
    settings: AnalysisSettings,
    output_directory: Path | None,
    overwrite: bool,
) -> tuple[ActivationAnalysis, Path]:
    """Analyse the activation ``name``. Return the results and their directory."""
    activation = build_plugin("model.activation", Activation, name, {}, flags)
    directory = output_directory or Path(f"analysis-{name}")
    _prepare_directory(directory, OutputPolicy(None, overwrite), is_default=False)
    from hosc_lightning.analysis import plots  # Deferred, so that validation errors are fast.

    results = analyze_activation(activation, settings)
    subject = {"activation": name, "arguments": activation.get_init_args()}
    figures = plots.iter_activation_figures(results, name)
    _write_results(directory, subject, settings, results, figures)
    return results, directory


def write_run_analysis(
    source: Path,
    data_path: Path | None,
    settings: AnalysisSettings,
    output_directory: Path | None,
    overwrite: bool,
) -> tuple[FieldAnalysis, Path]:
    """Analyse a run or a field file. Return the results and their directory."""
    field, run = load(source), Run(source if source.is_dir() else source.parent)
    signal = read_run_signal(run, field, data_path)
    directory = output_directory or run.path / "analysis"
    is_default = output_directory is None
    _prepare_directory(directory, OutputPolicy(source, overwrite), is_default)
    from hosc_lightning.analysis import plots

    results = analyze_field(field, signal, settings)
    subject = {"run": str(source), "kind": field.signal.get("kind")}
    figures = plots.iter_field_figures(results, field.signal)
    _write_results(directory, subject, settings, results, figures)
    return results, directory


def read_run_signal(run: Run, field: Field, path: Path | None) -> Grid | Skipped:
    """Return the run's signal, or why it is unavailable. An invalid explicit ``path`` raises."""
    try:
        if not isinstance(field, CoordinateField):
            raise UserError("a surface or a scene is not sampled on a grid, so it has no spectrum")
        stored = StoredConfig.read(run)
        if path is not None:
            return validate_signal_shape(field, load_stored_input(stored, path, None).signal)
        paths = (get_path(stored.values, key) for key in ("data.path", "data.mask"))
        data = load_stored_input(stored, *paths)
        signal = validate_signal_shape(field, data.signal)
        verify_input(stored, data)
    except UserError as error:
        if path is not None:
            raise
        return Skipped(str(error))
    return signal


def _prepare_directory(directory: Path, policy: OutputPolicy, is_default: bool) -> None:
    for name in (_JSON_FILE_NAME, *(f"{stem}.png" for stem in _PLOT_NAMES)):
        policy.check(directory / name, is_default)
    with translate_write_errors(directory):
        directory.mkdir(exist_ok=True)


def _write_results(
    directory: Path,
    subject: dict[str, Any],
    settings: AnalysisSettings,
    results: ActivationAnalysis | FieldAnalysis,
    figures: Iterable[tuple[str, Any]],
) -> None:
    document = to_json_value({"subject": subject, "settings": settings} | vars(results))
    with translate_write_errors(directory):
        if (directory / _JSON_FILE_NAME).exists():  # Remove the previous analysis's plots.
            for name in _PLOT_NAMES:
                (directory / f"{name}.png").unlink(missing_ok=True)
        for name, figure in figures:
            with atomic_write(directory / f"{name}.png") as temporary_path:
                figure.savefig(temporary_path, dpi=110)
        write_text(json.dumps(document, indent=2, default=str) + "\n", directory / _JSON_FILE_NAME)
