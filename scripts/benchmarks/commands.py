"""The wall time of every command, on a small image and a large one."""

import argparse
import sys
from pathlib import Path

import skimage.data
from PIL import Image

from benchmarks.processes import (
    HOSC_TRAIN,
    measure_command,
    measure_fit,
    print_fit_result,
    read_log_column,
)


def benchmark_commands(temp_directory: Path, args: argparse.Namespace) -> None:
    python = [sys.executable, "-c"]
    for name, command in {
        "--help": [*HOSC_TRAIN, "--help"],
        "plugins": [*HOSC_TRAIN, "plugins"],
        "import torch": [*python, "import torch"],
    }.items():
        print(f"{name:<28}{measure_command(command).seconds:7.2f} s", flush=True)
    for size, step_count in {64: None, 1024: args.steps}.items():
        image_path = temp_directory / f"coffee-{size}.png"
        Image.fromarray(skimage.data.coffee()).resize((size, size), Image.LANCZOS).save(image_path)
        flags = [f"--trainer.max_steps={step_count}"] * bool(step_count)
        process, run = measure_fit(temp_directory, image_path, *flags)
        print_fit_result(f"fit, {size} x {size}", process, run)
        first, *_, last = read_log_column(run, "seconds")
        print(f"  first step {first:.1f} s, remaining steps {last - first:.1f} s")
        arguments = f"config={str(run / 'config.yaml')!r}, out={str(run / 'repeat')!r}"
        for name, command in {
            "fit from Python": [*python, f"import hosc_lightning as h; h.fit({arguments})"],
            "load": [*python, f"import hosc_lightning as h; h.load({str(run)!r})"],
            "test": [*HOSC_TRAIN, "test", run],
            "render": [*HOSC_TRAIN, "render", run],
            "render --map gradient": [*HOSC_TRAIN, "render", run, "--map=gradient"],
            "export as ONNX": [*HOSC_TRAIN, "export", run, "--out", run / "f.onnx"],
            "export --bits 8": [*HOSC_TRAIN, "export", run, "--bits=8", "--out", run / "8"],
            "analyze": [*HOSC_TRAIN, "analyze", run],
            "report": [*HOSC_TRAIN, "report", run, "--out", temp_directory / f"report-{size}"],
        }.items():
            print(f"  {name:<26}{measure_command(command).seconds:7.2f} s", flush=True)
