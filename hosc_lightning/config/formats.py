"""The config that ``hosc-train fit PATH`` selects for a file or a directory."""

from pathlib import Path

from hosc_lightning.contracts.errors import DataNotFoundError, UserError
from hosc_lightning.tasks.specs import TASK_SPECS


def infer_config_name(path: Path) -> str:
    """Return the name of the packaged config for ``path``."""
    if not path.exists():
        raise DataNotFoundError(f"{path} does not exist")
    for spec in TASK_SPECS.values():
        if spec.matches_directory and spec.matches_directory(path):
            return spec.name
    for spec in TASK_SPECS.values():
        if path.suffix[1:].lower() in spec.suffixes:
            return spec.select_config(path) if spec.select_config else spec.name
    raise UserError(
        f"cannot tell from its name what kind of signal {path} is: "
        f"give --config {' or '.join(f'{name}.yaml' for name in TASK_SPECS)}"
    )
