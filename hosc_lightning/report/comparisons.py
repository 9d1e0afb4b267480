"""Labelling the runs of a sweep, or independent runs, by method and signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from hosc_lightning.io.run import Run
from hosc_lightning.report.ranking import group_by
from hosc_lightning.report.results import Result, SweepManifest
from hosc_lightning.report.settings import read_run_settings
from hosc_lightning.tasks.specs import TASK_SPECS

Settings = dict[str, Any]

PAGE_TITLES = {name: spec.report_title for name, spec in TASK_SPECS.items()} | {"other": "Other"}
_SIGNAL_PREFIXES = ("data.path", "data.dataset", "input.signal")
_NON_METHOD_PREFIXES = (
    *_SIGNAL_PREFIXES,
    "input.",
    "seed_everything",
    "trainer.enable_",
    "trainer.log_every",
)


@dataclass(frozen=True)
class Comparison:
    """Runs that are ranked against each other. ``task`` is a key of ``PAGE_TITLES``."""

    title: str
    task: str
    results: list[Result]


def compare_sweep(manifest: SweepManifest) -> Comparison:
    """Return the comparison of a sweep. Its task is ``other`` unless all trials share one."""
    tasks = {manifest.records[name].settings.get("task") for name in manifest.shown} - {None}
    task = _get_page_name(*tasks) if len(tasks) == 1 else "other"
    return Comparison(manifest.title, task, manifest.list_results())


def compare_runs(runs: Sequence[Run]) -> list[Comparison]:
    """Return one comparison per task. Runs are labelled by the settings in which they differ."""
    comparisons, settings = [], {run: read_run_settings(run) for run in runs}
    runs_by_task = group_by(runs, lambda run: _get_page_name(settings[run].get("task")))
    for task, task_runs in runs_by_task.items():
        peers = [settings[run] for run in task_runs]
        has_multiple_seeds = len({peer.get("seed_everything") for peer in peers}) > 1
        results = [
            Result(
                _make_method_label(settings[run], peers),
                _make_signal_label(settings[run], peers),
                settings[run].get("seed_everything") if has_multiple_seeds else None,
                run,
                "done" if run.metrics_path.exists() else "pending",
            )
            for run in task_runs
        ]
        comparisons.append(Comparison("Runs", task, results))
    return comparisons


def _get_page_name(task: Any) -> str:
    return task if task in PAGE_TITLES else "other"


def _make_method_label(settings: Settings, peers: Sequence[Settings]) -> str:
    """Return the activation, and the settings that vary among the ``peers`` that use it.

    A tuned config's budget depends on the signal, so only runs of the same signal are compared.
    """
    activation = settings.get("model.activation")
    same_activation = [peer for peer in peers if peer.get("model.activation") == activation]
    signal_groups = group_by(
        same_activation, lambda peer: str([peer[k] for k in peer if k.startswith(_SIGNAL_PREFIXES)])
    ).values()
    keys = [key for key in settings if not key.startswith(_NON_METHOD_PREFIXES)]
    keys = [key for key in keys if any(_is_varied(key, group) for group in signal_groups)]
    return ", ".join([str(activation), *(_format_setting(key, settings) for key in keys)])


def _make_signal_label(settings: Settings, peers: Sequence[Settings]) -> str:
    """Return the file name, or the path if that is ambiguous, and the varied dataset arguments."""
    name = PurePath(source := _get_source(settings)).name
    other_sources = set(map(_get_source, peers)) - {source}
    is_ambiguous = any(PurePath(other).name == name for other in other_sources)
    same_source = [peer for peer in peers if _get_source(peer) == source]
    keys = [k for k in settings if k.startswith("data.dataset.") and _is_varied(k, same_source)]
    labels = [source if is_ambiguous else name, *(_format_setting(key, settings) for key in keys)]
    same_arguments = [peer for peer in same_source if all(peer.get(k) == settings[k] for k in keys)]
    signal_hashes = {peer["input.signal"] for peer in same_arguments if "input.signal" in peer}
    if len(signal_hashes) > 1:  # The file was modified between runs.
        labels.append(f"content {settings.get('input.signal', 'unknown')[:7]}")
    return ", ".join(labels)


def _get_source(settings: Settings) -> str:
    """Return the unescaped ``data.path``, or else the dataset's name."""
    return str(settings.get("data.path", settings.get("data.dataset"))).replace(r"\${", "${")


def _is_varied(key: str, group: Sequence[Settings]) -> bool:
    return len({str(settings.get(key)) for settings in group}) > 1


def _format_setting(key: str, settings: Settings) -> str:
    return f"{key.rpartition('.')[2]}={settings[key]}"
