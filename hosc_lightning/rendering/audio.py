"""Rendering the field of an audio signal."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from hosc_lightning.contracts.metadata import AudioMetadata
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.io import media
from hosc_lightning.rendering.axes import Axis, build_time_axis, parse_tiles
from hosc_lightning.rendering.grid import BLOCK_SIZE, GridFunction, iter_ranges, open_grid_function
from hosc_lightning.rendering.options import RenderOptions, RenderTarget

_FILTER_RADIUS = 10  # Of SciPy's resampling filter, in output samples.


def render_audio(
    field: CoordinateField, metadata: AudioMetadata, target: RenderTarget, options: RenderOptions
) -> None:
    rate, tiles = options.sample_rate or metadata.sample_rate, parse_tiles(field, options, 1)
    ratio = Fraction(rate) / metadata.sample_rate
    tiling = (float(field.network.encoding.periods[0]), tiles[0]) if tiles else (None, None)
    axis = build_time_axis(metadata.shape[0], ratio, *tiling)
    is_raw = target.require_suffix([*media.AUDIO_SUFFIXES, ".npy"]) == ".npy"
    with open_grid_function(field, [axis], options, is_raw) as function:
        blocks = function.iter_blocks([axis])
        if ratio < 1:
            blocks = _iter_low_passed_blocks(function, axis, math.ceil(1 / ratio))
        if is_raw:
            media.write_npy(blocks, [axis.length], target.path)
        else:
            media.write_audio_blocks(
                blocks, axis.length, int(rate), metadata.bits, target.path, metadata.channel_mask
            )


def _iter_low_passed_blocks(
    function: GridFunction, axis: Axis, factor: int
) -> Iterator[np.ndarray]:
    """Oversample by ``factor`` and decimate, since point samples at a lower rate would alias."""
    from scipy.signal import resample_poly

    for start, stop in iter_ranges(axis.length, max(1, BLOCK_SIZE // factor)):
        bounds = factor * (start - _FILTER_RADIUS), factor * (stop + _FILTER_RADIUS)
        oversampled = function.evaluate([axis.upsample(factor)], *bounds)
        yield resample_poly(oversampled, 1, factor)[_FILTER_RADIUS:-_FILTER_RADIUS]
