"""Signed distance fields."""

import argparse
from pathlib import Path

import numpy as np
import trimesh

from benchmarks.processes import (
    HOSC_TRAIN,
    get_data_path,
    make_time_flags,
    measure_command,
    measure_fit,
    print_fit_result,
)


def benchmark_shapes(temp_directory: Path, args: argparse.Namespace) -> None:
    for path in sorted(get_data_path("stanford").iterdir()):
        if args.only and path.stem not in args.only:
            continue
        process, run_directory = measure_fit(temp_directory, path, *make_time_flags(args.seconds))
        print_fit_result(path.stem, process, run_directory)
        mesh = trimesh.load(run_directory / "reconstruction.ply", process=False)
        component_sizes = np.bincount(trimesh.graph.connected_component_labels(mesh.edges))
        largest_sizes = sorted(component_sizes.tolist(), reverse=True)[:10]
        print(f"  vertices per connected component: {largest_sizes}", flush=True)
        render = measure_command([*HOSC_TRAIN, "render", run_directory, "--resolution=512"])
        print(f"  render at 512: {render.seconds:.2f} s, {render.gigabytes:.2f} GB", flush=True)


def benchmark_large_mesh(temp_directory: Path, args: argparse.Namespace) -> None:
    from hosc_plugins.datasets.mesh import generate_knot

    surface = generate_knot(5000, 500)
    mesh = trimesh.Trimesh(surface.vertices, surface.faces, process=False)
    mesh.export(path := temp_directory / "knot.ply")
    process, run_directory = measure_fit(temp_directory, path, f"--trainer.max_steps={args.steps}")
    print_fit_result("5 million faces", process, run_directory)
