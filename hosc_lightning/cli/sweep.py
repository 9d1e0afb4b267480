"""``hosc-train sweep``."""

import argparse
from pathlib import Path

from hosc_lightning.cli.arguments import Parser, split_flags
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.io.run import create_run_directory
from hosc_lightning.report.ranking import build_tables
from hosc_lightning.report.results import FINAL_STATUSES
from hosc_lightning.report.tables import format_markdown_table
from hosc_lightning.sweep.definition import Sweep
from hosc_lightning.sweep.runner import run_sweep


def main(argv: list[str]) -> None:
    parser = Parser(
        "sweep",
        description="Fit every method to every signal with every seed, and rank the methods. "
        "Other flags are passed to every run, as flags of `fit`.",
    )
    parser.add_argument(
        "-c",
        "--config",
        required=True,
        help="a sweep file, or a packaged one such as sweeps/image-beta",
    )
    parser.add_argument("--out", type=Path, help="the sweep directory; repeat it to resume")
    add_trial_arguments(parser)
    args, fit_arguments = parser.parse_known_args(argv)
    sweep = (
        Sweep.read(args.config)
        .filter_trials(args.methods, args.signals, args.seeds)
        .add_activations(args.add)
    )
    trials = sweep.list_trials(split_flags(fit_arguments))
    output_directory = args.out or create_run_directory(Path(args.config).stem)
    results = run_sweep(sweep.title, trials, output_directory, args.jobs)
    if not any(result.status in FINAL_STATUSES for result in results):
        raise UserError(f"no run finished. {results[0].label}: {results[0].message}")
    print(f"\n{format_markdown_table(build_tables(results)[0])}\n")
    print(f"Tables: {output_directory / 'results.md'}, .csv and .tex")
    print(f"Report: {output_directory / 'report/index.html'}")


def add_trial_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that select the trials and set the worker count."""
    parser.add_argument(
        "--jobs",
        type=int,
        help="the number of parallel workers; by default one per GPU, or else one per CPU core. "
        "0 runs the trials in this process, for debugging",
    )
    for flag, value_type, metavar, help_text in [
        ("--add", str, "ACTIVATION", "add a method for each of these activations"),
        ("--methods", str, "LABEL", "run only these methods (table rows)"),
        ("--signals", str, "LABEL", "run only these signals (table columns)"),
        ("--seeds", int, "SEED", "override the sweep file's seeds"),
    ]:
        parser.add_argument(
            flag, type=value_type, nargs="+", default=[], metavar=metavar, help=help_text
        )
