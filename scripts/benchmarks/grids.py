"""Images and audio."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import skimage.data
import soundfile
from PIL import Image

from benchmarks.processes import get_data_path, make_time_flags, measure_fit, print_fit_result


def write_astronaut_image(temp_directory: Path, size: int) -> Path:
    path = temp_directory / f"astronaut-{size}.png"
    Image.fromarray(skimage.data.astronaut()).resize((size, size), Image.LANCZOS).save(path)
    return path


def benchmark_quality(temp_directory: Path, args: argparse.Namespace) -> None:
    for dataset in args.only or ["div2k", "bach"]:
        flags = [f"--data.dataset={dataset}", *make_time_flags(args.seconds)]
        print_fit_result(dataset, *measure_fit(temp_directory, *flags))


def benchmark_collapse(temp_directory: Path, args: argparse.Namespace) -> None:
    import hosc_lightning
    from hosc_lightning import registry

    Image.new("RGB", (64, 48), (200, 30, 90)).save(constant_path := temp_directory / "flat.png")
    soundfile.write(silence_path := temp_directory / "silence.wav", np.zeros(44100), 44100)
    audio_paths = sorted(get_data_path("audio").glob("*.wav"))
    paths = [
        *sorted(get_data_path("div2k").glob("*.png")),
        *audio_paths,
        write_astronaut_image(temp_directory, 32),
        constant_path,
        silence_path,
    ]
    jobs = [("hosc", path) for path in [*paths, write_long_audio(temp_directory, audio_paths[0])]]
    other_activations = [
        entry.name for entry in registry.list_entry_points("activation") if entry.name != "hosc"
    ]
    jobs += itertools.product(other_activations, [paths[0], audio_paths[0]])
    print(f"{'':<34}{'dB':>7}{'mean':>7}")
    for activation, path in jobs:
        run_directory = tempfile.mkdtemp(dir=temp_directory)
        run = hosc_lightning.fit(
            path,
            activation=activation,
            max_steps=args.steps,
            out=run_directory,
            enable_progress_bar=False,
        )
        psnr, baseline_psnr = run.metrics["psnr"], compute_baseline_psnr(path)
        print(f"{activation:<13}{path.name:<21}{psnr:7.1f}{baseline_psnr:7.1f}", flush=True)


def write_long_audio(temp_directory: Path, source_path: Path) -> Path:
    """Write three minutes of stereo audio, made of ``source_path`` at many speeds."""
    waveform, sample_rate = soundfile.read(source_path)
    speeds = np.random.default_rng(0).uniform(0.7, 1.4, 40)
    positions = (np.arange(0, len(waveform), speed) for speed in speeds)
    left = np.concatenate([np.interp(x, np.arange(len(waveform)), waveform) for x in positions])
    left = 0.9 * left[: 180 * sample_rate]
    path = temp_directory / "song.wav"
    soundfile.write(path, np.stack([left, np.roll(left, 30)], 1), sample_rate)
    return path


def compute_baseline_psnr(path: Path) -> float:
    """Return the PSNR in dB of predicting each channel's mean."""
    if path.suffix == ".wav":
        waveform = soundfile.read(path, always_2d=True)[0]
        values = waveform / (2 * np.abs(waveform).max() or 1)
    else:
        values = np.asarray(Image.open(path)).reshape(-1, 3) / 255
    return -10 * np.log10(max(values.var(axis=0).mean(), 1e-20))
