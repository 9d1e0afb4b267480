"""What to render, and where."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from hosc_lightning.contracts.errors import UserError, require_at_most, require_positive

Integers = str | int | Sequence[int]

_MAX_ORBIT_FRAMES = 100_000
_CHOICES = {
    "map": ("gradient", "laplacian"),
    "align": ("centers", "corners"),
    "views": ("orbit", "test", "train"),
}


@dataclass(frozen=True)
class RenderOptions:
    """The flags of ``hosc-train render``, whose ``--help`` describes them."""

    scale: float = 1.0
    size: Integers | None = None
    align: Literal["centers", "corners"] = "centers"
    crop: Integers | None = None
    tile: Integers | None = None
    map: Literal["gradient", "laplacian"] | None = None
    sample_rate: int | None = None
    frame_rate: float | Fraction | None = None
    views: Literal["orbit", "test", "train"] = "orbit"
    frames: int = 60
    resolution: int | None = None
    azimuth: float = 30.0
    elevation: float = 15.0

    def validate(self, kind: str, applicable: Sequence[str]) -> None:
        """Refuse an invalid option, or one not ``applicable`` to this ``kind`` of signal."""
        require_positive(scale=self.scale, frames=self.frames, sample_rate=self.sample_rate)
        require_positive(frame_rate=None if self.frame_rate is None else float(self.frame_rate))
        require_at_most(_MAX_ORBIT_FRAMES, frames=self.frames)
        given = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        if unused := sorted(given - set(applicable)):
            flags = [f"--{name.replace('_', '-')}" for name in (unused[0], *sorted(applicable))]
            raise UserError(f"{flags[0]} is not for {kind} fields; they take {' '.join(flags[1:])}")
        for first, second in (("scale", "size"), ("crop", "tile")):
            if {first, second} <= given:
                raise UserError(f"give --{first} or --{second}, not both")
        for name in given & _CHOICES.keys():
            if (value := getattr(self, name)) not in _CHOICES[name]:
                raise UserError(f"--{name} must be {' or '.join(_CHOICES[name])}, not {value}")

    def parse_integers(self, name: str, counts: Sequence[int], example: str) -> list[int]:
        """Return the integers of an option such as ``size="1280x720"``; none if it is not given."""
        if (value := getattr(self, name)) is None:
            return []
        tokens = re.split(r"\s*[x,]\s*", str(value).lower().strip("()[] ,"))
        if len(tokens) not in counts or not all(token.isdecimal() for token in tokens):
            raise UserError(f"--{name} must be like {example}, not {value}")
        return [int(token) for token in tokens]

    def get_image_size(self, rows: float, columns: float, max_side: int = 8192) -> tuple[int, int]:
        """Return the output's rows and columns by ``size`` or ``scale``, given those at scale 1."""
        height, width = rows * self.scale, columns * self.scale
        if given := self.parse_integers("size", (1, 2), "800 or 1280x720"):
            width, height = given[0], given[1] if given[1:] else max(1, given[0] * rows / columns)
        size = round(height), round(width)
        check_image_size(size, max_side)
        return size


def check_image_size(size: Sequence[int], max_side: int) -> None:
    if not 1 <= min(size) <= max(size) <= max_side:
        raise UserError(f"each side must be from 1 to {max_side:,} pixels, not {size[1]}x{size[0]}")


@dataclass(frozen=True)
class RenderTarget:
    """Where to write.

    Attributes:
        path: The output, which is already checked unless it is a directory.
        check_path: Raises ``UserError`` for a further file that may not be written.
    """

    path: Path
    check_path: Callable[[Path], None]

    def require_suffix(self, suffixes: Sequence[str]) -> str:
        """Return the path's suffix in lower case, which must be one of ``suffixes``."""
        if (suffix := self.path.suffix.lower()) not in suffixes:
            raise UserError(f"cannot write {self.path}: give a {' or '.join(suffixes)} file")
        return suffix


# Takes a field and its ``SignalMetadata``.
Renderer = Callable[[Any, Any, RenderTarget, RenderOptions], None]
