"""Runs the HOSC paper's experiments, and prints the measured results next to the published ones.

Other flags are passed to every run, as flags of `hosc-train fit`. Repeat the command to resume
after an interruption, or to print the results again.
"""

import argparse
import csv
import shlex
import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hosc_lightning.cli.arguments import split_flags
from hosc_lightning.cli.sweep import add_trial_arguments
from hosc_lightning.config.files import PACKAGED_DIRECTORY, read_config
from hosc_lightning.contracts.errors import InterruptedRunError, UserError
from hosc_lightning.io.atomic import write_text
from hosc_lightning.report.ranking import METRICS, Table, TableCell, build_metric_column, group_by
from hosc_lightning.report.results import Result
from hosc_lightning.report.tables import format_markdown_table
from hosc_lightning.sweep.definition import Sweep, matches_label
from hosc_lightning.sweep.runner import run_sweep

SWEEP_DIRECTORY = PACKAGED_DIRECTORY / "sweeps"
EXPERIMENTS = sorted(path.stem for path in SWEEP_DIRECTORY.glob("*.yaml"))


def parse_arguments(argv: list[str] | None = None) -> tuple[argparse.Namespace, list[str]]:
    """Return this script's arguments, and the remaining ones, which are for ``fit``."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--experiments",
        nargs="+",
        default=EXPERIMENTS,
        metavar="NAME",
        help=f"experiment names, or hyphen-separated parts of them: {', '.join(EXPERIMENTS)}",
    )
    parser.add_argument(
        "--fraction", type=float, default=1.0, help="the fraction of the paper's steps to run"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("runs/paper"), help="the parent directory of the sweeps"
    )
    add_trial_arguments(parser)
    return parser.parse_known_args(argv)


def main(argv: list[str] | None = None) -> int:
    args, fit_arguments = parse_arguments(argv)
    try:
        if not 0 < args.fraction <= 1:
            raise UserError(f"--fraction must be above 0 and at most 1, got {args.fraction}")
        paper_sweeps = {
            name: Sweep.read(str(SWEEP_DIRECTORY / f"{name}.yaml"))
            for name in resolve_experiments(args.experiments)
        }
        trials_by_experiment = {
            name: scale_budget(sweep, args.fraction).list_trials(split_flags(fit_arguments))
            for name, sweep in select_sweeps(paper_sweeps, args).items()
        }
        sections = []
        for name, trials in trials_by_experiment.items():
            results = run_sweep(paper_sweeps[name].title, trials, args.out / name, args.jobs)
            sections.append(format_section(name, paper_sweeps[name], results, fit_arguments))
            write_text(sections[-1], args.out / name / "published.md")
    except (UserError, InterruptedRunError) as error:
        print(f"reproduce.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 130
    print("", *sections, sep="\n")
    return 0


def resolve_experiments(queries: list[str]) -> list[str]:
    """Return the experiments whose names have a query among their hyphen-separated parts."""
    matches = {
        query: [name for name in EXPERIMENTS if f"-{query}-" in f"-{name}-"] for query in queries
    }
    for query, names in matches.items():
        if not names:
            raise UserError(f"unknown experiment {query!r}; choose from {', '.join(EXPERIMENTS)}")
    return list(dict.fromkeys(name for names in matches.values() for name in names))


def select_sweeps(sweeps: dict[str, Sweep], args: argparse.Namespace) -> dict[str, Sweep]:
    """Filter each sweep by ``--methods`` and ``--signals``. One with no match keeps all of them."""

    def filter_queries(queries: list[str], labels: dict) -> list[str]:
        return [query for query in queries if any(matches_label(label, query) for label in labels)]

    for kind in ("methods", "signals"):
        for query in getattr(args, kind):
            if not any(filter_queries([query], getattr(sweep, kind)) for sweep in sweeps.values()):
                raise UserError(f"--{kind} {query!r} matches none of the selected experiments")
    return {
        name: sweep.filter_trials(
            filter_queries(args.methods, sweep.methods),
            filter_queries(args.signals, sweep.signals),
            args.seeds,
        ).add_activations(args.add if name.endswith(("methods", "seeds")) else [])
        for name, sweep in sweeps.items()
    }


def read_budget(sweep: Sweep) -> tuple[str, int]:
    """Return the unit of the paper's budget, ``steps`` or ``epochs``, and the count."""
    trainer = read_config(sweep.configs[0])["trainer"]
    unit = "steps" if "max_steps" in trainer else "epochs"
    return unit, trainer[f"max_{unit}"]


