"""Nested dictionaries, addressed by dotted keys."""

from typing import Any

from hosc_lightning.contracts.errors import UserError

Config = dict[str, Any]


def get_value(config: Config, key: str) -> Any:
    """Return the value at a dotted ``key``, or ``None``."""
    value: Any = config
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def set_value(config: Config, key: str, value: Any) -> None:
    """Set the value at a dotted ``key``, creating its sections."""
    *parents, leaf = key.split(".")
    for part in parents:
        if config.get(part) is None:
            config[part] = {}
        config = config[part]
        if not isinstance(config, dict):
            raise UserError(f"{part} must be a section with keys, not {config!r}")
    config[leaf] = value


def merge_trees(base: Config, layer: Config) -> Config:
    """Return ``base`` with the values of ``layer``, recursively."""
    merged = dict(base)
    for key, value in layer.items():
        are_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_trees(base[key], value) if are_sections else value
    return merged


def expand_dotted_keys(config: dict[Any, Any]) -> Config:
    """Return ``config`` with nested sections in place of dotted keys.

    >>> expand_dotted_keys({"trainer.max_steps": 100})
    {'trainer': {'max_steps': 100}}
    """
    result: Config = {}
    for key, value in config.items():
        value = expand_dotted_keys(value) if isinstance(value, dict) else value
        for part in reversed(str(key).split(".")):
            value = {part: value}
        result = merge_trees(result, value)
    return result
