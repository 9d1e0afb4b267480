"""``hosc-train export``."""

import json
from pathlib import Path

from hosc_lightning.api.export import export
from hosc_lightning.cli.arguments import Parser


def main(argv: list[str]) -> None:
    parser = Parser("export", description="Write a field as ONNX, or quantised.")
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run directory or field.safetensors")
    add("--out", type=Path, required=True, help=".onnx; with --bits, .safetensors")
    add("--bits", type=int, help="per weight, from 1 to 16")
    parser.add_overwrite_argument()
    print(json.dumps(export(**vars(parser.parse_args(argv))), indent=2))
