"""A run is resumed and scored only on the input that it was fitted to, under any path."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from PIL import Image

from hosc_lightning import fit
from hosc_lightning.config.escaping import (
    escape_interpolation,
    has_interpolation,
    unescape_interpolation,
)

SMALL = ["--model.width=8", "--model.depth=1", "--trainer.max_steps=3"]


def edit_one_value(pixels):
    pixels[3, 5, 1] ^= 1
    return pixels


@pytest.mark.parametrize(
    "change", [edit_one_value, lambda pixels: pixels.reshape(32, 24, 3), lambda pixels: pixels[::2]]
)
def test_changed_signal_is_refused(
    image_path, hosc_train, run_expecting_user_error, signal_at_step, change
):
    signal_at_step(1)
    hosc_train("fit", image_path, *SMALL, "--out=run", status=130)
    pixels = np.array(Image.open(image_path))
    Image.fromarray(change(pixels.copy())).save(image_path)
    for command in (["test", "run"], ["fit", "--resume=run"]):
        assert "is not the signal that run was fitted to" in run_expecting_user_error(*command)
    assert "psnr" in hosc_train("test", "run", "--data.path", image_path).out
    Image.fromarray(pixels).save("same pixels.tif")
    hosc_train("fit", "--resume=run", "--data.path=same pixels.tif")


def test_changed_mask_is_refused_and_moved_mask_is_not(
    image_path, hosc_train, run_expecting_user_error, signal_at_step
):
    np.save("mask.npy", np.eye(24, 32))
    signal_at_step(1)
    hosc_train("fit", image_path, *SMALL, "--data.mask=mask.npy", "--out=run", status=130)
    shutil.move("mask.npy", "moved.npy")
    np.save("mask.npy", np.eye(24, 32, k=1))
    for command in (["test", "run"], ["fit", "--resume=run"]):
        assert "the mask is not" in run_expecting_user_error(*command)
    hosc_train("fit", "--resume=run", "--data.mask=moved.npy")


def test_changed_test_view_or_pose_is_refused(scene_path, run_expecting_user_error):
    run = fit(scene_path, width=8, max_steps=1, batch_size=16, model={"resolution": 8})
    document = json.loads((path := scene_path / "transforms_test.json").read_text())
    document["frames"][0]["transform_matrix"][0][3] += 0.01
    path.write_text(json.dumps(document))
    assert "is not the signal" in run_expecting_user_error("test", run.path)


def test_unchanged_file_that_decodes_differently_is_accepted(image_path, hosc_train):
    hosc_train("fit", image_path, *SMALL, "--out=run")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    config["input"]["signal"] = "0" * 64
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    assert "psnr" in hosc_train("test", "run").out


def test_run_without_hashes_is_checked_against_its_checkpoint(
    project_root, run_expecting_user_error, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(project_root / "tests/stored/interrupted/image", "image"))
    Image.open("input.png").rotate(180).save("input.png")
    assert "is not the signal" in run_expecting_user_error("test", "run")


def test_report_separates_runs_of_edited_file(image_path, hosc_train):
    hosc_train("fit", image_path, *SMALL, "--out=runs/a")
    Image.open(image_path).rotate(180).save(image_path)
    hosc_train("fit", image_path, *SMALL, "--model.activation=siren", "--out=runs/b")
    hosc_train("report", "runs", "--out=report")
    assert Path("report/results-image.csv").read_text().count("cat.png, content") == 2


@given(st.text("\\${}a:", max_size=8))
def test_escaped_text_resolves_to_itself(text):
    escaped = escape_interpolation(text)
    assert OmegaConf.to_container(OmegaConf.create({"a": escaped}), resolve=True)["a"] == text
    assert unescape_interpolation(escaped) == text
    assert not has_interpolation(escaped)


@pytest.mark.parametrize(
    "stem", ["📷/cat😀", "${oc.env:HOME}", r"a\${b}/\\${c}", "~nobody-here", "a: b\u2028 #\x85'\""]
)
def test_any_path_can_be_fitted_resumed_and_tested(image_path, hosc_train, signal_at_step, stem):
    image, mask, run = (Path(f"{stem}{suffix}") for suffix in (".png", ".npy", "-run"))
    image.parent.mkdir(exist_ok=True)
    image_path.rename(image)
    np.save(mask, np.eye(24, 32))
    signal_at_step(1)
    hosc_train("fit", image, "--data.mask", mask, *SMALL, "--out", run, status=130)
    hosc_train("fit", "--resume", run)
    expected = json.loads(hosc_train("test", run).out)["masked_psnr"]
    assert fit(image, mask=mask, width=8, depth=1, max_steps=3).metrics["masked_psnr"] == expected
