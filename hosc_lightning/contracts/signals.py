"""Signals: arrays, with the metadata needed to write them in their input format."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from hosc_lightning.contracts.errors import UserError


class Signal:
    """The data that a field is fitted to."""

    @property
    def primary_array(self) -> np.ndarray:
        """The main array, which the fingerprint samples."""
        raise NotImplementedError

    def get_arrays(self) -> list[np.ndarray]:
        """Return every array that a fit or its evaluation reads, for the content hash."""
        return [self.primary_array]

    @property
    def raw_bytes(self) -> int:
        """The uncompressed size in bytes."""
        return self.primary_array.nbytes

    def compute_fingerprint(self) -> list[float]:
        """Return the size of ``primary_array``, followed by up to 251 evenly strided elements."""
        elements = self.primary_array.reshape(-1)
        return [len(elements), *elements[:: len(elements) // 251 + 1].tolist()]

    def matches_fingerprint(self, fingerprint: list[float]) -> bool:
        """Return whether ``fingerprint`` matches, within the rounding error between decoders."""
        (size, *actual), (expected_size, *expected) = self.compute_fingerprint(), fingerprint
        mean_error = (
            np.abs(np.subtract(actual, expected)).mean() if size == expected_size else math.inf
        )
        return bool(mean_error <= 0.03 * np.std(expected))


@dataclass(frozen=True, eq=False)
class Grid(Signal):
    """Samples on a regular grid.

    Attributes:
        values: ``(*shape, channels)`` in the stored dtype. Unsigned integers map to [0, 1].
    """

    values: np.ndarray

    def __post_init__(self) -> None:
        if self.values.size == 0:
            raise UserError("the signal has no samples")
        if self.values.dtype.kind == "f" and not np.isfinite(self.values).all():
            raise UserError("the signal has NaN or infinite samples")
        object.__setattr__(self, "values", np.ascontiguousarray(self.values))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    @property
    def channels(self) -> int:
        return self.values.shape[-1]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def primary_array(self) -> np.ndarray:
        return self.values

    @property
    def value_range(self) -> tuple[float, float]:
        """The values that map to -1 and 1 in the papers' normalisation."""
        return 0.0, 1.0

    @property
    def limits(self) -> tuple[float, float] | None:
        """The minimum and maximum that the signal's format can represent, if it is bounded."""
        return 0.0, 1.0

    @property
    def full_scale(self) -> int:
        """The stored value that decodes to 1."""
        return np.iinfo(self.values.dtype).max if self.values.dtype.kind == "u" else 1

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Convert ``stored``, any slice of ``values``, to float32 in the signal's range."""
        return stored.astype(np.float32) / np.float32(self.full_scale)

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Round floats in the signal's range to the output dtype, preserving their shape."""
        if self.values.dtype.kind != "u":
            return values
        return np.rint(values * self.full_scale).astype(self.values.dtype)

    def with_values(self, values: np.ndarray) -> Self:
        """Return a copy with new ``values`` and the same metadata."""
        return replace(self, values=values)


@dataclass(frozen=True, eq=False)
class Image(Grid):
    """An image ``(rows, columns, channels)``: grey, grey and alpha, RGB or RGBA.

    Attributes:
        bits: Bits per channel of the written reconstruction.
        profile: The ICC colour profile.
        file_extensions: The space-separated extensions of still image files.
        animation_formats: Pillow's names for the image formats that also support animation.
    """

    file_extensions: ClassVar[str] = "avif bmp jfif jpe jpeg jpg pgm png pnm ppm tif tiff webp"
    animation_formats: ClassVar[tuple[str, ...]] = ("AVIF", "GIF", "PNG", "WEBP")
    bits: int = 8
    profile: bytes | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        values = self.values
        if values.ndim != 3 or self.channels > 4:
            raise UserError(
                f"an image must have shape (rows, columns, 1 to 4 channels), got {values.shape}"
            )
        is_unit_float = values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1
        if values.dtype not in (np.uint8, np.uint16) and not is_unit_float:
            raise UserError(
                f"the pixels are {values.dtype} from {values.min():g} to {values.max():g}; "
                "convert them to uint8, uint16, or floats in [0, 1]"
            )

    def encode(self, values: np.ndarray) -> np.ndarray:
        dtype, max_level = np.uint16 if self.bits > 8 else np.uint8, 2**self.bits - 1
        return np.rint(values * max_level).astype(dtype) * dtype(np.iinfo(dtype).max // max_level)


@dataclass(frozen=True, eq=False)
class Video(Grid):
    """An RGB video ``(frames, rows, columns, 3)``, as uint8 or uint16.

    Attributes:
        frame_rate: Frames per second.
        pixel_aspect: The pixel aspect ratio, width / height.
        color_primaries: The ITU-T H.273 code of the RGB primaries: 9 is BT.2020, 2 is unspecified.
        color_transfer: The H.273 code of the transfer function that ``values`` are encoded with:
            16 is PQ, 18 is HLG, 2 is unspecified.
    """

    frame_rate: Fraction = Fraction(25)
    pixel_aspect: Fraction = Fraction(1)
    color_primaries: int = 2
    color_transfer: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        values = self.values
        if values.ndim != 4 or self.channels != 3 or values.dtype not in (np.uint8, np.uint16):
            raise UserError(
                "a video must be uint8 or uint16 of shape (frames, rows, columns, 3), "
                f"got {values.dtype} of shape {values.shape}"
            )


@dataclass(frozen=True, eq=False)
class Audio(Grid):
    """Audio ``(samples, channels)``, as floats at the file's amplitude.

    Attributes:
        sample_rate: Samples per second.
        bits: Bits per sample of an integer file; ``None`` for floating point.
        channel_mask: The speaker layout, as WAV's ``dwChannelMask``: 0x3F is 5.1. Channels are in
            the order of its set bits, lowest first. ``None`` if the layout is unspecified.
    """

    sample_rate: int = 44100
    bits: int | None = None
    channel_mask: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        values = self.values
        if values.ndim != 2 or values.dtype.kind != "f" or self.channels > 256:
            raise UserError(
                "audio must be floats of shape (samples, 1 to 256 channels), "
                f"got {values.dtype} of shape {values.shape}"
            )
        if self.channel_mask is not None and self.channel_mask.bit_count() != self.channels:
            raise UserError(
                f"channel_mask must have one bit for each of {self.channels} channels, "
                f"got {self.channel_mask:#x}"
            )

    @property
    def raw_bytes(self) -> int:
        return self.values.size * (self.bits or 32) // 8

    @cached_property
    def value_range(self) -> tuple[float, float]:
        peak = float(max(self.values.max(), -self.values.min())) or 1.0
        return -peak, peak

    @property
    def limits(self) -> tuple[float, float] | None:
        return (-1.0, 1.0) if self.bits else None
