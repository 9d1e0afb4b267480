"""Plugin lookup by entry point. Loading is lazy: a broken plugin fails only runs that use it."""

import difflib
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from hosc_lightning.contracts.errors import UserError

GROUPS = {
    "activation": "hosc_lightning.activations",
    "encoding": "hosc_lightning.encodings",
    "dataset": "hosc_lightning.datasets",
    "loss": "hosc_lightning.losses",
}


@cache
def list_entry_points(kind: str) -> tuple[EntryPoint, ...]:
    """Return the entry points of plugin ``kind``, sorted by name, without importing them."""
    return tuple(sorted(entry_points(group=GROUPS[kind]), key=lambda entry_point: entry_point.name))


def find_entry_point(kind: str, name: str) -> EntryPoint:
    """Return the entry point ``name``. Raise ``UserError`` if it is unknown or ambiguous."""
    matches = {
        entry_point.value: entry_point
        for entry_point in list_entry_points(kind)
        if entry_point.name == name
    }
    if len(matches) > 1:
        raise UserError(f"{' and '.join(matches)} both register the {kind} {name!r}: uninstall one")
    if not matches:
        names = [entry_point.name for entry_point in list_entry_points(kind)]
        close_matches = difflib.get_close_matches(name.lower(), names, n=1)
        hint = f" (did you mean {close_matches[0]!r}?)" if close_matches else ""
        raise UserError(f"unknown {kind} {name!r}{hint}; installed: {', '.join(names)}")
    return next(iter(matches.values()))


def load_plugin(kind: str, name: str) -> Any:
    """Import and return the plugin class with entry-point name ``name``."""
    entry_point = find_entry_point(kind, name)
    try:
        plugin = entry_point.load()
    except Exception as error:
        raise UserError(
            f"the {kind} {name!r} ({entry_point.value}) fails to load: {error!r}"
        ) from error
    base_class = getattr(import_module(f"hosc_lightning.contracts.{kind}"), kind.title())
    if not (isinstance(plugin, type) and issubclass(plugin, base_class)):
        raise UserError(
            f"the {kind} {name!r} ({entry_point.value}) must subclass hosc_lightning.{kind.title()}"
        )
    return plugin


def get_plugin_name(kind: str, plugin: type) -> str:
    """Return the entry-point name of the class ``plugin``."""
    # An entry point may name a package that re-exports the class, so compare class identity.
    # Only entry points with a matching class name are imported.
    for entry_point in list_entry_points(kind):
        if (
            entry_point.attr == plugin.__qualname__
            and load_plugin(kind, entry_point.name) is plugin
        ):
            return entry_point.name
    raise UserError(
        f"{plugin.__qualname__} is not installed as a plugin, so its field could not be "
        f"loaded: add it to the entry-point group {GROUPS[kind]}"
    )
