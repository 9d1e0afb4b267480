"""Checking that a run's signal and mask are those that it was fitted to."""

import hashlib
import pickle
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from hosc_lightning.config.data import LoadedData
from hosc_lightning.config.stored import StoredConfig
from hosc_lightning.config.tree import get_value
from hosc_lightning.contracts.errors import UserError


def compute_input_hashes(data: LoadedData) -> dict[str, str | None]:
    """Return the SHA-256 of the decoded ``signal``, of its ``file``, and of the ``mask``."""
    return {
        "signal": _hash_arrays(data.signal.get_arrays()),
        "file": _hash_file(data.path),
        "mask": _hash_mask(data.mask),
    }


def verify_input(stored: StoredConfig, data: LoadedData) -> None:
    """Raise ``UserError`` unless ``data`` is the input of the stored run."""
    expected = stored.input_hashes
    if expected is None:
        is_same_signal = _matches_checkpoint(stored, data)
        is_same_mask = (data.mask is None) == (get_value(stored.values, "data.mask") is None)
    else:
        # A lossy file decodes differently on another CPU or library, so its bytes count too.
        is_same_file = expected.get("file") and expected["file"] == _hash_file(data.path)
        is_same_signal = is_same_file or (
            expected.get("signal") == _hash_arrays(data.signal.get_arrays())
        )
        is_same_mask = expected.get("mask") == _hash_mask(data.mask)
    if not is_same_signal:
        raise UserError(
            f"{data.path or 'the dataset'} is not the signal that {stored.run.path} was fitted to: "
            "its content differs. Give the original with --data.path"
        )
    if not is_same_mask:
        raise UserError(
            f"the mask is not the one that {stored.run.path} was fitted with: its content "
            "differs. Give the original with --data.mask"
        )


def _matches_checkpoint(stored: StoredConfig, data: LoadedData) -> bool:
    """A config without hashes is checked against the fingerprint in its checkpoint, if any."""
    try:
        fingerprint = torch.load(stored.run.checkpoint_path, "cpu", weights_only=True)["signal"]
    except OSError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError:
        return True
    return data.signal.matches_fingerprint(fingerprint)


def _hash_arrays(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _hash_mask(mask: np.ndarray | None) -> str | None:
    return None if mask is None else _hash_arrays([mask])


def _hash_file(path: Path | None) -> str | None:
    """Files that refer to others, such as ``transforms.json``, have no hash of their own."""
    if path is None or not path.is_file() or path.suffix.lower() in (".json", ".gltf"):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
