"""Checking that a sweep's new runs will fit the same input as its saved runs."""

from collections.abc import Sequence
from contextlib import suppress

from hosc_lightning.config.escaping import PATH_KEYS
from hosc_lightning.config.input_hashes import verify_input
from hosc_lightning.config.plugins import load_stored_input
from hosc_lightning.config.resolution import get_path
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.config.tree import expand_dotted_keys
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.report.results import SweepManifest
from hosc_lightning.sweep.definition import Trial


def verify_sweep_inputs(
    manifest: SweepManifest, trials: Sequence[Trial], saved_names: set[str]
) -> None:
    """Raise ``UserError`` if a signal with new trials differs from the input of its saved runs.

    A sweep's paths may be relative, so the same settings can refer to another file.
    """
    new_trial_signals = {trial.signal for trial in trials if trial.name not in saved_names}
    checked_inputs = set()
    for name in sorted(saved_names):
        record, data = manifest.records[name], None
        if record.signal not in new_trial_signals:
            continue
        paths = expand_dotted_keys({key: record.settings.get(key) for key in PATH_KEYS})
        with suppress(UserError):  # A trial that cannot read its data reports the error itself.
            stored = StoredConfig.read(manifest.get_run(name))
            input_key = str([paths, stored.values["data"].get("dataset")])
            if input_key not in checked_inputs:
                checked_inputs.add(input_key)
                data = load_stored_input(stored, *(get_path(paths, key) for key in PATH_KEYS))
        if data is not None:
            try:
                verify_input(stored, data)
            except UserError as error:
                raise UserError(
                    f"{data.path or 'the dataset'}, or its mask, differs from the input of the "
                    f"runs in {manifest.path}: restore the original, or choose another --out"
                ) from error
