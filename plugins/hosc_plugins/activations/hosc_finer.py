from torch import Tensor

from hosc_plugins.activations.finer import apply_chirp
from hosc_plugins.activations.hosc import Hosc


class HoscFiner(Hosc):
    """HOSC on FINER's carrier: ``tanh(beta * sin(omega * (|x| + 1) * x))``."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(apply_chirp(x, self.training))

    @property
    def lipschitz(self) -> None:
        """``None``, because the derivative grows without bound in ``|x|``."""
        return None
