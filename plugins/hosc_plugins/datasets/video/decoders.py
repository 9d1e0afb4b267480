"""Video file decoding. PyAV reads the metadata, and PyAV or decord decodes the frames."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags
from PIL import Image as Pillow

from hosc_lightning import UserError
from hosc_plugins.datasets.video.orientation import Orientation
from hosc_plugins.datasets.video.sources import VideoSource

# A complete stream ends within this time of the duration in the file's header.
_DURATION_TOLERANCE_SECONDS = 0.25
# FFmpeg's native VP8 and VP9 decoders ignore the alpha plane that WebM stores beside each frame.
_WEBM_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_PREM_BOX_HEADER = b"\x00\x00\x00\x0cprem"
# By FFmpeg format name. These demuxers stop at a truncation without reporting it.
_COMPLETENESS_CHECKS: dict[str, Callable[[bytes], bool]] = {
    "apng": lambda content: b"\0\0\0\0IEND" in content,
    "gif": lambda content: content.rstrip(b"\0").endswith(b";"),
    "webp_anim": lambda content: len(content) >= 8 + int.from_bytes(content[4:8], "little"),
}


def open_video_file(path: Path, decoder: str) -> VideoSource:
    """Read the metadata of ``path``. It demuxes all packets, but decodes only the first frames."""
    with _open_stream(path) as (container, stream):
        timestamps = _read_timestamps(path, container, stream)
        frame_rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        pixel_aspect = stream.sample_aspect_ratio or Fraction(1)
    with _open_stream(path) as (container, stream):
        first_frame = next(container.decode(stream), None)
    if first_frame is None:
        raise UserError(f"{path} has no frames")
    if len(timestamps) > 1 and None not in timestamps and max(timestamps) > min(timestamps):
        # GIFs and phone videos have a variable frame rate. The mean rate preserves the duration.
        mean_frame_rate = (len(timestamps) - 1) / (max(timestamps) - min(timestamps))
        frame_rate = (
            frame_rate if abs(mean_frame_rate / frame_rate - 1) < 0.005 else mean_frame_rate
        )
    orientation, size = _read_orientation(path), (first_frame.height, first_frame.width)
    if orientation.is_transposed:
        size, pixel_aspect = size[::-1], 1 / pixel_aspect
    read_stored_frames = _read_with_decord if decoder == "decord" else _read_with_pyav

    def read_frames(indices: range) -> Iterator[np.ndarray]:
        return map(orientation.transform_pixels, read_stored_frames(path, indices))

    return VideoSource(
        len(timestamps),
        size,
        read_frames,
        frame_rate,
        pixel_aspect,
        first_frame.color_primaries,
        first_frame.color_trc,
    )


@contextmanager
def _open_stream(path: Path) -> Iterator[tuple[Any, Any]]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            cover_art_flag = av.stream.Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover_art_flag]
            if not streams:
                raise UserError(f"{path} has no video stream")
            yield container, (_get_avif_tracks(container) or streams)[0]
    except av.FFmpegError as error:
        raise UserError(f"{path} is truncated, or is not a video ({error.strerror})") from error


def _get_avif_tracks(container: Any) -> list[Any]:
    """Return an animated AVIF's colour track and any alpha track; for other files, no tracks.

    FFmpeg lists the file's still images, as one-frame streams, before its tracks.
    """
    if "avis" not in container.metadata.get("compatible_brands", ""):
        return []
    return [stream for stream in container.streams.video if stream.frames > 1]


def _read_orientation(path: Path) -> Orientation:
    with _open_stream(path) as (container, stream):
        if container.format.name == "webp_anim":  # FFmpeg ignores its EXIF chunk.
            with Pillow.open(path) as image:
                return Orientation.from_exif(image.getexif().get(ExifTags.Base.Orientation, 1))
        # FFmpeg attaches an AVIF's irot and imir properties only to its still image.
        source = container.streams.video[0] if _get_avif_tracks(container) else stream
        return Orientation.from_display_matrix(next(container.decode(source)))


def _read_timestamps(path: Path, container: Any, stream: Any) -> list[Any]:
    """Return each frame's presentation time in seconds, or ``None``. Raise if truncated."""
    timestamps: list[Any] = []
    packet_counts: Counter[int] = Counter()
    end_time, is_truncated = 0.0, False
    for packet in container.demux():
        if packet.size == 0:
            continue
        packet_counts[packet.stream.index] += 1
        is_truncated = packet.is_corrupt
        timestamp = None if packet.pts is None else packet.pts * packet.time_base
        if timestamp is not None:
            end_time = max(end_time, timestamp + (packet.duration or 0) * packet.time_base)
        if packet.stream is stream and not packet.is_discard:
            timestamps.append(timestamp)
    declared_duration = (container.duration or 0) / 1e6
    if is_complete := _COMPLETENESS_CHECKS.get(container.format.name):
        is_truncated = not is_complete(path.read_bytes())
    is_truncated |= any(
        packet_counts[track.index] < track.frames for track in _get_avif_tracks(container)
    )
    if None not in timestamps:
        # The last frame may have no duration, so allow the longest frame interval for it.
        max_interval = max((b - a for a, b in itertools.pairwise(sorted(timestamps))), default=1)
        is_truncated |= end_time + max_interval + _DURATION_TOLERANCE_SECONDS < declared_duration
    if is_truncated:
        raise UserError(f"{path} is truncated: it ends after {len(timestamps)} frames")
    return timestamps


