"""Writing a comparison as ``results.csv``, ``results.md`` and ``results.tex``."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hosc_lightning.io.atomic import write_text
from hosc_lightning.io.csv_tables import write_table
from hosc_lightning.report.ranking import LEGEND, Table, TableCell, build_tables
from hosc_lightning.report.results import Result

_MARKDOWN_RANK_FORMATS = ("{}", "**{}** (1st)", "{} (2nd)", "{} (3rd)")
_LATEX_RANK_FORMATS = ("%s", r"\textbf{%s}", r"\underline{%s}", r"\textit{%s}")
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # LaTeX parses a bare [ or * at the start of a row as part of the preceding line break.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "β": r"$\beta$",
        "ω": r"$\omega$",
    }
)


def write_tables(
    title: str, results: Sequence[Result], directory: Path, stem: str = "results"
) -> None:
    """Write ``stem`` with the suffixes ``.csv``, ``.md`` and ``.tex`` to ``directory``."""
    metric_names = dict.fromkeys(name for result in results for name in result.metrics)
    columns: dict[str, list[object]] = {
        **{
            key: [getattr(result, key) for result in results]
            for key in ("method", "signal", "seed", "status")
        },
        **{name: [result.metrics.get(name) for result in results] for name in metric_names},
        "run": [os.path.relpath(result.run, directory) for result in results],
        "note": [result.message for result in results],
    }
    write_table(columns, directory / f"{stem}.csv")
    tables = build_tables(results)
    unfinished_lines = [_format_status_line(r) for r in results if r.status != "done"]
    sections = [f"# {_escape_markdown(title)}", LEGEND]
    sections += [f"## {table.title}\n\n{format_markdown_table(table)}" for table in tables]
    sections += ["## Not finished\n\n" + "\n".join(unfinished_lines)] * bool(unfinished_lines)
    write_text("\n\n".join(sections) + "\n", directory / f"{stem}.md")
    write_text(
        "\n".join(format_latex_table(table, title) for table in tables), directory / f"{stem}.tex"
    )


def format_markdown_table(table: Table) -> str:
    """Return a Markdown table with padded columns, so that it is also legible in a terminal."""
    lines = [["Method", *map(_escape_markdown, table.columns)]]
    for method, cells in table.rows.items():
        texts = (_MARKDOWN_RANK_FORMATS[cell.rank].format(cell.text) for cell in cells)
        lines.append([_escape_markdown(method), *texts])
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )


def format_latex_table(table: Table, title: str) -> str:
    """Return a ``table`` environment that needs no LaTeX package."""
    caption = f"{title}. {table.title}. Best in bold, second underlined, third in italics."
    rows = [
        " & ".join([_escape_latex(method), *map(_format_latex_cell, cells)])
        for method, cells in table.rows.items()
    ]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape_latex(caption)}}}",
        rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
        r"\hline",
        " & ".join(["Method", *map(_escape_latex, table.columns)]) + r" \\ \hline",
        *(rf"{row} \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_status_line(result: Result) -> str:
    label, message = _escape_markdown(result.label), _escape_markdown(result.message)
    return f"- {label}: {result.status}. {message}".rstrip()


def _format_latex_cell(cell: TableCell) -> str:
    return _LATEX_RANK_FORMATS[cell.rank] % _escape_latex(cell.text)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))


def _escape_latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_ESCAPES)
