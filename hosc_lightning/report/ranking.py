"""Aggregating results into tables of mean and standard deviation, with the top three ranked."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from hosc_lightning.report.results import Result


@dataclass(frozen=True)
class Metric:
    """How a metric is displayed and ranked.

    Attributes:
        title: The display name.
        format_spec: The specification for ``format``.
        direction: 1 if higher is better, -1 if lower is better, 0 if the metric is not ranked.
    """

    title: str
    format_spec: str
    direction: int = 0

    def format_value(self, value: float) -> str:
        return format(value, self.format_spec)

    @property
    def heading(self) -> str:
        return self.title + {1: " ↑", -1: " ↓", 0: ""}[self.direction]


METRICS = {
    "snr": Metric("SNR", ".2f", 1),
    "psnr": Metric("PSNR", ".2f", 1),
    "train_psnr": Metric("Train PSNR", ".2f", 1),
    "holdout_psnr": Metric("Held-out PSNR", ".2f", 1),
    "masked_psnr": Metric("Masked PSNR", ".2f", 1),
    "ssim": Metric("SSIM", ".4f", 1),
    "lpips": Metric("LPIPS (VGG)", ".4f", -1),
    "mse": Metric("MSE", ".2e", -1),
    "iou": Metric("IoU", ".4f", 1),
    "chamfer": Metric("Chamfer", ".3e", -1),
    "chamfer_floor": Metric("Chamfer floor", ".3e"),
    "parameters": Metric("Parameters", ",.0f"),
    "steps": Metric("Steps", ",.0f"),
    "train_seconds": Metric("Seconds", ",.1f"),
}
LEGEND = (
    "Mean ± sample standard deviation. A value that lacks runs which another method finished "
    "shows its run count, and is not ranked."
)


@dataclass(frozen=True)
class TableCell:
    """A table cell. ``rank`` is 1, 2 or 3 for the top three of its column, and otherwise 0."""

    text: str
    mean: float | None = None
    rank: int = 0


@dataclass(frozen=True)
class Table:
    """A table whose ``rows`` map each method to one cell per heading in ``columns``."""

    title: str
    columns: list[str]
    rows: dict[str, list[TableCell]]


def group_by[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group ``items`` by ``key``, in order of first occurrence."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def build_tables(results: Sequence[Result], include_seconds: bool = False) -> list[Table]:
    """Return a summary table and, if there are several signals, one table per ranked metric.

    Without ``include_seconds``, repeating the same runs gives identical tables.
    """
    methods = list(group_by(results, lambda result: result.method))
    signals = group_by(results, lambda result: result.signal)
    names = [name for name in METRICS if any(name in result.metrics for result in results)]
    names = [name for name in names if include_seconds or name != "train_seconds"] or ["steps"]

    def build_table(title: str, columns: dict[str, dict[str, TableCell]]) -> Table:
        rows = {
            method: [column.get(method, TableCell("")) for column in columns.values()]
            for method in methods
        }
        return Table(title, list(columns), rows)

    finished_count = len({result.signal for result in results if result.status == "done"})
    title = f"Over {finished_count} of {len(signals)} signals" if len(signals) > 1 else "Summary"
    columns = {METRICS[name].heading: build_metric_column(results, name) for name in names}
    tables = [build_table(title, columns)]
    for name in names:
        if METRICS[name].direction and len(signals) > 1:
            columns = {signal: build_metric_column(runs, name) for signal, runs in signals.items()}
            tables.append(build_table(f"{METRICS[name].heading} by signal", columns))
    return tables


def build_metric_column(results: Sequence[Result], name: str) -> dict[str, TableCell]:
    """Return each method's cell for the metric ``name``.

    A mean that omits a method's failed runs is biased in its favour, so a method is ranked only if
    it finished every (signal, seed) pair that any method finished.
    """
    metric = METRICS[name]
    expected_pairs = _get_measured_pairs(results, name)
    cells = {
        method: _build_cell(group, name, expected_pairs)
        for method, group in group_by(results, lambda result: result.method).items()
    }
    means = [cell.mean for cell in cells.values() if cell.mean is not None]
    for method, cell in cells.items():
        if cell.mean is not None and metric.direction and len(cells) > 1:
            rank = 1 + sum(metric.direction * (other - cell.mean) > 0 for other in means)
            cells[method] = replace(cell, rank=rank if rank <= 3 else 0)
    return cells


def _get_measured_pairs(results: Sequence[Result], name: str) -> set[tuple[str, int | None]]:
    return {(result.signal, result.seed) for result in results if name in result.metrics}


def _build_cell(
    results: Sequence[Result], name: str, expected_pairs: set[tuple[str, int | None]]
) -> TableCell:
    values = [result.metrics[name] for result in results if name in result.metrics]
    if not values:
        statuses = Counter(result.status for result in results if result.status != "done")
        return TableCell(", ".join(statuses) or "none")
    metric, mean = METRICS[name], statistics.fmean(values)
    text = metric.format_value(mean)
    if len(values) > 1 and (metric.direction or len(set(values)) > 1):
        text += f" ± {metric.format_value(statistics.stdev(values))}"
    if (pair_count := len(_get_measured_pairs(results, name))) < len(expected_pairs):
        return TableCell(f"{text} ({pair_count} of {len(expected_pairs)})")
    return TableCell(text, mean)
