from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Literal

import numpy as np

from hosc_lightning import Dataset, UserError, Video, require_positive, spool
from hosc_plugins.datasets.video.decoders import open_video_file
from hosc_plugins.datasets.video.sources import (
    VideoSource,
    generate_sample_video,
    open_frame_directory,
)

_MAX_PIXEL_COUNT = 2**33


class VideoFile(Dataset):
    """A video, animation or directory of frames, as displayed. Defaults to a generated video.

    Args:
        start: Index of the first frame, from 0.
        stop: Index after the last frame.
        width: Resize the frames to this width. Without ``height``, the aspect ratio is preserved.
        height: Resize the frames to this height. Without ``width``, the aspect ratio is preserved.
        frame_rate: Frames per second. Defaults to the file's rate, and to 25 for a directory.
        decoder: The library that decodes a file.
    """

    task = "video"

    def __init__(
        self,
        start: int = 0,
        stop: int | None = None,
        width: int | None = None,
        height: int | None = None,
        frame_rate: float | None = None,
        decoder: Literal["pyav", "decord"] = "pyav",
    ) -> None:
        require_positive(stop=stop, width=width, height=height, frame_rate=frame_rate)
        if start < 0:
            raise UserError(f"start must be at least 0, got {start}")
        self.start, self.stop, self.width, self.height = start, stop, width, height
        self.frame_rate, self.decoder = frame_rate, decoder

    def load(self, path: Path | None) -> Video:
        if path is None:
            source = generate_sample_video()
        else:
            source = (
                open_frame_directory(path) if path.is_dir() else open_video_file(path, self.decoder)
            )
        indices, (rows, columns) = (
            range(source.frame_count)[self.start : self.stop],
            self._get_output_size(source),
        )
        if not indices:
            raise UserError(
                f"start={self.start} and stop={self.stop} select none of the "
                f"{source.frame_count} frames"
            )
        if len(indices) * rows * columns > _MAX_PIXEL_COUNT:
            raise UserError(
                f"{len(indices)} frames of {columns} x {rows} exceed the maximum of "
                f"{_MAX_PIXEL_COUNT:,} pixels: set --data.dataset.stop or --data.dataset.width"
            )
        values = spool(
            frame[None] for frame in _resize_frames(source.read_frames(indices), rows, columns)
        )
        frame_rate = Fraction(self.frame_rate or source.frame_rate).limit_denominator(1001)
        return Video(
            values, frame_rate, source.pixel_aspect, source.color_primaries, source.color_transfer
        )

    def _get_output_size(self, source: VideoSource) -> tuple[int, int]:
        rows, columns = source.size
        scale = self.width / columns if self.width else (self.height or rows) / rows
        height = self.height or max(1, round(rows * scale))
        return height, self.width or max(1, round(columns * scale))


def _resize_frames(frames: Iterator[np.ndarray], rows: int, columns: int) -> Iterator[np.ndarray]:
    import av

    for frame in frames:
        if frame.shape[:2] != (rows, columns):
            pixel_format = "rgb24" if frame.dtype == np.uint8 else "rgb48le"
            av_frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), pixel_format)
            frame = av_frame.to_ndarray(width=columns, height=rows, interpolation="BICUBIC")
        yield frame
