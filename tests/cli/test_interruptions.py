import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from hosc_lightning import Run, load
from hosc_lightning.tasks.image import ImageTask

NO_CALLBACKS = "--trainer.callbacks=null"
FAULT_INJECTION_SOURCE = """
import signal
from lightning.pytorch import Callback
from hosc_plugins.losses.mse import Mse

class Interrupt(Callback):
    def __init__(self, step: int, signal_name: str):
        self.step, self.signal_name = step, signal_name

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step + 1 == self.step:
            signal.raise_signal(getattr(signal, self.signal_name))

class NanLoss(Mse):
    call_count = 0

    def forward(self, field, chunk):
        self.call_count += 1
        return super().forward(field, chunk) + (float("nan") if self.call_count > 20 else 0)
"""


@pytest.fixture(autouse=True)
def _install_fault_injection_module(tmp_path, monkeypatch):
    (tmp_path / "fault_injection.py").write_text(FAULT_INJECTION_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("fault_injection", None)


def make_interrupt_flag(step, signal_name="SIGINT"):
    init_args = {"step": step, "signal_name": signal_name}
    callback_config = {"class_path": "fault_injection.Interrupt", "init_args": init_args}
    return f"--trainer.callbacks+={json.dumps(callback_config)}"


def read_log_columns(run_directory, *columns):
    with Path(run_directory, "metrics.csv").open() as file:
        return [[row[column] for column in columns] for row in csv.DictReader(file)]


def read_field_bytes(run_directory):
    return Run(Path(run_directory)).field_path.read_bytes()


@pytest.mark.parametrize(("step", "signal_name"), [(13, "SIGINT"), (12, "SIGTERM")])
def test_interrupted_run_resumes_to_identical_weights(
    hosc_train, run_expecting_user_error, image_path, step, signal_name
):
    flags = ["--model.width=16", "--data.batch_size=200", "--trainer.max_steps=30"]
    command = ["fit", image_path, *flags]
    hosc_train(*command, "--out=reference")
    output = hosc_train(
        *command, "--out=my run", make_interrupt_flag(step, signal_name), status=130
    )
    assert "hosc-train fit --resume 'my run'" in output.err
    assert load("my run")(torch.zeros(2)).isfinite().all()
    assert "--model.width" in run_expecting_user_error(
        "fit", "--resume=my run", NO_CALLBACKS, "--model.width=8"
    )
    hosc_train("fit", "--resume=my run", NO_CALLBACKS)
    assert read_field_bytes("my run") == read_field_bytes("reference")
    columns = ["step", "lr", "loss"]
    assert read_log_columns("my run", *columns) == read_log_columns("reference", *columns)


def test_nan_loss_stops_run_and_saves_last_finite_weights(hosc_train, image_path):
    command = ["fit", image_path, "--model.width=16", "--model.lr_scheduler=constant"]
    output = hosc_train(
        *command, "--model.loss=fault_injection.NanLoss", "--out=diverged", status=1
    )
    assert "NaN" in output.err.splitlines()[-1]
    assert not Path("diverged/metrics.json").exists()
    # The last finite loss is the 20th, which is computed from the weights after 19 steps.
    hosc_train(*command, "--trainer.max_steps=19", "--out=reference")
    assert read_field_bytes("diverged") == read_field_bytes("reference")


def test_diverging_lr_saves_finite_weights(hosc_train, image_path):
    flags = ["--model.activation=relu", "--model.optimizer=sgd", "--model.optimizer.lr=1e6"]
    hosc_train("fit", image_path, *flags, "--model.width=16", "--out=run", status=1)
    assert load("run")(torch.zeros(2)).isfinite().all()


@pytest.mark.parametrize("config", ["nerf.yaml", "paper/nerf.yaml"])
def test_scene_resumes_to_identical_weights_and_final_lr(hosc_train, scene_path, config):
    small_flags = ["--model.width=8", "--model.resolution=16", "--data.batch_size=64"]
    command = ["fit", scene_path, f"--config={config}", *small_flags, "--trainer.max_steps=70"]
    hosc_train(*command, "--out=reference")
    hosc_train(*command, "--out=interrupted", make_interrupt_flag(45), status=130)
    hosc_train("fit", "--resume=interrupted", NO_CALLBACKS)
    assert read_field_bytes("interrupted") == read_field_bytes("reference")
    assert read_log_columns("interrupted", "lr")[-1] == ["1e-15"]


def test_time_budget_includes_time_before_resume(hosc_train, image_path):
    schedule_flags = ["--model.lr_scheduler=cosine", "--model.lr_scheduler.final_lr=1e-15"]
    flags = ["--model.width=8", "--trainer.max_time=00:00:00:02", "--trainer.log_every_n_steps=1"]
    hosc_train(
        "fit", image_path, *schedule_flags, *flags, "--out=run", make_interrupt_flag(20), status=130
    )
    hosc_train("fit", "--resume=run", NO_CALLBACKS)
    seconds, learning_rates = np.array(read_log_columns("run", "seconds", "lr"), float).T
    assert (np.diff(seconds) >= 0).all()
    assert (np.diff(learning_rates) <= 0).all()
    assert learning_rates[-1] == 1e-15


@pytest.mark.parametrize(
    ("fixture_name", "flags"), [("video_path", []), ("mesh_path", ["--model.resolution=16"])]
)
def test_table_encoding_resumes_to_identical_weights(hosc_train, request, fixture_name, flags):
    path = request.getfixturevalue(fixture_name)
    command = ["fit", path, *flags, "--data.batch_size=200", "--trainer.max_steps=20"]
    hosc_train(*command, "--out=reference")
    hosc_train(*command, "--out=interrupted", make_interrupt_flag(7), status=130)
    hosc_train("fit", "--resume=interrupted", NO_CALLBACKS)
    assert read_field_bytes("interrupted") == read_field_bytes("reference")


def start_and_wait_for_steps(command, **options):
    """Start ``command``, and return its process once ``interrupted/metrics.csv`` has two rows."""
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
    while not (
        Path("interrupted/metrics.csv").exists() and len(read_log_columns("interrupted")) > 1
    ):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def test_run_killed_during_checkpointing_resumes_to_identical_weights(
    hosc_train, run_expecting_user_error, image_path
):
    flags = ["--model.width=16", "--data.batch_size=200", "--trainer.max_steps=200"]
    command = ["fit", image_path, *flags]
    hosc_train(*command, "--out=reference")
    script = (
        "from hosc_lightning.cli.main import main;"
        "from hosc_lightning.training.callbacks import checkpoint;"
        "checkpoint._CHECKPOINT_INTERVAL_SECONDS = 0; main()"
    )
    with start_and_wait_for_steps(
        [sys.executable, "-c", script, *command, "--out=interrupted"]
    ) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert "in use" in run_expecting_user_error("fit", "--resume=interrupted", NO_CALLBACKS)
        finally:
            process.kill()
    hosc_train("fit", "--resume=interrupted", NO_CALLBACKS)
    assert read_field_bytes("interrupted") == read_field_bytes("reference")
    columns = ["step", "loss"]
    assert read_log_columns("interrupted", *columns) == read_log_columns("reference", *columns)


def test_sigint_saves_checkpoint_under_ddp_spawn(image_path):
    flags = ["--trainer.devices=2", "--trainer.strategy=ddp_spawn", "--trainer.accelerator=cpu"]
    flags += ["--model.width=8", "--trainer.max_steps=5000", "--out=interrupted"]
    command = [sys.executable, "-m", "hosc_lightning", "fit", image_path, *flags]
    with start_and_wait_for_steps(command, start_new_session=True) as process:
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in stderr
    assert "--resume interrupted" in stderr.splitlines()[-1]
    assert torch.load("interrupted/last.ckpt")["global_step"] >= 10


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_full_disk_is_detected_early_or_preserves_checkpoint(
    hosc_train, run_expecting_user_error, image_path
):
    command = ["fit", image_path, "--model.width=8", "--trainer.max_steps=20"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
        assert "free some space" in run_expecting_user_error(*command)
    hosc_train(*command, "--out=run", make_interrupt_flag(5), status=130)
    checkpoint_bytes = Path("run/last.ckpt").read_bytes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        assert "No space left" in run_expecting_user_error("fit", "--resume=run", NO_CALLBACKS)
    assert Path("run/last.ckpt").read_bytes() == checkpoint_bytes
    Path("run/last.ckpt").write_bytes(checkpoint_bytes[:999])
    assert "damaged" in run_expecting_user_error("fit", "--resume=run", NO_CALLBACKS)


def raise_keyboard_interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("raise_error", "status"), [(raise_disk_full, 2), (raise_keyboard_interrupt, 130)]
)
def test_resume_recovers_from_reconstruction_write_failure(
    hosc_train, image_path, raise_error, status
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ImageTask, "write_reconstruction", raise_error)
        flags = ["--model.width=8", "--trainer.max_steps=20", "--out=run"]
        assert "--resume run" in hosc_train("fit", image_path, *flags, status=status).err
    field_bytes = read_field_bytes("run")
    hosc_train("fit", "--resume=run", NO_CALLBACKS)
    assert read_field_bytes("run") == field_bytes
    assert Run(Path("run")).metrics["steps"] == 20


def test_resume_accepts_moved_input_and_rejects_modified_input(
    hosc_train, run_expecting_user_error, image_path
):
    flags = ["--model.width=8", "--trainer.max_steps=9", "--out=run", make_interrupt_flag(5)]
    hosc_train("fit", image_path, *flags, status=130)
    Image.open(image_path.rename("moved.png")).rotate(180).save(image_path)
    assert "not the signal" in run_expecting_user_error("fit", "--resume=run", NO_CALLBACKS)
    hosc_train("fit", "--resume=run", NO_CALLBACKS, "--data.path=moved.png")
