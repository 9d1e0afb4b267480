import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--model.activation hsoc", "did you mean 'hosc'"),
        ("--model.encoding missing", "unknown encoding 'missing'"),
        ("--model.optimizer no_such_optimizer", "no_such_optimizer"),
        ("--model.activation.beta 0", "beta must be a number above 0"),
        ("--model.activation.beta -2", "beta must be a number above 0"),
        ("--model.activation.beta high", "high"),
        ("--model.activation.gamma 2", "gamma"),
        ("--model.activation siren --model.activation.beta 2", "beta"),
        ("--model.widht 3", "--model.widht"),
        ("--model.width 0", "width must be"),
        ("--model.width 1000000", "width must be at most 16384, got 1000000"),
        ("--model.depth 1000000", "depth must be at most"),
        ("--model.width 16384 --model.depth 100", "weights, over the maximum"),
        ("--model.encoding fourier --model.encoding.frequencies 1000000000", "at most"),
        ("--model.encoding hashgrid --model.encoding.levels 1000000000", "at most"),
        ("--model.depth -1", "depth must be"),
        ("--model.optimizer.lr -1", "lr must be"),
        ("--data.batch_size 0", "batch_size must be"),
        ("--trainer.max_steps 0", "max_steps must be"),
        ("--trainer.max_time 5min", "DD:HH:MM:SS"),
        ("--trainer.accelerator no_such_device", "no_such_device"),
        ("--trainer.precision bf16-true", "bf16-mixed"),
        ("--config missing.yaml", "paper/image.yaml"),
        ("--config audio.yaml", "not audio"),
        ("--config audio.yaml --data.dataset image", "--config image.yaml"),
        ("--out cat.png/run", "cannot write"),
        ("--resume missing", "not a run directory"),
        ("other.png", "other.png"),
    ],
)
def test_fit_rejects_invalid_flag(run_expecting_user_error, image_path, flags, expected_message):
    message = run_expecting_user_error("fit", image_path, *flags.split())
    assert expected_message in message
    assert len(message) < 300


def test_fit_rejects_invalid_input_file(run_expecting_user_error, audio_path):
    Path("empty.png").touch()
    Path("notes.txt").write_text("hello")
    Path("directory.png").mkdir()
    shutil.copy(audio_path, "audio.png")
    assert "missing.png does not exist" in run_expecting_user_error("fit", "missing.png")
    assert "empty.png is empty" in run_expecting_user_error("fit", "empty.png")
    assert "what kind of signal notes.txt" in run_expecting_user_error("fit", "notes.txt")
    assert "cannot read directory.png" in run_expecting_user_error("fit", "directory.png")
    message = run_expecting_user_error("fit", "audio.png")
    assert "audio.png is damaged, or is not an image" in message


@pytest.mark.parametrize(
    ("config_text", "expected_message"),
    [
        ("model: [", "not a valid config"),
        ("- 1", "not a valid config"),
        ("model: 3", "model"),
        ("modle: {width: 3}", "modle"),
        ("task: no_such_task", "no_such_task"),
        ("model: {width: '${no_such_key}'}", "no_such_key"),
    ],
)
def test_fit_rejects_invalid_config(run_expecting_user_error, config_text, expected_message):
    Path("invalid.yaml").write_text(config_text)
    assert expected_message in run_expecting_user_error("fit", "--config", "invalid.yaml")


def test_cli_rejects_unknown_command_and_missing_run(run_expecting_user_error):
    assert "unknown command" in run_expecting_user_error("train")
    assert "not a run directory" in run_expecting_user_error("test", "missing")


def test_fit_does_not_overwrite_finished_run(hosc_train, run_expecting_user_error, image_path):
    command = ["fit", image_path, "--out=run", "--trainer.max_steps=1", "--model.width=8"]
    hosc_train(*command)
    original_files = {path: path.read_bytes() for path in Path("run").iterdir()}
    assert "already holds a run" in run_expecting_user_error(*command)
    assert "is finished" in run_expecting_user_error("fit", "--resume=run")
    assert original_files == {path: path.read_bytes() for path in Path("run").iterdir()}
