"""Videos and very large images."""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.processes import (
    HOSC_TRAIN,
    get_data_path,
    make_time_flags,
    measure_fit,
    print_fit_result,
    read_log_column,
)

SIGNALS = {
    "carphone": ("video", "video/carphone_pristine.mp4"),
    "bikes": ("video", "video/bikes.mp4"),
    "photograph": ("gigapixel", "large/sunset_by_the_pier.jpg"),
}


def compare_paper_configs(temp_directory: Path, args: argparse.Namespace) -> None:
    """Run the tuned config and the paper's concurrently, on one core each."""
    budget_flags = make_time_flags(args.seconds)
    for name in args.only or SIGNALS:
        config, path = SIGNALS[name]
        with ThreadPoolExecutor() as pool:
            flags = [get_data_path(path), f"--config={config}", *budget_flags]
            tuned = pool.submit(measure_fit, temp_directory, *flags, OMP_NUM_THREADS="1")
            run_directory = fit_without_evaluation(
                temp_directory / name,
                get_data_path(path),
                f"--config=paper/{config}",
                *budget_flags,
            )
            print_fit_result(f"{name}, tuned", *tuned.result())
        step, seconds, psnr = (
            read_log_column(run_directory, column)[-1] for column in ("step", "seconds", "psnr")
        )
        print(f"{name}, paper: {psnr:.2f} dB on the batch of step {step:.0f}, at {seconds:.0f} s")


def fit_without_evaluation(run_directory: Path, *flags: str | Path) -> Path:
    """Fit, and exit before evaluation, which takes up to an hour for the paper's video network."""
    code = (
        "import torch, hosc_lightning.cli.main as m, hosc_lightning.tasks.results as r;"
        "torch.set_num_threads(1); r.ResultWriter.on_fit_end = lambda *_: exit(); m.main()"
    )
    output_flags = ["--out", run_directory, "--trainer.enable_progress_bar=false"]
    subprocess.run([HOSC_TRAIN[0], "-c", code, "fit", *flags, *output_flags], check=True)
    return run_directory


def benchmark_memory(temp_directory: Path, args: argparse.Namespace) -> None:
    """Measure complete fits at the paper's signal sizes, and at a tenth of them."""
    # max_share=1 gives the same table size for both signal sizes.
    flags = ["--model.encoding.max_share=1", f"--trainer.max_steps={args.steps}"]
    with Image.open(get_data_path(SIGNALS["photograph"][1])) as photograph:
        for size in [(2530, 2942), (8000, 9302)]:
            photograph.resize(size).save(path := temp_directory / f"{size[0]}x{size[1]}.jpg")
            print_fit_result(path.name, *measure_fit(temp_directory, path, *flags))
    for frame_count in (30, 300):
        path = write_panning_video(temp_directory / f"{frame_count}x512x512.mp4", frame_count)
        print_fit_result(path.name, *measure_fit(temp_directory, path, *flags))


def write_panning_video(path: Path, frame_count: int) -> Path:
    from hosc_lightning.io.video import open_video_writer

    photograph = np.asarray(Image.open(get_data_path(SIGNALS["photograph"][1])))
    with open_video_writer(path, (512, 512), 25) as write_frame:
        for index in range(frame_count):
            write_frame(photograph[2000:2512, 4 * index : 4 * index + 512].copy())
    return path


def compare_hashgrid_activations(temp_directory: Path, args: argparse.Namespace) -> None:
    """Run HOSC and ReLU concurrently with the same hash grid and steps, on one core each."""
    paths = [SIGNALS["carphone"][1], "div2k/01.png", "blender/lego", "stanford/armadillo.obj"]
    extra_flags_per_path = [
        [],
        ["--config=gigapixel"],
        ["--data.dataset.test_every=3"],
        ["--model.resolution=256"],
    ]
    for path, extra_flags in zip(paths, extra_flags_per_path, strict=True):
        flags = [get_data_path(path), *extra_flags, f"--trainer.max_steps={args.steps}"]
        with ThreadPoolExecutor() as pool:
            futures = {
                name: pool.submit(
                    measure_fit,
                    temp_directory,
                    *flags,
                    f"--model.activation={name}",
                    OMP_NUM_THREADS="1",
                )
                for name in ("hosc", "relu")
            }
        for name, future in futures.items():
            print_fit_result(f"{Path(path).stem}, {name}", *future.result())
