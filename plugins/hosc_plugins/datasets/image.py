import logging
import re
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Pillow

from hosc_lightning import Dataset, Image, UserError, spool

_MAX_PIXEL_COUNT = 2**30
_PIXELS_PER_STRIP = 2**22
_AUXILIARY_PAGE_MASK = 0b101  # The reduced-resolution and mask bits of TIFF's NewSubfileType.

# tifffile would print a damaged file's errors to stderr, in addition to the one-line UserError.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class ImageFile(Dataset):
    """An image file, as a viewer displays it. Defaults to scikit-image's astronaut."""

    task = "image"

    def load(self, path: Path | None) -> Image:
        if path is None:
            from skimage.data import astronaut

            return Image(astronaut())
        return read_image(path)


def read_image(path: Path) -> Image:
    """Read ``path`` as ``(rows, columns, channels)``, with its EXIF orientation applied."""
    import pyvips

    try:
        if _is_animation(path):
            raise UserError(f"{path} is an animation: use --config video.yaml, or save one frame")
        vips_image = _open_vips_image(path)
        if vips_image.width * vips_image.height > _MAX_PIXEL_COUNT:
            raise UserError(
                f"{path} is {vips_image.width} x {vips_image.height} pixels, "
                f"over the maximum of {_MAX_PIXEL_COUNT:,}: crop or downscale it"
            )
        if (page_count := _count_tiff_pages(path, vips_image)) > 1:
            raise UserError(
                f"{path} is a TIFF with {page_count} pages: save one page to fit it as an image, "
                "or each page as a file in a directory to fit them as a video"
            )
        return _decode_vips_image(vips_image)
    except Pillow.DecompressionBombError as error:
        raise UserError(f"{path} is too large for its format: save it as PNG or TIFF") from error
    except pyvips.Error as error:
        cause = (error.detail.strip() or error.message).splitlines()[0]
        raise UserError(f"{path} is damaged, or is not an image ({cause})") from error


def _is_animation(path: Path) -> bool:
    """libvips reads only the first frame of an animated PNG, and no animated AVIF."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Pillow.open(path, formats=Image.animation_formats) as image,
        ):
            return getattr(image, "is_animated", False)
    except OSError, ValueError, IndexError, struct.error, Pillow.DecompressionBombError:
        return False  # libvips will read it, or report why it cannot.


def _count_tiff_pages(path: Path, vips_image: Any) -> int:
    """Return 1 for other formats. Thumbnails, pyramid levels and masks do not count as pages."""
    metadata = {name: vips_image.get(name) for name in vips_image.get_fields()}
    if not metadata.get("vips-loader", "").startswith("tiff"):
        return 1
    # ImageJ stores a stack of over 4 GiB as one TIFF directory.
    if stack := re.match(r"(?s)ImageJ=.*\nimages=(\d+)", metadata.get("image-description", "")):
        return int(stack[1])
    if vips_image.get_n_pages() == 1:
        return 1
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            return 1 + sum(
                not p.aspage().subfiletype & _AUXILIARY_PAGE_MASK for p in tiff.pages[1:]
            )
    except tifffile.TiffFileError as error:
        raise UserError(f"{path} is damaged ({error})") from error


def _read_netpbm(path: Path) -> np.ndarray:
    """Return uint8 or uint16 pixels, scaled to that type's range. Pillow reads RGB as 8 bits."""
    import av

    try:
        Pillow.open(path).close()  # Raises DecompressionBombError below FFmpeg's own size limit.
        with path.open("rb") as file, av.open(file, "r") as container:
            frame = next(container.decode(video=0))
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"{path} is damaged, or is not an image ({cause})") from error
    is_16_bit, is_rgb = frame.format.components[0].bits > 8, len(frame.format.components) > 2
    formats = ("rgb24", "rgb48le") if is_rgb else ("gray", "gray16le")
    return frame.to_ndarray(format=formats[is_16_bit])


def _open_vips_image(path: Path) -> Any:
    import pyvips

    if path.suffix.lower() in (".pgm", ".pnm", ".ppm"):
        return pyvips.Image.new_from_array(_read_netpbm(path))
    if path.suffix.lower() == ".bmp":
        with Pillow.open(path) as pillow_image:
            mode = {"1": "L", "P": "RGB"}.get(pillow_image.mode, pillow_image.mode)
            return pyvips.Image.new_from_array(np.asarray(pillow_image.convert(mode)))
    path.open("rb").close()  # Raises an OSError with the cause, which libvips's error omits.
    # Open a source, because libvips caches files by name and parses "[...]" in a name as options.
    return pyvips.Image.new_from_source(pyvips.Source.new_from_file(str(path)), "", fail_on="error")


def _decode_vips_image(vips_image: Any) -> Image:
    vips_image = vips_image.autorot()
    if vips_image.interpretation == "cmyk" and not vips_image.get_typeof("icc-profile-data"):
        # Without a profile, viewers compute (1 - CMY) * (1 - K); libvips assumes a press profile.
        full_scale = 255 if vips_image.format == "uchar" else 65535
        inverted = full_scale - vips_image[:4]
        vips_image = (inverted[:3] * inverted[3] / full_scale).rint().cast(vips_image.format)
    elif vips_image.interpretation in ("cmyk", "lab", "labs"):
        vips_image = vips_image.colourspace("srgb").copy()
        vips_image.remove("icc-profile-data")
    metadata = {name: vips_image.get(name) for name in vips_image.get_fields()}
    values = spool(_iter_strips(vips_image))
    bits = 8 if values.dtype == np.uint8 else 16
    if (
        vips_image.bands == 1
        and not metadata.get("palette")
        and metadata.get("bits-per-sample") in (1, 2, 4)
    ):
        bits = metadata["bits-per-sample"]
    return Image(values, bits, metadata.get("icc-profile-data"))


def _iter_strips(vips_image: Any) -> Iterator[np.ndarray]:
    strip_height = max(1, _PIXELS_PER_STRIP // vips_image.width)
    for top in range(0, vips_image.height, strip_height):
        strip = vips_image.crop(
            0, top, vips_image.width, min(strip_height, vips_image.height - top)
        )
        yield strip.numpy().reshape(strip.height, strip.width, strip.bands)
