"""CSV logs with one row per step, whose first column is ``step``."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import write_bytes


def append_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Append ``rows``, under the columns that the file already has."""
    with path.open("a+", newline="") as file:
        file.seek(0)
        columns = next(csv.reader(file), None)
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        if not columns:
            writer.writeheader()
        writer.writerows(rows)


def read_columns(path: Path) -> dict[str, list[float]]:
    """Return each column by name."""
    try:
        with path.open(newline="") as file:
            names, *rows = csv.reader(file)
        return {name: [float(row[index]) for row in rows] for index, name in enumerate(names)}
    except (ValueError, IndexError, csv.Error) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def truncate_rows(path: Path, step: int) -> None:
    """Remove the rows after ``step``, and an incomplete last line."""
    if not path.exists():
        path.unlink(missing_ok=True)  # A dangling symbolic link would redirect the next append.
        return
    lines = path.read_bytes().splitlines(keepends=True)
    header, *rows = [line for line in lines if line.endswith(b"\n")] or [b""]
    try:
        if header and not header.decode().startswith("step,"):
            raise ValueError("no header")
        retained = [row for row in rows if int(row.decode().partition(",")[0]) <= step]
    except ValueError as error:
        raise UserError(f"{path} is damaged: delete it to continue without its rows") from error
    write_bytes(b"".join([header, *retained]), path)
