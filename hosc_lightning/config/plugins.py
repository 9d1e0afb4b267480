"""Building a plugin, or reading a run's input, without importing Lightning."""

import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, ArgumentParser

from hosc_lightning.config.class_paths import PLUGIN_KEYS, get_import_path, normalize_class_spec
from hosc_lightning.config.data import Data, LoadedData
from hosc_lightning.config.resolution import Flag
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.contracts.dataset import Dataset
from hosc_lightning.contracts.errors import UserError


def build_plugin(
    key: str, base: type, name: str, arguments: dict[str, Any], flags: Sequence[Flag] = ()
) -> Any:
    """Return the plugin ``name`` of the config ``key``. A flag is like ``activation.beta``."""
    kind, parser = PLUGIN_KEYS[key], ArgumentParser(exit_on_error=False, allow_abbrev=False)
    try:
        plugin = pkgutil.resolve_name(get_import_path(key, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(str(error)) from error
    if not (isinstance(plugin, type) and issubclass(plugin, base)):
        raise UserError(f"{name} is no hosc_lightning.{base.__name__}: see `hosc-train plugins`")
    keys = parser.add_class_arguments(plugin, kind, fail_untyped=False, instantiate=False)
    try:
        defaults = parser.parse_object({kind: arguments} if arguments else {})
        values = parser.parse_args([f"--{k}={text}" for k, text in flags], defaults).as_dict()
    except ArgumentError as error:
        accepted = ", ".join(f"--{key}" for key in keys) or "no arguments"
        cause = " ".join(" ".join(str(error).splitlines()[:2]).split())
        raise UserError(f"{cause} ({name} takes {accepted})") from error
    return plugin(**values.get(kind, {}))


def load_stored_input(stored: StoredConfig, path: Path | None, mask: Path | None) -> LoadedData:
    """Read ``path`` and ``mask`` with the stored run's dataset and its arguments."""
    if "data.dataset" in stored.untrusted:
        raise UserError(f"the dataset in {stored.run.config_path} is not an installed entry point")
    spec = normalize_class_spec("data.dataset", stored.values["data"].get("dataset"))
    dataset = build_plugin("data.dataset", Dataset, str(spec["class_path"]), spec["init_args"])
    path_name, mask_name = (None if name is None else str(name) for name in (path, mask))
    return Data(dataset, path_name, mask=mask_name).load()
