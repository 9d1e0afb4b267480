from torch import Tensor

from hosc_lightning import Encoding


class Identity(Encoding):
    """Returns the coordinates unchanged."""

    def forward(self, coords: Tensor) -> Tensor:
        return coords
