"""``hosc-train test``."""

import json
from pathlib import Path

from hosc_lightning.cli.arguments import Parser, split_flags


def main(argv: list[str]) -> None:
    parser = Parser(
        "test",
        description="Score a run's field against its signal, and print the metrics as JSON. "
        "Flags of `fit` may follow; --data.path scores it against any file.",
    )
    parser.add_argument("run", type=Path, metavar="RUN", help="the run directory")
    args, remaining = parser.parse_known_args(argv)
    from hosc_lightning.api.evaluate import restore_task
    from hosc_lightning.io.run import Run

    task = restore_task(Run(args.run), split_flags(remaining))
    print(json.dumps(task.evaluate().metrics, indent=2))
