"""Rendering a distance field as a mesh or a shaded image."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.metadata import SurfaceMetadata
from hosc_lightning.contracts.signals import Image
from hosc_lightning.fields.distance import DistanceField
from hosc_lightning.fields.inference import inference_context
from hosc_lightning.geometry import meshing
from hosc_lightning.io.media import write_image
from hosc_lightning.io.meshes import MESH_SUFFIXES, write_mesh
from hosc_lightning.rendering.options import RenderOptions, RenderTarget
from hosc_lightning.rendering.sphere_tracing import render_shaded_image


def render_shape(
    field: DistanceField, metadata: SurfaceMetadata, target: RenderTarget, options: RenderOptions
) -> None:
    if target.require_suffix([".png", *MESH_SUFFIXES]) == ".png":
        size = options.get_image_size(512, 512)
        with _open_normalized_sdf(field, 10 * size[0] * size[1]) as function:
            image = render_shaded_image(function, size, options.azimuth, options.elevation)
        write_image(Image(image.numpy()), target.path)
        return
    resolution = options.resolution
    if resolution is None:
        resolution = round(options.scale * metadata.resolution)
    meshing.check_resolution(resolution)
    with _open_normalized_sdf(field, 8 * resolution**2) as function:
        slabs = meshing.evaluate_sdf_slabs(function, resolution)
        vertices, faces = meshing.extract_mesh(slabs, resolution)
    if len(faces) == 0:
        raise UserError(f"the field has no surface at resolution {resolution}")
    write_mesh(field.denormalize_points(torch.from_numpy(vertices)).numpy(), faces, target.path)


@contextmanager
def _open_normalized_sdf(
    field: DistanceField, point_count: int
) -> Iterator[meshing.DistanceFunction]:
    """Yield the field as a function of CPU points (N, 3) in the normalised frame."""
    with inference_context(field, point_count) as function:

        def compute_distances(points: Tensor) -> Tensor:
            return (
                (function(field.denormalize_points(points))[:, 0] / field.side.item()).float().cpu()
            )

        yield compute_distances
