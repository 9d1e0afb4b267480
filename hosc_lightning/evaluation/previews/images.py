"""Previews of an image: the reference, the reconstruction and an error map."""

import io
import math
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image as Pillow
from PIL import ImageColor
from torch.nn.functional import avg_pool2d

from hosc_lightning.contracts.signals import Image
from hosc_lightning.io.previews import ERROR_COLORMAP, ERROR_RANGE, Preview

_MAX_SIDE, _CROP_SIDE = 1024, 512
_PIXELS_PER_STRIP = 2**18
_COLOUR_STOPS = np.array([ImageColor.getrgb(colour) for colour in ERROR_COLORMAP])
_PALETTE = np.stack(
    [
        np.interp(np.linspace(0, len(ERROR_COLORMAP) - 1, 256), range(len(ERROR_COLORMAP)), channel)
        for channel in _COLOUR_STOPS.T
    ],
    1,
).astype(np.uint8)


def preview_image(reference: Image, result: Image) -> list[Preview]:
    """Return a preview of the whole image and, if that is downscaled, a full-size centre crop."""
    previews = [make_comparison_preview("Image", reference, result)]
    if max(reference.shape) > _MAX_SIDE:
        starts = (max(0, (length - _CROP_SIDE) // 2) for length in reference.shape)
        centre = tuple(slice(start, start + _CROP_SIDE) for start in starts)
        crops = (image.with_values(image.values[centre]) for image in (reference, result))
        previews.append(make_comparison_preview("Centre crop, at full size", *crops))
    return previews


def make_comparison_preview(title: str, reference: Image, result: Image) -> Preview:
    """Return a preview of both images and their error map, downscaled if necessary."""
    panels = make_comparison_panels(reference, result, _MAX_SIDE)
    profile = reference.profile if reference.channels > 2 else None
    (height, width), is_downscaled = reference.shape, max(reference.shape) > _MAX_SIDE
    size = f"{width} × {height} pixels{', downscaled' * is_downscaled}"  # noqa: RUF001
    caption = f"{size}. The error is RMS, of values from 0 to 1."
    return make_image_preview(title, panels, caption, ERROR_RANGE, profile)


def make_image_preview(
    title: str,
    panels: Sequence[np.ndarray],
    caption: str,
    error_range: Sequence[float] | None = None,
    profile: bytes | None = None,
) -> Preview:
    """Encode the reference, result and error ``panels``, each uint8 (rows, columns, 3), as PNGs.

    The ICC ``profile`` is embedded in all but the error panel.
    """
    files = {}
    for part, pixels in zip(("reference", "result", "error"), panels, strict=True):
        icc_profile = None if part == "error" else profile
        Pillow.fromarray(pixels).save(
            file := io.BytesIO(), "png", compress_level=2, icc_profile=icc_profile
        )
        files[part] = file.getvalue()
    return Preview(title, "png", files, caption, error_range)


def make_comparison_panels(reference: Image, result: Image, max_side: int) -> list[np.ndarray]:
    """Return both images over white and their RMS error map, each uint8 (rows, columns, 3).

    No side exceeds ``max_side``. The error is computed before downscaling, which would average it
    out. Processing in strips bounds the memory use.
    """
    (height, width), strips = reference.shape, []
    factor = math.ceil(max(height, width) / max_side)
    strip_height = factor * max(1, _PIXELS_PER_STRIP // (width * factor))
    for top in range(0, height, strip_height):
        prediction, target = (
            image.decode(image.values[top : top + strip_height]) for image in (result, reference)
        )
        squared_error = np.square(prediction - target).mean(2, keepdims=True)
        layers = [_composite_over_white(target), _composite_over_white(prediction), squared_error]
        stacked = torch.from_numpy(np.dstack(layers))
        window = (min(factor, len(stacked)), min(factor, width))
        strips.append(avg_pool2d(stacked.permute(2, 0, 1)[None], window, ceil_mode=True)[0])
    downscaled = torch.cat(strips, dim=1).permute(1, 2, 0).numpy()
    return [
        to_uint8(downscaled[..., :3]),
        to_uint8(downscaled[..., 3:6]),
        apply_log_colormap(downscaled[..., 6] ** 0.5),
    ]


def to_uint8(values: np.ndarray) -> np.ndarray:
    """Quantise ``values``, clipped to [0, 1], to 8 bits."""
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)


def apply_log_colormap(
    magnitudes: np.ndarray, value_range: Sequence[float] = ERROR_RANGE
) -> np.ndarray:
    """Map ``magnitudes`` (...) to uint8 RGB (..., 3), on a log scale over ``value_range``."""
    low, high = value_range
    return _PALETTE[to_uint8(np.log(magnitudes.clip(low, high) / low) / math.log(high / low))]


def _composite_over_white(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] in (2, 4):
        pixels = 1 + pixels[..., -1:] * (pixels[..., :-1] - 1)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))
