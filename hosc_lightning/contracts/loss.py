"""The loss contract."""

from typing import Any, ClassVar

from torch import Tensor, nn

from hosc_lightning.contracts.batches import Batch, Samples
from hosc_lightning.contracts.plugin import Plugin


class Loss(Plugin, nn.Module):
    """Computes the loss of a field on one chunk of a batch.

    Attributes:
        batch_type: The type of ``forward``'s ``chunk``.
        needs_derivatives: Whether ``forward`` differentiates the field. If so, the field runs on
            PyTorch's eager kernels, because compiled kernels have no second derivative.
        is_squared_error: Whether the loss is the mean squared error. If so, training reports PSNR.
    """

    batch_type: ClassVar[type[Batch]] = Samples
    needs_derivatives: bool = False
    is_squared_error: bool = False

    def forward(self, field: Any, chunk: Any) -> Tensor:
        """Return the scalar **sum** over ``chunk``'s rows. The step divides by the batch size."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")
