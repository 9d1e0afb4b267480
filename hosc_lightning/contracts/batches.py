"""The batch types that a loss receives."""

from dataclasses import dataclass, fields
from typing import Self

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Tensors with a common first axis, which indexing slices together."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True)
class Samples(Batch):
    """Points of a grid signal.

    Attributes:
        coords: ``(N, axes)`` in [-1, 1].
        values: ``(N, channels)``, normalised like the output of the loss's ``field`` argument.
    """

    coords: Tensor
    values: Tensor


@dataclass(frozen=True)
class Rays(Batch):
    """Rays through training pixels, with the samples to evaluate along each ray.

    Attributes:
        origins: ``(N, 3)``.
        directions: ``(N, 3)``, of unit length.
        distances: ``(N, S)`` from the origin to each sample, ascending.
        lengths: ``(N, S)``, the length of each sample's ray interval; 0 marks padding.
        pixels: ``(N, 4)``: RGB composited over white, then alpha, which is NaN if unknown.
        errors: ``(N,)``, written by the loss. Rays are sampled more often where errors are large.
    """

    origins: Tensor
    directions: Tensor
    distances: Tensor
    lengths: Tensor
    pixels: Tensor
    errors: Tensor


@dataclass(frozen=True)
class Distances(Batch):
    """Points around a shape, in normalised coordinates: the shape spans [-0.45, 0.45].

    Attributes:
        points: ``(N, 3)``.
        distances: ``(N,)`` signed distances to the surface, negative inside.
        fine: ``(N,)``, true for the half of the points that is sampled near the surface.
    """

    points: Tensor
    distances: Tensor
    fine: Tensor
