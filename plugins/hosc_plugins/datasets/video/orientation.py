"""The rotation and mirroring that a display matrix or an EXIF tag specifies."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hosc_lightning import UserError

# Off-axis matrix entries up to this fraction of the on-axis entries are rounding: about 1 degree.
_AXIS_TOLERANCE = 0.02


@dataclass(frozen=True)
class Orientation:
    """One of the eight axis-aligned transforms: an optional transpose, then optional flips.

    Attributes:
        is_transposed: Whether rows and columns are swapped.
        row_step: -1 to reverse the displayed rows, else 1.
        column_step: -1 to reverse the displayed columns, else 1.
    """

    is_transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def from_display_matrix(cls, frame: Any) -> Self:
        """Parse a PyAV frame's display matrix. ``frame.rotation`` cannot express mirroring."""
        if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        # The stored pixel (x, y) is displayed at (a x + c y, b x + d y).
        a, b, _, c, d, *_ = np.frombuffer(bytes(side_data), np.int32).tolist()
        diagonal, antidiagonal = abs(a) + abs(d), abs(b) + abs(c)
        if min(diagonal, antidiagonal) > _AXIS_TOLERANCE * max(diagonal, antidiagonal):
            raise UserError(
                f"the display matrix rotates by {frame.rotation} degrees, which is not a multiple "
                "of 90: re-encode the video to apply it"
            )
        is_transposed = antidiagonal > diagonal
        row_scale, column_scale = (b, c) if is_transposed else (d, a)
        return cls(is_transposed, -1 if row_scale < 0 else 1, -1 if column_scale < 0 else 1)

    @classmethod
    def from_exif(cls, code: int) -> Self:
        """Parse an EXIF orientation ``code``, 1 to 8. Other values specify no transform."""
        row_step = -1 if code in (3, 4, 7, 8) else 1
        column_step = -1 if code in (2, 3, 6, 7) else 1
        return cls(code in (5, 6, 7, 8), row_step, column_step)

    def transform_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return stored ``(rows, columns, channels)`` pixels in display order."""
        pixels = pixels.swapaxes(0, 1) if self.is_transposed else pixels
        return pixels[:: self.row_step, :: self.column_step]
