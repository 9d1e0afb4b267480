"""Files that earlier releases stored. Every later release must open them; never regenerate them.

``stored/TASK`` is format 1, from commit 8f436e4. ``stored/interrupted/TASK`` is from 9b91a74:
``run`` was stopped by SIGINT, and ``expected`` is the result of resuming it with that commit.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from torch.nn.utils import parameters_to_vector

from hosc_lightning import Run, load

STORED = Path(__file__).with_name("stored")
TASKS = ["image", "audio", "video", "nerf", "sdf"]


@pytest.fixture
def copy_interrupted_run(monkeypatch):
    def copy(task):
        monkeypatch.chdir(shutil.copytree(STORED / "interrupted" / task, Path(task).resolve()))

    return copy


def load_weights(run):
    return parameters_to_vector(load(run).parameters()).detach()


@pytest.mark.parametrize("task", TASKS)
def test_stored_field_reproduces_recorded_values(task):
    recorded = json.loads((STORED / task / "values.json").read_text())
    outputs = load(STORED / task)(*map(torch.tensor, recorded["inputs"]))
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    for actual, values in zip(outputs, recorded["outputs"], strict=True):
        expected = torch.tensor(values)
        value_range = float(expected.max() - expected.min())
        torch.testing.assert_close(actual, expected, atol=1e-4 * value_range, rtol=0)


@pytest.mark.parametrize("task", TASKS)
def test_stored_config_is_parsed(hosc_train, task):
    printed = hosc_train("fit", "--config", STORED / task / "config.yaml", "--print_config")
    assert yaml.safe_load(printed.out)["model"]["width"] == 8


def test_format_1_checkpoint_resumes(hosc_train):
    hosc_train("fit", "--resume", shutil.copytree(STORED / "image", "run"))
    assert Run(Path("run")).metrics["steps"] == 40
    assert Path("run/metrics.csv").read_text().splitlines()[1].startswith("40,")


def test_resume_refuses_change_of_setting_added_after_run(run_expecting_user_error):
    run = shutil.copytree(STORED / "image", "run")
    assert "data.holdout differs" in run_expecting_user_error(
        "fit", "--resume", run, "--data.holdout=0.1"
    )


@pytest.mark.parametrize("task", ["audio", "video", "sdf"])
def test_interrupted_run_resumes_to_recorded_weights(hosc_train, copy_interrupted_run, task):
    """Audio covers layer_soap and the weight average; video and sdf cover tables and AMSGrad."""
    copy_interrupted_run(task)
    initial, expected = load_weights("run"), load_weights("expected")
    hosc_train("fit", "--resume=run", "--trainer.accelerator=cpu")
    assert (load_weights("run") - expected).norm() < 0.01 * (initial - expected).norm()


@pytest.mark.parametrize(("task", "tolerance"), [("image", 0.05), ("nerf", 0.2)])
def test_interrupted_run_resumes_to_recorded_psnr(
    hosc_train, copy_interrupted_run, task, tolerance
):
    """These samplers use random numbers. The remaining steps gain 0.55 and 1.12 dB."""
    copy_interrupted_run(task)
    hosc_train("fit", "--resume=run", "--trainer.accelerator=cpu")
    actual, expected = (Run(Path(name)).metrics for name in ("run", "expected"))
    assert actual["steps"] == expected["steps"]
    assert actual["psnr"] == pytest.approx(expected["psnr"], abs=tolerance)


def test_scene_resume_restores_sampler_state(hosc_train, copy_interrupted_run):
    """The last 30 steps draw at most 3,840 rays, so some of the 1,296 pixels keep their error."""
    copy_interrupted_run("nerf")
    before = torch.load("run/last.ckpt")["rays"]
    hosc_train("fit", "--resume=run", "--trainer.accelerator=cpu")
    after = torch.load("run/last.ckpt")["rays"]
    initial = torch.tensor([0, 0.01])
    is_unchanged = (after["errors"] == before["errors"]) & ~torch.isin(before["errors"], initial)
    assert is_unchanged.sum() > 10
    assert (after["depths"] >= 0.699 * before["depths"]).all()
    assert torch.isclose(after["depths"], 0.7 * before["depths"]).any()
