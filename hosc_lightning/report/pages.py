"""Writing HTML: a self-contained page for one run, or a static site that compares runs."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.atomic import write_text
from hosc_lightning.io.previews import ERROR_COLORMAP, MEDIA_TYPES, read_previews
from hosc_lightning.io.run import Run
from hosc_lightning.report import charts, ranking
from hosc_lightning.report.comparisons import PAGE_TITLES, Comparison, compare_runs
from hosc_lightning.report.results import Result
from hosc_lightning.report.settings import read_run_settings

_GENERATOR_TAG = '<meta name="generator" content="hosc-lightning">'


def write_run_page(run: Run) -> None:
    """Write the run's ``report.html``, with its media embedded as data URLs."""
    ((result,),) = (comparison.results for comparison in compare_runs([run]))
    _write_page(
        "run.html", run.report_path, title=result.label, result=result, make_url=_make_data_url
    )


def write_site(comparisons: Sequence[Comparison], directory: Path) -> Path:
    """Write an index page, one page per task and ``media/``. Return the index page's path.

    Media files are named by content hash, so a reference that many runs share is stored once.
    """
    index_path, media_directory, media_names = directory / "index.html", directory / "media", set()
    _claim_directory(directory, index_path)

    def store_media(content: bytes, extension: str) -> str:
        if (name := f"{hashlib.sha256(content).hexdigest()[:24]}.{extension}") not in media_names:
            media_names.add(name)
            (media_directory / name).write_bytes(content)
        return f"media/{name}"

    ordered = sorted(comparisons, key=lambda comparison: list(PAGE_TITLES).index(comparison.task))
    pages = ranking.group_by(ordered, lambda comparison: comparison.task)
    # The index is written first: it identifies the directory as a report after an interruption.
    _write_page("index.html", index_path, title="Results", pages=pages)
    media_directory.mkdir(exist_ok=True)
    for task, title in PAGE_TITLES.items():
        path = directory / f"{task}.html"
        if task in pages:
            _write_page(
                "task.html", path, title=title, pages=pages, task=task, make_url=store_media
            )
        elif _is_generated_page(path):
            path.unlink()
    for path in media_directory.iterdir():
        if path.name not in media_names and re.fullmatch("[0-9a-f]{24}", path.stem):
            path.unlink()
    return index_path


def _make_data_url(content: bytes, extension: str) -> str:
    return f"data:{MEDIA_TYPES[extension]};base64,{base64.b64encode(content).decode()}"


def _claim_directory(directory: Path, index_path: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    is_report = _is_generated_page(index_path)
    if not is_report and any(not path.name.startswith(".") for path in directory.iterdir()):
        raise UserError(f"{directory} is not empty and is not a report: choose another --out")


def _is_generated_page(path: Path) -> bool:
    return path.is_file() and _GENERATOR_TAG.encode() in path.read_bytes()


def _write_page(template_name: str, path: Path, **context: Any) -> None:
    write_text(_get_environment().get_template(template_name).render(context), path)


def _select_preview_results(results: Sequence[Result]) -> list[Result]:
    """Return each method's first finished result, or else its first, for previews and curves."""
    groups = ranking.group_by(results, lambda result: result.method).values()
    return [min(group, key=lambda result: result.status != "done") for group in groups]


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "GENERATOR_TAG": _GENERATOR_TAG,
        "PAGE_TITLES": PAGE_TITLES,
        "ERROR_COLORMAP": ERROR_COLORMAP,
        "charts": charts,
        "ranking": ranking,
        "read_run_settings": read_run_settings,
        "read_previews": read_previews,
        "select_preview_results": _select_preview_results,
        "group_by_signal": lambda results: ranking.group_by(results, lambda result: result.signal),
    }
    return environment
