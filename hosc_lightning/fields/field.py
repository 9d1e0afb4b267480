"""The base class of every stored field."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.plugin import Plugin


class Field(Plugin, nn.Module):
    """A module that can be rebuilt from its constructor's arguments and its ``state_dict``.

    Attributes:
        kind: Identifies the class in ``field.safetensors``.
        input_names: The ONNX names of ``forward``'s arguments.
        output_names: The ONNX names of its results.
        signal: On a loaded field, the fitted signal's metadata, such as its shape.
    """

    kind: ClassVar[str]
    input_names: ClassVar[list[str]]
    output_names: ClassVar[list[str]]
    signal: dict[str, Any]

    def make_example_inputs(self, count: int) -> tuple[Tensor, ...]:
        """Return deterministic arguments for ``forward``: ``count`` points across its domain."""
        raise NotImplementedError

    def compute_example_output(self, row_count: int) -> Tensor:
        """Evaluate every network of the field at ``row_count`` arbitrary points."""
        raise NotImplementedError


def sample_uniform_points(count: int, axis_count: int) -> Tensor:
    """Return fixed float64 CPU points (count, axis_count) in [-1, 1], from a private generator."""
    generator = torch.Generator().manual_seed(0)
    return torch.rand(count, axis_count, generator=generator, dtype=torch.float64) * 2 - 1
