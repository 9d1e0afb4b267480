"""Rendering image, audio and video fields."""

import base64
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import kornia
import numpy as np
import pytest
import soundfile
import torch
from PIL import Image, ImageCms

from hosc_lightning import fit, load, render
from hosc_lightning.io.storage import serialize_field
from hosc_plugins.activations.siren import Siren
from hosc_plugins.datasets.image import read_image
from hosc_plugins.encodings.periodic import Periodic


def evaluate_on_grid(field, *axes):
    with torch.no_grad():
        return field(torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)).numpy()


def make_axis_coords(sample_count, start=-1, end=1):
    return torch.linspace(start, end, sample_count)


def test_render_at_native_size_matches_reconstruction(image_path, hosc_train):
    run = fit(image_path, width=8, max_steps=3)
    assert hosc_train("render", run.path).out.strip() == str(run.path / "render.png")
    actual, expected = (
        Image.open(run.path / f"{name}.png") for name in ("render", "reconstruction")
    )
    np.testing.assert_allclose(np.array(actual, int), np.array(expected, int), atol=1)


@pytest.mark.parametrize(
    ("flags", "row_coords", "column_coords"),
    [
        (["--scale=15"], make_axis_coords(315), make_axis_coords(615)),
        (["--size=30x7"], make_axis_coords(7), make_axis_coords(30)),
        (["--size=82"], make_axis_coords(42), make_axis_coords(82)),
        (
            ["--crop=10,5,21,6", "--scale=2"],
            make_axis_coords(12, -0.5, 0),
            make_axis_coords(42, -0.5, 0.5),
        ),
    ],
)
def test_image_render_matches_field_on_grid(
    save_untrained_field, hosc_train, flags, row_coords, column_coords
):
    field = save_untrained_field("image", (21, 41))
    hosc_train("render", "field.safetensors", "--out=new/cat.png", "--align=corners", *flags)
    actual = np.array(Image.open("new/cat.png")) / 255
    expected = evaluate_on_grid(field, row_coords, column_coords)
    np.testing.assert_allclose(actual, expected, atol=0.51 / 255)
    assert [path.name for path in Path("new").iterdir()] == ["cat.png"]


@pytest.mark.parametrize(
    ("options", "size", "crop_box"),
    [
        ({"scale": 4}, (164, 84), None),
        ({"size": "100x33"}, (100, 33), None),
        ({"crop": (10, 5, 20, 8), "scale": 3}, (60, 24), (10, 5, 30, 13)),
    ],
)
def test_default_alignment_matches_pillow_resize(save_untrained_field, options, size, crop_box):
    save_untrained_field("image", (21, 41), channels=1)
    source = Image.fromarray(np.load(render(".", "source.npy"))[..., 0])
    expected = np.array(source.resize(size, Image.BICUBIC, crop_box))
    centers_error, corners_error = (
        np.load(render(".", f"{align}.npy", **options | align_options))[..., 0] - expected
        for align, align_options in [("centers", {}), ("corners", {"align": "corners"})]
    )
    interior = np.s_[8:-8, 8:-8]
    assert np.abs(centers_error[interior]).mean() < np.abs(corners_error[interior]).mean() / 5


@pytest.mark.parametrize(
    ("file_name", "tolerance"),
    [("a.png", 1e-5), ("a.TIF", 1e-5), ("a.jpg", 0.02), ("[a].webp", 0.03)],
)
def test_image_render_preserves_bit_depth_and_icc_profile(
    save_untrained_field, file_name, tolerance
):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    field = save_untrained_field(
        "image", (20, 30), bits=16, profile=base64.b64encode(profile).decode()
    )
    actual = read_image(render(".", file_name, size=(90, 60), align="corners"))
    expected = evaluate_on_grid(field, make_axis_coords(60), make_axis_coords(90))
    assert np.abs(actual.decode(actual.values) - expected).mean() < tolerance
    assert actual.profile == profile