def _decode_frames(path: Path) -> Iterator[Any]:
    """Yield PyAV frames of the colour stream."""
    import av

    with _open_stream(path) as (container, stream):
        codec: Any = stream.codec_context
        if codec.name in _WEBM_ALPHA_DECODERS and "alpha_mode" in map(str.lower, stream.metadata):
            codec = av.CodecContext.create(_WEBM_ALPHA_DECODERS[codec.name], "r")
            codec.colorspace = stream.codec_context.colorspace
            codec.color_range = stream.codec_context.color_range
        for packet in container.demux(stream):
            yield from codec.decode(packet)


def _decode_pixels(path: Path, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
    """Yield stored frames as uint8 or uint16: RGBA if the file stores alpha, otherwise RGB."""
    with _open_stream(path) as (container, stream):
        is_high_bit_depth = stream.codec_context.format.components[0].bits > 8
        alpha_tracks = [
            s for s in _get_avif_tracks(container)[1:] if "gray" in s.codec_context.format.name
        ]
        alpha_frames = container.decode(alpha_tracks[0]) if alpha_tracks else itertools.repeat(None)
        pairs = zip(_decode_frames(path), alpha_frames, strict=False)
        for frame, alpha_frame in itertools.islice(pairs, start, stop):
            if frame.format.has_palette or any(
                component.is_alpha for component in frame.format.components
            ):
                yield frame.to_ndarray(format="rgba64le" if is_high_bit_depth else "rgba")
                continue
            pixels = frame.to_ndarray(format="rgb48le" if is_high_bit_depth else "rgb24")
            if alpha_frame is not None:
                alpha = alpha_frame.to_ndarray(format="gray16le" if is_high_bit_depth else "gray")
                pixels = np.dstack([pixels, alpha])
            yield pixels


def _has_alpha(path: Path) -> bool:
    """Whether the file has an alpha channel that is non-zero in any frame.

    Screen recorders write 32-bit RGB with a fourth byte of 0, which FFmpeg reports as alpha.
    """
    frames = itertools.takewhile(lambda pixels: pixels.shape[2] == 4, _decode_pixels(path))
    return any(pixels[..., 3].any() for pixels in frames)


def _is_premultiplied(path: Path) -> bool:
    """Whether an AVIF's colour track has a ``prem`` reference, which PyAV does not expose."""
    with _open_stream(path) as (container, _):
        return bool(_get_avif_tracks(container)) and _PREM_BOX_HEADER in path.read_bytes()


def _read_with_pyav(path: Path, indices: range) -> Iterator[np.ndarray]:
    has_alpha, is_premultiplied = _has_alpha(path), _is_premultiplied(path)
    pixels = None
    for pixels in _decode_pixels(path, indices.start, indices.stop):
        yield _composite_over_white(pixels, is_premultiplied) if has_alpha else pixels[..., :3]
    if pixels is None:
        raise UserError(f"{path} has no frame {indices.start}")


def _composite_over_white(rgba: np.ndarray, is_premultiplied: bool) -> np.ndarray:
    white = np.iinfo(rgba.dtype).max
    rgb, alpha = rgba[..., :3], rgba[..., 3:] / np.float32(white)
    composite = (rgb if is_premultiplied else rgb * alpha) + white * (1 - alpha)
    return np.rint(composite).clip(0, white).astype(rgba.dtype)


def _read_with_decord(path: Path, indices: range) -> Iterator[np.ndarray]:
    try:
        import decord
    except ImportError as error:
        raise UserError("decord is not installed: use --data.dataset.decoder pyav") from error
    hint = "use --data.dataset.decoder pyav"
    with _open_stream(path) as (container, stream):
        if any(packet.is_discard for packet in container.demux(stream)):
            raise UserError(f"{path} is a trimmed video, whose frames decord repeats: {hint}")
        if (bit_depth := stream.codec_context.format.components[0].bits) > 8:
            raise UserError(f"{path} has {bit_depth} bits, which decord reduces to 8: {hint}")
        is_rotated = (
            "mp4" in container.format.name
            and "display_matrix" in stream.codec_context.coded_side_data
        )
    if _has_alpha(path):
        raise UserError(f"{path} has an alpha channel, which decord discards: {hint}")
    # decord applies the angle of an MP4's or MOV's display matrix but never its mirroring, and
    # ignores the matrix in other containers. Undoing the angle restores the stored orientation.
    quarter_turns = round(next(_decode_frames(path)).rotation / 90) if is_rotated else 0
    try:
        reader = decord.VideoReader(str(path))
        for index in indices:
            # At some widths decord returns each row's padding as a fourth channel.
            rows, columns, _ = (frame := reader[index].asnumpy()).shape
            pixels = frame.reshape(rows, -1)[:, : 3 * columns].reshape(rows, columns, 3)
            yield np.rot90(pixels, -quarter_turns)
    except (decord.DECORDError, RuntimeError, IndexError) as error:
        raise UserError(f"decord cannot read {path}: {hint}") from error
