"""Start-up checks of the fast paths against the reference."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hosc_lightning.backends.eager import Backend
from hosc_lightning.contracts.batches import Batch
from hosc_lightning.fields.mlp import use_backend
from hosc_lightning.training.step import TrainStep

_GRADIENT_TOLERANCE = 0.05
_ROUNDING_ERROR_MARGIN = 5
_REPLAY_TOLERANCE = 0.02

HostState = dict[tuple[str, str], Any]


class MismatchError(RuntimeError):
    """A fast path does not compute what the reference computes."""


def read_host_state(module: nn.Module) -> HostState:
    """Return what compilation and capture would freeze: Python numbers and tensor addresses."""
    state: HostState = {}
    for prefix, submodule in module.named_modules():
        tensors = [*submodule.named_parameters(recurse=False), *submodule.named_buffers("", False)]
        for name, value in [*vars(submodule).items(), *tensors]:
            if isinstance(value, Tensor):
                state[prefix, name] = value.data_ptr(), value.requires_grad
            elif isinstance(value, int | float | str | None):
                state[prefix, name] = value
    return state


def find_changed_attribute(before: HostState, after: HostState) -> str | None:
    """Return the dotted name of an entry that differs between the two states, if any."""
    # ``in`` tests identity first, so NaN equals itself.
    changed = (key for key in before | after if before.get(key) not in (after.get(key),))
    return next((".".join(key).lstrip(".") for key in changed), None)


@contextmanager
def preserve_state(step: TrainStep) -> Iterator[None]:
    """Undo changes to the step's tensors, its modules' Python numbers and the random state.

    Optimizer state that is created meanwhile is reset to zero.
    """
    saved = {id(tensor): (tensor, tensor.detach().clone()) for tensor in step.get_state_tensors()}
    numbers = [
        (module, {k: v for k, v in vars(module).items() if isinstance(v, int | float)})
        for module in step.objective.modules()
    ]
    try:
        with torch.random.fork_rng([step.loss.device] if step.loss.is_cuda else []):
            yield
    finally:
        with torch.no_grad():
            for tensor, value in saved.values():
                tensor.copy_(value)
            for state in step.optimizer.state.values():
                for tensor in state.values():
                    if isinstance(tensor, Tensor) and id(tensor) not in saved:
                        tensor.zero_()
        for module, values in numbers:
            vars(module).update(values)


def compute_chunk_gradients(step: TrainStep, chunk: Batch, backend: Backend) -> list[Tensor]:
    """Return the gradient of each weight matrix, and one of all other parameters together."""
    with use_backend(step.objective, backend):
        _, gradients = step.objective(chunk, max(1, len(chunk)), backend)
    vectors = [gradient.flatten() for gradient in gradients if gradient.ndim < 2]
    return [*(g for g in gradients if g.ndim >= 2), *([torch.cat(vectors)] if vectors else [])]


def verify_gradients(step: TrainStep, chunk: Batch) -> None:
    """Raise ``MismatchError`` if the compiled gradient of ``chunk`` is not the eager one.

    A large beta, high frequencies and 16-bit products all amplify rounding. The tolerance therefore
    includes the error of the uncompiled backend at weights that differ in their last bits.
    """
    backend = step.backend
    actual = compute_chunk_gradients(step, chunk, backend)
    reference = Backend(backend.chunk_size, is_static=backend.is_static)
    expected = compute_chunk_gradients(step, chunk, reference)
    with preserve_state(step):
        with torch.no_grad():
            torch._foreach_mul_(list[Tensor](step.parameters), 1 + 2**-22)
        rounded = compute_chunk_gradients(step, chunk, replace(backend, is_compiled=False))
    for fast, exact, perturbed in zip(actual, expected, rounded, strict=True):
        error, rounding_error = (fast - exact).norm(), (perturbed - exact).norm()
        tolerance = _GRADIENT_TOLERANCE * exact.norm() + _ROUNDING_ERROR_MARGIN * rounding_error
        if tolerance.isfinite() and not error <= tolerance:
            raise MismatchError(
                f"The compiled gradient differs from the eager one by {error / exact.norm():.0%}."
            )


def capture_verified(step: TrainStep, stage: Callable[[], None]) -> Callable[[], None]:
    """Capture ``stage``. Raise ``MismatchError`` unless a replay equals a direct call."""
    initial = _copy_as_floats(step.get_state_tensors())
    with preserve_state(step):
        stage()
        expected = _copy_as_floats(step.get_state_tensors())
    with preserve_state(step):
        replay = step.backend.capture(stage)
    with preserve_state(step):
        replay()
        actual = _copy_as_floats(step.get_state_tensors())
    for before, direct, replayed in zip(initial, expected, actual, strict=True):
        # Atomic additions make a table's gradient differ in its last bits.
        tolerance = _REPLAY_TOLERANCE * (direct - before).norm() + 1e-6 * direct.norm()
        if (replayed - direct).norm() > tolerance:
            raise MismatchError("A replay differs from a direct call.")
    return replay


def _copy_as_floats(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.detach().float().nan_to_num(0, 0, 0) for tensor in tensors]
