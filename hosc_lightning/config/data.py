"""The ``data`` and ``budget`` sections of a config."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hosc_lightning.config.masks import read_mask
from hosc_lightning.config.resolution import expand_home
from hosc_lightning.contracts.dataset import Dataset
from hosc_lightning.contracts.errors import DataNotFoundError, UserError, require_positive
from hosc_lightning.contracts.signals import Grid, Signal


@dataclass
class ScaledBatch:
    """A batch size that follows the size of a grid signal.

    Args:
        per_root: The batch size over the square root of the signal's sample count.
        least: The minimum batch size.
        most: The maximum batch size.
    """

    per_root: float = 16
    least: int = 1
    most: int = 8192


@dataclass(frozen=True)
class LoadedData:
    """A ``signal``, the ``path`` that it was read from, and its ``mask`` of missing samples."""

    signal: Signal
    path: Path | None
    mask: np.ndarray | None


@dataclass
class Data:
    """What to fit.

    Args:
        dataset: The dataset plugin that reads it.
        path: The file or directory. Without it, a bundled or generated signal is used.
        batch_size: Samples in a step, over all devices. Below 1 it is a fraction of a grid signal,
            and null is the whole signal.
        mask: An image, video, audio or ``.npy`` file that is white where samples are missing.
        holdout: The fraction of samples to exclude from training and report as ``holdout_psnr``.
    """

    dataset: Dataset
    path: str | None = None
    batch_size: int | float | ScaledBatch | None = None
    mask: str | None = None
    holdout: float = 0.0

    def load(self) -> LoadedData:
        path = None if self.path is None else expand_home(self.path)
        signal = self.dataset.load(None) if path is None else _read_path(self.dataset.load, path)
        if (self.mask is not None or self.holdout) and not isinstance(signal, Grid):
            raise UserError("--data.mask and --data.holdout apply only to images, audio and video")
        mask = None if self.mask is None else _read_path(read_mask, expand_home(self.mask))
        return LoadedData(signal, path, mask)

    def get_batch_size(self, signal: Signal) -> int | None:
        size = self.batch_size
        if isinstance(size, ScaledBatch):
            require_positive(**vars(size))
            count = signal.count if isinstance(signal, Grid) else math.inf
            return math.ceil(min(max(size.per_root * math.sqrt(count), size.least), size.most))
        if size is not None and 0 < size < 1 and isinstance(signal, Grid):
            return math.ceil(size * signal.count)
        if size is not None and size % 1:
            raise UserError(f"--data.batch_size must be an integer for this task, not {size}")
        return None if size is None else int(size)


def _read_path[Content](read: Callable[[Path], Content], path: Path) -> Content:
    if not path.exists():
        raise DataNotFoundError(f"{path} does not exist")
    if path.is_file() and path.stat().st_size == 0:
        raise UserError(f"{path} is empty")
    try:
        return read(path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error}") from error
    except UserError as error:
        if str(path) not in str(error):  # A plugin's message may not name the file.
            error.args = (f"{path}: {error}",)
        raise


@dataclass
class ScaledBudget:
    """A step budget that follows the signal's size. A ``--trainer.max_*`` flag replaces it.

    Args:
        epochs: Passes over the signal.
        min_steps: The minimum step count, for small signals.
        max_steps: The maximum step count, for large ones.
    """

    epochs: float = 100
    min_steps: int = 1
    max_steps: int = 100_000

    def get_step_count(self, steps_per_epoch: int) -> int:
        require_positive(**vars(self))
        return min(max(math.ceil(self.epochs * steps_per_epoch), self.min_steps), self.max_steps)
