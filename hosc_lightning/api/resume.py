"""Checking that a run can be continued."""

import zipfile

import torch

from hosc_lightning.config.escaping import PATH_KEYS
from hosc_lightning.config.input_hashes import verify_input
from hosc_lightning.config.lightning_cli import TaskCLI
from hosc_lightning.config.resolution import FitConfig
from hosc_lightning.config.stored import StoredConfig, iter_settings
from hosc_lightning.config.tree import get_value, merge_trees, set_value
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import Run
from hosc_lightning.tasks.base import Task

# Where a run executes and what it reports may change, but nothing that it computes.
_FREE_KEYS = {
    f"trainer.{name}"
    for name in (
        "accelerator",
        "callbacks",
        "default_root_dir",
        "devices",
        "enable_progress_bar",
        "log_every_n_steps",
        "logger",
        "num_nodes",
        "plugins",
        "profiler",
        "strategy",
    )
}
_CHECKPOINT_KEYS = {"state_dict", "optimizer_states", "lr_schedulers", "loops", "batches", "signal"}


def verify_same_run(stored: StoredConfig, cli: TaskCLI) -> None:
    """Raise ``UserError`` unless ``cli`` has the stored run's settings and input."""
    config = cli.dump_config()
    # The stored config gains the defaults of newer settings. Its untrusted ones are not parsed.
    baseline = merge_trees(stored.values, {"model": {}, "data": {}})
    for key in stored.untrusted.keys() - _FREE_KEYS:
        set_value(baseline, key, get_value(config, key))
    baseline = cli.dump_config(FitConfig(baseline))
    set_value(baseline, "model.step.cuda_graphs", get_value(config, "model.step.cuda_graphs"))
    # Paths may change, since their content is compared. Earlier configs have no hash of the mask.
    free_keys = _FREE_KEYS | ({*PATH_KEYS} if stored.input_hashes else {"data.path"})
    for key, value in iter_settings(config):
        if key not in free_keys and value != stored.untrusted.get(key, get_value(baseline, key)):
            raise UserError(
                f"--{key} differs from {stored.run.config_path}: resume without that flag"
            )
    verify_input(stored, cli.data)


def verify_checkpoint(run: Run, task: Task) -> None:
    """Raise ``UserError`` if the run's checkpoint is damaged, or belongs to another network."""
    path = run.checkpoint_path
    try:
        with zipfile.ZipFile(path) as archive:
            if (name := archive.testzip()) is not None:
                raise ValueError(f"{name} fails its checksum")
        checkpoint = torch.load(path, "cpu", weights_only=True, mmap=True)
        if missing := _CHECKPOINT_KEYS - checkpoint.keys():
            raise ValueError(f"it lacks {min(missing)}")
        stored, expected = (
            {name: tensor.shape for name, tensor in state.items()}
            for state in (checkpoint["state_dict"], task.state_dict())
        )
        if stored != expected:
            raise ValueError("its tensors are not those of config.yaml's network")
    except Exception as error:  # Unpickling damaged bytes can raise any exception.
        cause = (str(error).strip() or repr(error)).splitlines()[0][:80]
        raise UserError(f"{path} is damaged ({cause}): delete it to restart the run") from error
