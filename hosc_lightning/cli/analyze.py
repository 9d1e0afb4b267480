"""``hosc-train analyze``."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

from hosc_lightning.analysis.pipeline import AnalysisSettings
from hosc_lightning.analysis.summary import format_summary
from hosc_lightning.api.analyze import write_activation_analysis, write_run_analysis
from hosc_lightning.cli.arguments import Parser


def main(argv: list[str]) -> None:
    args, flags = _parse_arguments(argv)
    values = {field.name: getattr(args, field.name) for field in fields(AnalysisSettings)}
    overrides = {name: value for name, value in values.items() if value is not None}
    settings = AnalysisSettings(**overrides)
    results: Any
    if args.activation:
        results, directory = write_activation_analysis(
            args.activation, flags, settings, args.out, args.overwrite
        )
    else:
        results, directory = write_run_analysis(
            args.run, args.data_path, settings, args.out, args.overwrite
        )
    print(*format_summary(results), f"Plots and analysis.json: {directory}", sep="\n")


def _parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[tuple[str, str]]]:
    """Return the command's arguments, and the ``--activation.*`` flags as (key, text) pairs."""
    parser = Parser(
        "analyze",
        description="Measure the gradient bounds, gating, tangent kernel and spectrum of a run's "
        "field, or of an activation. It writes plots and analysis.json.",
        epilog="The activation's arguments are flags too: --activation hosc --activation.beta 8",
    )
    parser.add_argument(
        "run", nargs="?", type=Path, metavar="RUN", help="a run directory or field.safetensors"
    )
    parser.add_argument(
        "--activation", metavar="NAME", help="analyse this activation instead of a run"
    )
    parser.add_argument(
        "--out", type=Path, help="the output directory (default: RUN/analysis, or analysis-NAME)"
    )
    parser.add_overwrite_argument()
    parser.add_argument(
        "--data.path", dest="data_path", type=Path, metavar="FILE", help="the signal's new path"
    )
    for name, value_type, help_text in (
        ("kappa", float, "the gating threshold, as a fraction of the activation's maximum slope"),
        ("tolerance", float, "the maximum total amplitude of an activation's omitted harmonics"),
        ("betas", float, "the values at which to measure an activation that has a beta"),
        ("points", int, "the number of initial points of the search for the maximum Jacobian norm"),
        ("terms", int, "the number of terms of a run's harmonic expansion"),
    ):
        default, nargs = getattr(AnalysisSettings, name), None
        if isinstance(default, tuple):
            default, nargs = " ".join(map(str, default)), "+"
        parser.add_argument(
            f"--{name}", type=value_type, nargs=nargs, help=f"{help_text} (default: {default})"
        )
    remaining, flags, tokens = [], [], iter(argv)
    for token in tokens:  # Argparse would parse the value of an unknown flag as RUN.
        if token.startswith("--activation."):
            key, equals, text = token[2:].partition("=")
            flags.append((key, text if equals else next(tokens, "")))
        else:
            remaining.append(token)
    args = parser.parse_args(remaining)
    if bool(args.run) == bool(args.activation):
        parser.error("specify either a RUN or --activation NAME")
    if args.run and (flags or args.betas):
        parser.error("--activation.* and --betas require --activation, not a RUN")
    if args.activation and {args.data_path, args.points, args.terms} != {None}:
        parser.error("--data.path, --points and --terms require a RUN, not --activation")
    return args, flags
