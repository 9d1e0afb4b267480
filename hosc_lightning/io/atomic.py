"""Atomic file writes, and directory locks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from hosc_lightning.contracts.errors import UserError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces ``path`` once it is completely written."""
    temporary_path = path.with_name(f".partial-{path.name}")
    temporary_path.unlink(missing_ok=True)  # A symbolic link would redirect the write.
    try:
        yield temporary_path
        with temporary_path.open("ab") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(content: bytes, path: Path) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_text(text: str, path: Path) -> None:
    """Write UTF-8 atomically. Undecodable bytes of a file name are written as escapes."""
    write_bytes(text.encode(errors="backslashreplace"), path)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other processes from ``directory``. The lock ends with this process."""
    lock = filelock.FileLock(path := directory / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise UserError(f"{directory} is in use by another run") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Create the parent directory of ``path``, and turn an ``OSError`` into a ``UserError``."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = error.strerror or error
        raise UserError(f"cannot write {path} ({cause}): choose another --out") from error
