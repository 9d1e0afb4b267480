"""Requeueing, with a stand-in for scontrol."""

import os
import shutil
import signal
from pathlib import Path

import pytest

SMALL = ["--model.width=8", "--model.depth=1", "--trainer.max_steps=6"]


@pytest.fixture(autouse=True)
def _slurm_job(monkeypatch):
    (script := Path("bin/scontrol")).parent.mkdir()
    script.write_text('#!/bin/sh\necho "$@" >> scontrol.log\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent.resolve()), prepend=os.pathsep)
    for name, value in {"JOB_ID": "77", "NTASKS": "4", "JOB_NAME": "fit"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)


def read_field(run):
    return Path(run, "field.safetensors").read_bytes()


@pytest.mark.parametrize("out", [[], ["--out=runs/named"]])
def test_requeued_job_continues_its_own_run_only(
    image_path, hosc_train, signal_at_step, monkeypatch, out
):
    command = ["fit", image_path, *SMALL]
    hosc_train(*command, "--seed_everything=1", "--out=earlier")
    signal_at_step(3, signal.SIGUSR1)
    hosc_train(*command, *out, status=130)
    (run,) = Path("runs").iterdir()
    assert Path("scontrol.log").read_text() == "requeue 77\n"
    assert not any(Path().rglob("hpc_ckpt*"))

    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "Continuing" in hosc_train(*command, "--seed_everything=1", "--out=earlier").out
    assert "Continuing" not in hosc_train(*command, "--model.activation.beta=3").out
    with monkeypatch.context() as patch:
        patch.setenv("SLURM_JOB_ID", "78")
        assert "Continuing" not in hosc_train(*command, "--out=whole").out
    assert f"Continuing this SLURM job's run in {run}" in hosc_train(*command, *out).out
    assert read_field(run) == read_field("whole")


def test_hpc_checkpoint_in_working_directory_is_ignored(image_path, hosc_train):
    hosc_train("fit", image_path, *SMALL, "--out=first")
    hosc_train("fit", image_path, *SMALL, "--seed_everything=1", "--out=expected")
    shutil.copy("first/last.ckpt", "hpc_ckpt_1.ckpt")
    hosc_train("fit", image_path, *SMALL, "--seed_everything=1", "--out=actual")
    assert read_field("actual") == read_field("expected") != read_field("first")
    assert "psnr" in hosc_train("test", "actual").out


def test_ntasks_that_lightning_cannot_use_is_refused_in_one_line(
    image_path, run_expecting_user_error
):
    assert "ntasks-per-node" in run_expecting_user_error("fit", image_path, "--trainer.devices=2")
