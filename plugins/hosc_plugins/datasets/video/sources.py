"""Lazily decoded videos: the common type, frame directories, and the generated sample."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from hosc_lightning import Image, UserError, Video
from hosc_plugins.datasets.image import read_image


@dataclass(frozen=True)
class VideoSource:
    """A video's metadata, and a function that decodes its frames.

    Attributes:
        frame_count: The number of frames.
        size: The displayed (rows, columns).
        read_frames: Yields the frames at a range of indices, each ``(rows, columns, 3)``.
        frame_rate: Frames per second.
        pixel_aspect: The pixel aspect ratio, width / height.
        color_primaries: As in ``Video``.
        color_transfer: As in ``Video``.
    """

    frame_count: int
    size: tuple[int, ...]
    read_frames: Callable[[range], Iterator[np.ndarray]]
    frame_rate: Fraction = Fraction(25)
    pixel_aspect: Fraction = Fraction(1)
    color_primaries: int = Video.color_primaries
    color_transfer: int = Video.color_transfer


def open_frame_directory(directory: Path) -> VideoSource:
    """Return the images in ``directory`` in natural sort order: ``9.png`` before ``10.png``."""
    paths = [
        p for p in directory.glob("[!.]*") if p.suffix[1:].lower() in Image.file_extensions.split()
    ]
    if not paths:
        raise UserError(f"{directory} contains no images")
    paths.sort(
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower())
    )
    first_image = read_image(paths[0])

    def read_frames(indices: range) -> Iterator[np.ndarray]:
        for index in indices:
            if (image := read_image(paths[index])).shape != first_image.shape:
                raise UserError(
                    f"{paths[index]} is {image.shape[1]} x {image.shape[0]} pixels, "
                    f"but {paths[0].name} is {first_image.shape[1]} x {first_image.shape[0]}"
                )
            yield _convert_to_rgb(image, np.uint16 if first_image.bits > 8 else np.uint8)

    return VideoSource(len(paths), first_image.shape, read_frames)


def _convert_to_rgb(image: Image, dtype: type[np.unsignedinteger]) -> np.ndarray:
    """Return ``(rows, columns, 3)`` of ``dtype``, with any alpha composited over white."""
    values = image.decode(image.values)
    if image.channels in (2, 4):
        values = 1 + (values[..., :-1] - 1) * values[..., -1:]
    return np.rint(np.broadcast_to(values, (*image.shape, 3)) * np.iinfo(dtype).max).astype(dtype)


def generate_sample_video() -> VideoSource:
    """Return two seconds of a slow pan and zoom over scikit-image's astronaut."""
    from skimage.data import astronaut

    image = Pillow.fromarray(astronaut())

    def read_frames(indices: range) -> Iterator[np.ndarray]:
        for index in indices:
            box = (40 + 1.5 * index, 0.2 * index, 400 - 0.5 * index, 360 - 1.8 * index)
            yield np.asarray(image.resize((160, 160), Pillow.Resampling.LANCZOS, box))

    return VideoSource(50, (160, 160), read_frames)
