"""Printed scores are against the signal, and a failed fit says so."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from hosc_lightning import export, fit, load, render
from hosc_lightning.rendering.marching import render_view
from hosc_plugins.datasets.blender import Blender


def test_export_scores_file_against_signal(image_path):
    run = fit(image_path, width=64, max_steps=100)
    results = export(run, "small.safetensors", bits=4)
    values = np.load(render("small.safetensors", "values.npy"))
    expected = peak_signal_noise_ratio(np.array(Image.open(image_path)) / 255, values, data_range=1)
    assert results["psnr"] == pytest.approx(expected, abs=1e-3)
    assert results["psnr_vs_field"] > results["psnr"] + 5
    assert results["psnr"] != pytest.approx(run.metrics["psnr"], abs=1e-2)
    assert "psnr" not in export(shutil.copy(run.field_path, "."), "bare.safetensors", bits=4)
    image_path.unlink()
    assert "psnr" not in export(run, "gone.safetensors", bits=4)


def test_audio_snr_is_signal_power_over_error_power(audio_path, hosc_train, caplog):
    printed = hosc_train(
        "fit", audio_path, "--model.width=64", "--trainer.max_steps=150", "--out=run"
    )
    wave = soundfile.read(audio_path)[0]
    error = load("run")(torch.linspace(-1, 1, len(wave))[:, None]).detach().numpy() - wave
    expected = 10 * np.log10(np.square(wave).mean() / np.square(error).mean())
    assert json.loads(Path("run/metrics.json").read_text())["snr"] == pytest.approx(
        expected, abs=0.05
    )
    assert "\nsnr " in printed.out
    assert "snr" in printed.err
    assert "The fit failed" not in caplog.text


@pytest.mark.parametrize(
    "signal_name", ["image_path", "audio_path", "video_path", "scene_path", "mesh_path"]
)
def test_fit_near_score_of_mean_says_it_failed(request, caplog, signal_name):
    model = {"resolution": 16} if signal_name in ("scene_path", "mesh_path") else {}
    fit(request.getfixturevalue(signal_name), width=8, max_steps=1, batch_size=16, model=model)
    assert "The fit failed" in caplog.text
    assert "--trainer.max_steps" in caplog.text


def test_constant_signal_and_masked_outliers_are_no_failure(caplog):
    fit(np.full((8, 8), 0.3), width=8, max_steps=2)
    ramp, mask = np.add.outer(np.linspace(0, 0.1, 24), np.zeros(32)), np.eye(24, 32, dtype=bool)
    fit(np.where(mask, 1.0, ramp), mask=mask, width=64, max_steps=80)
    assert "The fit failed" not in caplog.text


def test_scene_training_psnr_is_that_of_current_field(scene_path):
    run = fit(
        scene_path,
        width=32,
        max_steps=120,
        batch_size=1024,
        log_every_n_steps=1,
        model={"resolution": 32, "samples": 32},
    )
    views = Blender().load(scene_path).train
    images = [render_view(run.field, views.cameras, view) for view in range(len(views.names))]
    mse = (torch.stack(images)[..., :3] - views.pixels[..., :3]).square().mean()
    estimate = sum(run.curves["psnr"][-10:]) / 10  # One step's has a deviation of about 0.5 dB.
    assert estimate == pytest.approx(-10 * mse.log10().item(), abs=0.5)
