"""``torch.compile``, with operators replaced by approximations. Importing this takes seconds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.lowering import make_pointwise, register_lowering
from torch._inductor.virtualized import ops

_RECOMPILE_LIMIT = 128


def compile_function(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    """Compile ``function`` for static shapes, with Inductor's ``options``."""
    # Every architecture is a recompilation of one function; past the limit it would run eagerly.
    config = torch._dynamo.config
    config.recompile_limit = max(config.recompile_limit, _RECOMPILE_LIMIT)
    return torch.compile(function, options=options, dynamic=False)


def make_constant(value: float) -> Any:
    """Return a float32 constant for an Inductor lowering."""
    return ops.constant(value, torch.float32)


def reduce_range(x: Any) -> Any:
    """Lower ``x`` modulo 2 pi into [-pi, pi], with 2 pi in two parts so that no digits are lost."""
    periods = ops.round(ops.mul(x, make_constant(1 / math.tau)))
    high = float(np.float32(math.tau))
    remainder = ops.fma(periods, make_constant(-high), x)
    return ops.fma(periods, make_constant(high - math.tau), remainder)


def register_approximation(name: str, variant: str, lowering: Callable[[Any], Any]) -> Any:
    """Return a copy of the unary ATen operator ``name`` that Inductor lowers by ``lowering``."""
    exact = getattr(torch.ops.aten, name).default
    torch.library.custom_op(
        f"hosc_lightning::{variant}_{name}",
        lambda x: exact(x),
        mutates_args=(),
        schema="(Tensor x) -> Tensor",
    ).register_fake(torch.empty_like)
    approximate = getattr(torch.ops.hosc_lightning, f"{variant}_{name}").default
    register_lowering(approximate)(make_pointwise(lowering))
    return approximate


class ApproximationPass(CustomGraphPass):
    """Replaces float32 operators with those that ``register_approximation`` registered.

    It runs after autograd, so derivatives are those of the exact functions, and it serves any
    activation that uses them.

    Args:
        variant: The name under which the approximations were registered.
        source: The file that defines them, whose hash keys the compiler's cache.
    """

    def __init__(self, variant: str, source: str) -> None:
        self.variant, self.source = variant, source

    def __call__(self, graph: torch.fx.Graph) -> None:
        for name in ("sin", "cos", "tanh"):
            exact = getattr(torch.ops.aten, name).default
            for node in graph.find_nodes(op="call_function", target=exact):
                if node.meta["val"].dtype == torch.float32:
                    node.target = getattr(
                        torch.ops.hosc_lightning, f"{self.variant}_{name}"
                    ).default

    def uuid(self) -> bytes:
        return get_hash_for_files((__file__, self.source))
