"""From configs and flags to one ``FitConfig``. The CLI, Python and sweeps all come through here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from hosc_lightning import registry
from hosc_lightning.config.class_paths import CLASS_KEYS, normalize_class_spec
from hosc_lightning.config.escaping import PATH_KEYS, escape_interpolation, unescape_interpolation
from hosc_lightning.config.files import find_packaged_config, read_config
from hosc_lightning.config.formats import infer_config_name
from hosc_lightning.config.merging import BUDGET_KEYS, merge_configs
from hosc_lightning.config.tree import Config, get_value, set_value
from hosc_lightning.contracts.errors import UserError

# A flag's name without dashes, and its text. ``help`` and ``print_config`` have none.
Flag = tuple[str, str | None]

# These decide which configs and presets apply, and how they merge.
_MERGED_KEYS = ("task", "trainer.accelerator", *PATH_KEYS, *CLASS_KEYS, *BUDGET_KEYS)


@dataclass(frozen=True)
class FitConfig:
    """The settings of a fit, before its signal is read.

    Attributes:
        values: The configs, the preset and the flags that affect merging, merged.
        flags: The other flags. LightningCLI applies them over ``values``, with its type checks.
    """

    values: Config
    flags: tuple[Flag, ...] = ()


def resolve_config(
    flags: Sequence[Flag] = (), configs: Sequence[Config] = (), overrides: Config | None = None
) -> FitConfig:
    """Merge the settings of a fit, over the tuned config for its data if no config has a task.

    Args:
        flags: Flags of ``hosc-train fit``. Each ``config`` flag names a config after ``configs``.
        configs: Configs that are already read.
        overrides: Typed values, with the precedence of flags.
    """
    configs = [*configs, *(read_config(str(text)) for key, text in flags if key == "config")]
    overrides = dict(overrides or {})
    for key, text in flags:
        if key in _MERGED_KEYS:
            set_value(overrides, key, _parse_value(key, str(text)))
    if not any("task" in config for config in configs):
        name = _infer_default_config(merge_configs(configs, overrides))
        configs.insert(0, read_config(find_packaged_config(name)))
    remaining = (flag for flag in flags if flag[0] not in (*_MERGED_KEYS, "config"))
    return FitConfig(merge_configs(configs, overrides), tuple(remaining))


def get_path(config: Config, key: str) -> Path | None:
    """Return the literal path at ``key``, with ``~`` expanded."""
    value = get_value(config, key)
    return None if value is None else expand_home(unescape_interpolation(str(value)))


def expand_home(name: str) -> Path:
    """Return ``name`` with a leading ``~`` expanded, unless that names no user."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _parse_value(key: str, text: str) -> object:
    if key in PATH_KEYS:
        if os.path.lexists(expand_home(text)):
            return escape_interpolation(text)
        return None if text == "null" else text
    if key == "trainer.max_time" and ":" in text and not text.startswith("{"):
        return text  # YAML would read 1:00:00:00 as a number in base 60.
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UserError(f"cannot parse --{key} {text}") from error


def _infer_default_config(config: Config) -> str:
    if task := config.get("task"):
        return task
    dataset = normalize_class_spec("data.dataset", get_value(config, "data.dataset"))["class_path"]
    if dataset and "." not in dataset:
        return registry.load_plugin("dataset", dataset).task
    path = get_path(config, "data.path")
    return "image" if path is None else infer_config_name(path)
