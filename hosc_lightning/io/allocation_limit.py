"""Bounding the memory that rebuilding a stored field may allocate."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_SHAPED_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn, torch.full)


class AllocationLimit(TorchFunctionMode):
    """Raises ``ValueError`` before tensor factories exceed ``max_elements`` in total.

    A constructor's arguments come from the file's metadata, and can ask for far more than the
    file's tensors hold. This serves any plugin, without knowing its arguments.
    """

    def __init__(self, max_elements: int) -> None:
        super().__init__()
        self.remaining = max_elements

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _SHAPED_FACTORIES:
            size = kwargs.get("size", args[0] if args and isinstance(args[0], Sequence) else args)
            self.remaining -= math.prod(size)
            if self.remaining < 0:
                raise ValueError("its metadata describes a larger network than its tensors hold")
        return func(*args, **kwargs)
