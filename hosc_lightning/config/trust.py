"""Which values of a stored config are safe to parse. Its run may be someone else's.

The parser imports any ``class_path``, any string whose parameter is a class or a callable, and any
file that a section's value names.
"""

import importlib
import re
from collections.abc import Iterator
from typing import Any

from hosc_lightning.config.class_paths import ALIASES, PLUGIN_KEYS, normalize_class_spec
from hosc_lightning.config.escaping import PATH_KEYS, has_interpolation

# The packages whose classes a stored config may name, with the base class that each must have.
_TRUSTED_PACKAGES = {
    "model.optimizer": (
        ("torch.optim", "pytorch_optimizer", "hosc_lightning.training"),
        "torch.optim.Optimizer",
    ),
    "model.lr_scheduler": (
        ("torch.optim", "pytorch_optimizer", "hosc_lightning.training"),
        "torch.optim.lr_scheduler.LRScheduler",
    ),
    "trainer.callbacks": (
        ("lightning.pytorch.callbacks", "hosc_lightning.training"),
        "lightning.pytorch.Callback",
    ),
}
# These take a class, which a bare name would select among the imported ones.
_CLASS_ONLY_KEYS = ("trainer.logger", "trainer.plugins", "trainer.model_registry", "model.step")
_PATH_ARGUMENTS = ("dirpath", "filename")


def is_trusted(key: str, value: Any) -> bool:
    """Whether parsing ``value`` at ``key`` runs only installed code, and writes nothing."""
    if not re.fullmatch(r"\w+(\.\w+)?", key):
        return False
    if value is None or isinstance(value, bool):
        return True
    if key in PATH_KEYS:
        return isinstance(value, str) and not has_interpolation(value)
    if key in PLUGIN_KEYS:
        spec = normalize_class_spec(key, value)
        is_entry_point = re.fullmatch(r"[\w-]+", spec["class_path"] or "") is not None
        return is_entry_point and are_plugin_arguments_trusted(spec["init_args"])
    if key in ALIASES:
        spec = normalize_class_spec(key, value)
        name = spec["class_path"] or ""
        return _is_inert(spec["init_args"]) and (name in ALIASES[key] or _is_own_class(key, name))
    if key == "trainer.callbacks":
        return all(map(_is_trusted_callback, value if isinstance(value, list) else [value]))
    if key in _CLASS_ONLY_KEYS:
        return key == "model.step" and isinstance(value, dict) and _is_inert(value)
    return _is_inert(value)


def are_plugin_arguments_trusted(arguments: Any) -> bool:
    """A plugin's arguments are JSON values, so any literal text is allowed."""
    return all(
        text != "class_path" and not has_interpolation(text) for text in _iter_strings(arguments)
    )


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _iter_strings(item)
    elif isinstance(value, str):
        yield value


def _is_inert(value: Any) -> bool:
    """Whether ``value`` has no string that could be an import path, a file's path or YAML."""
    return all(
        text != "class_path" and re.fullmatch(r"[\w:-]*", text) for text in _iter_strings(value)
    )


def _is_trusted_callback(spec: Any) -> bool:
    if not isinstance(spec, dict) or not spec.keys() <= {"class_path", "init_args"}:
        return False
    arguments = spec.get("init_args") or {}
    return (
        isinstance(arguments, dict)
        and _is_inert(arguments)
        and not any(arguments.get(name) for name in _PATH_ARGUMENTS)
        and _is_own_class("trainer.callbacks", str(spec.get("class_path")))
    )


def _is_own_class(key: str, path: str) -> bool:
    packages, base_path = _TRUSTED_PACKAGES[key]
    if not re.fullmatch(r"\w+(\.\w+)+", path) or not path.startswith(
        tuple(f"{package}." for package in packages)
    ):
        return False
    try:
        value, base = _import_attribute(path), _import_attribute(base_path)
    except ImportError, AttributeError:
        return False
    return isinstance(value, type) and issubclass(value, base)


def _import_attribute(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)
