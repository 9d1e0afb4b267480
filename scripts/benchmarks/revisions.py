"""The working tree against another git revision, on the same signals, seeds and steps."""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

from benchmarks.processes import get_data_path, measure_fit, read_step_seconds

_ROOT = Path(__file__).parents[2]
# The signal, the step count, the metric, and other flags.
_JOBS = {
    "image": ("div2k/07.png", 300, "psnr", []),
    "audio": ("audio/counting.wav", 300, "psnr", []),
    "video": ("video/bikes.mp4", 300, "psnr", ["--data.dataset.stop=100"]),
    "scene": ("blender/lego", 400, "psnr", ["--data.dataset.test_every=5"]),
    "shape": ("stanford/lucy.ply", 1500, "iou", ["--model.resolution=256"]),
    "small": ("formats/image/hopper.webp", 300, "psnr", ["--model.width=64"]),
    "paper": ("div2k/07.png", 12, "psnr", ["--config=paper/image.yaml"]),
}


def compare_revision(temp_directory: Path, args: argparse.Namespace) -> None:
    """Alternate between the revisions, so that a drift in the machine's speed affects both."""
    (baseline := temp_directory / "baseline").mkdir()
    archive = subprocess.check_output(["git", "-C", _ROOT, "archive", args.revision])
    subprocess.run(["tar", "-x", "-C", baseline], input=archive, check=True)
    trees = {args.revision: baseline, "working tree": _ROOT}
    for name in args.only or _JOBS:
        path, step_count, metric, flags = _JOBS[name]
        flags = [*flags, f"--trainer.max_steps={step_count}", "--trainer.accelerator=cpu"]
        results: dict[str, list[tuple[float, float, float]]] = {label: [] for label in trees}
        for seed in range(args.seeds):
            for label, tree in trees.items():
                process, run = measure_fit(
                    temp_directory,
                    get_data_path(path),
                    *flags,
                    f"--seed_everything={seed}",
                    PYTHONPATH=os.pathsep.join(map(str, [tree, tree / "plugins"])),
                    PYTHONSAFEPATH="1",
                )
                score = json.loads((run / "metrics.json").read_text())[metric]
                results[label].append((1000 * read_step_seconds(run), process.seconds, score))
        for label, rows in results.items():
            milliseconds, seconds, scores = zip(*rows, strict=True)
            print(
                f"{name:<7}{label:<14}{statistics.median(milliseconds):8.1f} ms/step"
                f"{statistics.median(seconds):7.1f} s total  {metric}",
                *(f"{score:.4g}" for score in scores),
                flush=True,
            )
