"""The CSV writer."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from hosc_lightning.io.atomic import write_text


def write_table(columns: Mapping[str, Sequence[object]], path: Path) -> None:
    """Write ``columns`` as CSV, escaping strings that a spreadsheet would evaluate as formulas."""
    buffer, rows = io.StringIO(), [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(buffer).writerows([_escape_csv_formula(cell) for cell in row] for row in rows)
    write_text(buffer.getvalue(), path)


def _escape_csv_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
