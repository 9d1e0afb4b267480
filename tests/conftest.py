import json
import math
import os
import signal
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import skimage.data
import soundfile
import torch
import trimesh
from hypothesis import settings
from PIL import Image

from hosc_lightning import CoordinateField
from hosc_lightning.cli.main import main
from hosc_lightning.io.storage import serialize_field
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.datasets.blender.spheres import generate_sphere_scene
from hosc_plugins.datasets.video import VideoFile
from hosc_plugins.encodings.identity import Identity

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def _seed_and_change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def project_root():
    return Path(__file__).parents[1]


@pytest.fixture
def data_directory():
    if "HOSC_DATA_DIR" not in os.environ:
        pytest.skip("needs real data: set HOSC_DATA_DIR")
    return Path(os.environ["HOSC_DATA_DIR"])


@pytest.fixture
def image_path(tmp_path):
    """An RGB photograph of height 24 and width 32, as a PNG file."""
    path = tmp_path / "cat.png"
    Image.fromarray(skimage.data.chelsea()).resize((32, 24), Image.LANCZOS).save(path)
    return path


@pytest.fixture
def audio_path(tmp_path):
    """0.25 s of a stereo chord with amplitude up to 0.15, as 16-bit PCM at 8 kHz."""
    time = np.arange(2000)[:, None] / 8000
    waveform = 0.1 * np.sin(2 * np.pi * time * [110, 165]) + 0.05 * np.sin(2 * np.pi * time * 275)
    soundfile.write(path := tmp_path / "chord.wav", waveform, 8000, "PCM_16")
    return path


@pytest.fixture
def video_path(tmp_path):
    """An H.264 video of 10 frames of height 25 and width 40, at the NTSC frame rate."""
    with av.open(path := tmp_path / "pan.mp4", "w") as container:
        stream = container.add_stream("libx264", Fraction(30000, 1001), options={"crf": "4"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 25, 40, "yuv444p"
        for frame in VideoFile(stop=10, width=40, height=25).load(None).values:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.fixture
def mesh_path(tmp_path):
    """A sphere of radius 20 in map coordinates (x = 4e6), where float32 spacing is 0.25."""
    pytest.importorskip("open3d")
    sphere = trimesh.creation.icosphere(3, 20).apply_translation([4e6, -30, 5])
    sphere.export(path := tmp_path / "sphere.obj")
    return path


@pytest.fixture
def hosc_train(capfd):
    """A function that runs the CLI in-process, asserts exit ``status`` and returns the output."""

    def run_command(*arguments, status=0):
        capfd.readouterr()
        try:
            exit_status = main([str(argument) for argument in arguments])
        except SystemExit as exit_error:
            exit_status = exit_error.code
        output = capfd.readouterr()
        assert exit_status == status, output.err
        return output

    return run_command


@pytest.fixture
def run_expecting_user_error(hosc_train):
    """A function that runs the CLI and returns its error message.

    It asserts exit status 2, exactly one line on stderr and no new directory under ``runs/``.
    """

    def run_command(*arguments):
        existing_runs = set(Path().glob("runs/*"))
        (line,) = hosc_train(*arguments, status=2).err.splitlines()
        assert set(Path().glob("runs/*")) == existing_runs
        return line

    return run_command


@pytest.fixture(autouse=True)
def _disable_lpips_download(monkeypatch):
    monkeypatch.setenv("HOSC_LPIPS_WEIGHTS", "absent.safetensors")


@pytest.fixture
def scene_path(tmp_path):
    """The generated sphere scene with 32 x 32 views, in the NeRF-Synthetic directory layout."""
    scene, directory = generate_sphere_scene(32), tmp_path / "spheres"
    for split, views in [("train", scene.train), ("test", scene.test)]:
        (directory / split).mkdir(parents=True)
        frames = []
        for index, (pixels, pose) in enumerate(zip(views.pixels, views.cameras.poses, strict=True)):
            alpha = pixels[..., 3:]
            rgba = torch.cat([1 + (pixels[..., :3] - 1) / alpha.clamp(min=1e-3), alpha], dim=2)
            rgba_uint8 = (255 * rgba.clamp(0, 1)).round().byte().numpy()
            Image.fromarray(rgba_uint8).save(directory / split / f"r_{index}.png")
            matrix = [*pose.tolist(), [0, 0, 0, 1]]
            frames.append({"file_path": f"./{split}/r_{index}", "transform_matrix": matrix})
        transforms = {"camera_angle_x": 2 * math.atan(1 / 3), "frames": frames}
        (directory / f"transforms_{split}.json").write_text(json.dumps(transforms))
    return directory


@pytest.fixture
def save_untrained_field():
    """A function that saves an untrained grid field as ``field.safetensors`` and returns it."""

    def save_field(
        kind, shape, channels=3, activation=None, encoding=None, width=16, **metadata_overrides
    ):
        plugins = activation or Hosc(first_omega=6), encoding or Identity()
        limits = None if kind == "audio" else (0, 1)
        field = CoordinateField(len(shape), channels, *plugins, width, 1, limits, shape=shape)
        field.offset.fill_(0 if kind == "audio" else 0.5)
        metadata = {"kind": kind, "shape": shape, "bits": 8, "profile": None} | metadata_overrides
        Path("field.safetensors").write_bytes(serialize_field(field, metadata))
        return field.eval()

    return save_field


@pytest.fixture
def signal_at_step(monkeypatch):
    """A function that makes the next fit receive ``signal_number`` during ``step`` (1-based)."""

    def schedule_signal(step, signal_number=signal.SIGINT):
        from hosc_lightning.tasks.base import Task

        training_step, pending_signals = Task.training_step, [signal_number]

        def raise_signal_once(task, *batch):
            if pending_signals and task.global_step + 1 == step:
                signal.raise_signal(pending_signals.pop())
            return training_step(task, *batch)

        monkeypatch.setattr(Task, "training_step", raise_signal_once)

    return schedule_signal
