"""Stepping an optimizer with its learning rates and step count on the device."""

import warnings
from collections.abc import Hashable

import torch
from torch import Tensor
from torch.optim import Adam, AdamW, Optimizer

from hosc_lightning.backends.eager import Backend
from hosc_lightning.training.combined_optimizer import CombinedOptimizer
from hosc_lightning.training.soap import LayerSoap


def _get_parts(optimizer: Optimizer) -> list[Optimizer]:
    return optimizer.get_parts() if isinstance(optimizer, CombinedOptimizer) else [optimizer]


def is_capturable(optimizer: Optimizer) -> bool:
    """Whether ``StaticOptimizer`` supports ``optimizer``. A subclass may use the host."""
    return all(type(part) in (LayerSoap, Adam, AdamW) for part in _get_parts(optimizer))


class StaticOptimizer:
    """Steps a capturable ``optimizer`` without reading anything from the host.

    Its parameter groups are left as they are, so checkpoints are the same on every device. Its
    initial state is all zeros.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        for parameter, state in optimizer.state.items():
            if "step" in state:
                state["step"] = torch.as_tensor(state["step"]).to(parameter.device, torch.float32)
        self.refresh_intervals = [
            group["precondition_frequency"]
            for part in _get_parts(optimizer)
            if isinstance(part, LayerSoap)
            for group in part.param_groups
        ]

    def get_variant(self, step: int) -> Hashable:
        """Return a key that is equal for the 1-based steps that run the same operations."""
        return step == 1, *(step % interval == 0 for interval in self.refresh_intervals)

    def step(self, step: int, learning_rates: Tensor, backend: Backend) -> None:
        """Take the 1-based ``step``, with float32 ``learning_rates`` (groups,)."""
        rates = iter(learning_rates)
        for part in _get_parts(self.optimizer):
            groups = part.param_groups
            overrides = {"fused": True, "foreach": False, "capturable": True}
            part.param_groups = [group | overrides | {"lr": next(rates)} for group in groups]
            try:
                if isinstance(part, LayerSoap):
                    part.update_parameters(backend, step)
                else:
                    with warnings.catch_warnings():
                        warnings.filterwarnings("ignore", ".*capturable=True")
                        part.step()
            finally:
                part.param_groups = groups
