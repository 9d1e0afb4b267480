"""Reading config files and packaged configs."""

from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hosc_lightning.config.escaping import PATH_KEYS, escape_interpolation
from hosc_lightning.config.tree import Config, expand_dotted_keys, get_value, set_value
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import ARRAY_FILE_NAMES, Run

_PACKAGE = Path(__file__).parents[1]
# The wheel holds the configs inside the package, and a checkout beside it.
PACKAGED_DIRECTORY = next(
    path for path in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if path.is_dir()
)
_FIT_CONFIG_PATTERNS = ("*.yaml", "paper/*.yaml")


def read_config(name: str | Path) -> Config:
    """Return the config file ``name``, or else the packaged config of that name.

    A run's ``config.yaml`` refers to the arrays in its own directory, wherever that has moved.
    """
    config, run = expand_dotted_keys(read_yaml(name)), Run(Path(name).parent)
    if Path(name) == run.config_path and run.is_claimed():
        for key in PATH_KEYS:
            file_name = PurePath(str(get_value(config, key))).name
            if file_name in ARRAY_FILE_NAMES and _is_array_of_run(config, key, run, file_name):
                set_value(config, key, escape_interpolation(str((run.path / file_name).resolve())))
    return config


def _is_array_of_run(config: Config, key: str, run: Run, file_name: str) -> bool:
    """Configs without ``input`` do not list their arrays, so there the name decides."""
    is_listed = "input" not in config or key in (get_value(config, "input.arrays") or [])
    return is_listed and (run.path / file_name).exists()


def read_yaml(name: str | Path, patterns: Sequence[str] = _FIT_CONFIG_PATTERNS) -> dict[Any, Any]:
    """Return the file ``name``, or else a packaged one that matches ``patterns``, as written."""
    path = Path(name) if Path(name).is_file() else find_packaged_config(str(name), patterns)
    try:
        config = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeError, OSError) as error:
        raise UserError(f"{path} is not a valid config: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a valid config: it must map keys to values")
    return config


def find_packaged_config(name: str, patterns: Sequence[str] = _FIT_CONFIG_PATTERNS) -> Path:
    """Return the path of the packaged config ``name``, among those that match ``patterns``."""
    paths = (path for pattern in patterns for path in sorted(PACKAGED_DIRECTORY.glob(pattern)))
    names = [path.relative_to(PACKAGED_DIRECTORY).as_posix() for path in paths]
    for candidate in (name, f"{name}.yaml"):
        if candidate in names:
            return PACKAGED_DIRECTORY / candidate
    raise UserError(f"there is no config {name}, local or packaged; packaged: {', '.join(names)}")
