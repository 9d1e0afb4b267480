"""A run's settings, keyed by flag name."""

from typing import Any

import yaml

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import Run

# A logger's arguments can contain a credential, and reports are shared.
_HIDDEN_PREFIXES = ("trainer.logger", "trainer.default_root_dir", "input.arrays", "input.file")


def flatten_config(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of ``config`` by dotted key, as they are named on the command line.

    >>> flatten_config({"model": {"activation": {"class_path": "hosc", "init_args": {"beta": 2}}}})
    {'model.activation': 'hosc', 'model.activation.beta': 2}
    """
    leaves: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            leaves |= flatten_config(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            leaves[f"{prefix}{key}".removesuffix(".class_path")] = value
    return leaves


def read_run_settings(run: Run) -> dict[str, Any]:
    """Return the run's non-null settings. A trial that has not started has none."""
    try:
        text = run.config_path.read_bytes() if run.config_path.exists() else b""
        settings = flatten_config(
            yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        )
    except (yaml.YAMLError, AttributeError) as error:
        raise UserError(f"{run.config_path} is not a valid config") from error
    return {
        key: value
        for key, value in settings.items()
        if value is not None and not key.startswith(_HIDDEN_PREFIXES)
    }
