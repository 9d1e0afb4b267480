"""Parity of distributed training (two CPU processes on gloo) with a single process."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from hosc_lightning import Run, load

HOSC_TRAIN = [sys.executable, "-m", "hosc_lightning"]
COMMON_FLAGS = ["--model.width=16", "--model.optimizer=sgd", "--trainer.precision=64"]
TWO_DEVICE_FLAGS = ["--trainer.devices=2", "--trainer.accelerator=cpu", "--out=distributed"]
TWO_NODE_FLAGS = [*TWO_DEVICE_FLAGS, "--trainer.devices=1", "--trainer.num_nodes=2"]
PAPER_FLAGS = ["--config=paper/image.yaml", "--model.activation.beta=1", "--trainer.max_steps=10"]
GRID_FLAGS = ["--data.batch_size=301", "--trainer.max_steps=10"]
SPATIAL_FLAGS = ["--data.batch_size=101", "--model.resolution=16"]


def assert_distributed_matches_single():
    torch.testing.assert_close(
        load("distributed").state_dict(), load("single").state_dict(), atol=1e-6, rtol=0
    )
    actual, expected = (
        Run(Path(name)).metrics | {"train_seconds": 0} for name in ("distributed", "single")
    )
    assert actual == pytest.approx(expected, rel=1e-4)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.mark.parametrize(
    ("fixture_name", "strategy", "flags"),
    [
        ("image_path", "ddp", [*GRID_FLAGS, "--data.holdout=0.1"]),
        ("mesh_path", "ddp_spawn", [*SPATIAL_FLAGS, "--trainer.max_steps=10"]),
    ],
)
def test_two_processes_match_single_process(hosc_train, request, fixture_name, strategy, flags):
    command = ["fit", request.getfixturevalue(fixture_name), *COMMON_FLAGS, *flags]
    hosc_train(*command, "--out=single")
    subprocess.run(
        [*HOSC_TRAIN, *command, *TWO_DEVICE_FLAGS, f"--trainer.strategy={strategy}"],
        check=True,
        timeout=200,
    )
    assert_distributed_matches_single()


def run_on_two_nodes(commands, environments=({}, {})):
    pairs = zip(commands, environments, strict=True)
    processes = [
        subprocess.Popen(command, env=os.environ | overrides) for command, overrides in pairs
    ]
    try:
        assert [process.wait(200) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


def test_two_torchrun_nodes_match_single_process_for_audio_video_and_scene(
    hosc_train, audio_path, video_path, scene_path
):
    """The fits run sequentially in one process pair, because start-up dominates the run time."""
    fit_arguments = {
        "audio": [audio_path, *GRID_FLAGS],
        "video": [video_path, *GRID_FLAGS],
        "scene": [scene_path, *SPATIAL_FLAGS, "--trainer.max_steps=40"],
    }
    script_lines = ["from hosc_lightning.cli.main import main"]
    for directory, (input_path, *flags) in fit_arguments.items():
        command = ["fit", str(input_path), *COMMON_FLAGS, *flags]
        hosc_train(*command, f"--out={directory}/single")
        arguments = [*command, *TWO_NODE_FLAGS, f"--out={directory}/distributed"]
        script_lines.append(f"assert main({arguments}) == 0")
    Path("fits.py").write_text("\n".join(script_lines))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={find_free_port()}"]
    run_on_two_nodes([*torchrun, f"--node-rank={rank}", "fits.py"] for rank in "01")
    for directory in fit_arguments:
        with contextlib.chdir(directory):
            assert_distributed_matches_single()


def test_python_fit_on_two_devices_returns_run_on_every_rank(image_path):
    script = """
import os, numpy as np, hosc_lightning
from pathlib import Path
from PIL import Image
settings = dict(width=8, max_steps=4, devices=2, accelerator="cpu")
pixels = np.array(Image.open("cat.png"))
runs = [
    hosc_lightning.fit(pixels, mask=np.eye(24, 32), out="array", **settings),
    hosc_lightning.fit("cat.png", **settings),
]
results = [(str(run.path), run.metrics["psnr"]) for run in runs]
Path(f"rank{os.environ['LOCAL_RANK']}.txt").write_text(repr(results))
"""
    Path("script.py").write_text(script)
    # Reading stdout to EOF also waits for rank 1, which inherits the pipe.
    subprocess.run([sys.executable, "script.py"], check=True, timeout=200, stdout=subprocess.PIPE)
    assert Path("rank0.txt").read_text() == Path("rank1.txt").read_text()
    assert len(list(Path("runs").iterdir())) == 1
    assert Path("array/input.tif").exists()


def test_two_slurm_nodes_match_single_process(hosc_train, image_path):
    command = ["fit", image_path, *COMMON_FLAGS, *PAPER_FLAGS]
    hosc_train(*command, "--out=single")
    slurm_variables = {
        "NTASKS": "2",
        "NTASKS_PER_NODE": "1",
        "NNODES": "2",
        "NODELIST": "127.0.0.1",
    }
    slurm_variables |= {"LOCALID": "0", "JOB_NAME": "fit", "JOB_ID": "1"}
    common_environment = {f"SLURM_{name}": value for name, value in slurm_variables.items()}
    common_environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": find_free_port()}
    environments = [
        common_environment | {"SLURM_PROCID": rank, "SLURM_NODEID": rank} for rank in "01"
    ]
    run_on_two_nodes([[*HOSC_TRAIN, *command, *TWO_NODE_FLAGS]] * 2, environments)
    assert_distributed_matches_single()


@pytest.mark.parametrize("strategy", ["fsdp", "deepspeed_stage_3"])
def test_sharding_strategy_is_rejected_with_cause(run_expecting_user_error, image_path, strategy):
    assert "shards the weights" in run_expecting_user_error(
        "fit", image_path, f"--trainer.strategy={strategy}"
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    "fixture_name", ["image_path", "audio_path", "video_path", "scene_path", "mesh_path"]
)
def test_two_gpus_match_single_gpu(hosc_train, request, fixture_name):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two CUDA devices")
    command = [
        "fit",
        request.getfixturevalue(fixture_name),
        *COMMON_FLAGS,
        "--trainer.max_steps=10",
    ]
    hosc_train(*command, "--out=single")
    subprocess.run(
        [*HOSC_TRAIN, *command, *TWO_DEVICE_FLAGS, "--trainer.accelerator=cuda"],
        check=True,
        timeout=400,
    )
    assert_distributed_matches_single()
