"""Orientation, colour tags, alpha and animation formats."""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from hosc_lightning import UserError, fit, render
from hosc_lightning.config.formats import infer_config_name
from hosc_lightning.io.video import open_video_writer
from hosc_plugins.datasets.video import VideoFile

ROWS, COLUMNS = np.mgrid[:32, :48]
RGBA = np.array(
    [
        np.dstack([5 * COLUMNS, 7 * ROWS, np.full_like(ROWS, 40 * index), 10 * COLUMNS - 80])
        for index in range(4)
    ]
)
RGBA = RGBA.clip(0, 255).astype(np.uint8)
RGB = np.ascontiguousarray(RGBA[..., :3])
ANIMATION_OPTIONS = {"avif": {"quality": 100}, "webp": {"lossless": True}, "png": {}, "apng": {}}


def write_video(
    name, codec="libx264", pixel_format="yuv444p", frames=RGB, display=None, **attributes
):
    """``display`` is counter-clockwise degrees and a horizontal flip, applied in that order."""
    options = {"crf": "4"} if codec.startswith("lib") else {}
    if codec == "libvpx":
        options["auto-alt-ref"] = "0"
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 10, options=options)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], pixel_format
        for attribute, value in attributes.items():
            setattr(context, attribute, value)
        if display:
            stream.set_display_rotation(display[0], hflip=display[1])
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(name)


def write_animation(suffix, frames=RGBA, **options):
    first, *others = map(Image.fromarray, frames)
    options |= ANIMATION_OPTIONS[suffix]
    first.save(
        path := Path(f"a.{suffix}"), save_all=True, append_images=others, duration=80, **options
    )
    return path


def composite_with_pillow(frames):
    white = Image.new("RGBA", frames[0].shape[1::-1], "white")
    return np.array([Image.alpha_composite(white, Image.fromarray(f)) for f in frames])[..., :3]


def assert_frames_close(video, expected, tolerance=2):
    assert video.values.shape == expected.shape
    assert np.abs(255 * video.decode(video.values) - expected).mean() < tolerance


def read_color_tags(path):
    with av.open(path) as container:
        frame = next(container.decode(video=0))
    return frame.color_primaries, frame.color_trc, frame.colorspace


