"""The H.264 video writer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from hosc_lightning.contracts.signals import Video
from hosc_lightning.io.atomic import atomic_write

_LIMITED_RANGE = 1
# ITU-T H.273 codes. Players that ignore the matrix tag infer the matrix from the primaries.
_BT601_MATRIX = 6
_MATRIX_BY_PRIMARIES = {1: 1, 9: 9, 12: 1}  # BT.709, BT.2020, Display P3.


@contextmanager
def open_video_writer(
    path: Path,
    size: tuple[int, int],
    frame_rate: int | Fraction,
    pixel_aspect: Fraction = Fraction(1),
    is_10_bit: bool = False,
    crf: int = 8,
    color_tags: Sequence[int] | None = None,
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a ``(rows, columns, 3)`` frame to the MP4 file ``path``.

    Frames are floats in [0, 1], or integers: uint16 if ``is_10_bit``, otherwise uint8.
    ``color_tags`` is ``Video``'s ``(color_primaries, color_transfer)``; pixels are not converted.
    """
    import av

    color_primaries, color_transfer = color_tags or (Video.color_primaries, Video.color_transfer)
    # Open by URL: with a file object, PyAV prints a traceback for each write to a full disk.
    with (
        atomic_write(path) as temporary_path,
        av.open(f"file:{temporary_path}", "w", "mp4") as container,
    ):
        stream = container.add_stream(
            "libx264", frame_rate, options={"crf": str(crf), "preset": "veryfast"}
        )
        codec = stream.codec_context
        codec.height, codec.width = size
        # Every player supports 4:2:0 chroma subsampling, but it requires even dimensions.
        pixel_format = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        codec.pix_fmt = pixel_format + "10le" * is_10_bit
        codec.sample_aspect_ratio = pixel_aspect
        # Without these tags, players assume a different colour matrix for large frames.
        codec.colorspace = _MATRIX_BY_PRIMARIES.get(color_primaries, _BT601_MATRIX)
        codec.color_range = _LIMITED_RANGE
        codec.color_primaries, codec.color_trc = color_primaries, color_transfer

        def append_frame(frame: np.ndarray) -> None:
            if frame.dtype.kind == "f":
                dtype = np.uint16 if is_10_bit else np.uint8
                frame = np.rint(frame * np.iinfo(dtype).max).astype(dtype, order="C")
            av_frame = av.VideoFrame.from_ndarray(frame, "rgb48le" if is_10_bit else "rgb24")
            av_frame = av_frame.reformat(
                format=codec.pix_fmt,
                dst_colorspace=codec.colorspace,
                dst_color_range=_LIMITED_RANGE,
            )
            container.mux(stream.encode(av_frame))

        yield append_frame
        container.mux(stream.encode())
