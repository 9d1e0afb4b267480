import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hosc_lightning import Audio, Dataset, UserError
from hosc_plugins.datasets.channel_layouts import get_vorbis_order, reorder_channels

_MAX_SAMPLE_COUNT = 2**29
_PYAV_SUFFIXES = (".aac", ".m4a", ".mp3", ".mp4", ".webm", ".wma")
# libsndfile decodes only some codecs of these containers; PyAV decodes the others. PyAV is not
# used for all because it shortens Vorbis, resamples Opus and misses truncated PCM.
_LIBSNDFILE_CODECS = {".caf": ("pcm_",), ".oga": ("opus", "vorbis"), ".ogg": ("opus", "vorbis")}
_OGG_END_OF_STREAM = 0x04
_FORMATS_WITH_LAYOUT = ("AIFF", "CAF", "FLAC", "OGG", "RF64", "W64", "WAVEX")  # libsndfile's names.
_BITS_BY_SUBTYPE = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}


class AudioFile(Dataset):
    """An audio file, with its sample rate and all channels. Defaults to a generated arpeggio."""

    task = "audio"

    def load(self, path: Path | None) -> Audio:
        return _generate_sample_audio() if path is None else read_audio(path)


def read_audio(path: Path) -> Audio:
    """Read ``path`` as float32 ``(samples, channels)``, with the channels in WAV order."""
    suffix = path.suffix.lower()
    if codec_prefixes := _LIBSNDFILE_CODECS.get(suffix):
        uses_libsndfile = _read_codec_name(path).startswith(codec_prefixes)
    else:
        uses_libsndfile = suffix not in _PYAV_SUFFIXES
    return _read_with_libsndfile(path) if uses_libsndfile else _read_with_pyav(path)


def _read_with_libsndfile(path: Path) -> Audio:
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            _check_sample_count(path, file.frames * file.channels)
            if _is_truncated(file.extra_info) or (file.format == "OGG" and _is_ogg_truncated(path)):
                raise _make_truncation_error(path)
            values = file.read(file.frames, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise UserError(f"{path} is damaged, or is not audio ({error.error_string})") from error
    speakers = _read_speakers(path) if file.format in _FORMATS_WITH_LAYOUT else []
    if file.format == "OGG":
        speakers = get_vorbis_order(speakers)
    values, channel_mask = reorder_channels(values, speakers)
    return Audio(values, file.samplerate, _BITS_BY_SUBTYPE.get(file.subtype), channel_mask)


def _is_truncated(libsndfile_log: str) -> bool:
    """libsndfile reads a truncated file without error, and reports it only in its log."""
    if sizes := re.search(r"(?:data|SSND) *: (\d+) \(should be (\d+)\)", libsndfile_log):
        # A program that writes to a pipe cannot know the size, and declares about the maximum.
        return int(sizes[2]) + 8 < int(sizes[1]) < 2**31 - 2**20
    return False


@contextmanager
def _open_stream(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yield the PyAV container and its first audio stream."""
    import av

    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.audio:
                raise UserError(f"{path} has no audio stream")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise UserError(f"{path} is damaged, or is not audio ({error.strerror})") from error


def _read_codec_name(path: Path) -> str:
    with _open_stream(path) as (_, stream):
        return stream.codec_context.name if stream.codec_context else ""


def _read_speakers(path: Path) -> list[str]:
    """Return FFmpeg's speaker name for each channel; soundfile does not expose the layout."""
    with _open_stream(path) as (_, stream):
        codec = stream.codec_context  # None if FFmpeg has no decoder for the stream.
        return [channel.name for channel in codec.layout.channels] if codec else []


def _read_with_pyav(path: Path) -> Audio:
    import av

    with _open_stream(path) as (container, stream):
        if (codec := stream.codec_context) is None:
            raise UserError(f"{path} uses an audio codec that has no decoder: convert it to WAV")
        declared_seconds = float((stream.duration or 0) * (stream.time_base or 0))
        _check_sample_count(path, declared_seconds * codec.sample_rate * codec.channels)
        if container.format.name in ("aac", "mp3") and not stream.start_time:
            declared_seconds = 0  # With no header, the duration is estimated from the bit rate.
        if container.format.name == "ogg" and _is_ogg_truncated(path):
            raise _make_truncation_error(path)
        if (container.format.name, codec.name) == ("caf", "alac"):
            # The last ALAC packet is already short, so trimming CAF's remainder would drop samples.
            codec.flags2 |= av.codec.context.Flags2.skip_manual
        resampler = av.AudioResampler("flt")
        frames = [
            resampled
            for frame in container.decode(stream)
            for resampled in resampler.resample(frame)
        ]
        bits = _get_bit_depth(codec)
    if not frames or sum(f.samples for f in frames) < (declared_seconds - 0.2) * frames[0].rate:
        raise _make_truncation_error(path)
    values = np.concatenate([frame.to_ndarray().reshape(frame.samples, -1) for frame in frames])
    speakers = [channel.name for channel in frames[0].layout.channels]
    values, channel_mask = reorder_channels(values, speakers)
    return Audio(values, frames[0].rate, bits, channel_mask)


def _is_ogg_truncated(path: Path) -> bool:
    """Whether the last page is partial or does not end the stream. Ogg declares no length."""
    page = path.read_bytes().rpartition(b"OggS\0")[2]  # From the flags, at byte 5 of the header.
    if len(page) < 22 or not page[0] & _OGG_END_OF_STREAM:
        return True
    segment_count = page[21]
    return len(page) < 22 + segment_count + sum(page[22 : 22 + segment_count])


def _get_bit_depth(codec: Any) -> int | None:
    """Return a lossless integer codec's bits, rounded up to whole bytes; otherwise ``None``."""
    if not codec.codec.lossless or codec.format.name.startswith(("flt", "dbl")):
        return None
    return 8 * math.ceil((codec.bits_per_raw_sample or codec.format.bits) / 8)


def _check_sample_count(path: Path, sample_count: float) -> None:
    if sample_count > _MAX_SAMPLE_COUNT:
        raise UserError(
            f"{path} has {sample_count:,.0f} samples, over the maximum of {_MAX_SAMPLE_COUNT:,}: "
            "fit a shorter segment"
        )


def _make_truncation_error(path: Path) -> UserError:
    return UserError(f"{path} is truncated: it is shorter than its header declares")


def _generate_sample_audio(sample_rate: int = 22050) -> Audio:
    """Return four seconds of a plucked-string arpeggio, in mono."""
    time = np.arange(4 * sample_rate) / sample_rate
    waveform = np.zeros_like(time)
    for note_index, semitones in enumerate([0, 4, 7, 12, 16, 12, 7, 4]):
        elapsed = np.maximum(time - note_index / 2, 0)
        for harmonic in range(1, 7):
            frequency = 220 * 2 ** (semitones / 12) * harmonic
            waveform += (
                np.sin(2 * np.pi * frequency * elapsed)
                * np.exp(-(2 + harmonic) * elapsed)
                / harmonic
            )
    return Audio((0.9 * waveform / np.abs(waveform).max()).astype(np.float32)[:, None], sample_rate)