@pytest.fixture(params=["pyav", "decord"])
def decoder(request):
    if request.param == "decord":
        pytest.importorskip("decord")
    return request.param


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix_is_applied(decoder, degrees, is_mirrored, suffix):
    path = write_video(f"a.{suffix}", display=(degrees, is_mirrored), sample_aspect_ratio=2)
    expected = np.rot90(RGB, degrees // 90, (1, 2))[:, :, :: -1 if is_mirrored else 1]
    video = VideoFile(decoder=decoder).load(path)
    assert_frames_close(video, expected)
    assert video.pixel_aspect == (0.5 if degrees % 180 else 2)


def test_oblique_display_matrix_is_rejected(run_expecting_user_error):
    line = run_expecting_user_error("fit", write_video("a.mp4", display=(30, False)))
    assert "a.mp4" in line
    assert "not a multiple of 90" in line


@pytest.mark.parametrize(
    ("primaries", "transfer", "matrix"),
    [(9, 16, 9), (9, 18, 9), (1, 1, 1), (12, 13, 1), (2, 2, 6)],
    ids=["pq", "hlg", "bt709", "display-p3", "untagged"],
)
def test_fit_and_render_preserve_color_tags(primaries, transfer, matrix):
    tags = {"color_primaries": primaries, "color_trc": transfer, "colorspace": matrix}
    run = fit(write_video("a.mov", pixel_format="yuv420p10le", **tags), width=8, max_steps=1)
    assert read_color_tags(run.path / "reconstruction.mp4") == (primaries, transfer, matrix)
    assert read_color_tags(render(run)) == (primaries, transfer, matrix)
    assert read_color_tags(render(run, map="gradient")) == (2, 2, 6)


def test_hdr_code_values_follow_the_bt2020_matrix():
    red, green, blue = 0.8, 0.3, 0.1
    with open_video_writer(
        path := Path("a.mp4"), (16, 16), 10, is_10_bit=True, color_tags=(9, 16)
    ) as append_frame:
        append_frame(np.full((16, 16, 3), (red, green, blue)))
    with av.open(path) as container:
        luma = np.frombuffer(next(container.decode(video=0)).planes[0], np.uint16)[0]
    assert luma == pytest.approx(64 + 876 * (0.2627 * red + 0.678 * green + 0.0593 * blue), abs=3)
    assert_frames_close(
        VideoFile().load(path), 255 * np.full((1, 16, 16, 3), (red, green, blue)), 1
    )


def test_field_stored_without_color_tags_renders_untagged(project_root):
    assert read_color_tags(render(project_root / "tests/stored/video", "a.mp4")) == (2, 2, 6)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mov", "qtrle", "argb"),
        ("a.mov", "png", "rgba"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mkv", "ffv1", "bgra"),
        ("a.webm", "libvpx", "yuva420p"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.apng", "apng", "rgba64be"),
    ],
)
def test_alpha_is_composited_over_white(name, codec, pixel_format):
    video = VideoFile(start=1).load(write_video(name, codec, pixel_format, RGBA))
    assert_frames_close(video, composite_with_pillow(RGBA[1:]))


def test_palette_transparency_is_composited_over_white():
    frames = [Image.fromarray((edge < COLUMNS).astype(np.uint8)) for edge in (10, 20)]
    for frame in frames:
        frame.putpalette([0, 0, 0, 200, 0, 0])
    frames[0].save("a.png", save_all=True, append_images=frames[1:], transparency=0)
    expected = np.where(np.array(frames)[..., None], [200, 0, 0], 255)
    np.testing.assert_array_equal(VideoFile().load(Path("a.png")).values, expected)


def test_alpha_is_ignored_only_if_zero_in_every_frame():
    frames = RGBA.copy()
    frames[:3, ..., 3] = 0
    video = VideoFile(stop=2).load(write_video("a.avi", "rawvideo", "bgra", frames))
    assert (video.values == 255).all()
    video = VideoFile().load(write_video("b.avi", "rawvideo", "bgra", frames[:3]))
    np.testing.assert_array_equal(video.values, RGB[:3])


@pytest.mark.parametrize(
    ("codec", "pixel_format", "cause"),
    [("qtrle", "argb", "alpha channel"), ("libx264", "yuv420p10le", "10 bits")],
)
def test_decord_rejects_alpha_and_high_bit_depth(codec, pixel_format, cause):
    pytest.importorskip("decord")
    with pytest.raises(UserError, match=f"{cause}.*decoder pyav"):
        VideoFile(decoder="decord").load(write_video("a.mov", codec, pixel_format, RGBA))


@pytest.mark.parametrize("suffix", ANIMATION_OPTIONS)
@pytest.mark.parametrize("has_alpha", [False, True])
def test_animation_is_read_as_video(suffix, has_alpha):
    path = write_animation(suffix, RGBA if has_alpha else RGB)
    assert infer_config_name(path) == "video"
    video = VideoFile().load(path)
    assert_frames_close(video, composite_with_pillow(RGBA) if has_alpha else RGB)
    assert video.frame_rate == 12.5


def test_premultiplied_avif_is_not_multiplied_twice():
    video = VideoFile().load(write_animation("avif", alpha_premultiplied=True))
    assert_frames_close(video, composite_with_pillow(RGBA))


@pytest.mark.parametrize("suffix", ["avif", "webp", "png"])
@pytest.mark.parametrize("code", range(2, 9))
def test_animation_orientation_matches_pillow(suffix, code):
    images = [Image.fromarray(frame) for frame in RGB]
    for image in images:
        image.getexif()[ExifTags.Base.Orientation] = code
    path = write_animation(suffix, RGB, exif=images[0].getexif().tobytes())
    expected = np.array([ImageOps.exif_transpose(image) for image in images])
    assert_frames_close(VideoFile().load(path), expected)


@pytest.mark.parametrize("suffix", ["avif", "webp", "png"])
def test_truncated_animation_is_rejected_at_every_length(suffix):
    content = (path := write_animation(suffix)).read_bytes()
    for length in range(len(content) // 2, len(content) - 12, 1 if suffix == "webp" else 7):
        path.write_bytes(content[:length])
        with pytest.raises(UserError, match="truncated"):
            VideoFile().load(path)


@pytest.mark.parametrize("suffix", ["avif", "webp"])
def test_still_avif_and_webp_select_the_image_config(suffix):
    Image.fromarray(RGB[0]).save(path := Path(f"a.{suffix}"))
    assert infer_config_name(path) == "image"
