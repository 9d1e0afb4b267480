import importlib.util

import lightning
import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import hosc_lightning
from hosc_lightning import AudioTask, ImageTask, fit
from hosc_plugins.activations.hosc import Hosc
from hosc_plugins.datasets.image import read_image
from hosc_plugins.encodings.identity import Identity
from hosc_plugins.losses.mse import Mse

BASELINE_ACTIVATIONS = ["siren", "finer", "gauss", "wire", "relu", "scaled_sine", "hosc_finer"]


@pytest.mark.parametrize("activation", BASELINE_ACTIVATIONS)
def test_baseline_activation_halves_mse_of_mean(image_path, audio_path, activation):
    pixels, waveform = np.array(Image.open(image_path)) / 127.5, soundfile.read(audio_path)[0]
    variances = {
        image_path: pixels.var((0, 1)).mean(),
        audio_path: (waveform / np.abs(waveform).max()).var(),
    }
    for path, variance in variances.items():
        run = fit(path, activation=activation, width=64, max_steps=80)
        assert run.metrics["mse"] < variance / 2


@pytest.mark.parametrize(
    "signal", [np.full((9, 7, 3), 77, np.uint8), np.full((1, 1), 0.3), np.zeros(300), np.ones(1)]
)
def test_constant_signal_is_fitted_exactly(signal):
    assert fit(signal, width=8, max_steps=12).metrics["mse"] == 0


def test_single_row_image_converges():
    assert fit(np.linspace(0, 1, 50)[None], width=64, max_steps=100).metrics["psnr"] > 30


def test_learnable_beta_and_omega_train_per_layer(image_path):
    hosc = Hosc(learn_beta=True, learn_omega=True)
    run = fit(image_path, activation=hosc, width=16, depth=1, max_steps=50)
    assert run.metrics["parameters"] == 3 * 16 + 17 * 16 + 17 * 3 + 4
    first_activation, hidden_activation = run.field.network.mlp.activations
    assert len({first_activation.beta.item(), hidden_activation.beta.item(), 1.0}) == 3
    assert abs(hidden_activation.omega.item() - 30) > 0.05


def test_max_gain_stabilises_fit_at_excessive_lr(image_path):
    limited, unlimited = (
        fit(
            image_path, width=64, lr=0.005, max_steps=100, **{"model.activation.max_gain": max_gain}
        )
        for max_gain in (2, None)
    )
    assert limited.metrics["psnr"] > unlimited.metrics["psnr"] + 5


def test_paper_config_matches_plain_pytorch_loop(image_path, project_root):
    spec = importlib.util.spec_from_file_location(
        "plain_pytorch", project_root / "scripts/plain_pytorch.py"
    )
    spec.loader.exec_module(plain_pytorch := importlib.util.module_from_spec(spec))
    settings = {"config": "paper/image.yaml", "width": 16, "precision": 64}
    mlp = fit(image_path, lr=0, max_steps=1, **settings).field.network.mlp
    network = plain_pytorch.HoscNetwork(width=16).double()
    vector_to_parameters(parameters_to_vector(mlp.parameters()).clone(), network.parameters())
    coords = torch.cartesian_prod(
        *(torch.linspace(-1, 1, length, dtype=torch.float64) for length in (24, 32))
    )
    values = torch.tensor(np.array(Image.open(image_path))).reshape(-1, 3) / 127.5 - 1
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(3):
        optimizer.param_groups[0]["lr"] = 5e-4 * 0.1 ** (step / 3)
        optimizer.zero_grad()
        (network(coords) - values).square().mean().backward()
        optimizer.step()
    actual = parameters_to_vector(fit(image_path, max_steps=3, **settings).field.parameters())
    torch.testing.assert_close(
        actual, parameters_to_vector(network.parameters()), atol=2e-6, rtol=0
    )


def test_image_task_trains_under_user_trainer(image_path):
    task = ImageTask(read_image(image_path), Hosc(), Identity(), width=64, loss=Mse())
    trainer = lightning.Trainer(max_steps=100, logger=False, accelerator="cpu")
    trainer.fit(task)
    assert trainer.test(task)[0]["psnr"] > 24


def test_metrics_ignore_trainer_precision(image_path):
    task = ImageTask(read_image(image_path), Hosc(), Identity(), width=64, loss=Mse())
    trainer = lightning.Trainer(logger=False, accelerator="cpu", precision="bf16-mixed")
    assert trainer.test(task)[0] == pytest.approx(task.evaluate().metrics, rel=1e-5)


def test_long_audio_field_resolves_coords_below_float32_spacing():
    sample_count = 2**25
    audio = hosc_lightning.Audio(np.zeros((sample_count, 1), np.float32))
    field = AudioTask(audio, Hosc(first_omega=1e7), Identity(), width=8, loss=Mse()).field
    coords = 1 - torch.arange(100, dtype=torch.float64)[:, None] / sample_count / 4
    assert len(coords.float().unique()) < 20
    assert len(field(coords).unique()) == 100


@pytest.mark.parametrize(("dataset", "min_psnr"), [("div2k", 19), ("bach", 30)])
def test_short_fit_of_real_dataset_reaches_min_psnr(data_directory, dataset, min_psnr):
    assert fit(dataset=dataset, batch_size=2048, max_steps=120).metrics["psnr"] > min_psnr


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["32-true", "16-mixed", "bf16-mixed"])
def test_fit_on_cuda_is_compiled_and_captured(image_path, caplog, precision):
    settings = {"precision": precision, "model": {"step": {"compile": True}}}
    run = fit(image_path, accelerator="cuda", max_steps=200, **settings)
    assert "Running" not in caplog.text  # Every fallback warning starts with this word.
    assert run.metrics["psnr"] > 30
