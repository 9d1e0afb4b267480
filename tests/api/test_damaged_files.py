"""Damaged or absurd input gets one line, at once."""

import errno
import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

from hosc_lightning import UserError, load, spool

SMALL = ["--model.depth=1", "--trainer.max_steps=3"]


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("image", {"width": 16000}),
        ("image", {"depth": 10**9}),
        ("image", {"width": 500, "depth": 1000}),
        ("image", {"out_features": 10**7}),
        (
            "image",
            {
                "encoding": {"name": "hashgrid", "args": {"max_share": 9, "max_parameters": 2**30}},
                "shape": [10**4] * 2,
            },
        ),
        ("nerf", {"resolution": 500}),
    ],
)
def test_metadata_larger_than_tensors_is_refused_before_allocation(project_root, task, arguments):
    with safetensors.safe_open(
        path := project_root / "tests/stored" / task / "field.safetensors", "pt"
    ) as file:
        description = json.loads(file.metadata()["hosc_lightning"])
    description["args"] |= arguments
    metadata = {"hosc_lightning": json.dumps(description)}
    safetensors.torch.save_file(safetensors.torch.load_file(path), "field.safetensors", metadata)
    with pytest.raises(UserError, match=r"is damaged.*(larger network|maximum|at most)"):
        load("field.safetensors")


def test_absurd_frame_count_is_refused(project_root, run_expecting_user_error):
    run = project_root / "tests/stored/nerf"
    assert "frames must be at most" in run_expecting_user_error(
        "render", run, "--frames=1000000000", "--out=a.mp4"
    )


def flip_middle_bytes(path):
    with zipfile.ZipFile(path) as archive:
        largest = max(archive.infolist(), key=lambda entry: entry.file_size)
    content = bytearray(path.read_bytes())
    content[largest.header_offset + 200] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("last.ckpt", flip_middle_bytes),
        ("last.ckpt", lambda path: shutil.copy("other/previews.zip", path)),
        ("last.ckpt", lambda path: shutil.copy("other/last.ckpt", path)),
        ("last.ckpt", lambda path: torch.save({"epoch": 1}, path)),
        ("last.ckpt", lambda path: torch.save([1], path)),
        ("metrics.csv", lambda path: path.write_bytes(b"\xff\x00\n\x80,1\n")),
        ("metrics.csv", lambda path: path.write_text(path.read_text() + "oops,1\n")),
    ],
)
def test_damaged_run_file_is_named(
    image_path, hosc_train, run_expecting_user_error, signal_at_step, name, damage
):
    hosc_train("fit", image_path, *SMALL, "--model.width=4", "--out=other")
    signal_at_step(1)
    hosc_train("fit", image_path, *SMALL, "--model.width=8", "--out=run", status=130)
    damage(path := Path("run", name))
    assert f"{path} is damaged" in run_expecting_user_error("fit", "--resume=run")
    path.unlink()
    assert "steps 3" in hosc_train("fit", "--resume=run").out


def test_full_temporary_directory_is_named(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", fail)
    with pytest.raises(UserError, match=f"{tempfile.gettempdir()}.*No space left.*TMPDIR"):
        spool([np.zeros(4)])
