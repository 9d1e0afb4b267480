"""The LightningCLI that turns a ``FitConfig`` into a signal, a task and a trainer."""

import copy
import pkgutil
import re
from typing import Any

import torch
import yaml
from jsonargparse import ArgumentError
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from omegaconf.errors import OmegaConfBaseException

from hosc_lightning.config.class_paths import CLASS_KEYS, get_import_path, get_short_name
from hosc_lightning.config.data import Data, LoadedData, ScaledBudget
from hosc_lightning.config.escaping import PATH_KEYS, escape_interpolation
from hosc_lightning.config.resolution import FitConfig, expand_home
from hosc_lightning.config.tree import Config, get_value, set_value
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.tasks.base import Task
from hosc_lightning.tasks.specs import TASK_SPECS, get_task_spec
from hosc_lightning.training.callbacks.progress_bar import BudgetProgressBar
from hosc_lightning.training.lightning_internals import ignore_hpc_checkpoints
from hosc_lightning.training.slurm import add_cluster_environment
from hosc_lightning.training.strategies import validate_strategy

_TRAINER_DEFAULTS = {
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "log_every_n_steps": 10,
}
_DESCRIPTION = """Fit a field. FILE, or else --config, selects the task and so the flags below.
--out DIR names the run directory, and --resume RUN continues a run that was stopped."""


class TaskCLI(LightningCLI):
    """Parses ``fit_config``, reads its signal and builds its task.

    Attributes:
        model: The task.
        data: Its signal and mask.
    """

    model: Task
    data: LoadedData
    _model_class: Any

    def __init__(self, fit_config: FitConfig) -> None:
        self.fit_config, self.spec = fit_config, get_task_spec(fit_config.values.get("task"))
        try:
            super().__init__(
                pkgutil.resolve_name(self.spec.task_path),
                trainer_defaults=_TRAINER_DEFAULTS,
                seed_everything_default=0,
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                parser_kwargs={
                    "prog": "hosc-train fit [FILE]",
                    "description": _DESCRIPTION,
                    "parser_mode": "omegaconf+",
                    "exit_on_error": False,
                    "allow_abbrev": False,
                },
                run=False,
            )
        except (ArgumentError, OmegaConfBaseException) as error:
            raise UserError(_summarize_parser_error(str(error))) from error

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--task", type=str, help=f"One of {', '.join(TASK_SPECS)}.")
        parser.add_class_arguments(Data, "data", fail_untyped=False)
        parser.add_class_arguments(
            self._model_class,
            "model",
            skip={"signal", "batch_size", "mask", "holdout"},
            fail_untyped=False,
            instantiate=False,
        )
        parser.add_argument("--budget", type=ScaledBudget | None, default=None)
        parser.add_lightning_class_args(self.trainer_class, "trainer")
        parser.set_defaults({f"trainer.{key}": value for key, value in _TRAINER_DEFAULTS.items()})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = self._parse(self.fit_config)

    def _parse(self, fit_config: FitConfig) -> Any:
        values = copy.deepcopy(fit_config.values)
        for key in CLASS_KEYS:
            if name := get_value(values, f"{key}.class_path"):
                set_value(values, f"{key}.class_path", get_import_path(key, name))
        flags = [
            f"--{key}" + ("" if text is None else f"={text}") for key, text in fit_config.flags
        ]
        # Double quotes keep every string a string, with any character escaped.
        text = yaml.dump(values, Dumper=_QuotingDumper, default_flow_style=True, width=2**30)
        return self.parser.parse_args([f"--config={text.strip()}", *flags])

    def instantiate_classes(self) -> None:
        try:
            self.config_init = self.parser.instantiate(self.config)
        except (ValueError, TypeError) as error:
            raise _to_user_error(error) from error
        section, task_type = self.config_init.data, self._model_class
        self.data = section.load()
        signal = self.data.signal
        if not isinstance(signal, task_type.signal_type):
            raise UserError(
                f"the dataset gives {type(signal).__name__}, which the {self.spec.name} task "
                f"cannot fit: use --config {section.dataset.task}.yaml"
            )
        arguments = dict(vars(self.config_init.model), batch_size=section.get_batch_size(signal))
        if isinstance(signal, Grid):
            arguments |= {"mask": self.data.mask, "holdout": section.holdout}
        self.model = task_type(signal, **arguments)
        self._resolve_budget()

    def _resolve_budget(self) -> None:
        trainer, budget = self.config_init.trainer, self.config_init.budget or ScaledBudget()
        limits = {"max_steps": trainer.max_steps, "max_epochs": trainer.max_epochs}
        for name, limit in limits.items():
            if limit is not None and limit < 1 and limit != -1:
                raise UserError(f"--trainer.{name} must be 1 or more, not {limit}")
        if trainer.max_time is None and all(limit in (None, -1) for limit in limits.values()):
            step_count = budget.get_step_count(self.model.sampler.steps_per_epoch)
            trainer.max_steps = self.config.trainer.max_steps = step_count
        self.config.budget = None

    def build_trainer(self) -> Trainer:
        settings, task = self.config_init.trainer, self.model
        validate_strategy(settings.strategy)
        callbacks = _to_list(settings.callbacks)
        has_progress_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if settings.enable_progress_bar is not False and not has_progress_bar:
            callbacks.append(BudgetProgressBar(task.budget, task.metrics_logger))
        is_single_process = settings.devices in (1, "1") and settings.num_nodes == 1
        plugins = add_cluster_environment(_to_list(settings.plugins), is_single_process)
        overrides: dict[str, Any] = {"callbacks": callbacks, "plugins": plugins}
        if settings.accelerator == "auto" and not torch.cuda.is_available():
            overrides["accelerator"] = "cpu"  # Apple's GPUs have no float64 for coordinates.
        try:
            trainer = self.instantiate_trainer(**overrides)
        except (MisconfigurationException, ValueError) as error:
            raise _to_user_error(error) from error
        ignore_hpc_checkpoints(trainer)
        return trainer

    def dump_config(self, other: FitConfig | None = None) -> Config:
        """Return every setting of the run, with short class names and absolute data paths.

        Args:
            other: A config to dump in place of this one's, with the defaults that it lacks.
        """
        parsed = (self.config if other is None else self._parse(other)).clone()
        paths = {key: parsed[key] for key in PATH_KEYS}
        for key in PATH_KEYS:  # Dumping would resolve their interpolations a second time.
            parsed[key] = None
        config = yaml.safe_load(self.parser.dump(parsed, skip_unset=False, format="yaml"))
        del config["budget"]
        for key in CLASS_KEYS:
            if class_path := get_value(config, f"{key}.class_path"):
                set_value(config, f"{key}.class_path", get_short_name(key, class_path))
        for key, path in paths.items():
            if path is not None:
                set_value(config, key, escape_interpolation(str(expand_home(path).resolve())))
        return config


class _QuotingDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style='"')


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def _to_user_error(error: BaseException) -> UserError:
    """Return the ``UserError`` that jsonargparse has wrapped, or else one with the same message."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, UserError):
        cause = cause.__cause__ or cause.__context__
    return UserError(str(cause) if cause else _summarize_parser_error(str(error)))


def _summarize_parser_error(message: str) -> str:
    """Reduce jsonargparse's list of every type that it tried to the causes, on one line."""
    noise = r"Does not validate against|Subtypes:|Errors:|Given value|Expected a <class 'NoneType"
    lines = (line.strip(" -") for line in message.splitlines() if not re.search(noise, line))
    return " ".join(dict.fromkeys(line for line in lines if line))
