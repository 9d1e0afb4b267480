"""Rendering the field of an image."""

import base64

from hosc_lightning.contracts.metadata import ImageMetadata
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.io import media
from hosc_lightning.rendering.axes import build_image_axes
from hosc_lightning.rendering.grid import open_grid_function
from hosc_lightning.rendering.options import RenderOptions, RenderTarget

_MAX_SIDE = 2**17


def render_image(
    field: CoordinateField, metadata: ImageMetadata, target: RenderTarget, options: RenderOptions
) -> None:
    axes = build_image_axes(field, metadata.shape, options, _MAX_SIDE)
    is_raw = target.require_suffix([*media.IMAGE_SUFFIXES, ".npy"]) == ".npy"
    shape = [axis.length for axis in axes]
    with open_grid_function(field, axes, options, is_raw) as function:
        blocks = function.iter_blocks(axes)
        if is_raw:
            media.write_npy(blocks, shape, target.path)
            return
        has_profile = metadata.profile and not options.map
        profile = base64.b64decode(str(metadata.profile)) if has_profile else None
        media.write_image_blocks(blocks, shape, max(8, metadata.bits), profile, target.path)
