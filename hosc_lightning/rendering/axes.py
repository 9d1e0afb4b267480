"""The field coordinates of a rendered grid's samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import torch
from torch import Tensor

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.geometry.grid_coordinates import unravel_indices
from hosc_lightning.rendering.options import RenderOptions, check_image_size

_MAX_TIME_STEPS = 2**31


@dataclass(frozen=True)
class Axis:
    """``count`` coordinates from ``start``, ``step`` apart; ``repeats`` times if periodic."""

    start: float
    step: float
    count: int
    repeats: int | None = None

    @property
    def length(self) -> int:
        return self.count * (self.repeats or 1)

    def compute_coords(self, indices: Tensor) -> Tensor:
        """Return the float64 coordinates (N,) of ``indices``. Past an edge, the edge repeats."""
        if self.repeats:
            return self.start + self.step * (indices % self.count).double()
        return (self.start + self.step * indices.double()).clamp(-1, 1)

    def upsample(self, factor: int) -> Self:
        return replace(self, step=self.step / factor, count=self.count * factor)


def _get_spacing(length: int) -> float:
    return 2 / max(length - 1, 1)


def parse_tiles(field: CoordinateField, options: RenderOptions, axis_count: int) -> list[int]:
    """Return ``--tile``'s repeats across and down, for at most ``axis_count`` axes."""
    tiles = options.parse_integers("tile", range(1, axis_count + 1), "3 or 3x2")
    if tiles and (not hasattr(field.network.encoding, "periods") or min(tiles) < 1):
        raise UserError("--tile takes 1 or more, and a field fitted with --model.encoding periodic")
    return tiles


def build_time_axis(
    length: int, rate_ratio: Fraction, period: float | None = None, repeats: int | None = None
) -> Axis:
    """Return an axis with the start and the speed of the ``length`` fitted samples.

    Args:
        length: The fitted sample or frame count.
        rate_ratio: The output's rate over the fitted rate.
        period: The duration to render, in coordinate units, if it is not the fitted one.
        repeats: How often that period is repeated.
    """
    spacing = _get_spacing(length)
    count = max(1, round((length if period is None else period / spacing) * rate_ratio))
    step = period / count if period is not None and repeats else spacing / rate_ratio
    axis = Axis(-1, step, count, repeats)
    if axis.length > _MAX_TIME_STEPS:
        raise UserError(
            f"the output length {axis.length:,} exceeds the maximum of {_MAX_TIME_STEPS:,}: "
            "lower --sample-rate, --frame-rate or --tile"
        )
    return axis


def build_image_axes(
    field: CoordinateField, shape: Sequence[int], options: RenderOptions, max_side: int
) -> list[Axis]:
    """Return the row and column axes, for a field whose last two axes have ``shape`` samples."""
    tiles, spacings = parse_tiles(field, options, 2), [_get_spacing(length) for length in shape]
    # The region's origin and extent along each axis, in fitted pixels.
    origins, extents = [0, 0], [float(length) for length in shape]
    if tiles:
        periods = field.network.encoding.periods[-2:].tolist()
        extents = [period / spacing for period, spacing in zip(periods, spacings, strict=True)]
    elif crop := options.parse_integers("crop", (4,), "LEFT,TOP,WIDTH,HEIGHT"):
        left, top, width, height = crop
        if not (left < left + width <= shape[1] and top < top + height <= shape[0]):
            raise UserError(f"--crop {options.crop} is not inside the {shape[1]}x{shape[0]} image")
        origins, extents = [top, left], [height, width]
    counts = options.get_image_size(extents[0], extents[1], max_side)
    repeats = [tiles[-1], tiles[0]] if tiles else [None, None]
    axes = []
    for origin, extent, spacing, count, repeat_count in zip(
        origins, extents, spacings, counts, repeats, strict=True
    ):
        is_centred = options.align == "centers"
        step = extent / count if is_centred or tiles else (extent - 1) / max(count - 1, 1)
        start = origin + (step - 1) / 2 * is_centred
        axes.append(Axis(start * spacing - 1, step * spacing, count, repeat_count))
    check_image_size([axis.length for axis in axes], max_side)
    return axes


def compute_coords(axes: Sequence[Axis], indices: Tensor) -> Tensor:
    """Return the float64 coordinates (N, axes) of flat ``indices`` (N,)."""
    positions = unravel_indices(indices, [axis.length for axis in axes]).unbind(1)
    pairs = zip(axes, positions, strict=True)
    return torch.stack([axis.compute_coords(position) for axis, position in pairs], dim=1)


def count_samples(axes: Sequence[Axis]) -> int:
    return math.prod(axis.length for axis in axes)
