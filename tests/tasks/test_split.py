from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from hosc_lightning import UserError, fit, render
from hosc_lightning.data.split import SampleSplit
from hosc_plugins.datasets.image import read_image

SMALL_SETTINGS = {"width": 32, "depth": 1, "max_steps": 20}
MASK = np.zeros((24, 32), bool)
MASK[5:11, 8:20] = True
RAMP = np.add.outer(np.linspace(0, 0.4, 24), np.linspace(0.1, 0.6, 32))


def have_equal_weights(*runs):
    first, second = (run.field.state_dict() for run in runs)
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("config", ["image.yaml", "paper/image.yaml"])
def test_masked_and_holdout_pixels_do_not_affect_weights(image_path, config):
    clean = np.array(Image.open(image_path))
    corrupted = clean.copy()
    split = SampleSplit.from_mask_and_holdout(read_image(image_path), MASK, 0.1)
    corrupted[~split.train_mask.reshape(24, 32)] = [255, 0, 255]
    settings = {"config": config, "mask": MASK, "holdout": 0.1, **SMALL_SETTINGS}
    assert have_equal_weights(fit(clean, **settings), fit(corrupted, **settings))


def test_masked_audio_samples_do_not_affect_weights(audio_path):
    clean = soundfile.read(audio_path)[0]
    corrupted, mask = clean.copy(), np.arange(len(clean)) // 20 == 30
    corrupted[mask] = 0.9
    settings = {"sample_rate": 8000, "mask": mask, **SMALL_SETTINGS}
    assert have_equal_weights(fit(clean, **settings), fit(corrupted, **settings))


def test_group_psnr_covers_only_pixels_of_group(image_path):
    run = fit(image_path, mask=MASK, holdout=0.25, **SMALL_SETTINGS)
    prediction = np.load(render(run, "values.npy")).reshape(-1, 3)
    target = np.array(Image.open(image_path)).reshape(-1, 3) / 255
    groups = SampleSplit.from_mask_and_holdout(read_image(image_path), MASK, 0.25).groups
    assert groups["holdout"].sum() / (~MASK).sum() == pytest.approx(0.25, abs=0.02)
    for name in ("train", "holdout", "masked"):
        expected = peak_signal_noise_ratio(
            target[groups[name]], prediction[groups[name]], data_range=1
        )
        assert run.metrics[f"{name}_psnr"] == pytest.approx(expected, abs=1e-3)


def test_image_inpainting_recovers_linear_ramp():
    assert fit(RAMP, mask=MASK, width=64, max_steps=150).metrics["masked_psnr"] > 40


def test_video_inpainting_improves_on_unguided_network():
    ramp = np.multiply.outer([0.8, 0.9, 1], RAMP)[..., None].repeat(3, 3)
    guided_psnr, unguided_psnr = (
        fit(ramp, mask=MASK, batch_size=1024, max_steps=100, model=model).metrics["masked_psnr"]
        for model in ({}, {"in_holes": 0})
    )
    assert guided_psnr > unguided_psnr + 5


def test_mask_file_formats_give_identical_weights(image_path, hosc_train):
    Image.fromarray(MASK).save("one-bit.png")
    Image.fromarray(MASK.astype(np.uint8)).save("zero-and-one.png")
    Image.fromarray(MASK).convert("RGB").save("lossy.jpg")
    Image.fromarray(np.dstack([np.ones_like(MASK)] * 3 + [MASK]) * np.uint8(255)).save("alpha.png")
    expected = fit(image_path, mask=MASK, **SMALL_SETTINGS)
    for name in ("one-bit.png", "zero-and-one.png", "lossy.jpg", "alpha.png"):
        assert have_equal_weights(fit(image_path, mask=name, **SMALL_SETTINGS), expected), name
    assert "masked_psnr" in hosc_train("test", expected.path).out


def test_image_mask_applies_to_every_video_frame():
    frames = np.random.default_rng(0).integers(256, size=(3, 24, 32, 3), dtype=np.uint8)
    corrupted = np.where(MASK[..., None], np.uint8(255), frames)
    assert have_equal_weights(
        fit(frames, mask=MASK, **SMALL_SETTINGS), fit(corrupted, mask=MASK, **SMALL_SETTINGS)
    )


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"mask": MASK.T}, "shape"),
        ({"mask": np.ones_like(MASK)}, "no sample is left"),
        ({"mask": "cat.png"}, "not black and white"),
        ({"mask": "missing.png"}, "does not exist"),
        ({"holdout": 1.0}, "below 1"),
    ],
)
def test_invalid_split_is_rejected_without_creating_directory(
    image_path, settings, expected_message
):
    with pytest.raises(UserError, match=expected_message):
        fit(np.array(Image.open(image_path)), out="run", **settings)
    assert not Path("run").exists()
