"""The config keys that hold a class, and the short names that stand for its import path."""

from typing import Any

from hosc_lightning import registry
from hosc_lightning.contracts.errors import UserError

PLUGIN_KEYS = {
    "model.activation": "activation",
    "model.encoding": "encoding",
    "model.loss": "loss",
    "data.dataset": "dataset",
}
ALIASES = {
    "model.optimizer": {
        "adam": "torch.optim.Adam",
        "adamw": "torch.optim.AdamW",
        "layer_soap": "hosc_lightning.training.soap.LayerSoap",
        "sgd": "torch.optim.SGD",
        "soap": "pytorch_optimizer.SOAP",
    },
    "model.lr_scheduler": {
        name: f"hosc_lightning.training.schedules.{name.title()}"
        for name in ("constant", "cosine", "geometric", "linear")
    },
}
CLASS_KEYS = (*PLUGIN_KEYS, *ALIASES)


def normalize_class_spec(key: str, value: Any) -> dict[str, Any]:
    """Return any form of a class as ``{"class_path": short name or None, "init_args": {...}}``."""
    spec = dict(value) if isinstance(value, dict) else {"class_path": value}
    name, arguments = spec.pop("class_path", None), spec.pop("init_args", None) or {}
    if not isinstance(name, str | None) or not isinstance(arguments, dict):
        raise UserError(f"{key} must be a name, or a class_path with init_args, not {value}")
    return {"class_path": name and get_short_name(key, name), "init_args": arguments | spec}


def get_short_name(key: str, path: str) -> str:
    """Return a class's short name, or else ``path``. Stored configs then survive a move."""
    if key in ALIASES:
        names = {full: name for name, full in ALIASES[key].items()}
        return path.lower() if path.lower() in ALIASES[key] else names.get(path, path)
    entries = registry.list_entry_points(PLUGIN_KEYS[key])
    return next((e.name for e in entries if f"{e.module}.{e.attr}" == path), path)


def get_import_path(key: str, name: str) -> str:
    """Return what jsonargparse should import for a short name."""
    if key in ALIASES:
        return ALIASES[key].get(name, name)
    if "." in name:
        return name
    plugin = registry.load_plugin(PLUGIN_KEYS[key], name)
    return f"{plugin.__module__}.{plugin.__qualname__}"
