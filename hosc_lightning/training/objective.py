"""The loss and its gradients, computed one chunk at a time."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.batches import Batch
from hosc_lightning.contracts.loss import Loss


class Objective(nn.Module):
    """A ``loss`` applied to a ``network``."""

    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def get_trainable_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    @torch.enable_grad()
    def forward(
        self, batch: Batch, chunk_size: int, backend: Backend, loss_scale: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the summed loss, and its gradients multiplied by the scalar ``loss_scale``.

        Each chunk's backward pass runs while its activations are still in the cache, and memory
        does not grow with the batch.
        """
        parameters = self.get_trainable_parameters()
        gradients = [] if len(batch) else [torch.zeros_like(parameter) for parameter in parameters]
        total = parameters[0].new_zeros(())
        for start in range(0, len(batch), chunk_size):
            chunk = batch[start : start + chunk_size]
            value = backend.run_static(_evaluate_loss, self.loss, self.network, chunk)
            scale = None if loss_scale is None else loss_scale.to(value.dtype).expand_as(value)
            parts = torch.autograd.grad(value, parameters, scale, materialize_grads=True)
            if len(batch) <= chunk_size:
                gradients = list(parts)
            elif start == 0:
                gradients = [part.clone() for part in parts]  # Autograd may return aliases.
            else:
                torch._foreach_add_(gradients, parts)
            total += value.detach()
        return total, gradients


def _evaluate_loss(loss: Loss, network: nn.Module, chunk: Batch) -> Tensor:
    return loss(network, chunk)


class PrecomputedGradients(torch.autograd.Function):
    """``loss``, as a function of ``parameters`` whose gradients are ``factor * gradients``.

    Lightning's ``backward``, accumulation, clipping and DDP's all-reduce see an ordinary loss.
    """

    @staticmethod
    def forward(
        ctx: Any, loss: Tensor, factor: Tensor, gradients: Sequence[Tensor], *parameters: Tensor
    ) -> Tensor:
        ctx.gradients, ctx.factor = gradients, factor
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *torch._foreach_mul(ctx.gradients, upstream * ctx.factor)
