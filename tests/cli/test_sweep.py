import contextlib
import csv
import importlib
import io
import json
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from PIL import Image
from torch.nn.utils import parameters_to_vector

from hosc_lightning import load, registry
from hosc_lightning.backends import selection
from hosc_lightning.config.class_paths import CLASS_KEYS, get_short_name
from hosc_lightning.config.files import PACKAGED_DIRECTORY, read_config
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.io.atomic import lock_directory
from hosc_lightning.io.run import Run
from hosc_lightning.report.settings import flatten_config
from hosc_lightning.sweep.definition import Sweep
from hosc_lightning.tasks.base import Task

SMALL_FLAGS = {"model.width": 8, "model.depth": 1, "trainer.max_steps": 6}
BUGGY_PLUGIN_SOURCE = """
from hosc_lightning import Activation

class Buggy(Activation):
    def forward(self, x):
        return 1 / 0
"""


@pytest.fixture
def write_sweep(image_path):
    """Writes a sweep file for the image, and returns the arguments that run it in this process."""

    def write(**sections):
        flags = SMALL_FLAGS | {"data.path": image_path.name} | sections.pop("flags", {})
        document = {"config": "paper/image.yaml", "flags": flags, **sections}
        Path("grid.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
        return ["sweep", "--config=grid.yaml", "--jobs=0", "--out=out"]

    return write


@pytest.fixture
def installed_plugins(project_root, monkeypatch):
    """Installs the example plugin, and one that raises an exception."""
    (dist_info := Path("site/extra-1.dist-info")).mkdir(parents=True)
    shutil.copy(project_root / "plugins/example/hosc_snake.py", "site")
    Path("site/buggy_plugin.py").write_text(BUGGY_PLUGIN_SOURCE)
    group = registry.GROUPS["activation"]
    example = tomllib.loads((project_root / "plugins/example/pyproject.toml").read_text())
    entries = example["project"]["entry-points"][group] | {"buggy": "buggy_plugin:Buggy"}
    (dist_info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (dist_info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(Path("site").resolve())
    registry.list_entry_points.cache_clear()
    yield
    registry.list_entry_points.cache_clear()


def read_rows(directory="out"):
    with Path(directory, "results.csv").open() as file:
        return list(csv.DictReader(file))


def read_fields(directory):
    return {path.parent.name: path.read_bytes() for path in Path(directory).glob("runs/*/field.*")}


def test_trial_matches_standalone_fit(write_sweep, hosc_train, image_path):
    command = write_sweep(methods={"model.activation.beta": [2, 5]}, seeds=[3])
    output = hosc_train(*command, "--model.optimizer.lr", "0.002").out
    labels = [(row["method"], row["seed"]) for row in read_rows()]
    assert labels == [("beta=2", "3"), ("beta=5", "3")]
    assert f"{float(read_rows()[1]['psnr']):.2f}" in output.partition("| beta=5")[2]
    flags = [f"--{key}={value}" for key, value in SMALL_FLAGS.items()]
    flags += ["--model.activation.beta=5", "--seed_everything=3", "--model.optimizer.lr=0.002"]
    hosc_train("fit", image_path, "--config=paper/image.yaml", *flags, "--out=standalone")
    actual = read_fields("out")[Path(read_rows()[1]["run"]).name]
    assert actual == Path("standalone/field.safetensors").read_bytes()


def test_failed_trials_get_status_of_their_error(
    write_sweep, hosc_train, installed_plugins, image_path
):
    methods = {
        "unstable": {"model.optimizer": "sgd", "model.optimizer.lr": 1e30},
        "buggy": {"model.activation": "buggy"},
    }
    command = write_sweep(methods={"name": methods}, signals={"data.path": ["cat.png", "dog.png"]})
    hosc_train(*command, "--add", "snake")
    expected_statuses = ["diverged", "missing", "failed", "missing", "done", "missing"]
    assert [row["status"] for row in read_rows()] == expected_statuses
    assert "ZeroDivisionError" in read_rows()[2]["note"]
    assert "Traceback" in next(Path("out/logs").glob("buggy_cat*")).read_text()
    assert re.search(r"\| snake +\| \*\*\d+\.\d\d\*\* \(1st\)", Path("out/results.md").read_text())
    page = Path("out/report/image.html").read_text()
    assert "<h3>snake</h3>" in page
    assert "Not finished: diverged" in page
    shutil.copy(image_path, "dog.png")
    assert "4 of 6 runs remaining" in hosc_train(*command, "--add", "snake").out
    assert [row["status"] for row in read_rows()][1::2] == ["diverged", "failed", "done"]


def test_sweep_resumed_after_sigkill_matches_uninterrupted_sweep(write_sweep, hosc_train):
    command = write_sweep(methods={"model.activation": ["hosc", "siren", "finer", "gauss"]})
    with subprocess.Popen(
        [sys.executable, "-m", "hosc_lightning", *command, "--jobs=1"],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    ) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.kill()
        # The worker inherits stdout, so EOF shows that no orphaned process remains.
        process.communicate(timeout=30)
    assert "siren: PSNR" in lines[2]
    assert re.search("[12] of 4 runs remaining", hosc_train(*command).out)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hosc_lightning.sweep.runner._count_cores", lambda: 1)
        hosc_train(*command, "--out=reference")
    assert len(read_fields("out")) == 4
    assert read_fields("out") == read_fields("reference")
    for name in ("results.md", "results.tex"):
        assert Path("out", name).read_text() == Path("reference", name).read_text()


@pytest.mark.gpu
def test_two_workers_share_one_gpu(write_sweep, hosc_train):
    hosc_train(*write_sweep(seeds=[0, 1, 2], flags={"trainer.accelerator": "cuda"}), "--jobs=2")
    assert [row["status"] for row in read_rows()] == ["done"] * 3


@pytest.fixture
def crashing_workers(monkeypatch):
    """Mocks two GPUs, and kills each worker at start. Returns each worker's visible GPU."""
    visible_gpu_ids, start = [], multiprocessing.context.SpawnProcess.start

    def start_and_kill(process):
        visible_gpu_ids.append(os.environ["CUDA_VISIBLE_DEVICES"])
        start(process)
        process.kill()

    monkeypatch.setattr(multiprocessing.context.SpawnProcess, "start", start_and_kill)
    monkeypatch.setattr("hosc_lightning.sweep.runner._list_gpu_ids", lambda _: ["4", "7"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    return visible_gpu_ids


@pytest.mark.parametrize(("worker_count", "expected_gpu_ids"), [(1, "444"), (3, "474")])
def test_worker_gets_one_gpu_and_crash_fails_one_trial(
    write_sweep, run_expecting_user_error, crashing_workers, worker_count, expected_gpu_ids
):
    message = run_expecting_user_error(*write_sweep(seeds=[0, 1, 2]), f"--jobs={worker_count}")
    assert "the worker process exited: Killed" in message
    assert [row["status"] for row in read_rows()] == ["crashed"] * 3
    assert crashing_workers == list(expected_gpu_ids)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,7"


def test_interrupted_trial_resumes_from_checkpoint(write_sweep, hosc_train, monkeypatch):
    command, training_step, steps = write_sweep(), Task.training_step, []

    def record_and_interrupt(task, *batch):
        steps.append(task.global_step)
        if steps == [0, 1, 2]:
            signal.raise_signal(signal.SIGINT)
        return training_step(task, *batch)

    monkeypatch.setattr(Task, "training_step", record_and_interrupt)
    assert "--out out" in hosc_train(*command, status=130).err
    assert read_rows()[0]["status"] == "pending"
    hosc_train(*command)
    assert steps == list(range(6))
    hosc_train(*command, "--out=reference")
    assert read_fields("out") == read_fields("reference")


def test_existing_sweep_accepts_new_trials_and_rejects_changed_settings(
    write_sweep, hosc_train, run_expecting_user_error
):
    command = write_sweep(methods={"model.activation": ["hosc"]})
    assert "--model.widht" in run_expecting_user_error(*command, "--model.widht=4")
    hosc_train(*command)
    command = write_sweep(methods={"model.activation": ["siren", "hosc"]})
    assert "1 of 2 runs remaining" in hosc_train(*command).out
    original_results = Path("out/results.csv").read_text()
    message = run_expecting_user_error(*command, "--trainer.max_steps=7")
    assert "trainer.max_steps 6, not 7" in message
    changed_command = write_sweep(methods={"model.activation": ["hosc"]}, flags={"model.width": 9})
    assert "model.width 8, not 9" in run_expecting_user_error(*changed_command)
    with lock_directory(Path("out")):
        assert "in use" in run_expecting_user_error(*command)
    assert Path("out/results.csv").read_text() == original_results


@pytest.mark.parametrize("change", ["edit", "other_directory"])
def test_added_method_is_rejected_if_input_changed(
    write_sweep, hosc_train, run_expecting_user_error, monkeypatch, change
):
    command = write_sweep(methods={"model.activation": ["hosc"]})
    hosc_train(*command)
    rotated = Image.open("cat.png").rotate(180)
    sweep_path, output_directory = Path.cwd() / "grid.yaml", Path.cwd() / "out"
    if change == "other_directory":
        Path("other").mkdir()
        monkeypatch.chdir("other")
    rotated.save("cat.png")
    command = ["sweep", f"--config={sweep_path}", f"--out={output_directory}", "--jobs=0"]
    message = run_expecting_user_error(*command, "--add", "siren")
    assert "cat.png, or its mask, differs from the input" in message
    rotated.rotate(180).save("cat.png")
    hosc_train(*command, "--add", "siren")
    assert [row["status"] for row in read_rows(output_directory)] == ["done", "done"]


def load_weights(path):
    return parameters_to_vector(load(path).parameters()).detach()


def test_stored_sweep_resumes_and_adds_method_with_recorded_results(
    project_root, hosc_train, monkeypatch
):
    """``stored/sweep`` is from commit 9b91a74; never regenerate it.

    In ``out``, hosc is finished, and SIGINT stopped siren after 20 of 40 steps. ``expected`` is
    the result of resuming it with that commit and ``--add finer``.
    """
    monkeypatch.chdir(shutil.copytree(project_root / "tests/stored/sweep", Path("old").resolve()))
    hosc_run, siren_run = sorted(Path("out/runs").iterdir())
    hosc_files = {path: path.read_bytes() for path in hosc_run.iterdir()}
    checkpoint_weights = load_weights(siren_run)
    hosc_train("report", "out", "--out=site")
    page = Path("site/image.html").read_text()
    assert page.count('src="media/') == 3
    assert "Not finished: pending" in page

    training_step, steps = Task.training_step, []

    def record_step(task, *batch):
        steps.append(task.global_step)
        return training_step(task, *batch)

    monkeypatch.setattr(Task, "training_step", record_step)
    hosc_train("sweep", "--config=grid.yaml", "--out=out", "--jobs=0", "--add", "finer")
    assert steps == [*range(20, 40), *range(40)]
    assert {path: path.read_bytes() for path in hosc_run.iterdir()} == hosc_files
    for actual, expected in zip(read_rows(), read_rows("expected"), strict=True):
        for key in ("method", "seed", "status", "steps", "run"):
            assert actual[key] == expected[key]
        assert float(actual["psnr"]) == pytest.approx(float(expected["psnr"]), abs=0.005)
    tolerance = 0.01 * (checkpoint_weights - load_weights("expected/siren.safetensors")).norm()
    for row in read_rows()[1:]:
        expected_weights = load_weights(f"expected/{row['method']}.safetensors")
        assert (load_weights(Path("out", row["run"])) - expected_weights).norm() < tolerance

    hosc_train("report", "out", "--out=site")
    page = Path("site/image.html").read_text()
    assert page.count('src="media/') == 9
    assert "Not finished" not in page


def test_max_time_flag_overrides_max_steps_of_sweep_file(write_sweep, hosc_train):
    hosc_train(
        *write_sweep(flags={"trainer.max_steps": 1}), "--trainer.max_time={milliseconds: 400}"
    )
    assert int(read_rows()[0]["steps"]) > 1


def test_compile_decision_counts_all_trials_and_persists_on_resume(
    write_sweep, hosc_train, monkeypatch
):
    activations_per_run = 6 * 24 * 32 * 16
    monkeypatch.setattr(selection, "_MIN_ACTIVATIONS_TO_COMPILE", 1.5 * activations_per_run)
    monkeypatch.setattr(
        "hosc_lightning.backends.cpu.backend._compile", lambda function, *_: function
    )

    def read_compile_settings(directory):
        config_paths = (
            Run(Path(directory, row["run"])).config_path for row in read_rows(directory)
        )
        return [read_config(str(path))["model"]["step"]["compile"] for path in config_paths]

    command = write_sweep(seeds=[0, 1])
    hosc_train(*command)
    hosc_train(*command, "--seeds", "2")
    assert read_compile_settings("out") == [True]
    hosc_train(*command, "--seeds", "2", "--out=standalone")
    assert read_compile_settings("standalone") == [False]


@pytest.mark.parametrize(
    ("sections", "flags", "expected_message"),
    [
        ({"grid": {}}, [], "has the unknown key grid"),
        ({"seeds": 3}, [], "seeds must be a list"),
        ({"methods": ["hosc"]}, [], "methods must map"),
        ({"methods": {"model.width": 4}}, [], "model.width must have a list"),
        ({"methods": {"model.width": [4, 4]}}, [], "duplicate label width=4"),
        ({"signals": {"data.path": "*.jpg"}}, [], "no file matches *.jpg"),
        ({"config": "nothing.yaml"}, [], "there is no config nothing.yaml"),
        ({"methods": {"model.width": [4]}}, ["--model.width=8"], "varies --model.width"),
        ({"methods": {f"key{n}": list(range(100)) for n in range(6)}}, [], "over the maximum"),
        ({"methods": {"model.width": list(range(1000))}, "seeds": list(range(1000))}, [], "trials"),
        ({}, ["--resume=out"], "do not support --resume"),
        ({}, ["--model.depth"], "needs a value"),
        ({}, ["--add", "sirn"], "did you mean 'siren'"),
        ({}, ["--signals", "dog"], "has no signal 'dog'"),
        ({}, ["--jobs=-1"], "--jobs must be"),
        ({}, ["--out=."], "not a sweep"),
        ({}, ["--out=cat.png"], "cannot write to cat.png"),
    ],
)
def test_invalid_sweep_is_rejected_without_output(
    write_sweep, run_expecting_user_error, sections, flags, expected_message
):
    assert expected_message in run_expecting_user_error(*write_sweep(**sections), *flags)
    assert not Path("out").exists()


def test_empty_file_and_unknown_sweep_name_are_rejected(run_expecting_user_error):
    Path("empty.yaml").touch()
    assert "is empty" in run_expecting_user_error("sweep", "--config=empty.yaml")
    message = run_expecting_user_error("sweep", "--config=image-beta")
    assert "sweeps/image-beta.yaml" in message
    assert "paper/image.yaml" not in message


def test_packaged_sweeps_set_valid_flags_and_cover_published_results():
    labels = set()
    for path in (PACKAGED_DIRECTORY / "sweeps").glob("*.yaml"):
        trials = Sweep.read(f"sweeps/{path.name}").list_trials()
        assert len({trial.name for trial in trials}) == len(trials)
        labels |= {(path.stem, t.method, signal) for t in trials for signal in (t.signal, "")}
        for trial in {trial.method: trial for trial in trials}.values():
            with contextlib.redirect_stdout(io.StringIO()) as output, pytest.raises(SystemExit):
                TaskCLI(resolve_config([*trial.flags, ("print_config", None)]))
            settings = flatten_config(yaml.safe_load(output.getvalue()))
            varied = {k: v for k, v in trial.flags if k.startswith("model.")}
            assert varied
            for key, text in varied.items():
                value = settings[key]
                value = get_short_name(key, value) if key in CLASS_KEYS else value
                assert value == (text if isinstance(value, str) else json.loads(text)), key
    with (PACKAGED_DIRECTORY / "sweeps/published.csv").open(encoding="utf-8") as file:
        published = {(r["experiment"], r["method"], r["signal"]) for r in csv.DictReader(file)}
    # The paper has only plots for the other two experiments.
    assert len({experiment for experiment, *_ in published}) == 13
    assert published <= labels


def test_reproduce_prints_scale_with_measured_and_published_values(
    project_root, audio_path, monkeypatch, capsys
):
    monkeypatch.syspath_prepend(project_root / "scripts")
    monkeypatch.setenv("HOSC_DATA_DIR", str(Path.cwd()))
    Path("audio").mkdir()
    audio_path.rename("audio/bach.wav")
    main = importlib.import_module("reproduce").main
    arguments = [
        "--experiments",
        "audio-methods",
        "--methods",
        "hosc",
        "--jobs=0",
        "--model.width=8",
    ]
    assert main([*arguments, "--fraction=0.001"]) == 0
    output = capsys.readouterr().out
    assert "5 of the paper's 5,000 steps (0.1%); 1 of its 2 signals" in output
    assert "`--model.width=8`" in output
    measured_mse = float(read_rows("runs/paper/audio-methods")[0]["mse"])
    assert re.search(rf"HOSC +\| {measured_mse:.2e} .* 1\.32e-06", output)
    assert re.search(r"HOSC +\| missing .* 3\.61e-05", output)
    for invalid_arguments in (
        ["--fraction=2"],
        ["--experiments", "unknown"],
        ["--signals", "lego"],
    ):
        assert main([*arguments, *invalid_arguments]) == 2
