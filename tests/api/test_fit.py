from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from hosc_lightning import UserError, fit, load
from hosc_plugins.activations.hosc import Hosc

SMALL_SETTINGS = {"width": 16, "depth": 1, "max_steps": 5}


def test_fit_gives_same_psnr_for_file_array_and_tensor(image_path):
    pixels = np.array(Image.open(image_path))
    signals = [image_path, pixels, torch.tensor(pixels) / 255]
    file_psnr, *array_psnrs = (fit(signal, **SMALL_SETTINGS).metrics["psnr"] for signal in signals)
    assert array_psnrs == pytest.approx([file_psnr, file_psnr], abs=1e-3)


def test_fit_saves_input_array_for_test_command(hosc_train):
    run = fit(np.sin(np.arange(500) / 9), sample_rate=8000, **SMALL_SETTINGS)
    assert soundfile.info(run.path / "reconstruction.wav").samplerate == 8000
    assert str(run.metrics["mse"]) in hosc_train("test", run.path).out


@pytest.mark.parametrize(
    "array", [np.zeros((3, 8, 8)), np.full((8, 8), 255.0), np.zeros((8, 8), int), np.zeros(0)]
)
def test_fit_rejects_ambiguous_array_without_creating_directory(array):
    with pytest.raises(UserError):
        fit(array, out="run")
    assert not Path("run").exists()


def test_fit_accepts_plugin_instance_and_dotted_keys(image_path):
    dotted_settings = {"model.activation.beta": 3, "activation": "scaled_sine"}
    for settings in [{"activation": Hosc(beta=3)}, dotted_settings]:
        assert (
            load(fit(image_path, **settings, **SMALL_SETTINGS)).network.mlp.activations[1].beta == 3
        )


def test_fit_rejects_unregistered_activation(image_path):
    class UnregisteredHosc(Hosc): ...

    with pytest.raises(UserError, match="entry-point group"):
        fit(image_path, activation=UnregisteredHosc())


def test_fit_does_not_overwrite_existing_file_with_input_array():
    Path("input.wav").write_text("user data")
    with pytest.raises(UserError, match=r"already holds input\.wav"):
        fit(np.zeros(100), out=".")
    assert Path("input.wav").read_text() == "user data"
