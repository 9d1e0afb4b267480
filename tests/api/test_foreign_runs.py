"""Opening someone else's run imports none of their code, and writes nowhere else."""

import sys
from pathlib import Path

import pytest
import yaml

from hosc_lightning.cli.main import main
from hosc_lightning.config.tree import set_value

MODULE = """
from pathlib import Path
from lightning.pytorch import Callback
from hosc_plugins.losses.mse import Mse
Path("imported").touch()

class Custom(Callback):
    def on_train_end(self, *_):
        Path("called").touch()

class Scaled(Mse):
    def __init__(self, factor: float = 1.0):
        super().__init__()
        self.factor = factor

    def forward(self, field, chunk):
        return self.factor * super().forward(field, chunk)
"""
SPEC = {"class_path": "shipped.Custom"}
CALLBACKS = "lightning.pytorch.callbacks"
SMALL = ["--model.width=8", "--model.depth=1", "--trainer.max_steps=3"]


@pytest.fixture(autouse=True)
def _importable_module(monkeypatch):
    Path("shipped.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("shipped", None)


@pytest.fixture
def edit_run(image_path, hosc_train, signal_at_step):
    signal_at_step(1)
    hosc_train("fit", image_path, *SMALL, "--out=run", status=130)

    def edit(values):
        config = yaml.safe_load(Path("run/config.yaml").read_text())
        for key, value in values.items():
            set_value(config, key, value)
        Path("run/config.yaml").write_text(yaml.safe_dump(config))

    return edit


def list_files_outside_run():
    return {path for path in Path().rglob("*") if path.parts[0] != "run"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *((key, SPEC) for key in ("data.dataset", "model.loss", "model.optimizer", "model.step")),
        *((f"trainer.{key}", SPEC) for key in ("logger", "callbacks", "profiler", "callbacks+")),
        ("trainer.strategy", "shipped.Custom"),
        (
            "model.lr_scheduler",
            {"class_path": "torch.optim.lr_scheduler.LambdaLR", "lr_lambda": "shipped.Custom"},
        ),
        (
            "trainer.callbacks",
            [
                {
                    "class_path": f"{CALLBACKS}.LambdaCallback",
                    "init_args": {"setup": "shipped.Custom"},
                }
            ],
        ),
        (
            "trainer.callbacks",
            [{"class_path": f"{CALLBACKS}.ModelCheckpoint", "init_args": {"dirpath": "elsewhere"}}],
        ),
        (
            "trainer.logger",
            {
                "class_path": "lightning.pytorch.loggers.CSVLogger",
                "init_args": {"save_dir": "elsewhere"},
            },
        ),
        ("data.path", "${oc.env:HOME}"),
        ("presets", {"hosc": {"trainer": {"callbacks": SPEC}}}),
    ],
)
def test_untrusted_setting_is_never_parsed(edit_run, run_expecting_user_error, capfd, key, value):
    edit_run({key: value})
    before = list_files_outside_run()
    line = run_expecting_user_error("fit", "--resume=run")
    assert "no run's config" in line if key == "presets" else f"give --{key.rstrip('+')}" in line
    assert main(["test", "run"]) in (0, 2)
    assert main(["report", "run"]) == 0
    assert list_files_outside_run() == before


def test_analyze_imports_no_stored_dataset(edit_run, hosc_train):
    edit_run({"data.dataset": SPEC})
    hosc_train("analyze", "run", "--points=8", "--terms=4")
    assert not Path("imported").exists()


def test_resume_writes_lightnings_files_inside_run(edit_run, hosc_train):
    monitor = {"class_path": f"{CALLBACKS}.LearningRateMonitor"}
    settings = {"default_root_dir": "elsewhere", "logger": True, "callbacks": [monitor]}
    edit_run({f"trainer.{key}": value for key, value in settings.items()})
    Path("victim").write_text("mine")
    Path("run/.partial-last.ckpt").symlink_to("../victim")
    Path("run/metrics.csv").unlink()
    Path("run/metrics.csv").symlink_to("../created")
    before = list_files_outside_run()
    hosc_train("fit", "--resume=run")
    assert list_files_outside_run() == before
    assert Path("victim").read_text() == "mine"
    assert Path("run/lightning_logs").is_dir()


def test_own_classes_are_given_again_to_resume(
    image_path, hosc_train, run_expecting_user_error, signal_at_step
):
    own = ["--trainer.callbacks+=shipped.Custom", "--model.loss=shipped.Scaled"]
    command = ["fit", image_path, *SMALL, *own, "--model.loss.factor=3", "--model.optimizer=sgd"]
    signal_at_step(1)
    hosc_train(*command, "--out=run", status=130)
    assert "psnr" in hosc_train("test", "run").out
    assert "give --trainer.callbacks again" in run_expecting_user_error(
        "fit", "--resume=run", own[1]
    )
    assert "--model.loss differs" in run_expecting_user_error(
        "fit", "--resume=run", own[0], "--model.loss=mse"
    )
    hosc_train("fit", "--resume=run", *own)
    assert Path("called").exists()
    hosc_train(*command, "--out=whole")
    assert (
        Path("run/field.safetensors").read_bytes() == Path("whole/field.safetensors").read_bytes()
    )
