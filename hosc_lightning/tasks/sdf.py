"""The SDF task."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from hosc_lightning.contracts.activation import Activation
from hosc_lightning.contracts.batches import Distances
from hosc_lightning.contracts.encoding import Encoding
from hosc_lightning.contracts.errors import UserError, require_at_most, require_positive
from hosc_lightning.contracts.metadata import SurfaceMetadata
from hosc_lightning.contracts.surface import Surface
from hosc_lightning.data.distance_sampler import DistanceSampler
from hosc_lightning.data.sampler import MAX_BATCH_SIZE
from hosc_lightning.evaluation.previews.shapes import preview_shape
from hosc_lightning.evaluation.shape import ShapeEvaluator
from hosc_lightning.fields.distance import DistanceField
from hosc_lightning.fields.field import Field
from hosc_lightning.geometry import meshing
from hosc_lightning.geometry.reference_sdf import build_reference_sdf
from hosc_lightning.io.meshes import write_mesh
from hosc_lightning.io.previews import Preview
from hosc_lightning.tasks.base import Task


class SdfTask(Task):
    """Fits a signed distance field to a mesh or an oriented point cloud.

    Args:
        signal: The surface to fit.
        activation: The activation plugin.
        encoding: The encoding plugin.
        width: Neurons per layer.
        depth: The number of hidden-to-hidden layers.
        batch_size: Points in the global batch.
        coarse_noise: The scale of the Laplace noise that displaces half of the surface points, in
            units of the normalised cube's side.
        fine_noise: The scale of the Laplace noise that displaces the other half.
        reuse: The number of training passes over each labelled point.
        resolution: Grid points along each axis of the cube, for the mesh and the metrics.
    """

    signal_type = Surface
    batch_type = Distances
    failure_advice = "Train for longer (--trainer.max_steps), or lower --model.optimizer.lr."
    signal: Surface
    field: DistanceField

    def __init__(
        self,
        signal: Surface,
        activation: Activation,
        encoding: Encoding,
        width: int = 256,
        depth: int = 3,
        batch_size: int | None = None,
        coarse_noise: float = 0.1,
        fine_noise: float = 0.001,
        reuse: int = 1,
        resolution: int = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(batch_size=batch_size, reuse=reuse)
        require_positive(coarse_noise=coarse_noise, fine_noise=fine_noise)
        require_at_most(MAX_BATCH_SIZE, batch_size=batch_size)
        meshing.check_resolution(resolution)
        self.signal, self.resolution = signal, resolution
        self.reference_sdf = build_reference_sdf(signal)
        self.sampler = DistanceSampler(
            self.reference_sdf, batch_size or 10_000, coarse_noise, fine_noise, reuse
        )
        self.evaluator = ShapeEvaluator(signal, self.reference_sdf, resolution)
        self.field = DistanceField(activation, encoding, width, depth)
        self.field.centre.copy_(torch.from_numpy(signal.centre))
        self.field.side.fill_(signal.side)

    @property
    def trainable_network(self) -> nn.Module:
        return self.field.network

    def set_field(self, field: Field) -> None:
        if not isinstance(field, DistanceField):
            raise UserError(f"the field is a {field.kind} field, not a distance field")
        super().set_field(field)

    def write_reconstruction(
        self, reconstruction: tuple[np.ndarray, np.ndarray], directory: Path
    ) -> Path:
        write_mesh(*reconstruction, path := directory / "reconstruction.ply")
        return path

    def make_previews(self, reconstruction: tuple[np.ndarray, np.ndarray]) -> list[Preview]:
        return preview_shape(self.signal, self.reference_sdf, *reconstruction, self.resolution)

    def describe_signal(self) -> SurfaceMetadata:
        return SurfaceMetadata(self.resolution)
