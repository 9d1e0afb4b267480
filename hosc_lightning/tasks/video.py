"""The video task."""

from pathlib import Path
from typing import Any

import numpy as np

from hosc_lightning.contracts.metadata import VideoMetadata
from hosc_lightning.contracts.signals import Video
from hosc_lightning.evaluation.grid import VideoEvaluator
from hosc_lightning.evaluation.previews.videos import preview_video
from hosc_lightning.io.csv_tables import write_table
from hosc_lightning.io.previews import Preview
from hosc_lightning.io.video import open_video_writer
from hosc_lightning.tasks.grid import GridTask


class VideoTask(GridTask):
    """Fits a field of (frame, row, column) to a video."""

    signal_type = Video
    evaluator_type = VideoEvaluator
    signal: Video

    def write_reconstruction(
        self, reconstruction: tuple[Video, dict[str, list[float]]], directory: Path
    ) -> Path:
        video, frame_metrics = reconstruction
        frame_count, height, width = video.shape
        write_table({"frame": range(frame_count), **frame_metrics}, directory / "frames.csv")
        path, is_16_bit = directory / "reconstruction.mp4", video.values.dtype == np.uint16
        size, color_tags = (height, width), (video.color_primaries, video.color_transfer)
        with open_video_writer(
            path, size, video.frame_rate, video.pixel_aspect, is_16_bit, color_tags=color_tags
        ) as write_frame:
            for frame in video.values:
                write_frame(frame)
        return path

    def make_previews(self, reconstruction: tuple[Video, Any]) -> list[Preview]:
        return preview_video(self.signal, reconstruction[0])

    def describe_signal(self) -> VideoMetadata:
        video = self.signal
        return VideoMetadata(
            video.shape,
            8 * video.values.itemsize,
            str(video.frame_rate),
            str(video.pixel_aspect),
            (video.color_primaries, video.color_transfer),
        )
