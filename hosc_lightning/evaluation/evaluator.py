"""The evaluator interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from hosc_lightning.distributed import map_across_ranks
from hosc_lightning.evaluation.metrics import fidelity
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.inference import inference_context

_MIN_VARIANCE = 1e-10  # Below this the signal is constant, to rounding.


@dataclass(frozen=True)
class Evaluation:
    """A field's metrics, and the signal as it reproduces it. All are empty except on rank 0.

    Attributes:
        metrics: The scores by name.
        reconstruction: What the task writes and previews.
        failure: If the field is hardly better than a constant, the scores that show it.
    """

    metrics: dict[str, float]
    reconstruction: Any = None
    failure: str | None = None


def describe_failure(mse: float, variance: float) -> str | None:
    """Return a ``failure`` if ``mse`` is within 3 dB of ``variance``, the mean's own error."""
    if variance <= _MIN_VARIANCE or mse < variance / 2:
        return None
    return (
        f"its PSNR is {fidelity.compute_psnr(mse):.1f} dB, and the signal's mean alone scores "
        f"{fidelity.compute_psnr(variance):.1f} dB"
    )


class Evaluator(ABC):
    """Scores a field against a signal, on the field's device."""

    @abstractmethod
    def evaluate(self, field: Any) -> Evaluation:
        """Every rank must call this. They share the field's queries, and rank 0 does the rest."""


@contextmanager
def distributed_inference(field: Field, point_count: float) -> Iterator[Callable[[Tensor], Tensor]]:
    """``inference_context``, with the rows of each call divided among the ranks."""
    device = next(field.parameters()).device
    with inference_context(field, point_count) as function:
        yield lambda rows: map_across_ranks(function, rows.to(device))
