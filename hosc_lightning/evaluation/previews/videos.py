"""Previews of a video's frames or a scene's views, beside their reconstructions."""

import tempfile
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
from torch import Tensor

from hosc_lightning.contracts.scene import Views
from hosc_lightning.contracts.signals import Image, Video
from hosc_lightning.evaluation.previews.images import (
    make_comparison_panels,
    make_comparison_preview,
)
from hosc_lightning.io.previews import ERROR_RANGE, Preview
from hosc_lightning.io.video import open_video_writer
from hosc_lightning.io.views import TEST_VIEW_FRAME_RATE

_MAX_PANEL_SIDE = 384
_MAX_FRAME_COUNT = 100
_CRF = 18

ImagePairGetter = Callable[[int], tuple[Image, Image]]


def preview_video(reference: Video, result: Video) -> list[Preview]:
    """Return a preview of the middle frame, and a comparison video of the first frames."""

    def get_pair(frame_index: int) -> tuple[Image, Image]:
        return Image(reference.values[frame_index]), Image(result.values[frame_index])

    frame_count = len(reference.values)
    return [
        make_comparison_preview(f"Frame {frame_count // 2}", *get_pair(frame_count // 2)),
        _make_video_preview(
            "Video", get_pair, frame_count, reference.frame_rate, reference.pixel_aspect
        ),
    ]


def preview_views(test_views: Views, predictions: Sequence[Tensor]) -> list[Preview]:
    """Return previews of the first and middle views, and a comparison video.

    ``predictions`` has one (rows, columns, 3) image in [0, 1] for each of ``test_views``.
    """

    def get_pair(view_index: int) -> tuple[Image, Image]:
        target, prediction = (
            image[..., :3].clamp(0, 1)
            for image in (test_views.pixels[view_index], predictions[view_index])
        )
        return Image(target.numpy()), Image(prediction.numpy())

    view_count = len(predictions)
    stills = [
        make_comparison_preview(f"View {test_views.names[view_index]}", *get_pair(view_index))
        for view_index in sorted({0, view_count // 2})
    ]
    frame_rate = Fraction(TEST_VIEW_FRAME_RATE)
    video = _make_video_preview("Test views", get_pair, view_count, frame_rate, Fraction(1))
    return [*stills, video]


def _make_video_preview(
    title: str,
    get_pair: ImagePairGetter,
    frame_count: int,
    frame_rate: Fraction,
    pixel_aspect: Fraction,
) -> Preview:
    """Encode the three panels side by side in one video, which keeps them synchronised."""

    def make_frame(index: int) -> np.ndarray:
        joined = np.hstack(make_comparison_panels(*get_pair(index), _MAX_PANEL_SIDE))
        height, width, _ = joined.shape  # Browsers require even dimensions.
        return np.pad(joined, [(0, height % 2), (0, width % 2), (0, 0)], "edge")

    written_count, (height, width, _) = min(frame_count, _MAX_FRAME_COUNT), make_frame(0).shape
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "preview.mp4")
        with open_video_writer(
            path, (height, width), frame_rate, pixel_aspect, crf=_CRF
        ) as write_frame:
            for index in range(written_count):
                write_frame(make_frame(index))
        files = {"together": path.read_bytes()}
    caption = f"Reference, result and error: {written_count} of {frame_count} frames, compressed."
    return Preview(title, "mp4", files, caption, ERROR_RANGE)
