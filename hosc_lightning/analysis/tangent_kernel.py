"""The empirical neural tangent kernel."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.scalar_activation import copy_as_float64
from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.errors import UserError, require_positive
from hosc_lightning.fields.mlp import Mlp

_MAX_ENTRIES = 2**26


@dataclass(frozen=True)
class Kernel:
    """A neural tangent kernel ``K``, evaluated at ``N`` points.

    Attributes:
        matrix: ``(N, N)``.
    """

    matrix: Tensor

    @property
    def normalized(self) -> Tensor:
        """``K[i, j] / sqrt(K[i, i] * K[j, j])``, ``(N, N)``."""
        gradient_norms = self.matrix.diagonal().sqrt()
        return self.matrix / gradient_norms.outer(gradient_norms)

    @property
    def mean_diagonal(self) -> float:
        return float(self.matrix.diagonal().mean())

    @property
    def dominance(self) -> float:
        """``mean_diagonal`` divided by the standard deviation of the off-diagonal entries."""
        off_diagonal = self.matrix[~torch.eye(len(self.matrix), dtype=torch.bool)]
        return float(self.mean_diagonal / off_diagonal.std(correction=0))


def ntk(module: nn.Module, points: Tensor, channel: int = 0) -> Kernel:
    """Compute ``K[i, j] = <df(x_i)/dtheta, df(x_j)/dtheta>`` over all parameters, in float64.

    Args:
        module: Maps ``(N, axes)`` to ``(N, channels)``.
        points: ``(N, axes)``.
        channel: The index of the output ``f``.

    Example:
        >>> ntk(nn.Linear(1, 1), torch.tensor([[1.0], [2.0]])).matrix.tolist()
        [[2.0, 3.0], [3.0, 5.0]]
    """
    entry_count = len(points) * max([len(points), *(p.numel() for p in module.parameters())])
    if entry_count > _MAX_ENTRIES:
        raise NotApplicableError(
            f"the kernel requires an array of {entry_count:,} entries, over the maximum of "
            f"{_MAX_ENTRIES:,}: use fewer points or a narrower network"
        )
    module, points = copy_as_float64(module), points.detach().to("cpu", torch.float64)

    def evaluate_channel(parameters: dict[str, Tensor], point: Tensor) -> Tensor:
        return torch.func.functional_call(module, parameters, point[None])[0, channel]

    matrix = points.new_zeros(len(points), len(points))
    compute_gradients = torch.func.vmap(torch.func.grad(evaluate_channel), in_dims=(None, 0))
    for name, parameter in list(module.named_parameters()):  # One at a time, to limit peak memory.
        try:
            jacobian = compute_gradients({name: parameter}, points)[name].reshape(len(points), -1)
        except RuntimeError as error:
            reason = str(error).splitlines()[0]
            raise NotApplicableError(f"torch.func cannot transform the module: {reason}") from error
        matrix += jacobian @ jacobian.T
    return Kernel(matrix)


def initial_ntk(
    activation: Activation, width: int = 256, points: int = 128, seeds: int = 8
) -> Kernel:
    """Compute the mean kernel of one-hidden-layer networks at initialisation.

    Activations with the same initialisation get the same weights, as in the HOSC paper's figure 3.

    Args:
        activation: Builds the layers and follows the first.
        width: The number of hidden neurons.
        points: The number of evenly spaced points on [-1, 1]. The kernel is ``(points, points)``.
        seeds: The number of networks, seeded with ``0, ..., seeds - 1``.

    Example:
        >>> from hosc_plugins.activations.hosc import Hosc
        >>> low_beta, high_beta = (initial_ntk(Hosc(beta), 32, 16, seeds=1) for beta in (0.5, 10))
        >>> low_beta.matrix.shape, low_beta.mean_diagonal < high_beta.mean_diagonal
        (torch.Size([16, 16]), True)
    """
    require_positive(seeds=seeds)
    if points < 3:
        raise UserError(f"points must be at least 3, got {points}")
    grid, kernel_sum = torch.linspace(-1, 1, points, dtype=torch.float64)[:, None], torch.zeros(())
    with torch.random.fork_rng(devices=[]):
        for seed in range(seeds):
            torch.default_generator.manual_seed(seed)
            kernel_sum = kernel_sum + ntk(Mlp(1, 1, activation, width, depth=0), grid).matrix
    return Kernel(kernel_sum / seeds)
