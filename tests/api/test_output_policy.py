"""No command replaces a run's input, a stored file, or another file without --overwrite."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hosc_lightning import UserError, export, fit, render

SMALL = {"width": 8, "depth": 1, "max_steps": 2}


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("cat.png", "is an input"),
        ("mask.png", "is an input"),
        ("symbolic.png", "is an input"),
        ("hard.png", "is an input"),
        ("run/../cat.png", "is an input"),
        ("run/reconstruction.png", "stored file"),
        ("other/reconstruction.png", "stored file"),
        ("other/input.tif", "is an input"),
    ],
)
def test_render_never_replaces_inputs_or_stored_files(
    image_path, run_expecting_user_error, target, cause
):
    Image.fromarray(np.eye(24, 32, dtype=bool)).save("mask.png")
    Path("symbolic.png").symlink_to(image_path)
    os.link(image_path, "hard.png")
    fit(image_path, mask="mask.png", out="run", **SMALL)
    fit(np.eye(4), out="other", **SMALL)
    before = read_tree()
    for source in ("run", "run/field.safetensors"):
        assert cause in run_expecting_user_error("render", source, f"--out={target}", "--overwrite")
    with pytest.raises(UserError, match=cause):
        render("run", target, overwrite=True)
    assert read_tree() == before


def test_export_never_replaces_a_stored_field(image_path, run_expecting_user_error):
    shutil.copytree(fit(image_path, out="run", **SMALL), "other")
    export("run", "small.safetensors", bits=8)
    before = read_tree()
    for source, target in [
        ("run", "run/field.safetensors"),
        ("run", "other/field.safetensors"),
        ("small.safetensors", "small.safetensors"),
    ]:
        assert "would be lost" in run_expecting_user_error(
            "export", source, "--bits=4", "--out", target, "--overwrite"
        )
    assert read_tree() == before


@pytest.mark.parametrize(
    ("task", "command", "existing"),
    [
        ("image", ["render", "--out=mine.png"], "mine.png"),
        ("image", ["export", "--bits=8", "--out=mine.safetensors"], "mine.safetensors"),
        ("image", ["analyze", "--points=8", "--terms=4", "--out=."], "layers.png"),
        ("nerf", ["render", "--frames=2", "--size=8", "--out=."], "0001-depth.tif"),
        ("nerf", ["render", "--frames=2", "--size=8", "--out=mine.mp4"], "mine-depth.mp4"),
    ],
)
def test_existing_file_outside_run_needs_overwrite(
    project_root, hosc_train, run_expecting_user_error, task, command, existing
):
    shutil.copy(project_root / "tests/stored" / task / "field.safetensors", "a.safetensors")
    Path(existing).write_text("mine")
    before = read_tree()
    assert f"{existing} already exists: give --overwrite" in run_expecting_user_error(
        *command, "a.safetensors"
    )
    assert read_tree() == before
    hosc_train(*command, "a.safetensors", "--overwrite")
    assert Path(existing).read_bytes() != b"mine"


def test_run_replaces_its_own_renders_but_not_files_that_predate_it(image_path):
    Path("mine").mkdir()
    shutil.copy(image_path, "mine/holiday.png")
    os.utime("mine/holiday.png", (0, 0))
    run = fit(image_path, out="mine", **SMALL)
    for scale in (1, 2):
        assert Image.open(render(run, scale=scale)).width == 32 * scale
        assert Image.open(render(run, "mine/large.png", scale=scale)).width == 32 * scale
    with pytest.raises(UserError, match="--overwrite"):
        render(run, "mine/holiday.png")


def test_frames_of_a_scene_never_replace_its_images(scene_path, run_expecting_user_error):
    (scene_path / "train/r_0.png").rename(scene_path / "train/0000.png")
    transforms = scene_path / "transforms_train.json"
    transforms.write_text(transforms.read_text().replace("r_0", "0000"))
    run = fit(scene_path, batch_size=16, model={"resolution": 8}, **SMALL)
    assert "is an input" in run_expecting_user_error(
        "render", run.path, "--out", scene_path / "train", "--overwrite"
    )
