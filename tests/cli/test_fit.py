import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from hosc_lightning import Run, load

SMALL_FLAGS = ["--model.width=32", "--model.depth=1", "--trainer.max_steps=40"]


def load_parameter_vector(run_directory):
    return torch.nn.utils.parameters_to_vector(load(run_directory).parameters())


def test_image_fit_writes_complete_run_directory(hosc_train, image_path):
    output = hosc_train("fit", image_path, "--model.width=64", "--trainer.max_steps=150")
    (run_directory,) = Path("runs").iterdir()
    assert str(run_directory / "reconstruction.png") in output.out
    assert "left" in output.err
    assert " dB" in output.err
    assert {path.name for path in run_directory.iterdir()} == {
        *("config.yaml", "metrics.json", "metrics.csv"),
        *("last.ckpt", "field.safetensors", "reconstruction.png"),
        *("previews.zip", "report.html"),
    }
    metrics = Run(run_directory).metrics
    assert metrics.keys() == {"psnr", "ssim", "mse", "parameters", "steps", "train_seconds"}
    assert metrics["psnr"] > 27
    original = np.array(Image.open(image_path))
    reconstruction = np.array(Image.open(run_directory / "reconstruction.png"))
    assert metrics["psnr"] == pytest.approx(
        peak_signal_noise_ratio(original, reconstruction), abs=0.1
    )
    coords = torch.cartesian_prod(torch.linspace(-1, 1, 24), torch.linspace(-1, 1, 32))
    values = load(run_directory)(coords.reshape(24, 32, 2)).detach()
    np.testing.assert_allclose(values * 255, reconstruction, atol=0.51)
    test_metrics = json.loads(hosc_train("test", run_directory).out)
    assert test_metrics == {name: metrics[name] for name in ("psnr", "mse", "ssim")}


def test_audio_reconstruction_preserves_input_format(hosc_train, audio_path):
    hosc_train("fit", audio_path, "--out=run", "--model.width=64", "--trainer.max_steps=300")
    original = soundfile.read(audio_path)[0]
    reconstruction = soundfile.read("run/reconstruction.wav")[0]
    info = soundfile.info("run/reconstruction.wav")
    assert (info.samplerate, info.channels, info.frames, info.subtype) == (8000, 2, 2000, "PCM_16")
    mse = np.square((reconstruction - original) / np.abs(original).max()).mean()
    assert Run(Path("run")).metrics["mse"] == pytest.approx(mse, rel=0.02, abs=1e-8)
    assert mse < 1e-3
    values = load("run")(torch.linspace(-1, 1, 2000)[:, None]).detach()
    np.testing.assert_allclose(values, reconstruction, atol=1e-4)


@pytest.mark.parametrize(
    "config",
    [
        f"{prefix}{name}"
        for prefix in ("", "paper/")
        for name in ("image", "audio", "video", "gigapixel")
    ],
)
def test_grid_config_runs_on_default_dataset(hosc_train, config):
    hosc_train("fit", "--config", config, "--out=run", "--model.width=8", "--trainer.max_steps=2")
    assert Run(Path("run")).metrics["steps"] == 2


def test_stored_config_reproduces_run_and_seed_changes_weights(hosc_train, image_path):
    special_character_path = image_path.rename("${née} 1e3.PNG")
    flags = ["--data.batch_size=200", "--model.activation=gauss", "--model.optimizer.lr=0.002"]
    hosc_train("fit", special_character_path, *SMALL_FLAGS, *flags, "--out=a")
    config = yaml.safe_load(Path("a/config.yaml").read_text())
    assert config["model"]["activation"]["class_path"] == "gauss"
    hosc_train("fit", "--config=a/config.yaml", "--out=b")
    hosc_train("fit", "--config=a/config.yaml", "--out=c", "--seed_everything=1")
    assert Path("a/field.safetensors").read_bytes() == Path("b/field.safetensors").read_bytes()
    assert not torch.equal(load_parameter_vector("a"), load_parameter_vector("c"))


def test_step_budget_follows_epochs_and_min_steps(hosc_train, image_path):
    budget_flags = ["--budget.epochs=3", "--budget.min_steps=5", "--model.width=8"]
    for name, batch_size, expected_steps in [("a", 768, 5), ("b", 128, 18)]:
        hosc_train(
            "fit", image_path, *budget_flags, f"--data.batch_size={batch_size}", f"--out={name}"
        )
        assert Run(Path(name)).metrics["steps"] == expected_steps


def test_gradient_clipping_bounds_update_norm(hosc_train, image_path):
    sgd_flags = ["--config=paper/image.yaml", "--model.optimizer=sgd", "--trainer.max_steps=1"]
    for name, lr in [("a", 0), ("b", 1)]:
        clipping_flags = [f"--model.optimizer.lr={lr}", "--trainer.gradient_clip_val=0.01"]
        hosc_train(
            "fit", image_path, "--model.width=16", *sgd_flags, *clipping_flags, f"--out={name}"
        )
    assert (load_parameter_vector("a") - load_parameter_vector("b")).norm().item() == pytest.approx(
        0.01, rel=1e-3
    )


@pytest.mark.parametrize(
    "flag",
    [
        "--trainer.precision=32",
        "--trainer.precision=64",
        "--trainer.accumulate_grad_batches=2",
        "--model.encoding=fourier",
        "--model.encoding=positional",
        "--model.optimizer=adam",
    ],
)
def test_fit_converges_with_non_default_flag(hosc_train, image_path, flag):
    hosc_train("fit", image_path, "--model.width=64", "--trainer.max_steps=100", flag, "--out=run")
    metrics = Run(Path("run")).metrics
    assert metrics["steps"] == 100
    assert metrics["psnr"] > 21  # Predicting the mean colour scores 19 dB.


def test_logger_and_callback_flags_take_effect(hosc_train, image_path):
    logger_flags = ["--trainer.logger=CSVLogger", "--trainer.logger.save_dir=logs"]
    early_stopping_flags = [
        "--trainer.callbacks+=EarlyStopping",
        "--trainer.callbacks.monitor=loss",
    ]
    hosc_train(
        "fit",
        image_path,
        *SMALL_FLAGS,
        *logger_flags,
        *early_stopping_flags,
        "--trainer.callbacks.min_delta=9",
        "--data.batch_size=768",
        "--out=run",
    )
    assert "psnr" in next(Path("logs").rglob("metrics.csv")).read_text()
    assert Run(Path("run")).metrics["steps"] == 4


def test_missing_compiler_falls_back_to_eager(image_path, tmp_path):
    environment = os.environ | {
        "CXX": "no-such-compiler",
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache"),
    }
    command = ["fit", image_path, *SMALL_FLAGS, "--model.step.compile=true", "--out=run"]
    result = subprocess.run(
        [sys.executable, "-m", "hosc_lightning", *command],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert "without torch.compile" in result.stderr
    assert Run(Path("run")).metrics["steps"] == 40


def test_help_and_plugins_commands_do_not_import_torch():
    code = (
        "import sys; from hosc_lightning.cli.main import main;"
        "main(['--help']); main(['plugins']); sys.exit('torch' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"fit", "hosc_finer", "fourier", "div2k", "mse"} <= set(result.stdout.split())
