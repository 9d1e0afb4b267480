"""The run directory."""

import itertools
import json
import re
import shlex
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from hosc_lightning.fields.field import Field
from hosc_lightning.io import storage
from hosc_lightning.io.metrics_log import read_columns

DEFAULT_PARENT_DIRECTORY = Path("runs")
# The arrays that Python's ``fit`` saves as a run's inputs.
ARRAY_FILE_NAMES = ("input", "input.wav", "input.tif", "mask.npy")
JOB_FILE_NAME = ".slurm-job"
_STORED_FILE_PATTERNS = (
    "config.yaml",
    "last.ckpt",
    storage.FILE_NAME,
    "metrics.json",
    "metrics.csv",
    "diagnostics.csv",
    "frames.csv",
    "views.csv",
    "reconstruction.*",
    "previews.zip",
    "report.html",
)


def is_stored_file_name(name: str) -> bool:
    """Whether a fit may write a file of this name. Some file systems ignore case."""
    return any(fnmatchcase(name.lower(), pattern) for pattern in _STORED_FILE_PATTERNS)


@dataclass(frozen=True)
class Run:
    """A run directory.

    Attributes:
        path: The directory.
    """

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def field_path(self) -> Path:
        return self.path / storage.FILE_NAME

    @property
    def metrics_path(self) -> Path:
        """Written last: a run that has it is finished."""
        return self.path / "metrics.json"

    @property
    def metrics_log_path(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def previews_path(self) -> Path:
        return self.path / "previews.zip"

    @property
    def report_path(self) -> Path:
        return self.path / "report.html"

    @property
    def claim_path(self) -> Path:
        """Exists from a fit's start until its end, and lists the files that it owns."""
        return self.path / ".claim"

    @property
    def resume_command(self) -> str:
        return f"hosc-train fit --resume {shlex.quote(str(self.path))}"

    @property
    def metrics(self) -> dict[str, float]:
        """The final metrics."""
        return json.loads(self.metrics_path.read_text())

    @property
    def curves(self) -> dict[str, list[float]]:
        """The columns of ``metrics.csv``."""
        return read_columns(self.metrics_log_path)

    @property
    def field(self) -> Field:
        """The fitted field."""
        return storage.load(self.path)

    def has_saved_work(self) -> bool:
        return self.field_path.exists() or self.checkpoint_path.exists()

    def is_claimed(self) -> bool:
        """Whether a fit has written to this directory."""
        return self.has_saved_work() or self.claim_path.exists()


def create_run_directory(name: str) -> Path:
    """Create an empty directory under ``runs/``, named for ``name`` and the time."""
    stem = re.sub(r"[^\w-]+", "-", name)[:60] + f"-{datetime.now():%Y%m%d-%H%M%S}"
    DEFAULT_PARENT_DIRECTORY.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        directory = DEFAULT_PARENT_DIRECTORY / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            directory.mkdir()
            break
        except FileExistsError:
            continue
    return directory
