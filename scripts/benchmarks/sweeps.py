"""A sweep against the fit commands that it replaces."""

import argparse
import itertools
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.grids import write_astronaut_image
from benchmarks.processes import HOSC_TRAIN, measure_command, measure_fit

METHODS, SEEDS = ["hosc", "siren", "finer", "gauss"], [0, 1, 2]
RUN_COUNT = len(METHODS) * len(SEEDS)


def benchmark_sweep(temp_directory: Path, args: argparse.Namespace) -> None:
    image_path = write_astronaut_image(temp_directory, 64)
    flags = [image_path, "--model.width=64", f"--trainer.max_steps={args.steps}"]
    grid = {"config": "paper/image.yaml", "methods": {"model.activation": METHODS}, "seeds": SEEDS}
    (sweep_path := temp_directory / "grid.yaml").write_text(json.dumps(grid))
    command = [*HOSC_TRAIN, "sweep", f"--config={sweep_path}", *flags]
    cases = args.only or ["speed", "kill"]
    sweep_seconds = measure_command([*command, f"--out={temp_directory / 'reference'}"]).seconds
    print(f"{'the sweep':<28}{sweep_seconds:7.1f} s", flush=True)
    if "speed" in cases:
        serial_command = [*command, f"--out={temp_directory / 'serial'}", "--jobs=1"]
        serial_seconds = measure_command(serial_command).seconds
        print(f"{'the sweep, one worker':<28}{serial_seconds:7.1f} s", flush=True)
        fit_seconds = 0.0
        for name, seed in itertools.product(METHODS, SEEDS):
            trial_flags = [f"--model.activation={name}", f"--seed_everything={seed}"]
            process, _ = measure_fit(
                temp_directory, *flags, "--config=paper/image.yaml", *trial_flags
            )
            fit_seconds += process.seconds
        ratio, serial_ratio = sweep_seconds / fit_seconds, serial_seconds / fit_seconds
        summary = f"the sweep takes {ratio:.0%}, or {serial_ratio:.0%} on one worker"
        label = f"{RUN_COUNT} fit commands"
        print(f"{label:<28}{fit_seconds:7.1f} s: {summary}", flush=True)
    if "kill" in cases:
        _kill_and_resume_sweep([*command, f"--out={temp_directory / 'killed'}"])
        for name in ("results.md", "results.tex"):
            expected, actual = (
                (temp_directory / sweep / name).read_bytes() for sweep in ("reference", "killed")
            )
            if actual != expected:
                sys.exit(f"{name} differs after resuming")
        print("results.md and results.tex match those of the uninterrupted sweep")


def _kill_and_resume_sweep(command: list[str | Path]) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        next(line for line in process.stdout if line.startswith(f"[{RUN_COUNT // 2}/"))
        process.kill()
        process.communicate()
    first_line = measure_command(command).output.splitlines()[0]
    print(f"killed after {RUN_COUNT // 2} runs, and resumed: {first_line}")
