"""Parsing a sweep file, and expanding it into trials."""

import glob
import hashlib
import itertools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hosc_lightning import registry
from hosc_lightning.config.files import read_yaml
from hosc_lightning.config.merging import BUDGET_KEYS
from hosc_lightning.config.resolution import Flag, expand_home
from hosc_lightning.contracts.errors import UserError

Flags = dict[str, str]

_SWEEP_KEYS = ("title", "config", "flags", "methods", "signals", "seeds")
_BUDGET_PREFIXES = (*BUDGET_KEYS, "budget")
_MAX_TRIAL_COUNT = 10_000
_UNSUPPORTED_FLAGS = ("out", "resume", "print_config")


@dataclass(frozen=True)
class Trial:
    """One run of a sweep: its method label, signal label, seed and ``fit`` flags."""

    method: str
    signal: str
    seed: int | None
    flags: tuple[Flag, ...]

    @property
    def name(self) -> str:
        """The run directory's name. Its digest separates labels that have the same slug."""
        labels = [self.method, self.signal, "" if self.seed is None else f"seed{self.seed}"]
        slugs = (re.sub(r"[^a-z0-9.]+", "-", label.lower())[-40:].strip("-.") for label in labels)
        digest = hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:6]
        return "_".join([*filter(None, slugs), digest])


@dataclass(frozen=True)
class Sweep:
    """The Cartesian product of methods, signals and seeds.

    Attributes:
        title: The title of the tables.
        configs: The paths or packaged names of the base configs.
        flags: The flags that all trials share.
        methods: The flags of each table row, keyed by label.
        signals: The flags of each table column, keyed by label.
        seeds: If empty, each method runs once on each signal, with the config's seed.
    """

    title: str
    configs: list[str]
    flags: Flags
    methods: dict[str, Flags]
    signals: dict[str, Flags]
    seeds: list[int]

    @classmethod
    def read(cls, name: str) -> Self:
        """Read the sweep file at the path ``name``, or else the packaged sweep of that name."""
        document, valid_keys = read_yaml(name, ["sweeps/*.yaml"]), ", ".join(_SWEEP_KEYS)
        if not document:
            raise UserError(f"{name} is empty; valid keys: {valid_keys}")
        if unknown_keys := [str(key) for key in document if key not in _SWEEP_KEYS]:
            raise UserError(f"{name} has the unknown key {unknown_keys[0]}; valid: {valid_keys}")
        configs, seeds = document.get("config") or [], document.get("seeds") or []
        if not isinstance(seeds, list) or any(type(seed) is not int for seed in seeds):
            raise UserError(f"{name}: seeds must be a list of integers, got {seeds}")
        config_names = map(str, configs if isinstance(configs, list) else [configs])
        try:
            return cls(
                str(document.get("title") or Path(name).stem),
                [
                    str(sibling) if (sibling := Path(name).parent / config).is_file() else config
                    for config in config_names
                ],
                _parse_flags(document.get("flags"), "flags"),
                _expand_axes(document.get("methods"), "methods"),
                _expand_axes(document.get("signals"), "signals"),
                seeds,
            )
        except UserError as error:
            raise UserError(f"{name}: {error}") from error

    def add_activations(self, activations: Sequence[str]) -> Self:
        """Return a copy with one more method for each activation, configured by its preset."""
        for name in activations:
            registry.find_entry_point("activation", name)
        added_methods = {name: {"model.activation": name} for name in activations}
        return replace(self, methods=self.methods | added_methods | self.methods)

    def filter_trials(
        self, methods: Sequence[str], signals: Sequence[str], seeds: Sequence[int]
    ) -> Self:
        """Return a copy with only ``methods``, ``signals`` and ``seeds``. Empty means unchanged."""
        return replace(
            self,
            methods=_select_labels(self.methods, methods, "method"),
            signals=_select_labels(self.signals, signals, "signal"),
            seeds=list(seeds or self.seeds),
        )

    def list_trials(self, extra_flags: Sequence[Flag] = ()) -> list[Trial]:
        """Return the trials in method order. ``extra_flags`` come last in each one's flags."""
        extra_keys = [key for key, _ in extra_flags]
        varied_keys = [
            key for flags in (*self.methods.values(), *self.signals.values()) for key in flags
        ]
        varied_keys += ["seed_everything"] * bool(self.seeds)
        for key in (*extra_keys, *self.flags, *varied_keys):
            if key in _UNSUPPORTED_FLAGS:
                raise UserError(
                    f"a sweep's runs do not support --{key}: to resume, give the same --out"
                )
            if key in extra_keys and key in varied_keys:
                raise UserError(f"the sweep varies --{key}, so it cannot be set for every run")
        trials, config_flags = [], [("config", name) for name in self.configs]
        seeds: Sequence[int | None] = list(dict.fromkeys(self.seeds)) or [None]
        _check_trial_count(len(self.methods) * len(self.signals) * len(seeds))
        for method, signal, seed in itertools.product(self.methods, self.signals, seeds):
            trial_flags = self.methods[method] | self.signals[signal]
            trial_flags |= {} if seed is None else {"seed_everything": str(seed)}
            has_budget = any(k.startswith(_BUDGET_PREFIXES) for k in (*extra_keys, *trial_flags))
            shared_flags = {
                key: value
                for key, value in self.flags.items()
                if not (has_budget and key.startswith(_BUDGET_PREFIXES))
            }
            flags = (*config_flags, *(shared_flags | trial_flags).items(), *extra_flags)
            trials.append(Trial(method or self.title, signal, seed, flags))
        return trials


