import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms, ImageOps

from hosc_lightning import UserError
from hosc_lightning.io.media import write_image
from hosc_plugins.datasets.div2k import Div2k
from hosc_plugins.datasets.image import read_image


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_round_trips_for_each_bit_depth_and_channel_count(dtype, channels):
    values = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(5, 9, channels), dtype=dtype
    )
    interpretation = {np.uint8: ("b-w", "srgb"), np.uint16: ("grey16", "rgb16")}[dtype][
        channels > 2
    ]
    pyvips.Image.new_from_array(values).copy(interpretation=interpretation).pngsave("in.png")
    write_image(read_image(Path("in.png")), output_path := Path("out.png"))
    assert list(output_path.read_bytes()[24:26]) == [
        8 * values.itemsize,
        {1: 0, 2: 4, 3: 2, 4: 6}[channels],
    ]
    np.testing.assert_array_equal(read_image(output_path).values, values, strict=True)


@pytest.mark.parametrize(
    ("name", "mode", "display_mode"),
    [
        ("a.png", "P", "RGB"),
        ("a.png", "1", "L"),
        ("a.bmp", "RGB", "RGB"),
        ("a.bmp", "P", "RGB"),
        ("a.pgm", "L", "L"),
        ("a.gif", "P", "RGB"),
        ("a.tif", "CMYK", "RGB"),
        ("née [1] x.TIF", "RGBA", "RGBA"),
    ],
)
def test_image_round_trip_matches_pillow(image_path, name, mode, display_mode):
    Image.open(image_path).convert(mode).save(name)
    write_image(read_image(Path(name)), Path("out.png"))
    written = Image.open("out.png")
    assert written.mode == ("1" if mode == "1" else display_mode)
    np.testing.assert_array_equal(
        written.convert(display_mode), Image.open(name).convert(display_mode)
    )


def test_read_image_applies_orientation_and_preserves_icc_profile(image_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.open(image_path).save("a.jpg", exif=exif, icc_profile=profile)
    write_image(read_image(Path("a.jpg")), Path("out.png"))
    written, expected = Image.open("out.png"), ImageOps.exif_transpose(Image.open("a.jpg"))
    assert written.size == (24, 32)
    assert written.info["icc_profile"] == profile
    np.testing.assert_allclose(np.asarray(written, int), np.asarray(expected, int), atol=2)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "ppm", "avif"])
def test_fit_rejects_truncated_image(image_path, run_expecting_user_error, suffix):
    Image.open(image_path).resize((300, 200)).save(path := Path(f"truncated.{suffix}"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert path.name in run_expecting_user_error("fit", path, "--trainer.max_steps=1")


def test_read_image_rejects_animated_gif(image_path):
    frame = Image.open(image_path)
    frame.save("a.gif", save_all=True, append_images=[frame.rotate(180)])
    with pytest.raises(UserError, match="animation"):
        read_image(Path("a.gif"))


def test_read_image_rejects_pixel_count_over_maximum():
    png = bytearray(pyvips.Image.black(8, 8).pngsave_buffer())
    png[16:24] = struct.pack(">II", 40000, 30000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("huge.png").write_bytes(png)
    with pytest.raises(UserError, match="40000 x 30000"):
        read_image(Path("huge.png"))


def test_missing_div2k_error_names_expected_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOSC_DATA_DIR", str(tmp_path))
    with pytest.raises(UserError, match=r"div2k/03\.png is missing"):
        Div2k(3).load(None)


def test_real_images_match_pillow(data_directory):
    np.testing.assert_array_equal(
        Div2k(7).load(None).values, Image.open(data_directory / "div2k/07.png")
    )
    for path in (data_directory / "formats/image").iterdir():
        image, reference = read_image(path), ImageOps.exif_transpose(Image.open(path))
        if not reference.mode.startswith("I"):
            reference = reference.convert(["L", "LA", "RGB", "RGBA"][image.channels - 1])
        expected = np.asarray(reference) / (65535 if reference.mode.startswith("I") else 255)
        error = np.abs(image.decode(image.values) - expected.reshape(image.values.shape))
        assert error.mean() < 1 / 255, path


@pytest.mark.parametrize("suffix", ["png", "avif", "webp"])
def test_read_image_rejects_animated_png_avif_and_webp(image_path, suffix):
    frame = Image.open(image_path)
    frame.save(path := Path(f"a.{suffix}"), save_all=True, append_images=[frame.rotate(180)])
    with pytest.raises(UserError, match="animation"):
        read_image(path)


@pytest.mark.parametrize("size", [(32, 24), (16, 12)])
def test_multi_page_tiff_is_rejected(image_path, run_expecting_user_error, size):
    page = Image.open(image_path)
    page.save("a.tif", save_all=True, append_images=[page.resize(size)] * 2)
    assert "a.tif is a TIFF with 3 pages" in run_expecting_user_error("fit", "a.tif")


def test_imagej_stack_with_one_directory_is_rejected():
    tifffile.imwrite("a.tif", np.zeros((5, 8, 8), np.uint8), imagej=True, truncate=True)
    with pytest.raises(UserError, match="5 pages"):
        read_image(Path("a.tif"))


def test_pyramidal_tiff_is_read_at_full_resolution(image_path):
    expected = np.array(Image.open(image_path).resize((128, 96)))
    options = {"pyramid": True, "tile": True, "tile_width": 16, "tile_height": 16}
    pyvips.Image.new_from_array(expected).tiffsave("a.tif", **options)
    assert Image.open("a.tif").n_frames > 1
    np.testing.assert_array_equal(read_image(Path("a.tif")).values, expected)


@pytest.mark.parametrize("max_value", [255, 1023, 65535])
@pytest.mark.parametrize(
    ("name", "magic", "channels"),
    [("a.ppm", "P6", 3), ("a.ppm", "P3", 3), ("a.pgm", "P5", 1), ("a.pnm", "P2", 1)],
)
def test_netpbm_preserves_bit_depth(name, magic, channels, max_value):
    values = np.random.default_rng(0).integers(max_value + 1, size=(5, 7, channels))
    dtype = np.dtype(">u2" if max_value > 255 else "u1")
    body = values.astype(dtype).tobytes()
    if magic in ("P2", "P3"):
        body = "".join(f"{value}\n" for value in values.flat).encode()
    Path(name).write_bytes(f"{magic}\n# comment\n7 5\n{max_value}\n".encode() + body)
    write_image(read_image(Path(name)), Path("out.png"))
    expected = values * np.iinfo(dtype).max / max_value
    np.testing.assert_allclose(read_image(Path("out.png")).values, expected, atol=0.51, rtol=0)
