"""Moving data to a device without stalling it."""

import logging
import warnings

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.signals import Grid

log = logging.getLogger(__name__)

_MAX_FREE_MEMORY_FRACTION = 0.5


def upload(destination: Tensor, source: Tensor) -> None:
    """Copy the host tensor ``source`` into ``destination``, without a host synchronisation."""
    destination.copy_(source.pin_memory() if destination.is_cuda else source, non_blocking=True)


class DeviceRows:
    """Read-only ``rows``, indexed from ``device``. They stay on the host if they are too large."""

    def __init__(self, rows: Tensor, device: torch.device) -> None:
        self.rows = rows
        if device.type == "cuda" and rows.device != device:
            free_bytes = torch.cuda.mem_get_info(device)[0]
            if rows.nbytes > _MAX_FREE_MEMORY_FRACTION * free_bytes:
                log.warning(
                    "Reading %.1f GB of samples from the host in every step, which is slow: "
                    "the GPU has only %.1f GB free.",
                    rows.nbytes / 1e9,
                    free_bytes / 1e9,
                )
                return
        self.rows = rows.to(device)

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, indices: Tensor) -> Tensor:
        """Return the rows at ``indices`` (N,), on ``indices.device``."""
        return self.rows.index_select(0, indices.to(self.rows.device)).to(indices.device)


def view_stored_rows(signal: Grid) -> Tensor:
    """Return the samples (count, channels) without a copy, with uint16 viewed as int16.

    Few PyTorch operators accept uint16.
    """
    rows = signal.values.reshape(-1, signal.channels)
    with warnings.catch_warnings(action="ignore"):  # The array may be read-only.
        return torch.from_numpy(rows.view(np.int16) if rows.dtype == np.uint16 else rows)


def decode_stored_rows(rows: Tensor, full_scale: int) -> Tensor:
    """Return rows from ``view_stored_rows`` as float32 in the signal's own range."""
    return (rows.int() & 0xFFFF if rows.dtype == torch.int16 else rows).float() / full_scale
