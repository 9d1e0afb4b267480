"""SOAP (Vyas et al., 2024, arXiv 2409.11321), arranged for small networks and short steps."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.errors import UserError, require_positive
from hosc_lightning.training.eigenbasis import compute_eigenbasis, refine_eigenbasis

# A longer axis is not rotated: its basis would cost more than the step that it improves.
_MAX_ROTATED_LENGTH = 2048
# Between updates of the bases, Adam's own moments stay below this ratio for the usual betas.
_MAX_MOMENTUM_TO_RMS = 10


@dataclass(frozen=True)
class _LayerStack:
    """Layers of equal shape, each a weight and the bias after it, with their state and group."""

    layers: list[list[Tensor]]
    state: dict[str, Any]
    group: dict[str, Any]


class LayerSoap(Optimizer):
    """Adam in the eigenbases of each layer's gradient covariances.

    A weight and the bias after it are one matrix, layers of one shape are stepped as a stack, and
    the momentum stays in the eigenbases. A step is then a few dozen operations in all.

    Args:
        params: Parameters, or groups of them, in the network's order.
        lr: The learning rate.
        betas: Decay of the momentum, and of the squared gradients and covariances.
        eps: Added to the root of the squared gradients.
        weight_decay: Decoupled, as in AdamW.
        precondition_frequency: Steps between updates of the eigenbases.
        slow_weight: Weight of a second momentum with a long memory, as in AdEMAMix.
        slow_beta: Its decay.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 5e-4,
        betas: tuple[float, float] = (0.9, 0.99),
        eps: float = 1e-12,
        weight_decay: float = 0.0,
        precondition_frequency: int = 10,
        slow_weight: float = 0.0,
        slow_beta: float = 0.99,
    ) -> None:
        require_positive(lr=lr, eps=eps, precondition_frequency=precondition_frequency)
        if not all(0 <= beta < 1 for beta in (*betas, slow_beta)):
            raise UserError(f"betas must be at least 0 and below 1, not {(*betas, slow_beta)}")
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        defaults |= {"slow_weight": slow_weight, "slow_beta": slow_beta}
        super().__init__(params, defaults | {"precondition_frequency": precondition_frequency})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.autocast(self.param_groups[0]["params"][0].device.type, enabled=False):
            self.update_parameters(Backend())
        return loss

    @torch.no_grad()
    def update_parameters(self, backend: Backend, step: int | None = None) -> None:
        """Take a step. Given its 1-based number ``step``, nothing is read back from the device."""
        stacks = [
            _LayerStack(layers, self.state[layers[0][0]], group)
            for group in self.param_groups
            for layers in _stack_layers([p for p in group["params"] if p.grad is not None])
        ]
        gradients = backend.run_static(_gather_gradients, [stack.layers for stack in stacks])
        rotated = []
        for stack, gradient in zip(stacks, gradients, strict=True):
            if not stack.state:
                _initialize_state(stack.state, gradient)
            stack.state["step"] = torch.as_tensor(stack.state["step"], dtype=torch.float32)
            _update_bases(stack, gradient, step or int(stack.state["step"]) + 1, backend)
            for axis in _get_rotated_axes(gradient):
                gradient = _rotate(gradient, stack.state[f"basis{axis}"], axis)
            rotated.append(gradient)
        directions = backend.run_static(_update_moments, stacks, rotated)
        for index, stack in enumerate(stacks):
            for axis in _get_rotated_axes(directions[index]):
                directions[index] = _rotate(directions[index], stack.state[f"basis{axis}"].mT, axis)
        backend.run_static(_subtract_directions, stacks, directions)


def _stack_layers(parameters: list[Tensor]) -> list[list[list[Tensor]]]:
    layers: list[list[Tensor]] = []
    for parameter in parameters:
        previous = layers[-1][-1] if layers else parameter
        if previous.ndim == 2 and parameter.shape == previous.shape[:1]:
            layers[-1].append(parameter)
        else:
            layers.append([parameter])
    by_shape = defaultdict(list)
    for layer in layers:
        by_shape[tuple(parameter.shape for parameter in layer)].append(layer)
    return list(by_shape.values())


def _view_as_matrix(tensor: Any) -> Tensor:
    return tensor.reshape(len(tensor) if tensor.ndim else 1, -1)


