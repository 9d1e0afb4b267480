"""The dispatcher. It imports a subcommand, and so PyTorch, only when that subcommand runs."""

import sys
from importlib import import_module

from hosc_lightning.contracts.errors import DivergedError, InterruptedRunError, UserError

_COMMANDS = {
    "fit": "fit a field to a file: hosc-train fit cat.png",
    "test": "evaluate a run's field against its signal: hosc-train test RUN",
    "render": "render a field or its derivatives at any size: hosc-train render RUN --scale 4",
    "export": "write a field as ONNX, or quantised: hosc-train export RUN --out cat.onnx",
    "sweep": "fit a grid of methods, signals and seeds: hosc-train sweep --config FILE",
    "report": "compare runs or sweeps on offline HTML pages: hosc-train report RUN...",
    "analyze": "compute a run's or an activation's bounds and spectrum: hosc-train analyze RUN",
    "plugins": "list the installed activations, encodings, datasets and losses",
}
_EXIT_STATUSES = {UserError: 2, DivergedError: 1, InterruptedRunError: 130}


def main(argv: list[str] | None = None) -> int:
    """Run ``hosc-train``, and return its exit status."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        if command in ("-h", "--help"):
            print("usage: hosc-train COMMAND [--help] ...\n")
            print("\n".join(f"  {name:<9} {summary}" for name, summary in _COMMANDS.items()))
        elif command == "--version":
            print(import_module("importlib.metadata").version("hosc-lightning"))
        elif command in _COMMANDS:
            import_module(f"hosc_lightning.cli.{command}").main(arguments)
        else:
            raise UserError(f"unknown command {command!r}; choose from {', '.join(_COMMANDS)}")
    except (UserError, DivergedError, InterruptedRunError) as error:
        print(
            "hosc-train:",
            *"; ".join([str(error), *getattr(error, "__notes__", [])]).splitlines(),
            file=sys.stderr,
        )
        return next(
            status for error_type, status in _EXIT_STATUSES.items() if isinstance(error, error_type)
        )
    except KeyboardInterrupt:
        return 130
    return 0
