"""Rendering a fitted field."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import hosc_lightning
from benchmarks.grids import write_astronaut_image
from benchmarks.processes import (
    HOSC_TRAIN,
    get_data_path,
    measure_baseline,
    measure_command,
    measure_fit,
)


def benchmark_render(temp_directory: Path, args: argparse.Namespace) -> None:
    image_path = write_astronaut_image(temp_directory, 512)
    _, run = measure_fit(temp_directory, image_path, "--trainer.max_steps=20")
    command, out_flag = [*HOSC_TRAIN, "render", run], f"--out={temp_directory / 'out.png'}"
    import_seconds = min(
        measure_command([sys.executable, "-c", "import torch"]).seconds for _ in range(3)
    )
    render_seconds = min(measure_command([*command, out_flag]).seconds for _ in range(3))
    ratio = render_seconds / import_seconds
    print(f"512: {render_seconds:.2f} s, {ratio:.2f} times import torch's {import_seconds:.2f} s")
    large_image_path = write_astronaut_image(temp_directory, 2048)
    baseline, gigabytes = measure_baseline(large_image_path, "--infer", "--steps=1")
    print(f"2048, plain PyTorch: {baseline:.1f} s, {gigabytes:.2f} GB", flush=True)
    for cache in ("empty", "warm"):
        process = measure_command(
            [*command, out_flag, "--scale=4"], TORCHINDUCTOR_CACHE_DIR=str(temp_directory / "cache")
        )
        print(f"2048, {cache} cache: {process.seconds:.1f} s, {process.gigabytes:.2f} GB")
    for _ in range(2):
        start = time.perf_counter()
        hosc_lightning.render(run, temp_directory / "out.npy", scale=4)
    seconds = time.perf_counter() - start
    print(f"2048, from Python again: {seconds:.1f} s, {baseline / seconds:.1f} times as fast")


def benchmark_interpolation(temp_directory: Path, args: argparse.Namespace) -> None:
    """Fit every second pixel with the defaults, and render the full resolution."""
    for crop in args.crops:
        target = np.array(Image.open(get_data_path(f"div2k/{crop:02}.png")))[:511, :511]
        Image.fromarray(target[::2, ::2]).save(half_path := temp_directory / "half.png")
        run = hosc_lightning.Run(measure_fit(temp_directory, half_path)[1])
        prediction = np.load(hosc_lightning.render(run, temp_directory / "full.npy", size=511))
        box = (0.25, 0.25, 255.75, 255.75)  # Aligns the centres of the corner pixels.
        pillow_bicubic = Image.open(half_path).resize((511, 511), Image.BICUBIC, box)
        channels_first = torch.tensor(target[::2, ::2] / 255).permute(2, 0, 1)[None]
        torch_bicubic = torch.nn.functional.interpolate(
            channels_first, 511, mode="bicubic", align_corners=True
        )
        images = {
            "field": prediction,
            "Pillow's bicubic": np.array(pillow_bicubic) / 255,
            "PyTorch's bicubic": torch_bicubic[0].permute(1, 2, 0).clamp(0, 1).numpy(),
        }
        psnr_texts = (
            f"{name} {-10 * np.log10(np.square(image - target / 255).mean()):.2f}"
            for name, image in images.items()
        )
        train_psnr = run.metrics["psnr"]
        print(f"crop {crop}: training samples {train_psnr:.2f}", *psnr_texts, sep=", ", flush=True)
