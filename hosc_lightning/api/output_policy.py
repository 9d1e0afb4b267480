"""Which existing files a command may replace."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hosc_lightning.config.escaping import PATH_KEYS
from hosc_lightning.config.files import read_config
from hosc_lightning.config.resolution import get_path
from hosc_lightning.contracts.dataset import get_data_directory
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import Run, is_stored_file_name
from hosc_lightning.io.storage import FILE_NAME


def find_run(source: Path) -> Run | None:
    """Return the run that ``source``, a directory or a field file, is or lies in."""
    run = Run(source if source.is_dir() else source.parent)
    return run if run.config_path.is_file() and run.is_claimed() else None


@dataclass(frozen=True)
class OutputPolicy:
    """No run's inputs or stored files are replaced; files outside this run need ``overwrite``.

    Attributes:
        source: The run directory or field file that the command reads, if any.
        overwrite: The command's ``--overwrite``.
    """

    source: Path | None
    overwrite: bool

    def check(self, path: Path, is_default: bool = False) -> None:
        """Raise ``UserError`` if ``path`` may not be written.

        Args:
            path: A file that is about to be written.
            is_default: Whether the command chose it. It must then not lead out of the run.
        """
        run = None if self.source is None else find_run(self.source)
        directory = path.parent.resolve()
        is_in_run = run is not None and directory.is_relative_to(run.path.resolve())
        if is_default and run is not None and not is_in_run:
            raise UserError(f"{path.parent} is a link that leads out of the run: give --out")
        owner = find_run(path.parent) if path.parent.is_dir() else None
        if is_stored_file_name(path.name) and (owner or (path.name == FILE_NAME and path.exists())):
            raise UserError(
                f"{path} is a run's stored file, which would be lost: choose another --out"
            )
        if not os.path.lexists(path):
            return
        if self.source is not None and _is_within(path, self.source) and self.source.is_file():
            raise UserError(
                f"{path} is the field that is read, and would be lost: choose another --out"
            )
        for candidate in {run, owner, find_run(directory.parent)} - {None}:
            assert candidate is not None
            if any(_is_within(path, input_path) for input_path in _iter_inputs(candidate, path)):
                raise UserError(
                    f"{path} is an input of {candidate.path}, and would be lost: "
                    "choose another --out"
                )
        # A run may have been fitted into a directory of the user's, whose files predate it.
        is_derived = (
            run is not None
            and is_in_run
            and (is_default or path.lstat().st_mtime >= run.config_path.stat().st_mtime)
        )
        if not is_derived and not self.overwrite:
            raise UserError(f"{path} already exists: give --overwrite, or choose another --out")


def _iter_inputs(run: Run, output_path: Path) -> Iterator[Path]:
    with suppress(UserError):  # A damaged config names no inputs.
        config = read_config(run.config_path)
        if get_path(config, "data.path") is None:
            yield get_data_directory()
        for path in filter(None, (get_path(config, key) for key in PATH_KEYS)):
            # A scene's images lie beside its transforms file.
            path = path.parent if path.suffix.lower() == ".json" else path
            # A run inside its input directory is not itself input.
            if not (_is_within(run.path, path) and run.path.resolve() != path.resolve()) or (
                not _is_within(output_path, run.path)
            ):
                yield path


def _is_within(path: Path, container: Path) -> bool:
    """Whether ``path`` is ``container``, under any name, or lies inside it."""
    if not path.exists() or not container.exists():
        return False
    ancestors = [path, *path.resolve().parents, *path.absolute().parents]
    return any(ancestor.samefile(container) for ancestor in ancestors)
