"""Turning a run's ``config.yaml`` back into a ``FitConfig``, without trusting it."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from hosc_lightning.config.class_paths import CLASS_KEYS, PLUGIN_KEYS, normalize_class_spec
from hosc_lightning.config.escaping import escape_interpolation
from hosc_lightning.config.files import find_packaged_config, read_config
from hosc_lightning.config.resolution import FitConfig, Flag, resolve_config
from hosc_lightning.config.tree import Config, get_value, set_value
from hosc_lightning.config.trust import are_plugin_arguments_trusted, is_trusted
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import Run
from hosc_lightning.tasks.specs import get_task_spec

_SECTIONS = ("data", "model", "trainer")
_TOP_LEVEL_KEYS = ("task", "seed_everything")


@dataclass(frozen=True)
class StoredConfig:
    """A run's config.

    Attributes:
        run: The run.
        values: Its settings that are safe to parse.
        untrusted: The others, by dotted key. They are compared with flags, and never parsed.
        input_hashes: Its ``input`` section; ``None`` if it has none.
    """

    run: Run
    values: Config
    untrusted: dict[str, Any]
    input_hashes: dict[str, Any] | None

    @classmethod
    def read(cls, run: Run) -> Self:
        if not run.config_path.is_file():
            raise UserError(f"{run.path} is not a run directory: it has no config.yaml")
        config = read_config(run.config_path)
        hashes = config.pop("input", None)
        is_complete = "task" in config and all(isinstance(config.get(s), dict) for s in _SECTIONS)
        if not is_complete or config.keys() - {*_SECTIONS, *_TOP_LEVEL_KEYS}:
            raise UserError(
                f"{run.config_path} is damaged, or is no run's config: repeat the fit command"
            )
        config["trainer"].pop("default_root_dir", None)
        values: Config = {section: {} for section in _SECTIONS}
        untrusted = {}
        for key, value in iter_settings(config):
            if is_trusted(key, value):
                set_value(values, key, value)
                continue
            untrusted[key] = value
            if key == "trainer.callbacks" and isinstance(value, list):
                set_value(values, key, [item for item in value if is_trusted(key, [item])])
        return cls(run, values, untrusted, hashes if isinstance(hashes, dict) else None)

    def resolve_for_resume(self, flags: Sequence[Flag]) -> FitConfig:
        """Return the whole config. ``flags`` must give every untrusted setting again."""
        values = self._restore_untrusted(list(self.untrusted), flags)
        values["trainer"]["default_root_dir"] = escape_interpolation(str(self.run.path))
        return resolve_config(flags, [values])

    def resolve_for_evaluation(self, flags: Sequence[Flag]) -> FitConfig:
        """Return the config without what only training needs."""
        training_keys = ("trainer.", "model.optimizer", "model.lr_scheduler", "model.loss")
        needed = [key for key in self.untrusted if not key.startswith(training_keys)]
        values = self._restore_untrusted(needed, flags)
        values["trainer"] = {"accelerator": _get_portable_accelerator(values)}
        defaults = read_config(find_packaged_config(get_task_spec(values.get("task")).name))
        values["model"] |= {"loss": defaults["model"]["loss"]}
        for name in ("optimizer", "lr_scheduler"):
            values["model"].pop(name, None)
        return resolve_config(flags, [values])

    def _restore_untrusted(self, keys: Sequence[str], flags: Sequence[Flag]) -> Config:
        values, given = copy.deepcopy(self.values), {name.rstrip("+"): text for name, text in flags}
        for key in keys:
            value = self.untrusted[key]
            if key not in given:
                omission = f", or --{key} null to omit it" * key.startswith("trainer.")
                raise UserError(
                    f"{self.run.config_path} sets {key} to {_describe_value(value)}, which a "
                    f"stored config may not import or write to. If you trust it, give --{key} "
                    f"again on the command line{omission}"
                )
            if key in CLASS_KEYS:  # The arguments of a class that the user names again are kept.
                spec = normalize_class_spec(key, value)
                is_literal = key in PLUGIN_KEYS and are_plugin_arguments_trusted(spec["init_args"])
                is_inert = is_trusted("model.arguments", spec["init_args"])
                if spec["class_path"] == given[key] and (is_literal or is_inert):
                    set_value(values, key, spec)
        return values


def iter_settings(config: Config) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and value of each setting of a resolved config."""
    yield from ((key, config[key]) for key in _TOP_LEVEL_KEYS if key in config)
    for section in _SECTIONS:
        yield from ((f"{section}.{key}", value) for key, value in config[section].items())


def _get_portable_accelerator(config: Config) -> str:
    return "cpu" if get_value(config, "trainer.accelerator") == "cpu" else "auto"


def _describe_value(value: Any) -> str:
    """Return class names only, since a logger's arguments can hold a credential."""
    items = value if isinstance(value, list) else [value]
    names = (item.get("class_path", "{...}") if isinstance(item, dict) else item for item in items)
    return ", ".join(json.dumps(str(name)[:100]) for name in names)
