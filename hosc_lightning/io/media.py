"""Image, audio and NumPy writers, for whole signals or ordered ``(samples, channels)`` blocks."""

import itertools
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Audio, Image
from hosc_lightning.io.atomic import atomic_write, write_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
AUDIO_SUFFIXES = (".wav", ".flac")
_MAX_SIDE_LENGTHS = {".jpg": 65500, ".jpeg": 65500, ".webp": 16383}
_VIPS_FORMATS = {"uint8": "uchar", "uint16": "ushort", "float32": "float"}
_MAX_BYTES_WITH_32_BIT_OFFSETS = 2**32 - 2**20
# FFmpeg's names, by bits per sample.
_WAV_CODECS = {None: "pcm_f32le", 8: "pcm_u8", 16: "pcm_s16le", 24: "pcm_s24le", 32: "pcm_s32le"}
_SAMPLE_FORMATS = {None: "flt", 8: "u8", 16: "s16", 24: "s32", 32: "s32"}
_MAX_FLAC_CHANNELS = 8
_AUDIO_CHUNK_SIZE = 2**16


def write_image(image: Image, path: Path) -> None:
    """Write ``image`` with its bit depth and colour profile."""
    is_integer = image.values.dtype.kind == "u"
    vips_image = _to_vips_image(image.values if is_integer else image.encode(image.values))
    _save_vips_image(vips_image, image.bits, image.profile, path)


def write_image_blocks(
    blocks: Iterable[np.ndarray], size: Sequence[int], bits: int, profile: bytes | None, path: Path
) -> None:
    """Write an image of ``size`` (rows, columns) from row-major blocks of floats in [0, 1].

    The blocks are buffered in a temporary file, so memory use is bounded.
    """
    import pyvips

    if max(size) > (max_side_length := _MAX_SIDE_LENGTHS.get(path.suffix.lower(), max(size))):
        raise UserError(
            f"a {path.suffix} image has at most {max_side_length:,} pixels per side, "
            f"got {max(size):,}: write a .png"
        )
    output_format = Image(
        np.zeros((1, 1, 1), np.uint8), 8 if path.suffix.lower() in _MAX_SIDE_LENGTHS else bits
    )
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as directory:
        with (raw_path := Path(directory, "pixels")).open("wb") as file:
            for block in blocks:
                file.write((pixels := output_format.encode(block)).tobytes())
        vips_image = pyvips.Image.rawload(
            str(raw_path),
            size[1],
            size[0],
            pixels.shape[1],
            format=_VIPS_FORMATS[pixels.dtype.name],
        )
        _save_vips_image(_set_interpretation(vips_image), output_format.bits, profile, path)