def _check_trial_count(count: int) -> None:
    if count > _MAX_TRIAL_COUNT:
        raise UserError(
            f"the sweep has at least {count:,} trials, over the maximum of {_MAX_TRIAL_COUNT:,}: "
            "give fewer methods, signals or seeds"
        )


def matches_label(label: str, query: str) -> bool:
    """Whether ``query`` selects ``label``, ignoring case: ``index=3`` also matches ``3``."""
    return query.lower() in (label.lower(), label.lower().partition("=")[2])


def _select_labels(
    options: dict[str, Flags], queries: Sequence[str], kind: str
) -> dict[str, Flags]:
    for query in queries:
        if not any(matches_label(label, query) for label in options):
            raise UserError(f"the sweep has no {kind} {query!r}; it has: {'; '.join(options)}")
    return {
        label: flags
        for label, flags in options.items()
        if not queries or any(matches_label(label, query) for query in queries)
    }


def _expand_axes(axes: Any, section_name: str) -> dict[str, Flags]:
    """Return the flags of every combination of the values of ``axes``, keyed by label."""
    if not isinstance(axes, dict | None):
        raise UserError(f"{section_name} must map each flag to a list of values, got {axes!r}")
    combinations: dict[str, Flags] = {}
    parsed_axes = [_parse_axis(str(key), values) for key, values in (axes or {}).items()]
    _check_trial_count(math.prod(map(len, parsed_axes)))
    for options in itertools.product(*parsed_axes):
        if (label := ", ".join(label for label, _ in options)) in combinations:
            raise UserError(f"{section_name} has the duplicate label {label}")
        combinations[label] = {key: value for _, flags in options for key, value in flags.items()}
    return combinations


def _parse_axis(key: str, values: Any) -> list[tuple[str, Flags]]:
    """Return the label and the flags of each of an axis's values.

    ``values`` is a list for the flag ``key``, a glob pattern for ``data.path``, or a mapping from
    labels to flags, in which case ``key`` is arbitrary.
    """
    if key == "data.path" and isinstance(values, str):
        pattern, values = values, sorted(glob.glob(str(expand_home(values))))  # noqa: PTH207
        if not values:
            raise UserError(f"no file matches {pattern}")
    if isinstance(values, dict) and values:
        return [
            (str(label), _parse_flags(flags, f"{key}: {label}")) for label, flags in values.items()
        ]
    if not isinstance(values, list) or not values:
        raise UserError(f"{key} must have a list of values or map labels to flags, got {values!r}")
    short_key = key.rpartition(".")[2]
    return [
        (
            value if isinstance(value, str) else f"{short_key}={_format_value(value)}",
            _parse_flags({key: value}, key),
        )
        for value in values
    ]


def _parse_flags(section: Any, section_name: str, prefix: str = "") -> Flags:
    """Flatten dotted or nested keys, and format the values as command-line arguments."""
    if not isinstance(section, dict | None):
        raise UserError(f"{section_name} must map flags to values, got {section!r}")
    flags: Flags = {}
    for name, value in (section or {}).items():
        key = prefix + str(name).removeprefix("--")
        if isinstance(value, dict) and "class_path" not in value and key != "trainer.max_time":
            flags |= _parse_flags(value, section_name, f"{key}.")
        else:
            flags[key] = _format_value(value)
    return flags


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
