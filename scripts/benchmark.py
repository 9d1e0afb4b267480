"""Times hosc-train from the command line. Use an idle machine. Most parts need HOSC_DATA_DIR.

step        the paper's image step, against plain PyTorch
activations the same step with each installed activation
sooner      the paper's quality, in a fraction of plain PyTorch's time
commands    the wall time of every command, on a small image and a large one
render      rendering, against plain PyTorch and against its import time
between     the quality between samples, against bicubic interpolation
quality     DIV2K crop 0 and Bach
collapse    short fits of many signals, each against the PSNR of its mean
scenes      Lego, the fox and the generated scene
seeds       short fits of Lego and of thin wires on five seeds, against an empty white scene
shapes      every available Stanford shape, and meshing
large_mesh  a mesh of five million faces
versus      videos and a large photograph, the tuned config against the paper's
memory      the paper's largest signals, and signals of a tenth of their size
hashgrid    HOSC against ReLU on the hash grid, in each task that uses it
revision    a fit of each tuned config and the paper's step, against another git revision
sweep       twelve short runs as one sweep and as twelve commands; the sweep killed and resumed
analysis    the search for the largest terms, and analyze on short fits
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.analysis import analysis
from benchmarks.commands import benchmark_commands
from benchmarks.fields import benchmark_interpolation, benchmark_render
from benchmarks.grids import benchmark_collapse, benchmark_quality
from benchmarks.large import benchmark_memory, compare_hashgrid_activations, compare_paper_configs
from benchmarks.paper import benchmark_activations, benchmark_step, benchmark_time_to_quality
from benchmarks.revisions import compare_revision
from benchmarks.scenes import benchmark_scene_seeds, benchmark_scenes
from benchmarks.shapes import benchmark_large_mesh, benchmark_shapes
from benchmarks.sweeps import benchmark_sweep

PARTS = {
    "step": benchmark_step,
    "activations": benchmark_activations,
    "sooner": benchmark_time_to_quality,
    "commands": benchmark_commands,
    "render": benchmark_render,
    "between": benchmark_interpolation,
    "quality": benchmark_quality,
    "collapse": benchmark_collapse,
    "scenes": benchmark_scenes,
    "seeds": benchmark_scene_seeds,
    "shapes": benchmark_shapes,
    "large_mesh": benchmark_large_mesh,
    "versus": compare_paper_configs,
    "memory": benchmark_memory,
    "hashgrid": compare_hashgrid_activations,
    "sweep": benchmark_sweep,
    "analysis": analysis,
    "revision": compare_revision,
}


def parse_arguments(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", default="step", choices=PARTS)
    parser.add_argument("--only", nargs="+", help="run only these signals or cases of the part")
    parser.add_argument(
        "--seconds", type=int, default=300, help="the time budget of a fit; 0 keeps the config's"
    )
    parser.add_argument("--steps", type=int, default=100, help="the step count of a short fit")
    parser.add_argument(
        "--device", default="cpu", choices=["cpu", "cuda"], help="the device of step and sooner"
    )
    parser.add_argument(
        "--crops", type=int, nargs="+", default=range(16), help="the indices of the DIV2K crops"
    )
    parser.add_argument(
        "--factor", type=float, default=30, help="the speedup over plain PyTorch, for sooner"
    )
    parser.add_argument("--revision", default="HEAD", help="the git revision to compare with")
    parser.add_argument(
        "--seeds", type=int, default=3, help="the number of fits per signal and revision"
    )
    return parser.parse_args(argv)


if __name__ == "__main__":
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as temp_directory:
        PARTS[args.part](Path(temp_directory), args)
