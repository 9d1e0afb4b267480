import csv
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from hosc_lightning import Run, fit, load
from hosc_lightning.config.formats import infer_config_name
from hosc_lightning.contracts import spool
from hosc_lightning.evaluation import grid
from hosc_plugins.datasets.video import VideoFile


def test_video_fit_writes_frame_metrics_and_reconstruction(hosc_train, video_path):
    output = hosc_train("fit", video_path, "--out=run", "--trainer.max_steps=100")
    assert "Raw signal: 0.03 MB" in output.out
    target = VideoFile().load(video_path).values / 255
    axes = (torch.linspace(-1, 1, length) for length in target.shape[:3])
    prediction = load("run")(torch.cartesian_prod(*axes)).detach().reshape(target.shape).numpy()
    expected = [
        peak_signal_noise_ratio(*pair, data_range=1)
        for pair in zip(target, prediction, strict=True)
    ]
    with Path("run/frames.csv").open() as file:
        actual = [float(row["psnr"]) for row in csv.DictReader(file)]
    assert actual == pytest.approx(expected, abs=0.01)
    assert Run(Path("run")).metrics["psnr"] == pytest.approx(np.mean(expected), abs=0.01)
    assert np.mean(expected) > 23
    with av.open("run/reconstruction.mp4") as container:
        assert container.streams.video[0].average_rate == Fraction(30000, 1001)
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert np.abs(frames - 255 * prediction).mean() < 4


@pytest.mark.parametrize("activation", ["siren", "finer", "gauss", "wire", "relu"])
def test_baseline_activation_converges_with_hash_grid(video_path, activation):
    variance = (VideoFile().load(video_path).values / 127.5).var((0, 1, 2)).mean()
    assert fit(video_path, activation=activation, max_steps=40).metrics["mse"] < variance / 2


def test_hash_grid_converges_on_image_and_audio(image_path, audio_path):
    # ``baseline_psnr`` is the score of predicting the signal's mean.
    for path, baseline_psnr in [(image_path, 18.4), (audio_path, 11.5)]:
        run = fit(path, encoding="hashgrid", width=32, max_steps=200)
        assert run.metrics["psnr"] > baseline_psnr + 6


def test_paper_config_batch_is_fraction_of_voxels(video_path):
    run = fit(video_path, config="paper/video.yaml", width=8, max_epochs=1)
    assert run.metrics["steps"] == pytest.approx(1 / 0.0038, rel=0.03)


def test_memory_mapping_and_tiled_evaluation_preserve_results(image_path, monkeypatch):
    untiled = fit(image_path, config="gigapixel.yaml", max_steps=20)
    monkeypatch.setattr(spool, "_MAX_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(grid, "_CPU_TILE_SIZE", 100)
    assert isinstance(spool.spool([np.zeros(200, np.uint8)]), np.memmap)
    tiled = fit(image_path, config="gigapixel.yaml", max_steps=20)
    assert tiled.field_path.read_bytes() == untiled.field_path.read_bytes()
    assert tiled.metrics["psnr"] == pytest.approx(untiled.metrics["psnr"], abs=1e-3)
    images = (
        np.array(Image.open(run.path / "reconstruction.png"), int) for run in (tiled, untiled)
    )
    np.testing.assert_allclose(*images, atol=1)


def test_infer_config_name_selects_by_file_type_and_size(image_path, video_path):
    Image.new("1", (3000, 2000)).save("large.png")
    frames = [Image.new("RGB", (4, 4), colour) for colour in ("red", "blue")]
    frames[0].save("still.gif")
    frames[0].save("animated.gif", save_all=True, append_images=frames[1:])
    paths = [image_path, "large.png", "still.gif", "animated.gif", video_path, image_path.parent]
    expected = ["image", "gigapixel", "image", "video", "video", "video"]
    assert [infer_config_name(Path(path)) for path in paths] == expected
