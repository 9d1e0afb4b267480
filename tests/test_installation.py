"""The built wheel and third-party distributions, installed into a temporary directory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hosc_lightning import registry


def install_distribution(source_directory, target_directory):
    pip_install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*pip_install, "--target", target_directory, source_directory], check=True)


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    """A directory on ``sys.path``, in which this process discovers installed distributions."""
    (directory := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(directory)
    registry.list_entry_points.cache_clear()
    yield directory
    registry.list_entry_points.cache_clear()


def test_wheel_and_example_plugin_train_outside_checkout(project_root, image_path, site_directory):
    install_distribution(project_root, site_directory)
    install_distribution(project_root / "plugins/example", site_directory)

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site_directory)}
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    imports = "import hosc_plugins; from hosc_lightning.config.files import PACKAGED_DIRECTORY;"
    locations = run_python("-c", imports + "print(PACKAGED_DIRECTORY, hosc_plugins.__file__)")
    assert locations.count(str(site_directory)) == 2
    assert "hosc-snake" in run_python(site_directory / "bin/hosc-train", "plugins")
    snake_flags = ["--model.activation=snake", "--model.activation.alpha=2"]
    small_flags = ["--model.width=64", "--trainer.max_steps=100", "--out=run"]
    run_python(site_directory / "bin/hosc-train", "fit", image_path, *snake_flags, *small_flags)
    assert json.loads(Path("run/metrics.json").read_text())["psnr"] > 24
    print_alpha = (
        "from hosc_lightning import load; print(load('run').network.mlp.activations[0].alpha)"
    )
    assert run_python("-c", print_alpha) == "2.0\n"


def test_broken_plugin_fails_only_runs_that_select_it(
    hosc_train, run_expecting_user_error, image_path, site_directory
):
    (site_directory / "broken.py").write_text("raise ImportError('missing dependency')")
    (dist_info := site_directory / "broken-1.dist-info").mkdir()
    (dist_info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    entry_points = (
        "[hosc_lightning.activations]\nunimportable = broken:Missing\nwrong_type = pathlib:Path\n"
    )
    (dist_info / "entry_points.txt").write_text(entry_points)
    command = ["fit", image_path]
    assert "missing dependency" in run_expecting_user_error(
        *command, "--model.activation=unimportable"
    )
    assert "must subclass" in run_expecting_user_error(*command, "--model.activation=wrong_type")
    assert "unimportable" in hosc_train("plugins").out.split()
    hosc_train(*command, "--model.width=8", "--trainer.max_steps=1")
