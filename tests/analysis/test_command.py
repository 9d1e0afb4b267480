import json
import math
import shutil
from pathlib import Path

import pytest
import yaml
from matplotlib.figure import Figure

from hosc_lightning import Run, load
from hosc_lightning.analysis.pipeline import AnalysisSettings, analyze_activation, analyze_field
from hosc_lightning.analysis.serialization import to_json_value
from hosc_lightning.api.analyze import read_run_signal


@pytest.fixture(autouse=True)
def _skip_figure_rendering(monkeypatch):
    """Figures are still built. Rendering takes seconds, and test_docs.py renders every plot."""
    monkeypatch.setattr(Figure, "savefig", lambda figure, path, **_: path.touch())


def read_outputs(directory):
    plot_names = {path.stem for path in Path(directory).glob("*.png")}
    return json.loads(Path(directory, "analysis.json").read_text()), plot_names


def test_analyze_activation_accepts_arguments_as_flags(hosc_train):
    flags = ["--activation.beta", 8, "--activation.omega=10", "--betas", 16]
    assert "constant 80 (closed form)" in hosc_train("analyze", "--activation", "hosc", *flags).out
    document, plot_names = read_outputs("analysis-hosc")
    assert plot_names == {"activation", "ntk", "beta"}
    assert document["activation"]["curve"]["period"] == pytest.approx(math.tau / 10)
    (high_beta,) = document["against_beta"]
    assert high_beta["gating"]["bound"] == pytest.approx(0.4 * math.asin(math.acosh(2**0.5) / 16))
    for key in ("mean_diagonal", "dominance"):
        assert document["siren_ntk"][key] < document["ntk"][key] < high_beta["ntk"][key]


def test_analyze_activation_records_reasons_for_skipped_methods(make_plugin):
    document = to_json_value(analyze_activation(make_plugin("wire"), AnalysisSettings()))
    assert document["activation"]["lipschitz"]["constant"] == pytest.approx(20)
    assert "no beta" in document["against_beta"]["not_applicable"]
    assert "period" in document["activation"]["harmonics"]["not_applicable"]


def test_analyze_run_writes_results_and_removes_stale_plots(hosc_train, project_root):
    shutil.copytree(project_root / "tests/stored/image", "run")
    Path("run/analysis").mkdir()
    for stale_name in ("analysis.json", "beta.png"):
        Path("run/analysis", stale_name).touch()
    hosc_train("analyze", "run", "--points=64", "--terms=500")
    document, plot_names = read_outputs("run/analysis")
    assert plot_names == {"activation", "layers", "ntk", "expansion", "spectrum"}
    first, hidden = document["activations"]["field"]
    assert [layer["lipschitz"]["constant"] for layer in (first, hidden)] == [400, 30]
    expansion = document["expansion"]
    assert 0 < expansion["largest_error"] < expansion["series"]["error_bound"]
    assert 0.8 < expansion["explained_variance"] < 1
    assert [spectrum["axis"] for spectrum in document["spectrum"]] == [0, 1]
    assert all(sum(spectrum["signal"]) > 0 for spectrum in document["spectrum"])


@pytest.mark.parametrize("task", ["audio", "video", "sdf", "nerf"])
def test_analyze_field_requires_only_field_file(project_root, task):
    field = load(shutil.copy(project_root / "tests/stored" / task / "field.safetensors", "."))
    signal = read_run_signal(Run(Path()), field, None)
    document = to_json_value(analyze_field(field, signal, AnalysisSettings(points=16)))
    assert all(0 < result["largest"] < result["bound"] for result in document["bounds"].values())
    assert document["ntk"]["mean_diagonal"] > 1  # The output's bias alone gives 1.
    axis_count = 1 if task == "audio" else 3
    assert [spectrum["signal"] for spectrum in document["spectrum"]] == [None] * axis_count
    reason = "config.yaml" if task in ("audio", "video") else "not sampled on a grid"
    assert reason in document["signal"]["not_applicable"]


def test_missing_signal_is_skipped_and_mismatched_data_path_is_rejected(
    project_root, image_path, run_expecting_user_error
):
    run = Run(Path(shutil.copytree(project_root / "tests/stored/image", "run")))
    config = yaml.safe_load(run.config_path.read_text())
    config["data"]["path"] = "missing.png"
    run.config_path.write_text(yaml.safe_dump(config))
    assert "missing.png does not exist" in read_run_signal(run, run.field, None).not_applicable
    assert "was fitted to shape" in run_expecting_user_error(
        "analyze", "run", "--data.path", image_path
    )


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("", "either a RUN"),
        ("run --activation hosc", "either a RUN"),
        ("absent", "does not exist"),
        ("run --activation.beta 2", "require --activation"),
        ("run --betas 2", "require --activation"),
        ("--activation hosc --terms 5", "require a RUN"),
        ("--activation torch.nn.ReLU", "no hosc_lightning.Activation"),
        ("--activation hosc --betas 1e300", "at most"),
        ("--activation hosk", "did you mean 'hosc'"),
        ("--activation siren --activation.beta 2", "--activation.omega"),
        ("--activation hosc --activation.beta text", "float"),
        ("--activation hosc --activation.beta -1", "above 0"),
        ("--activation hosc --kappa 1", "kappa"),
        ("--activation hosc --betas 1 nan", "above 0"),
        ("--activation hosc --out cat.png/here", "cannot write"),
    ],
)
def test_analyze_rejects_invalid_flags_without_writing(
    run_expecting_user_error, flags, expected_message
):
    Path("cat.png").touch()
    assert expected_message in run_expecting_user_error("analyze", *flags.split())
    assert not list(Path().glob("analysis*"))
