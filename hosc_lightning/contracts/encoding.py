"""The encoding contract."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor, nn

from hosc_lightning.contracts.plugin import Plugin


class Encoding(Plugin, nn.Module):
    """Maps coordinates to the network's input features. Only ``forward`` is required.

    Attributes:
        is_stretched: Whether calibration scales the coordinates. Set it to ``False`` if the
            encoding selects its own frequencies; the next layer is then built as a hidden layer.
        is_table: Whether the features come from a learnt lookup table over [-1, 1]. If so,
            ``is_stretched`` is ``False``, and Adam trains the table at the task's ``table_lr``.
        periods: ``(axes,)``, defined if the features are periodic. It enables ``render --tile``.
    """

    is_table: ClassVar[bool] = False
    is_stretched: ClassVar[bool] = True
    periods: Tensor

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.is_stretched &= not cls.is_table

    def build(self, shape: Sequence[int]) -> None:
        """Create the state that depends on ``shape``, the signal's sample count on each axis."""

    def calibrate(self, medians: Tensor) -> None:
        """Adapt to the signal's median frequencies. Called only if not ``is_stretched``.

        Args:
            medians: ``(axes,)``, in radians per coordinate unit.
        """

    def weight_bounds(self) -> Tensor | None:
        """Return ``(features,)`` bounds on the next layer's ``|omega * weight|``, or ``None``."""
        return None

    def forward(self, coords: Tensor) -> Tensor:
        """Map calibrated float32 or float64 ``coords`` ``(N, axes)`` to ``(N, features)``."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")
