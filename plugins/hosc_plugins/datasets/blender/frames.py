"""Loading the images of frames at a common size."""

import math
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from hosc_lightning import Cameras, UserError, Views
from hosc_plugins.datasets.blender.transforms import Frame
from hosc_plugins.datasets.image import read_image

_PAPER_PIXEL_COUNT = 200 * 200
_MAX_PIXEL_COUNT = 2**29


def read_views(frames: list[Frame], downscale: float | None) -> Views:
    """Read, validate and downscale the images of ``frames`` in a thread pool."""
    rows, columns, _ = _read_rgba(frames[0]).shape
    factor = downscale or max(1, round(math.sqrt(rows * columns / _PAPER_PIXEL_COUNT)))
    size = max(1, round(rows / factor)), max(1, round(columns / factor))
    if len(frames) * size[0] * size[1] > _MAX_PIXEL_COUNT:
        raise UserError(
            f"{len(frames)} views of {size[1]} x {size[0]} exceed the maximum of "
            f"{_MAX_PIXEL_COUNT:,} pixels: increase --data.dataset.downscale"
        )
    pixels, intrinsics = torch.empty(len(frames), *size, 4), torch.empty(len(frames), 4)

    def read_view(index: int) -> None:
        frame = frames[index]
        rgba = _read_rgba(frame)
        height, width, _ = rgba.shape
        expected_size = round(frame.get_number("w", columns)), round(frame.get_number("h", rows))
        if (width, height) != expected_size:
            source = "w and h specify" if "w" in frame.properties else f"{frames[0].name} is"
            raise UserError(
                f"{frame.label} is {width} x {height} pixels, "
                f"but {source} {expected_size[0]} x {expected_size[1]}"
            )
        downscaled = torch.nn.functional.adaptive_avg_pool2d(rgba.permute(2, 0, 1), size)
        pixels[index] = downscaled.permute(1, 2, 0).clamp(0, 1)
        intrinsics_scale = torch.tensor([size[1] / width, size[0] / height] * 2)
        intrinsics[index] = torch.tensor(frame.get_intrinsics(height, width)) * intrinsics_scale

    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        list(pool.map(read_view, range(len(frames))))
    poses = torch.stack([torch.from_numpy(frame.pose).float() for frame in frames])
    distortion = torch.tensor([frame.get_distortion() for frame in frames])
    names = tuple(frame.name for frame in frames)
    return Views(Cameras(poses, intrinsics, distortion, size), pixels, names)


def _read_rgba(frame: Frame) -> Tensor:
    """Return ``(rows, columns, 4)``: RGB composited over white, then alpha.

    Compositing before downscaling prevents colour bleeding from transparent pixels.
    """
    assert frame.image_path is not None
    try:
        image = read_image(frame.image_path)
    except UserError as error:
        raise UserError(f"{frame.label}: {error}") from error
    values = torch.from_numpy(image.decode(image.values))
    has_alpha = image.channels in (2, 4)
    alpha = values[..., -1:] if has_alpha else torch.ones_like(values[..., :1])
    colour = values[..., : image.channels - has_alpha].expand(-1, -1, 3)
    return torch.cat([1 + alpha * (colour - 1), alpha], dim=2)
