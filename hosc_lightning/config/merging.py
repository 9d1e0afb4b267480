"""Merging configs: class defaults < configs < preset < flags."""

import copy
from collections.abc import Sequence

import torch

from hosc_lightning.config.class_paths import CLASS_KEYS, normalize_class_spec
from hosc_lightning.config.tree import Config, get_value, merge_trees, set_value
from hosc_lightning.contracts.errors import UserError

BUDGET_KEYS = ("trainer.max_steps", "trainer.max_time", "trainer.max_epochs")


def overlay_config(base: Config, layer: Config) -> Config:
    """Return ``layer`` over ``base``.

    A budget replaces the whole previous budget. Another class starts from its own defaults, so
    that one activation's omega never carries over to another.
    """
    base, layer = copy.deepcopy(base), copy.deepcopy(layer)
    if layer.get("budget") or any(get_value(layer, key) is not None for key in BUDGET_KEYS):
        base.pop("budget", None)
        for key in BUDGET_KEYS:
            (get_value(base, "trainer") or {}).pop(key.partition(".")[2], None)
    for key in CLASS_KEYS:
        if (value := get_value(layer, key)) is None:
            continue
        new, old = normalize_class_spec(key, value), normalize_class_spec(key, get_value(base, key))
        new["class_path"] = new["class_path"] or old["class_path"]
        if new["class_path"] != old["class_path"]:
            # The learning rate depends on the task and the activation more than on the optimizer.
            retained = {"lr"} if key == "model.optimizer" else set()
            old["init_args"] = {k: v for k, v in old["init_args"].items() if k in retained}
        set_value(base, key, old)
        set_value(layer, key, new)
    return merge_trees(base, layer)


def merge_configs(configs: Sequence[Config], overrides: Config) -> Config:
    """Merge ``configs`` in order, then the selected activation's preset, then ``overrides``.

    Each config's ``cuda`` section is laid over that config if the run will use CUDA. An activation
    without a preset gets ``default``, unless the config with the presets was written for it.
    """
    merged: Config = {}
    native_activation = None
    is_cuda = uses_cuda([*configs, overrides])
    for config in configs:
        merged = overlay_config(merged, config)
        merged.pop("input", None)  # It describes a stored run, and is no setting.
        if not isinstance(section := merged.pop("cuda", None) or {}, dict):
            raise UserError(f"cuda must be a section with keys, not {section!r}")
        if is_cuda:
            merged = overlay_config(merged, section)
        if "presets" in config:
            native_activation = _get_activation_name(merged)
    presets = merged.pop("presets", None) or {}
    name = _get_activation_name(overlay_config(merged, overrides))
    if preset := presets.get(name, None if name == native_activation else presets.get("default")):
        merged = overlay_config(overlay_config(merged, {"model": {"activation": name}}), preset)
    return overlay_config(merged, overrides)


def uses_cuda(layers: Sequence[Config]) -> bool:
    """Whether the last ``trainer.accelerator`` in ``layers`` selects CUDA on this machine."""
    names = (get_value(layer, "trainer.accelerator") for layer in reversed(layers))
    accelerator = next((name for name in names if name is not None), "auto")
    return accelerator == "cuda" or (accelerator in ("auto", "gpu") and torch.cuda.is_available())


def _get_activation_name(config: Config) -> str | None:
    return get_value(config, "model.activation.class_path")
