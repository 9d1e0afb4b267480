"""Rendering the field of a video."""

from fractions import Fraction

import numpy as np

from hosc_lightning.contracts.metadata import VideoMetadata
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.io.media import write_npy
from hosc_lightning.io.video import open_video_writer
from hosc_lightning.rendering.axes import build_image_axes, build_time_axis
from hosc_lightning.rendering.grid import open_grid_function
from hosc_lightning.rendering.options import RenderOptions, RenderTarget

_MAX_SIDE = 8192  # A frame is held whole.


def render_video(
    field: CoordinateField, metadata: VideoMetadata, target: RenderTarget, options: RenderOptions
) -> None:
    fitted_rate = Fraction(metadata.frame_rate)
    rate = Fraction(options.frame_rate or fitted_rate).limit_denominator(10**5)
    axes = build_image_axes(field, metadata.shape[1:], options, _MAX_SIDE)
    period = float(field.network.encoding.periods[0]) if options.tile else None
    axes.insert(0, build_time_axis(metadata.shape[0], rate / fitted_rate, period))
    is_raw = target.require_suffix([".mp4", ".npy"]) == ".npy"
    _, rows, columns = shape = [axis.length for axis in axes]
    with open_grid_function(field, axes, options, is_raw) as function:
        if is_raw:
            write_npy(function.iter_blocks(axes), shape, target.path)
            return
        with open_video_writer(
            target.path,
            (rows, columns),
            rate,
            Fraction(metadata.pixel_aspect),
            metadata.bits > 8,
            color_tags=None if options.map else metadata.color_tags,
        ) as append_frame:
            for frame in function.iter_blocks(axes, rows * columns):
                append_frame(np.broadcast_to(frame, (len(frame), 3)).reshape(rows, columns, 3))
