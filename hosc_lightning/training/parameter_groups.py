"""Building the optimizer, with a learning rate for each kind of parameter."""

from dataclasses import dataclass

from lightning.pytorch.cli import OptimizerCallable
from torch import nn
from torch.optim import Optimizer

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.coordinate import get_table_parameters
from hosc_lightning.fields.mlp import find_mlps
from hosc_lightning.training.combined_optimizer import CombinedOptimizer


@dataclass(frozen=True)
class OptimizerSettings:
    """The arguments of ``Task`` that define its optimizer."""

    make_optimizer: OptimizerCallable
    table_lr: float
    table_decay: float


def build_optimizer(
    module: nn.Module, settings: OptimizerSettings, first_layer_factor: float
) -> Optimizer:
    """Return the optimizer of ``module``. Checkpoints depend on the order of its groups."""
    mlps, tables = find_mlps(module), get_table_parameters(module)
    groups: list[tuple[list[nn.Parameter], float]] = []
    if mlps[0].roles[0] == "first":
        groups.append((list(mlps[0].layers[0].parameters()), first_layer_factor))
    for mlp in mlps:
        # A learnable setting moves in proportion to its size, or omega = 30 would barely change.
        scalars = [parameter for parameter in mlp.activations.parameters() if parameter.ndim == 0]
        groups += [([parameter], max(1.0, abs(parameter.item()))) for parameter in scalars]
    assigned = {*tables, *(parameter for parameters, _ in groups for parameter in parameters)}
    groups.insert(0, ([p for p in module.parameters() if p not in assigned], 1.0))
    try:
        optimizer = settings.make_optimizer([{"params": parameters} for parameters, _ in groups])
    except Exception as error:  # Each library has its own exception type for a bad argument.
        raise UserError(f"--model.optimizer: {error}") from error
    for group, (_, factor) in zip(optimizer.param_groups, groups, strict=True):
        group["lr"] *= factor
    if tables:
        return CombinedOptimizer(optimizer, tables, settings.table_lr, settings.table_decay)
    return optimizer
