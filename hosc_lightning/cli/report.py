"""``hosc-train report``."""

from pathlib import Path

from hosc_lightning.api.report import write_report
from hosc_lightning.cli.arguments import Parser


def main(argv: list[str]) -> None:
    parser = Parser(
        "report",
        description="Compare runs and sweeps on offline HTML pages. The input data is needed only "
        "to preview a run that has no previews.zip.",
    )
    parser.add_argument(
        "sources",
        type=Path,
        nargs="+",
        metavar="RUN",
        help="a run, a sweep, or a directory of them",
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="the output directory. By default the report of a single run or sweep is regenerated "
        "in place, and that of several goes to a new directory under runs/",
    )
    args = parser.parse_args(argv)
    print(f"Report: {write_report(args.sources, args.out)}")
