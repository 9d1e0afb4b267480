"""``hosc_lightning.fit``: the ``fit`` command, from Python."""

import json
import os
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hosc_lightning import registry
from hosc_lightning.api.run_fit import FitOptions, run_fit
from hosc_lightning.config.class_paths import CLASS_KEYS, PLUGIN_KEYS, normalize_class_spec
from hosc_lightning.config.escaping import escape_interpolation
from hosc_lightning.config.files import read_config
from hosc_lightning.config.resolution import resolve_config
from hosc_lightning.config.tree import (
    Config,
    expand_dotted_keys,
    get_value,
    merge_trees,
    set_value,
)
from hosc_lightning.contracts.errors import InterruptedRunError, UserError
from hosc_lightning.contracts.plugin import Plugin
from hosc_lightning.contracts.spool import translate_temporary_file_errors
from hosc_lightning.io.media import write_array
from hosc_lightning.io.run import Run

_CONFIG_KEYS_BY_KEYWORD = {
    "seed": "seed_everything",
    "lr": "model.optimizer.lr",
    **{name: f"data.{name}" for name in ("dataset", "batch_size", "holdout")},
    **{
        name: f"model.{name}"
        for name in (
            "activation",
            "encoding",
            "loss",
            "width",
            "depth",
            "optimizer",
            "lr_scheduler",
        )
    },
}


def fit(
    signal: str | os.PathLike[str] | np.ndarray | torch.Tensor | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    sample_rate: int | None = None,
    mask: str | os.PathLike[str] | np.ndarray | torch.Tensor | None = None,
    **settings: Any,
) -> Run:
    """Fit a field, as ``hosc-train fit`` does, and return the finished run.

    Args:
        signal: A path, an array or a tensor. (rows, columns) and (rows, columns, channels) are
            images, of uint8, uint16 or floats in [0, 1]. (samples,) is audio, and so is
            (samples, channels) with a ``sample_rate``. (frames, rows, columns, 3) is a video. An
            array is saved in the run directory.
        config: A config file, or a packaged config's name. By default, the tuned config for the
            signal's type.
        out: The run directory. By default, a new one under ``runs/``.
        sample_rate: The sample rate in Hz of audio that is given as an array; by default 44,100.
        mask: A file as for ``--data.mask``, or an array that is true at each missing sample.
        settings: ``activation``, ``encoding``, ``loss`` and ``dataset``, by name or as instances;
            ``width``, ``depth``, ``optimizer``, ``lr_scheduler``, ``lr``, ``batch_size``,
            ``holdout`` and ``seed``; any ``Trainer`` argument, such as ``max_steps`` or
            ``max_time`` (which also accepts seconds); ``model``, ``data`` and ``trainer`` sections;
            and any flag by its dotted name.

    Raises:
        UserError: The signal or a setting is invalid. No training step has run.
        DivergedError: The loss became NaN or infinite. The run directory has the last finite field.
    """
    configs = [] if config is None else [read_config(os.fspath(config))]
    overrides: Config = {}
    for name, value in settings.items():
        is_config_key = "." in name or name in (
            "model",
            "data",
            "trainer",
            "budget",
            "seed_everything",
        )
        key = name if is_config_key else _CONFIG_KEYS_BY_KEYWORD.get(name, f"trainer.{name}")
        overrides = _add_setting(overrides, key, _to_config_value(key, value))
    # Each rank writes a temporary copy of an array, and rank 0's is saved in the run directory.
    with tempfile.TemporaryDirectory() as directory:
        array_keys = []
        with translate_temporary_file_errors():
            if isinstance(signal, np.ndarray | torch.Tensor):
                signal = write_array(_to_array(signal), sample_rate, Path(directory))
                array_keys.append("data.path")
            if isinstance(mask, np.ndarray | torch.Tensor):
                np.save(mask_path := Path(directory, "mask.npy"), _to_array(mask) != 0)
                mask = mask_path
                array_keys.append("data.mask")
        for key, path in {"data.path": signal, "data.mask": mask}.items():
            if path is not None:
                set_value(overrides, key, escape_interpolation(os.fspath(path)))
        options = FitOptions(None if out is None else Path(out), array_keys=array_keys)
        try:
            return run_fit(resolve_config(configs=configs, overrides=overrides), options)
        except InterruptedRunError as error:
            raise KeyboardInterrupt(str(error)) from None


def _add_setting(overrides: Config, key: str, value: Any) -> Config:
    """Return ``overrides`` with ``key`` set. A class and its arguments may come in any order."""
    layer = expand_dotted_keys({key: value})
    for class_key in CLASS_KEYS:
        if (spec := get_value(layer, class_key)) is not None:
            spec = normalize_class_spec(class_key, spec)
            set_value(layer, class_key, {name: part for name, part in spec.items() if part})
    return merge_trees(overrides, layer)


def _to_config_value(key: str, value: Any) -> Any:
    if isinstance(value, Plugin) and key in PLUGIN_KEYS:
        name = registry.get_plugin_name(PLUGIN_KEYS[key], type(value))
        return {"class_path": name, "init_args": value.get_init_args()}
    if key == "trainer.max_time" and isinstance(value, int | float | timedelta):
        seconds = value.total_seconds() if isinstance(value, timedelta) else value
        return {"milliseconds": round(1000 * seconds)}
    try:
        return json.loads(json.dumps(value, default=_to_json_scalar))
    except TypeError as error:
        raise UserError(
            f"{key} must be serialisable to config.yaml: give an object as "
            "{'class_path': ..., 'init_args': ...}, or use the task under your own Trainer"
        ) from error


def _to_json_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else os.fspath(value)


def _to_array(signal: np.ndarray | torch.Tensor) -> np.ndarray:
    if isinstance(signal, torch.Tensor):
        signal = (signal.float() if signal.is_floating_point() else signal).numpy(force=True)
    return signal.astype(np.float32) if signal.dtype.kind in "fb" else signal
