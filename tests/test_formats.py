"""Real files from many encoders, compared with Pillow, PyAV and Open3D."""

import av
import numpy as np
import pytest
import soundfile
import trimesh
from PIL import Image, ImageOps, ImageSequence

from hosc_lightning import fit
from hosc_plugins.datasets.audio import read_audio
from hosc_plugins.datasets.image import read_image
from hosc_plugins.datasets.mesh import read_surface
from hosc_plugins.datasets.video import VideoFile


def list_format_files(data_directory, kind):
    paths = sorted((data_directory / "formats" / kind).iterdir())
    assert paths
    return paths


def test_real_images_match_pillow_and_keep_format_after_fit(data_directory):
    for path in list_format_files(data_directory, "image"):
        image, reference = read_image(path), ImageOps.exif_transpose(Image.open(path))
        if reference.mode.startswith("I"):
            expected = np.array(reference) / 65535
        else:
            expected = (
                np.array(reference.convert(["L", "LA", "RGB", "RGBA"][image.channels - 1])) / 255
            )
        assert image.shape == expected.shape[:2], path
        assert np.abs(image.decode(image.values).squeeze() - expected).mean() < 0.003, path
        assert (image.channels in (2, 4)) == reference.has_transparency_data, path
        run = fit(path, width=2, depth=0, max_steps=1)
        written = read_image(run.path / "reconstruction.png")
        assert (written.values.shape, written.bits) == (image.values.shape, image.bits), path


def test_real_audio_matches_pyav_and_keeps_format_after_fit(data_directory):
    for path in list_format_files(data_directory, "audio"):
        audio = read_audio(path)
        with av.open(path) as container:
            resampler = av.AudioResampler("fltp")
            frames = [
                resampled
                for frame in container.decode(audio=0)
                for resampled in resampler.resample(frame)
            ]
        expected = np.concatenate([frame.to_ndarray().T for frame in frames])
        assert (audio.sample_rate, audio.channels) == (frames[0].sample_rate, expected.shape[1]), (
            path
        )
        assert len(audio.values) == pytest.approx(len(expected), abs=2304), path
        np.testing.assert_allclose(
            audio.values[:50000], expected[:50000], atol=1e-3, err_msg=str(path)
        )
        info = soundfile.info(fit(path, width=2, depth=0, max_steps=1).path / "reconstruction.wav")
        assert (info.frames, info.channels, info.samplerate) == (
            *audio.values.shape,
            audio.sample_rate,
        )


@pytest.mark.parametrize(
    ("name", "frame_count", "size", "frame_rate"),
    [
        ("chaplin.mp4", 241, (360, 640), 25),
        ("big_buck_bunny_432_433.webm", 24, (720, 1280), 24),
        ("pigs_in_a_polka.gif", 30, (273, 314), 10),
        ("rotate-buck-bunny.mp4", 45, (1920, 1080), 24),
    ],
)
def test_real_video_has_expected_shape_and_frame_rate(
    data_directory, name, frame_count, size, frame_rate
):
    video = VideoFile().load(path := data_directory / "formats/video" / name)
    assert video.shape == (frame_count, *size)
    assert video.frame_rate == pytest.approx(frame_rate, rel=0.01)
    if path.suffix == ".gif":
        rgba = np.array(
            [frame.convert("RGBA") for frame in ImageSequence.Iterator(Image.open(path))]
        )
        np.testing.assert_array_equal(video.values, np.where(rgba[..., 3:], rgba[..., :3], 255))


def test_real_mesh_area_matches_open3d(data_directory):
    open3d = pytest.importorskip("open3d")
    for path in list_format_files(data_directory, "mesh"):
        surface = read_surface(path)
        if path.name == "fuze_ascii.ply":  # open3d misreads its texture coordinates.
            lines = path.read_text().partition("end_header")[2].strip().splitlines()
            points = np.loadtxt(lines[:-1000], usecols=(0, 1, 2))
            expected_area = trimesh.Trimesh(
                points, np.loadtxt(lines[-1000:], int, usecols=(1, 2, 3))
            ).area
        elif path.suffix in (".ply", ".off"):
            expected_area = open3d.io.read_triangle_mesh(str(path)).get_surface_area()
        else:
            parts = open3d.io.read_triangle_model(str(path)).meshes
            expected_area = sum(part.mesh.get_surface_area() for part in parts)
        actual_area = trimesh.Trimesh(surface.vertices, surface.faces).area
        assert actual_area == pytest.approx(expected_area, rel=0.01), path