@pytest.mark.parametrize("map_name", ["gradient", "laplacian"])
def test_derivative_map_matches_finite_differences(save_untrained_field, map_name):
    field, spacing = save_untrained_field("image", (201, 201)).double(), 0.01
    coords = make_axis_coords(201)
    image = torch.tensor(evaluate_on_grid(field, coords, coords)).permute(2, 0, 1)[None]
    if map_name == "gradient":
        expected = kornia.filters.spatial_gradient(image, "diff").flip(2)[0] / spacing
        expected = expected.permute(2, 3, 0, 1)
        magnitude = expected.flatten(2).norm(dim=2)
    else:
        # kornia's kernel sums second differences along both axes and both diagonals, which
        # equals 3 times the Laplacian.
        expected = kornia.filters.laplacian(image, 3, normalized=False)[0] / 3 / spacing**2
        expected = expected.permute(1, 2, 0)
        magnitude = expected.mean(2)
    interior = np.s_[1:-1, 1:-1]
    actual = np.load(render(".", "map.npy", map=map_name))
    assert np.abs(actual - expected.numpy())[interior].max() < 0.05 * actual.std()
    map_image = np.array(Image.open(render(".", map=map_name)))
    assert np.corrcoef(map_image[interior].ravel(), magnitude[interior].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("sample_rate", [3000, 8000, 44100])
def test_audio_resampling_preserves_pitch_and_duration_without_aliasing(
    save_untrained_field, sample_rate
):
    """The field is a sum of 400 Hz and 2500 Hz sines; the second would alias at 3000 Hz."""
    field = save_untrained_field("audio", (16001,), 1, Siren(omega=1), width=2)
    first, hidden, output = *field.network.mlp.layers, field.network.mlp.output
    for layer, weight in [(first, [[400], [2500]]), (hidden, torch.eye(2) / 1000), (output, 300)]:
        layer.bias.data.zero_()
        layer.weight.data[:] = torch.as_tensor(weight) * (2 * np.pi if layer is first else 1)
    metadata = {"kind": "audio", "shape": (16001,), "bits": 24, "sample_rate": 8000}
    Path("field.safetensors").write_bytes(serialize_field(field, metadata))
    waveform, actual_sample_rate = soundfile.read(render(".", "a.flac", sample_rate=sample_rate))
    assert (actual_sample_rate, len(waveform)) == (sample_rate, round(16001 * sample_rate / 8000))
    time = np.arange(len(waveform)) / sample_rate
    expected = sum(
        0.3 * np.sin(2 * np.pi * frequency * time)
        for frequency in (400, 2500)
        if frequency < sample_rate / 2
    )
    np.testing.assert_allclose(waveform[20:-20], expected[20:-20], atol=2e-3)


def test_video_render_applies_scale_and_frame_rate(save_untrained_field, hosc_train):
    field = save_untrained_field("video", (6, 12, 16), frame_rate="10", pixel_aspect="2")
    hosc_train("render", ".", "--scale=3", "--frame-rate=20", "--align=corners")
    with av.open("render.mp4") as container:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
        stream = container.streams.video[0]
        assert (stream.average_rate, stream.sample_aspect_ratio) == (20, Fraction(2))
    times = (torch.arange(12) / 5 - 1).clamp(max=1)
    expected = evaluate_on_grid(field, times, make_axis_coords(36), make_axis_coords(48))
    assert np.abs(frames / 255 - expected).mean() < 0.015


def test_tiling_evaluates_periodic_field_beyond_domain(save_untrained_field):
    field = save_untrained_field("image", (11, 21), encoding=Periodic())
    tiled = np.load(render(".", "tiled.npy", tile="3x2"))
    expected = evaluate_on_grid(field, torch.arange(22) / 5 - 1, torch.arange(63) / 10 - 1)
    np.testing.assert_allclose(tiled, expected, atol=1e-4)
    audio_field = save_untrained_field(
        "audio", (101,), 1, encoding=Periodic(), bits=None, sample_rate=8000
    )
    waveform = soundfile.read(render(".", tile=3), always_2d=True)[0]
    np.testing.assert_allclose(
        waveform, evaluate_on_grid(audio_field, torch.arange(303) / 50 - 1), atol=1e-4
    )


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (["--out=a.wav"], ".png"),
        (["--sample-rate=8000"], "not for image fields"),
        (["--crop=20,0,20,5"], "30x20"),
        (["--crop=1,2"], "LEFT,TOP"),
        (["--tile=2"], "periodic"),
        (["--scale=2", "--size=9"], "not both"),
        (["--scale=1e9"], "each side"),
        (["--scale=nan"], "above 0"),
        (["--size=20000x1", "--out=a.webp"], "16,383"),
        (["--out=field.safetensors/a.png"], "cannot write"),
    ],
)
def test_render_rejects_invalid_flags(
    save_untrained_field, run_expecting_user_error, flags, expected_message
):
    save_untrained_field("image", (20, 30))
    assert expected_message in run_expecting_user_error("render", ".", *flags)
    assert load(".").signal["kind"] == "image"


def test_large_image_render_has_bounded_memory_and_no_training_imports(save_untrained_field):
    """Samples ``RssAnon``, because peak RSS also counts the pages of memory-mapped files."""
    save_untrained_field("image", (64, 64), width=2, bits=16)
    code = """
import sys, threading, time
from pathlib import Path
from hosc_lightning import render
samples = []
def sample_memory():
    while True:
        status = Path("/proc/self/status").read_text()
        samples.append(1024 * int(status.partition("RssAnon:")[2].split()[0]))
        time.sleep(0.002)
threading.Thread(target=sample_memory, daemon=True).start()
peaks = []
for size in (512, 4096):
    render(".", "a.tif", size=size, overwrite=True)
    peaks.append(max(samples))
assert peaks[1] - peaks[0] < 4096**2 * 6 / 2, peaks
assert not {"lightning", "torch._dynamo", "scipy", "skimage"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
