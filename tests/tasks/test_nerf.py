import csv
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from hosc_lightning import fit, load
from hosc_plugins.datasets.blender import Blender

SMALL_SETTINGS = {"width": 32, "depth": 1, "batch_size": 256, "model": {"resolution": 32}}


def read_csv_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def read_video_frames(path):
    with av.open(path) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def test_scene_converges_and_renders_without_dataset(scene_path, hosc_train, caplog):
    run = fit(scene_path, max_steps=300, **SMALL_SETTINGS)
    view_rows = read_csv_rows(run.path / "views.csv")
    target = Blender().load(scene_path).test.pixels[..., :3].numpy()
    assert run.metrics["psnr"] > peak_signal_noise_ratio(target, np.ones_like(target)) + 10
    assert run.metrics["psnr"] == pytest.approx(np.mean([float(row["psnr"]) for row in view_rows]))
    assert "lpips" not in run.metrics
    assert "HOSC_LPIPS_WEIGHTS" in caplog.text
    assert np.abs(read_video_frames(run.path / "reconstruction.mp4") / 255 - target).mean() < 0.04
    assert str(run.metrics["psnr"]) in hosc_train("test", run.path).out

    shutil.move(run.field_path, "field.safetensors")
    shutil.rmtree(scene_path)
    hosc_train("render", "field.safetensors", "--views=test", "--out=frames")
    rendering = np.array(Image.open("frames/0003.png")) / 255
    psnr = peak_signal_noise_ratio(target[3], rendering, data_range=1)
    assert psnr == pytest.approx(float(view_rows[3]["psnr"]), abs=0.05)
    depth = np.array(Image.open("frames/0007-depth.tif"))
    assert depth[16, 16] == pytest.approx(4 - 0.6, abs=0.25)
    assert depth[0, 0] == 0
    hosc_train("render", "field.safetensors", "--frames=5", "--size=51x40")
    for file_name in ("orbit.mp4", "orbit-depth.mp4"):
        assert read_video_frames(file_name).shape == (5, 40, 51, 3)

    field, heights = load("field.safetensors"), torch.linspace(3, 0, 600)
    down_direction = torch.tensor([0.0, 0, -1])
    density, rgb = field(-heights[:, None] * down_direction, down_direction)
    assert density[heights > 1].sum() / 200 < 0.1 < 2 < density.sum() / 200
    assert not torch.equal(rgb, field(-heights[:, None] * down_direction, -down_direction)[1])


def test_test_views_do_not_affect_weights(scene_path):
    expected = fit(scene_path, max_steps=40, **SMALL_SETTINGS).field_path.read_bytes()
    for path in scene_path.glob("test/*"):
        Image.new("RGB", (32, 32), "blue").save(path)
    assert fit(scene_path, max_steps=40, **SMALL_SETTINGS).field_path.read_bytes() == expected


# Without ``min_steps``, a loaded machine can exhaust ``max_time`` before the first step.
@pytest.mark.parametrize("budget", [{"max_steps": 12}, {"max_time": 1.5, "min_steps": 2}])
@pytest.mark.parametrize(
    ("config", "initial_lr"), [("nerf.yaml", 1.5e-3), ("paper/nerf.yaml", 2e-4)]
)
def test_lr_decays_to_1e_15(scene_path, config, initial_lr, budget):
    run = fit(scene_path, config=config, **budget, **SMALL_SETTINGS)
    learning_rates = [float(row["lr"]) for row in read_csv_rows(run.metrics_log_path)]
    assert (learning_rates[0], learning_rates[-1]) == (pytest.approx(initial_lr), 1e-15)


@pytest.mark.parametrize("activation", ["wire", "relu"])
def test_scene_converges_with_baseline_activation(scene_path, activation):
    run = fit(scene_path, activation=activation, max_steps=100, **SMALL_SETTINGS)
    assert run.metrics["psnr"] > 17


def test_opaque_background_selects_unbounded_scene(scene_path):
    for path in scene_path.rglob("*.png"):
        background = Image.new("RGBA", (32, 32), "navy")
        Image.alpha_composite(background, Image.open(path)).convert("RGB").save(path)
    run = fit(scene_path, max_steps=300, **SMALL_SETTINGS)
    assert run.field.unbounded
    scene = Blender().load(scene_path)
    test_images, mean_image = scene.test.pixels[..., :3], scene.train.pixels[..., :3].mean(0)
    baseline_psnr = np.mean(
        [peak_signal_noise_ratio(image.numpy(), mean_image.numpy()) for image in test_images]
    )
    assert run.metrics["psnr"] > baseline_psnr + 7


def test_compiled_step_does_not_recompile(scene_path, caplog):
    settings = SMALL_SETTINGS | {"model.step.compile": True}
    fit(scene_path, max_steps=1, **settings)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert fit(scene_path, max_steps=70, **settings).metrics["psnr"] > 18
    # A compiler error causes a fallback to eager mode, which would hide a recompilation.
    assert "without torch.compile" not in caplog.text


def test_scene_render_rejects_invalid_flags(scene_path, run_expecting_user_error):
    command = ["render", fit(scene_path, max_steps=1, **SMALL_SETTINGS).path]
    assert "--size" in run_expecting_user_error(*command, "--size=big")
    assert "each side" in run_expecting_user_error(*command, "--scale=1000")
    assert ".mp4" in run_expecting_user_error(*command, "--out=a.gif")
    assert "not for scene fields" in run_expecting_user_error(*command, "--map=gradient")
    assert not Path("a.gif").exists()


@pytest.mark.gpu
def test_scene_converges_on_cuda(scene_path):
    assert fit(scene_path, accelerator="cuda", max_steps=300, **SMALL_SETTINGS).metrics["psnr"] > 24
