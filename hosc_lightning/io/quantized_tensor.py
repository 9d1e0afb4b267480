"""Quantized tensors and their bit-packed serialization."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class QuantizedTensor:
    """A tensor quantized to ``2**bits`` uniform, zero-centred levels, with a per-block spacing.

    Attributes:
        levels: ``(blocks, length)`` integers from 0 to ``2**bits - 1``.
        spacing: ``(blocks, 1)``, the difference between adjacent levels.
        bits: Bits per element.
        shape: The original shape. Elements fill the blocks in row-major order, followed by padding.
    """

    levels: Tensor
    spacing: Tensor
    bits: int
    shape: tuple[int, ...]

    def dequantize(self) -> Tensor:
        values = (self.levels - (2**self.bits - 1) / 2) * self.spacing
        return values.flatten()[: math.prod(self.shape)].reshape(self.shape)

    def serialize(self, name: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Return the tensors and the JSON description to store under the key ``name``."""
        bit_planes = np.stack(
            [(self.levels.numpy() >> bit & 1).astype(bool) for bit in range(self.bits)]
        )
        tensors = {name: torch.from_numpy(np.packbits(bit_planes)), f"{name}:spacing": self.spacing}
        return tensors, {"bits": self.bits, "shape": self.shape, "length": self.levels.shape[1]}

    @classmethod
    def deserialize(
        cls, tensors: dict[str, Tensor], name: str, description: dict[str, Any]
    ) -> Self:
        """Invert ``serialize``, removing the entries of ``name`` from ``tensors``."""
        spacing, bits = tensors.pop(f"{name}:spacing"), description["bits"]
        bit_count = bits * len(spacing) * description["length"]
        bit_planes = np.unpackbits(tensors.pop(name).numpy())[:bit_count].reshape(
            bits, len(spacing), -1
        )
        levels = sum(plane.astype(np.int32) << bit for bit, plane in enumerate(bit_planes))
        return cls(torch.as_tensor(levels), spacing, bits, tuple(description["shape"]))
