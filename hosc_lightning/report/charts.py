"""Laying out training curves for inline SVG.

This adds a millisecond to a run, where importing a plotting library would add a second.
"""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hosc_lightning.report.results import Result

WIDTH, HEIGHT = 560, 260
_MAX_POINTS_PER_LINE = 200


@dataclass(frozen=True)
class Chart:
    """A line chart in SVG coordinates, within ``WIDTH`` x ``HEIGHT``.

    Attributes:
        x_title: The label of the x axis.
        y_title: The label of the y axis.
        lines: The ``points`` attribute of each method's polyline.
        x_ticks: The coordinate and the label of each tick.
        y_ticks: The same for the y axis.
    """

    x_title: str
    y_title: str
    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def build_charts(results: Sequence[Result]) -> list[Chart]:
    """Chart the training PSNR against seconds and against steps, or the loss if a run lacks it."""
    curves = {result.method: columns for result in results if (columns := _read_curves(result))}
    has_psnr = all("psnr" in columns for columns in curves.values())
    y_title, charts = "training PSNR, dB" if has_psnr else "training loss", []
    for x_column, x_title in [("seconds", "seconds"), ("step", "steps")]:
        lines = {}
        for method, columns in curves.items():
            with np.errstate(all="ignore"):
                y = columns["psnr"] if has_psnr else np.log10(columns["loss"])
            points = np.column_stack([columns[x_column], y])
            if len(points := points[np.isfinite(points).all(1)]):
                indices = np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS_PER_LINE))
                lines[method] = points[indices.round().astype(int)]
        if lines:
            charts.append(_lay_out_chart(x_title, y_title, lines, is_log_scale=not has_psnr))
    return charts


def _read_curves(result: Result) -> dict[str, list[float]]:
    try:
        return result.run.curves
    except OSError, ValueError, IndexError, csv.Error:  # The log is missing or truncated.
        return {}


def _lay_out_chart(
    x_title: str, y_title: str, lines: dict[str, np.ndarray], is_log_scale: bool
) -> Chart:
    """Scale ``lines``, each (N, 2), to SVG coordinates. With ``is_log_scale``, y is a log10."""
    xs, ys = np.concatenate(list(lines.values())).T
    x_values = _compute_ticks(0, xs.max(), is_integer=x_title == "steps")
    y_values = _compute_ticks(ys.min(), ys.max(), is_integer=is_log_scale)

    def scale_x(x: float) -> float:
        return round(float(WIDTH * x / x_values[-1]), 1)

    def scale_y(y: float) -> float:
        return round(float(HEIGHT * (y_values[-1] - y) / (y_values[-1] - y_values[0])), 1)

    # The last point is repeated, so that a line of one point is drawn as a dot.
    polylines = {
        method: " ".join(f"{scale_x(x)},{scale_y(y)}" for x, y in [*points, points[-1]])
        for method, points in lines.items()
    }
    x_ticks = [(scale_x(x), f"{x:g}") for x in x_values]
    y_ticks = [(scale_y(y), f"1e{y:.0f}" if is_log_scale else f"{y:g}") for y in y_values]
    return Chart(x_title, y_title, polylines, x_ticks, y_ticks)


def _compute_ticks(low: float, high: float, is_integer: bool = False) -> list[float]:
    """Return ticks that cover [low, high], at a step of 1, 2 or 5 times a power of 10.

    >>> _compute_ticks(11.2, 36.9)
    [10, 15, 20, 25, 30, 35, 40]
    """
    min_step = max((high - low) / 6 or 1, is_integer)
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)
    first = math.floor(low / step)
    return [step * index for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]