def _save_vips_image(vips_image: Any, bits: int, profile: bytes | None, path: Path) -> None:
    import pyvips

    if profile:
        vips_image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    suffix = path.suffix.lower()
    byte_count = vips_image.width * vips_image.height * vips_image.bands * max(1, bits // 8)
    options: dict[str, Any] = {"bigtiff": byte_count > _MAX_BYTES_WITH_32_BIT_OFFSETS}
    if suffix == ".png":
        options = {"bitdepth": bits, "compression": 3}
    elif suffix in _MAX_SIDE_LENGTHS:
        options = {"Q": 95, "background": 255}
    with atomic_write(path) as temporary_path, temporary_path.open("w+b") as file:
        try:
            target = pyvips.Target.new_to_descriptor(file.fileno())
            vips_image.write_to_target(target, suffix, keep="icc", **options)
        except pyvips.Error as error:
            raise OSError(" ".join(str(error).split())) from error


def write_tiff(values: np.ndarray, path: Path) -> None:
    """Write ``values`` ``(rows, columns, channels)``, integer or float, as a lossless TIFF."""
    write_bytes(_to_vips_image(values).tiffsave_buffer(), path)


def _to_vips_image(pixels: np.ndarray) -> Any:
    import pyvips

    rows, columns, channels = pixels.shape
    buffer, band_format = np.ascontiguousarray(pixels).data, _VIPS_FORMATS[pixels.dtype.name]
    return _set_interpretation(
        pyvips.Image.new_from_memory(buffer, columns, rows, channels, band_format)
    )


def _set_interpretation(vips_image: Any) -> Any:
    interpretations = ("grey16", "rgb16") if vips_image.format == "ushort" else ("b-w", "srgb")
    return vips_image.copy(interpretation=interpretations[vips_image.bands > 2])


def write_audio(audio: Audio, path: Path) -> None:
    """Write ``audio`` with its sample rate, sample format and channel layout."""
    sample_count, sample_rate = len(audio.values), audio.sample_rate
    write_audio_blocks(
        [audio.values], sample_count, sample_rate, audio.bits, path, audio.channel_mask
    )


def write_audio_blocks(
    blocks: Iterable[np.ndarray],
    sample_count: int,
    sample_rate: int,
    bits: int | None,
    path: Path,
    channel_mask: int | None = None,
) -> None:
    """Write a WAV or FLAC file of ``sample_count`` samples per channel, at ``sample_rate`` Hz.

    A WAV is floating point if ``bits`` is ``None``. ``channel_mask`` is as in ``Audio``. PyAV
    writes the file because soundfile cannot set a mask.
    """
    import av

    first_block = next(blocks := iter(blocks))
    channel_count = first_block.shape[1]
    default_layout = {1: "mono", 2: "stereo"}.get(channel_count, f"{channel_count} channels")
    layout = hex(channel_mask) if channel_mask else default_layout
    options = {"fflags": "+bitexact"}  # Omits the encoder's name and version.
    if path.suffix.lower() == ".flac":
        if channel_count > _MAX_FLAC_CHANNELS:
            raise UserError(
                f"FLAC supports at most {_MAX_FLAC_CHANNELS} channels, got {channel_count}: "
                "write a .wav"
            )
        container_format, codec, bits = "flac", "flac", 16 if bits and bits <= 16 else 24
    else:
        container_format, codec = "wav", _WAV_CODECS[bits]
        is_large = sample_count * channel_count * (bits or 32) // 8 > _MAX_BYTES_WITH_32_BIT_OFFSETS
        options["rf64"] = "always" if is_large else "never"
    try:
        # Open by URL: with a file object, PyAV prints a traceback for each write to a full disk.
        with (
            atomic_write(path) as temporary_path,
            av.open(
                f"file:{temporary_path}", "w", container_format, container_options=options
            ) as container,
        ):
            stream: Any = container.add_stream(codec, sample_rate, layout=layout)
            stream.codec_context.format = sample_format = _SAMPLE_FORMATS[bits]
            for block in itertools.chain([first_block], blocks):
                for start in range(0, len(block), _AUDIO_CHUNK_SIZE):
                    samples = _quantize_samples(block[start : start + _AUDIO_CHUNK_SIZE], bits)
                    frame = av.AudioFrame.from_ndarray(
                        samples.reshape(1, -1), sample_format, layout
                    )
                    frame.rate = sample_rate
                    container.mux(stream.encode(frame))
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error


def _quantize_samples(values: np.ndarray, bits: int | None) -> np.ndarray:
    """Convert floats to ``_SAMPLE_FORMATS[bits]``. FFmpeg would truncate, doubling the error."""
    if bits is None:
        return values.astype(np.float32)
    full_scale = 2 ** (bits - 1)
    rounded = np.rint(values * np.float64(full_scale))
    levels = rounded.clip(-full_scale, full_scale - 1).astype(np.int32)
    if bits == 8:
        return (levels + full_scale).astype(np.uint8)
    return levels.astype(np.int16) if bits == 16 else levels << (32 - bits)


def write_npy(blocks: Iterable[np.ndarray], shape: Sequence[int], path: Path) -> None:
    """Write ``blocks`` ``(N, *sample_shape)`` as one array ``(*shape, *sample_shape)``."""
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        for block in blocks:
            if file.tell() == 0:
                header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(block))
                header["shape"] = (*shape, *block.shape[1:])
                np.lib.format.write_array_header_1_0(file, header)
            file.write(block.tobytes())


def write_array(array: np.ndarray, sample_rate: int | None, directory: Path) -> Path:
    """Write ``array`` losslessly in ``directory`` as a run's input, and return its path."""
    if array.ndim == 1 or sample_rate is not None:
        values, bits = array[:, None] if array.ndim == 1 else array, None
        if array.dtype == np.int16:
            values, bits = values / np.float32(2**15), 16
        write_audio(Audio(values, sample_rate or 44100, bits), path := directory / "input.wav")
    elif array.ndim == 4:
        (path := directory / "input").mkdir()
        for index, frame in enumerate(array):
            write_image(
                Image(frame, 8 if array.dtype == np.uint8 else 16), path / f"{index:06}.png"
            )
    else:
        image = Image(array[..., None] if array.ndim == 2 else array)
        write_tiff(image.values, path := directory / "input.tif")
    return path
