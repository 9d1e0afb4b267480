"""The dataset contract."""

import os
from pathlib import Path
from typing import ClassVar

import platformdirs

from hosc_lightning.contracts.errors import DataNotFoundError
from hosc_lightning.contracts.plugin import Plugin
from hosc_lightning.contracts.signals import Signal


class Dataset(Plugin):
    """A reader of signals.

    Attributes:
        task: The name of the task that fits its signals. It selects the default config.
    """

    task: ClassVar[str] = "image"

    def load(self, path: Path | None) -> Signal:
        """Read the signal, or raise ``UserError``. ``path`` is ``--data.path``, which exists."""
        raise NotImplementedError(f"{type(self).__name__} must define load")


def get_data_directory() -> Path:
    """Return the directory of the named datasets."""
    root = os.environ.get("HOSC_DATA_DIR") or platformdirs.user_cache_dir("hosc-lightning")
    return Path(root).expanduser()


def find_data(relative: str, source: str) -> Path:
    """Return the path of a named dataset's file or directory, or raise ``DataNotFoundError``.

    Args:
        relative: The path relative to ``HOSC_DATA_DIR``, by default the user's cache directory.
        source: Where to obtain the data, for the error message.
    """
    path = get_data_directory() / relative
    if not path.exists():
        raise DataNotFoundError(f"{path} is missing: put {source} there, or set HOSC_DATA_DIR")
    return path