def scale_budget(sweep: Sweep, fraction: float) -> Sweep:
    unit, count = read_budget(sweep)
    budget_flags = {f"trainer.max_{unit}": str(max(1, round(fraction * count)))}
    return replace(sweep, flags=sweep.flags | budget_flags)


def describe_scale(paper_sweep: Sweep, results: list[Result], fit_arguments: list[str]) -> str:
    """Compare the steps, signals and seeds that the runs recorded with those of the paper."""
    if not (finished := [result for result in results if result.status == "done"]):
        return f"Scale: no run finished. {results[0].message}"
    unit, count = read_budget(paper_sweep)
    step_counts = sorted({result.metrics["steps"] for result in finished})
    budget = f"{step_counts[0]:,}" + f" to {step_counts[-1]:,}" * (len(step_counts) > 1)
    if unit == "steps":
        budget += f" of the paper's {count:,} steps ({100 * step_counts[-1] / count:.3g}%)"
    else:
        epochs = read_config(str(finished[0].run.config_path))["trainer"]["max_epochs"]
        budget += (
            " steps" + f" in {epochs} epochs" * bool(epochs) + f", to the paper's {count:,} epochs"
        )
    signals, seeds = {result.signal for result in finished}, {result.seed for result in finished}
    return (
        f"Scale: {budget}; {len(signals)} of its {len(paper_sweep.signals)} signals; "
        f"seeds: {len(seeds)} to its {len(paper_sweep.seeds) or 1}; "
        f"{len(finished)} of {len(results)} runs finished; "
        f"other changes: {f'`{shlex.join(fit_arguments)}`' if fit_arguments else 'none'}."
    )


def format_section(
    experiment: str, paper_sweep: Sweep, results: list[Result], fit_arguments: list[str]
) -> str:
    blocks = [f"## {paper_sweep.title}", describe_scale(paper_sweep, results, fit_arguments)]
    tables = build_comparison_tables(experiment, results)
    blocks += [f"{table.title}\n\n{format_markdown_table(table)}" for table in tables]
    return "\n\n".join(blocks) + "\n"


def build_comparison_tables(experiment: str, results: list[Result]) -> Iterator[Table]:
    """Yield a table for each published (signal, metric) pair whose signal is in ``results``."""
    with (SWEEP_DIRECTORY / "published.csv").open(encoding="utf-8") as file:
        records = [row for row in csv.DictReader(file) if row["experiment"] == experiment]
    published = group_by(records, lambda row: (row["signal"], row["metric"])) or {("", "psnr"): []}
    for (signal, metric_name), published_rows in published.items():
        if not (signal_results := [result for result in results if signal in ("", result.signal)]):
            continue
        metric = METRICS[metric_name]
        columns = {"measured": build_metric_column(signal_results, metric_name)}
        if experiment.startswith("audio"):
            minimum_column = build_minimum_column(signal_results, metric_name)
            columns["measured, lowest training batch"] = minimum_column
        columns["published, at full scale"] = {
            row["method"]: TableCell(
                " ± ".join(metric.format_value(float(row[k])) for k in ("mean", "std") if row[k])
            )
            for row in published_rows
        }
        rows = {
            method: [column.get(method, TableCell("none")) for column in columns.values()]
            for method in columns["measured"]
        }
        yield Table(f"{metric.heading}, {signal or 'over the signals'}:", list(columns), rows)


def build_minimum_column(results: list[Result], metric_name: str) -> dict[str, TableCell]:
    """Return each method's mean of its runs' minimum training values.

    For audio, the paper reports the minimum training loss, not the final field's error.
    """
    finished = (result for result in results if result.status == "done")
    means = {
        method: statistics.fmean(min(result.run.curves[metric_name]) for result in group)
        for method, group in group_by(finished, lambda result: result.method).items()
    }
    metric = METRICS[metric_name]
    return {method: TableCell(metric.format_value(mean)) for method, mean in means.items()}


if __name__ == "__main__":
    sys.exit(main())
