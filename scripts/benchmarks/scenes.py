"""Radiance fields."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from benchmarks.processes import get_data_path, make_time_flags, measure_fit, print_fit_result


def benchmark_scenes(temp_directory: Path, args: argparse.Namespace) -> None:
    paths = {
        "lego": [get_data_path("blender/lego")],
        "fox": [get_data_path("captures/fox")],
        "generated": [],
    }
    for name in args.only or paths:
        flags = ["--config=nerf.yaml", *paths[name], *make_time_flags(args.seconds)]
        print_fit_result(name, *measure_fit(temp_directory, *flags))


def benchmark_scene_seeds(temp_directory: Path, args: argparse.Namespace) -> None:
    import hosc_lightning
    from hosc_plugins.datasets.blender import Blender

    for directory in (get_data_path("blender/lego"), write_wire_scene(temp_directory)):
        target = Blender(test_every=5).load(directory).test.pixels
        white_psnr = (-10 * (1 - target[..., :3]).square().mean((1, 2, 3)).log10()).mean()
        psnrs = [
            hosc_lightning.fit(
                directory,
                seed=seed,
                max_steps=args.steps,
                out=tempfile.mkdtemp(dir=temp_directory),
                enable_progress_bar=False,
                data={"dataset": {"test_every": 5}},
            ).metrics["psnr"]
            for seed in range(5)
        ]
        baseline = f"coverage {target[..., 3].mean():.1%}, white image {white_psnr:.1f} dB"
        psnr_texts = (f"{psnr:.1f}" for psnr in psnrs)
        print(f"{directory.name}: {baseline}; seeds", *psnr_texts, flush=True)


def write_wire_scene(temp_directory: Path) -> Path:
    """Write eight black wires, 1.5 pixels thick at 200 x 200, as viewed by Lego's cameras."""
    endpoints = torch.rand(8, 2, 3, generator=torch.Generator().manual_seed(0)).numpy() * 1.4 - 0.7
    for split in ("train", "test"):
        (directory := temp_directory / "wires" / split).mkdir(parents=True)
        path = shutil.copy(get_data_path(f"blender/lego/transforms_{split}.json"), directory.parent)
        document = json.loads(Path(path).read_text())
        focal = 400 / np.tan(document["camera_angle_x"] / 2)
        for frame in document["frames"]:
            pose = np.array(frame["transform_matrix"])
            camera_points = (endpoints - pose[:3, 3]) @ pose[:3, :3]
            image = Image.new("RGBA", (800, 800))
            for line in 400 + focal * camera_points[..., :2] / camera_points[..., 2:] * [-1, 1]:
                ImageDraw.Draw(image).line(line.ravel().tolist(), "black", 6)
            image.save(directory.parent / f"{frame['file_path']}.png", compress_level=1)
    return directory.parent
