"""The signal metadata of a stored field. Attribute names are keys in ``field.safetensors``."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from hosc_lightning.contracts.errors import UserError


@dataclass(frozen=True)
class SignalMetadata:
    """The base class. A new attribute needs a default, because older files lack its key.

    Attributes:
        kind: Identifies the subclass in the file.
    """

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind} | vars(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        names = stored.keys() & {field.name for field in fields(cls)}
        try:
            return cls(**{name: stored[name] for name in names})
        except TypeError as error:
            raise UserError(f"the field's {cls.kind} metadata is incomplete: {error}") from error


@dataclass(frozen=True)
class ImageMetadata(SignalMetadata):
    """``shape`` is (rows, columns), and ``profile`` is the ICC profile in base64."""

    kind = "image"
    shape: Sequence[int]
    bits: int
    profile: str | None


@dataclass(frozen=True)
class AudioMetadata(SignalMetadata):
    """``shape`` is (samples,). The other attributes are those of ``Audio``."""

    kind = "audio"
    shape: Sequence[int]
    bits: int | None
    sample_rate: int
    channel_mask: int | None = None


@dataclass(frozen=True)
class VideoMetadata(SignalMetadata):
    """``shape`` is (frames, rows, columns), and the two ratios are ``str(Fraction)``.

    ``color_tags`` is ``Video``'s ``(color_primaries, color_transfer)``.
    """

    kind = "video"
    shape: Sequence[int]
    bits: int
    frame_rate: str
    pixel_aspect: str
    color_tags: Sequence[int] | None = None


@dataclass(frozen=True)
class SceneMetadata(SignalMetadata):
    """The cameras of each split, from ``Cameras.to_json``."""

    kind = "scene"
    train: dict[str, Any]
    test: dict[str, Any]


@dataclass(frozen=True)
class SurfaceMetadata(SignalMetadata):
    """``resolution`` is the run's grid size for mesh extraction."""

    kind = "surface"
    resolution: int
