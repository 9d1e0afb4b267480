"""The paper's step and the paper's quality, against plain PyTorch."""

import argparse
import json
import statistics
import timeit
from pathlib import Path

import torch

from benchmarks.grids import write_astronaut_image
from benchmarks.processes import (
    get_data_path,
    measure_baseline,
    measure_fit,
    print_fit_result,
    read_log_column,
    read_step_seconds,
)
from hosc_lightning import registry
from hosc_lightning.backends.cpu.matmul import CpuMatmul, has_bfloat16

_PAPER_FLAGS = [
    "--config=paper/image.yaml",
    "--trainer.log_every_n_steps=1",
    "--model.step.compile=yes",
]
_FLOPS_PER_STEP = 6 * 512**2 * 3 * 256**2
# The paper's step count, metric and published value.
_TARGETS = {
    "div2k": (5000, "psnr", 40.22),
    "bach": (5000, "mse", 1.3e-6),
    "counting": (5000, "mse", 3.6e-5),
    "armadillo": (200_000, "iou", 0.982),
}


def measure_matmul_throughput(device: str) -> float:
    """Return the peak float32 FLOP/s of a hidden layer's three matrix multiplications."""
    throughputs = []
    for row_count in (2**10, 2**11, 2**12, 2**13) if device == "cpu" else (2**18,):
        x, weight = (
            torch.randn(n, 256, device=device, requires_grad=True) for n in (row_count, 256)
        )

        def run_matmuls(x: torch.Tensor = x, weight: torch.Tensor = weight) -> None:
            y = CpuMatmul.apply(x, weight, torch.float32, torch.float32)
            torch.autograd.grad(y, (x, weight), x)[1][0, 0].item()

        seconds = min(timeit.repeat(run_matmuls, number=20, repeat=8))
        throughputs.append(6 * row_count * 256**2 * 20 / seconds)
    return max(throughputs)


def benchmark_step(temp_directory: Path, args: argparse.Namespace) -> None:
    image_path = write_astronaut_image(temp_directory, 512)
    step_count = 10 if args.device == "cpu" else 200
    baseline, gigabytes = measure_baseline(
        image_path, f"--device={args.device}", f"--steps={step_count // 3 + 1}"
    )
    min_seconds = _FLOPS_PER_STEP / (throughput := measure_matmul_throughput(args.device))
    print(f"float32 matmuls alone: {throughput / 1e9:,.0f} GFLOP/s, {min_seconds:.4g} s/step")
    print(f"{'':<28}{'s/step':>8}{'ratio':>7}{'peak':>7}{'first step':>12}{'GB':>6}")
    columns = f"{baseline:8.4g}{1:7.1f}{min_seconds / baseline:7.0%}{'':12}{gigabytes:6.2f}"
    print(f"{'plain PyTorch':<28}{columns}", flush=True)
    variants = {
        "float32, empty cache": [],
        "float32, not compiled": [
            "--model.step.compile=no",
            f"--trainer.max_steps={step_count // 2}",
        ],
    }
    if args.device == "cuda" or has_bfloat16():
        variants["bf16-mixed, empty cache"] = ["--trainer.precision=bf16-mixed"]
    base_flags = [
        *_PAPER_FLAGS,
        f"--trainer.max_steps={step_count}",
        f"--trainer.accelerator={args.device}",
    ]
    for name, flags in variants.items():
        cache_directory = str(temp_directory / f"cache-{name.partition(',')[0]}")
        process, run_directory = measure_fit(
            temp_directory, image_path, *base_flags, *flags, TORCHINDUCTOR_CACHE_DIR=cache_directory
        )
        step_seconds = read_step_seconds(run_directory)
        first_seconds = read_log_column(run_directory, "seconds")[0]
        speedup, utilisation = baseline / step_seconds, min_seconds / step_seconds
        columns = f"{step_seconds:8.4g}{speedup:7.1f}{utilisation:7.0%}{first_seconds:12.1f}"
        print(f"{name:<28}{columns}{process.gigabytes:6.2f}", flush=True)


def benchmark_activations(temp_directory: Path, args: argparse.Namespace) -> None:
    image_path, seconds = write_astronaut_image(temp_directory, 256), {}
    names = args.only or [entry.name for entry in registry.list_entry_points("activation")]
    for name in dict.fromkeys(["hosc", *names]):
        flags = [f"--model.activation={name}", "--trainer.max_steps=8"]
        seconds[name] = read_step_seconds(
            measure_fit(temp_directory, image_path, *_PAPER_FLAGS, *flags)[1]
        )
        # WIRE's 181 complex neurons are 362 real ones.
        ratio = seconds[name] / seconds["hosc"] / ((362 / 256) ** 2 if name == "wire" else 1)
        print(f"{name:<14}{seconds[name]:8.3f} s/step{ratio:6.2f} of HOSC's", flush=True)


def benchmark_time_to_quality(temp_directory: Path, args: argparse.Namespace) -> None:
    """Give every fit ``1 / factor`` of the time that plain PyTorch needs for the paper's steps."""
    paths = {
        "div2k": [get_data_path(f"div2k/{crop:02}.png") for crop in args.crops],
        "bach": [get_data_path("audio/bach.wav")],
        "counting": [get_data_path("audio/counting.wav")],
        "armadillo": [get_data_path("stanford/armadillo.obj")],
    }
    for name in args.only or _TARGETS:
        (step_count, metric, target), scores = _TARGETS[name], []
        signal = "shape" if name == "armadillo" else paths[name][0]
        step_seconds, _ = measure_baseline(signal, f"--device={args.device}", "--steps=3")
        max_seconds = step_seconds * step_count / args.factor
        print(f"{name}: plain PyTorch takes {step_seconds:.3g} s/step; budget {max_seconds:.0f} s")
        budget_flag = f"--trainer.max_time={{milliseconds: {round(1000 * max_seconds)}}}"
        for path in paths[name]:
            process, run_directory = measure_fit(
                temp_directory, path, budget_flag, f"--trainer.accelerator={args.device}"
            )
            print_fit_result(path.name, process, run_directory)
            scores.append(json.loads((run_directory / "metrics.json").read_text())[metric])
        mean_score = statistics.fmean(scores)
        print(f"{name}: {metric} {mean_score:.4g}; the paper has {target}", flush=True)
