"""Runs the documented commands and snippets, on small signals and with short budgets."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from hosc_lightning import registry

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md"))),
]
SHORT_FIT_FLAGS = ["--trainer.max_steps=30", "--model.width=16", "--trainer.devices=1"]
SHORT_FIT_FLAGS += ["--trainer.num_nodes=1", "--trainer.strategy=auto"]
SMALL_3D_FLAGS = ["--model.resolution=16", "--data.batch_size=256"]
SHORT_RENDER_FLAGS = {"lego": ["--frames=2"], "bunny": ["--resolution=16"]}


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def read_commands(page):
    text = "".join(read_code_blocks(page, "sh")).replace("\\\n", "")
    commands = (shlex.split(line, comments=True) for line in text.splitlines())
    return [tokens for tokens in commands if tokens]


@pytest.fixture
def example_files(image_path, audio_path, video_path, scene_path, mesh_path, monkeypatch):
    for path, name in [
        (audio_path, "song.wav"),
        (video_path, "clip.mp4"),
        (scene_path, "lego"),
        (mesh_path, "bunny.obj"),
    ]:
        path.rename(name)
    bunny = trimesh.load("bunny.obj")  # STL output rejects the fixture's large offset.
    bunny.apply_translation(-bunny.centroid).export("bunny.obj")
    Image.fromarray(np.eye(24, 32, dtype=bool)).save("scratches.png")
    shutil.copytree(ROOT / "tests/stored/image", "runs/stopped")
    # Install the plugins of CONTRIBUTING.md.
    Path("my_plugins.py").write_text("\n".join(read_code_blocks("CONTRIBUTING.md", "python")[:-1]))
    pyproject = tomllib.loads(read_code_blocks("CONTRIBUTING.md", "toml")[0])
    groups = pyproject["project"]["entry-points"]
    lines = (f"[{g}]\n{k} = {v}\n" for g, entries in groups.items() for k, v in entries.items())
    (dist_info := Path("my_plugins-1.dist-info")).mkdir()
    (dist_info / "METADATA").write_text("Name: my-plugins\nVersion: 1\n")
    (dist_info / "entry_points.txt").write_text("".join(lines))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.syspath_prepend(ROOT / "scripts")
    registry.list_entry_points.cache_clear()
    yield
    registry.list_entry_points.cache_clear()
    sys.modules.pop("my_plugins", None)


@pytest.mark.parametrize("page", [page for page in PAGES if read_commands(page)])
def test_documented_commands_and_snippets_run(page, example_files, hosc_train):
    """Multi-process commands run in one process here; test_devices.py runs them in two."""
    for tokens in read_commands(page):
        if tokens[:2] == ["python", "scripts/benchmark.py"]:
            benchmark = importlib.import_module("benchmark")
            assert benchmark.parse_arguments(tokens[2:]).part == tokens[2]
        elif tokens[:2] == ["python", "scripts/reproduce.py"]:
            reproduce = importlib.import_module("reproduce")
            args, _ = reproduce.parse_arguments(tokens[2:])
            assert reproduce.resolve_experiments(args.experiments)
        elif tokens[0] != "scripts/test.sh":  # That script runs this test.
            executables = {"hosc-train", "hosc_lightning", "scripts/run.sh"}
            (start,) = (index + 1 for index, token in enumerate(tokens) if token in executables)
            arguments = tokens[start:]
            if arguments[0] == "fit" and "--resume" not in arguments:
                is_3d = re.search("nerf|lego|sdf|bunny|stanford", " ".join(arguments))
                arguments += SHORT_FIT_FLAGS + SMALL_3D_FLAGS * bool(is_3d)
            elif arguments[0] == "sweep":
                Path("mine.yaml").write_text(read_code_blocks("docs/sweeps.md", "yaml")[0])
                arguments += ["--trainer.max_steps=2", "--model.width=8", "--seeds=0", "--jobs=0"]
            elif arguments[0] == "render":
                arguments += SHORT_RENDER_FLAGS.get(Path(arguments[1]).name, [])
            hosc_train(*arguments)
    for snippet in read_code_blocks(page, "python")[-1 if page == "CONTRIBUTING.md" else 0 :]:
        exec(snippet, {})


def test_usage_config_example_resolves(image_path, hosc_train):
    Path("mine.yaml").write_text(read_code_blocks("docs/usage.md", "yaml")[0])
    flags = ["--config=mine.yaml", "--model.activation=siren", "--print_config"]
    output = hosc_train("fit", image_path, *flags).out
    assert "width: 128" in output
    assert "first_omega: 100" in output


def test_run_sh_starts_hosc_train_in_its_environment(tmp_path):
    (tmp_path / "bin").symlink_to(Path(sys.executable).parent)
    shutil.copy(ROOT / "pyproject.toml", tmp_path / "installed")
    environment = os.environ | {"HOSC_VENV": str(tmp_path), "PATH": os.defpath}
    assert b"hosc" in subprocess.check_output([ROOT / "scripts/run.sh", "plugins"], env=environment)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / (path or Path(page).name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]
