"""File-backed arrays for signals that may not fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from hosc_lightning.contracts.errors import UserError

_MAX_BYTES_IN_MEMORY = 2**27


@contextmanager
def translate_temporary_file_errors() -> Iterator[None]:
    """Turn an ``OSError`` into a ``UserError`` that names the temporary directory."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"cannot write to the temporary directory {tempfile.gettempdir()} "
            f"({error.strerror or error}): set TMPDIR to a directory with more space"
        ) from error


def spool(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """Return ``np.concatenate(blocks)``, memory-mapped from a temporary file above 128 MiB.

    The file is unlinked, so it is freed with the array, even if the process is killed.

    >>> spool(np.full((2, 1), value) for value in (4, 7)).tolist()
    [[4], [4], [7], [7]]
    """
    with tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as file:
        for block in blocks:
            with translate_temporary_file_errors():
                file.write(block.tobytes())
                file.flush()
        byte_count = file.tell()
        file.seek(0)
        if byte_count > _MAX_BYTES_IN_MEMORY:
            values: np.ndarray = np.memmap(file, block.dtype)
        else:
            values = np.frombuffer(bytearray(file.read()), block.dtype)
    return values.reshape(-1, *block.shape[1:])