def _gather_gradients(stacks: list[list[list[Tensor]]]) -> list[Tensor]:
    """Return each stack's gradient, (layers, rows, columns)."""
    return [
        torch.stack([torch.cat([_view_as_matrix(p.grad) for p in layer], 1) for layer in layers])
        for layers in stacks
    ]


def _get_rotated_axes(matrices: Tensor) -> list[int]:
    return [axis for axis in (1, 2) if 1 < matrices.shape[axis] <= _MAX_ROTATED_LENGTH]


def _rotate(matrices: Tensor, basis: Tensor, axis: int) -> Tensor:
    return torch.bmm(basis.mT, matrices) if axis == 1 else torch.bmm(matrices, basis)


def _initialize_state(state: dict[str, Any], gradient: Tensor) -> None:
    state["step"] = gradient.new_zeros((), dtype=torch.float32)
    state.update({name: torch.zeros_like(gradient) for name in ("mean", "slow", "square")})
    for axis in _get_rotated_axes(gradient):
        shape = len(gradient), gradient.shape[axis], gradient.shape[axis]
        state.update(
            {f"{name}{axis}": gradient.new_zeros(shape) for name in ("covariance", "basis")}
        )


def _update_bases(stack: _LayerStack, gradient: Tensor, step: int, backend: Backend) -> None:
    """Update the covariances, and the bases if they are due. The moments rotate with them."""
    state, decay = stack.state, stack.group["betas"][1]
    for axis in _get_rotated_axes(gradient):
        covariance, basis = state[f"covariance{axis}"], state[f"basis{axis}"]
        rows = gradient if axis == 1 else gradient.mT
        covariance.baddbmm_(rows, rows.mT, beta=decay, alpha=1 - decay)
        if step == 1:
            basis.copy_(compute_eigenbasis(covariance))
        if step % stack.group["precondition_frequency"] == 0:
            refined, order = refine_eigenbasis(covariance, basis, backend.is_static)
            state["square"].copy_(state["square"].take_along_dim(order.unsqueeze(3 - axis), axis))
            change = basis.mT @ refined
            for name in ("mean", "slow"):
                state[name].copy_(_rotate(state[name], change, axis))
            basis.copy_(refined)
            # The second moment is only permuted. Where momentum rotates into an entry whose second
            # moment is near zero, the update would be unbounded.
            momentum = state["mean"].abs().maximum(state["slow"].abs())
            state["square"].clamp_(min=(momentum / _MAX_MOMENTUM_TO_RMS).square())


def _update_moments(stacks: list[_LayerStack], gradients: list[Tensor]) -> list[Tensor]:
    """Return each stack's update in its bases, with the learning rate and bias correction."""
    directions = []
    for stack, gradient in zip(stacks, gradients, strict=True):
        state, group = stack.state, stack.group
        beta1, beta2 = group["betas"]
        step = state["step"].add_(1).to(gradient.dtype)
        correction1, correction2 = 1 - beta1**step, 1 - beta2**step
        state["mean"].lerp_(gradient, 1 - beta1)
        state["slow"].lerp_(gradient, 1 - group["slow_beta"])
        state["square"].lerp_(gradient.square(), 1 - beta2)
        momentum = state["mean"].addcmul(state["slow"], group["slow_weight"] * correction1)
        momentum /= state["square"].sqrt().add_(group["eps"])
        directions.append(momentum.mul_(group["lr"] * correction2.sqrt() / correction1))
    return directions


def _subtract_directions(stacks: list[_LayerStack], directions: list[Tensor]) -> None:
    weights, updates = [], []
    for stack, direction in zip(stacks, directions, strict=True):
        widths = [_view_as_matrix(parameter).shape[1] for parameter in stack.layers[0]]
        for layer, matrix in zip(stack.layers, direction.unbind(), strict=True):
            for weight, columns in zip(layer, matrix.split(widths, 1), strict=True):
                update = columns.reshape(weight.shape)
                if decay := stack.group["weight_decay"]:
                    update = update + stack.group["lr"] * decay * weight
                weights.append(weight)
                updates.append(update)
    if weights:
        torch._foreach_sub_(weights, updates)
