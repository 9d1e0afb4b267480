from torch import Tensor, nn

from hosc_lightning import Loss, Samples


class Mse(Loss):
    """Squared error, averaged over the channels."""

    is_squared_error = True

    def forward(self, field: nn.Module, chunk: Samples) -> Tensor:
        return (field(chunk.coords) - chunk.values).square().mean(dim=1).sum()
