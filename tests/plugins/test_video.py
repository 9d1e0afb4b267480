import shutil
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from hosc_lightning import UserError
from hosc_plugins.datasets.cat import Cat
from hosc_plugins.datasets.video import VideoFile

FRAMES = VideoFile(stop=12, width=48, height=32).load(None).values


def encode_video(
    name, codec="libx264", frame_rate=24, pixel_format="yuv444p", frames=FRAMES, **options
):
    with av.open(name, "w", options=options.pop("container", None)) as container:
        stream = container.add_stream(
            codec, frame_rate, options={} if codec == "gif" else {"crf": "4"}
        )
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], pixel_format
        if "rotation" in options:
            stream.set_display_rotation(options["rotation"])
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return Path(name)


def compute_mean_error(video, expected):
    return np.abs(video.decode(video.values) * 255 - expected).mean()


@pytest.mark.parametrize(
    ("name", "codec"), [("a b é.MP4", "libx264"), ("a.mov", "libx264"), ("a.webm", "libvpx-vp9")]
)
def test_video_file_reads_each_container(name, codec):
    video = VideoFile().load(encode_video(name, codec, Fraction(30000, 1001)))
    assert compute_mean_error(video, FRAMES) < 3
    assert video.frame_rate == pytest.approx(30000 / 1001, abs=0.001)


def test_video_file_applies_display_rotation():
    assert (
        compute_mean_error(
            VideoFile().load(encode_video("a.mov", rotation=-90)), np.rot90(FRAMES, -1, (1, 2))
        )
        < 3
    )


def test_10_bit_video_is_read_as_uint16():
    video = VideoFile().load(encode_video("a.mp4", pixel_format="yuv444p10le"))
    assert video.values.dtype == np.uint16
    assert compute_mean_error(video, FRAMES) < 3


def test_gif_frames_match_pillow():
    first, *others = map(Image.fromarray, FRAMES)
    first.save("a.gif", save_all=True, append_images=others, duration=80)
    video = VideoFile().load(Path("a.gif"))
    expected = [
        np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open("a.gif"))
    ]
    np.testing.assert_array_equal(video.values, expected)
    assert video.frame_rate == 12.5


def test_frame_directory_is_sorted_naturally_and_validated():
    (directory := Path("frames")).mkdir()
    for index, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(directory / f"f{index}.PNG")
    (directory / "._f1.PNG").write_text("macOS")
    (directory / "notes.txt").write_text("take two")
    np.testing.assert_array_equal(VideoFile().load(directory).values, FRAMES)
    Image.new("RGB", (5, 5)).save(directory / "f7.PNG")
    with pytest.raises(UserError, match=r"f7\.PNG is 5 x 5"):
        VideoFile().load(directory)


def test_video_file_applies_frame_range_and_width():
    path = encode_video("a.mp4")
    video = VideoFile(start=3, stop=7, width=24).load(path)
    assert compute_mean_error(video, FRAMES[3:7].reshape(4, 16, 2, 24, 2, 3).mean((2, 4))) < 5
    with pytest.raises(UserError, match="none of the 12 frames"):
        VideoFile(start=12).load(path)


@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "a.webm", "a.gif"])
def test_truncated_video_is_rejected(name):
    codec, pixel_format = {"webm": ("libvpx", "yuv420p"), "gif": ("gif", "rgb8")}.get(
        name.split(".")[1], ("libx264", "yuv420p")
    )
    container = {"movflags": "faststart"} if "fast" in name else None
    path = encode_video(
        name, codec, 10, pixel_format, np.concatenate([FRAMES] * 3), container=container
    )
    assert len(VideoFile().load(path).values) == 36
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match=f"{name} is truncated"):
        VideoFile().load(path)


def test_video_file_rejects_audio_only_file_and_pixel_count_over_maximum(audio_path, monkeypatch):
    with pytest.raises(UserError, match="no video stream"):
        VideoFile().load(audio_path)
    monkeypatch.setattr("hosc_plugins.datasets.video._MAX_PIXEL_COUNT", 1000)
    with pytest.raises(UserError, match="exceed the maximum"):
        VideoFile().load(encode_video("a.mp4"))


@pytest.mark.parametrize(
    "name",
    [
        "video/carphone_pristine.mp4",
        "video/bikes.mp4",
        "formats/video/big_buck_bunny_432_433.webm",
        "formats/video/rotate-buck-bunny.mp4",
    ],
)
def test_decord_frames_match_pyav(data_directory, name):
    pytest.importorskip("decord")
    pyav_video, decord_video = (
        VideoFile(2, 6, decoder=decoder).load(data_directory / name)
        for decoder in ("pyav", "decord")
    )
    np.testing.assert_array_equal(pyav_video.values, decord_video.values)


def test_cat_reads_video_from_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOSC_DATA_DIR", str(tmp_path))
    with pytest.raises(UserError, match=r"cat\.mp4 is missing"):
        Cat().load(None)
    Path("video").mkdir()
    shutil.move(encode_video("a.mp4"), "video/cat.mp4")
    assert compute_mean_error(Cat(stop=5).load(None), FRAMES[:5]) < 3
