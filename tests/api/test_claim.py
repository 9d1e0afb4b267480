"""A fit takes its directory without harming other files, and frees it if it saves nothing."""

import multiprocessing
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from hosc_lightning import UserError, fit
from hosc_lightning.io import claim
from hosc_lightning.tasks.base import Task

SMALL = {"width": 8, "depth": 1, "max_steps": 2}


@pytest.mark.parametrize(
    "name", ["metrics.csv", "report.html", "reconstruction.png", "config.yaml", "last.ckpt"]
)
def test_directory_with_conflicting_file_is_refused_untouched(
    image_path, run_expecting_user_error, name
):
    Path("mine").mkdir()
    Path("mine", name).write_text("mine")
    assert f"already holds {name}" in run_expecting_user_error("fit", image_path, "--out=mine")
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {name: "mine"}


@pytest.mark.parametrize("error_type", [UserError, ZeroDivisionError, KeyboardInterrupt])
def test_run_that_saves_nothing_removes_only_its_own_files(monkeypatch, error_type):
    def fail(*_):
        raise error_type("failed")

    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(Task, "training_step", fail)
        for directory in ("mine", "new/nested", None):
            with pytest.raises((error_type, SystemExit)):
                fit(np.eye(4), out=directory, **SMALL)
    assert sorted(map(str, Path().rglob("*"))) == ["mine", "mine/notes.txt"]
    assert fit(np.eye(4), out="mine", **SMALL).metrics["steps"] == 2


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("written", [[], ["config.yaml", "metrics.csv", "input.tif"]])
def test_directory_of_killed_run_can_be_used_again(written):
    def claim_and_die():
        with claim.claim_run(Path("run"), "", ["input.tif"]) as run:
            for name in written:
                (run.path / name).write_text("stale")
            os._exit(9)

    process = multiprocessing.get_context("fork").Process(target=claim_and_die)
    process.start()
    process.join()
    assert process.exitcode == 9
    assert fit(np.eye(4), out="run", **SMALL).curves["step"] == [1, 2]
    assert not any(Path("run").glob(".*"))


def test_empty_config_is_replaced(image_path, run_expecting_user_error):
    Path("run").mkdir()
    Path("run/config.yaml").touch()
    assert "repeat the fit command" in run_expecting_user_error("fit", "--resume=run")
    assert fit(image_path, out="run", **SMALL).metrics["steps"] == 2


def test_directory_of_starting_run_is_refused(image_path, run_expecting_user_error):
    with claim.claim_run(Path("run"), ""):
        assert "in use" in run_expecting_user_error("fit", image_path, "--out=run")
        assert Path("run/.claim").exists()


def test_moved_run_finds_its_own_arrays(hosc_train, signal_at_step):
    settings = {"mask": np.eye(6), **SMALL}
    signal_at_step(1)
    with pytest.raises(KeyboardInterrupt):
        fit(np.random.default_rng(0).random((6, 6)), out="first", **settings)
    shutil.move("first", "moved")
    fit(np.zeros((6, 6)), out="first", **settings)
    printed = hosc_train("fit", "--resume=moved").out
    hosc_train("fit", "--config=moved/config.yaml", "--out=repeated")
    assert "masked_psnr" in printed
    assert "masked_psnr" in hosc_train("test", "moved").out
    fields = (Path(name, "field.safetensors").read_bytes() for name in ("moved", "repeated"))
    assert len(set(fields)) == 1
