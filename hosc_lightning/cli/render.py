"""``hosc-train render``."""

import argparse
from fractions import Fraction
from pathlib import Path

from hosc_lightning.api.render import render
from hosc_lightning.cli.arguments import Parser
from hosc_lightning.rendering.options import RenderOptions

_OUTPUT_HELP = """by default, a file in RUN. Image: .png .jpg .webp .tif; audio: .wav .flac;
video: .mp4; any of these as floats: .npy; scene: .mp4 or a directory; shape: .ply .obj .stl
.off .glb, or .png for a shaded image"""
_ALIGN_HELP = """centers (default): pixel centres, as image editors resize; corners: the first
and last samples stay fixed"""


def main(argv: list[str]) -> None:
    parser = Parser(
        "render", description="Render a field, at any size.", argument_default=argparse.SUPPRESS
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run directory or field.safetensors")
    add("--out", type=Path, help=_OUTPUT_HELP)
    parser.add_overwrite_argument()
    add("--scale", type=float, help="a multiple of the fitted size")
    add("--size", metavar="WIDTH[xHEIGHT]", help="in pixels")
    add = parser.add_argument_group("images, audio and video").add_argument
    add("--align", choices=["centers", "corners"], help=_ALIGN_HELP)
    add("--crop", metavar="LEFT,TOP,WIDTH,HEIGHT", help="in the fitted image's pixels")
    add("--map", choices=["gradient", "laplacian"], help="render this derivative")
    add("--tile", metavar="ACROSS[xDOWN]", help="periods of a field with the periodic encoding")
    add("--sample-rate", type=int, help="of audio, in Hz")
    add("--frame-rate", "--fps", type=Fraction, help="of a video, such as 60 or 30000/1001")
    add = parser.add_argument_group("scenes").add_argument
    add("--views", choices=["orbit", "test", "train"], help=f"default: {RenderOptions.views}")
    add("--frames", type=int, help=f"of the orbit (default: {RenderOptions.frames})")
    add = parser.add_argument_group("shapes").add_argument
    add("--resolution", type=int, help="of the mesh's grid (default: the run's)")
    add("--azimuth", type=float, help=f"degrees about +y (default: {RenderOptions.azimuth:g})")
    add("--elevation", type=float, help=f"degrees (default: {RenderOptions.elevation:g})")
    print(render(**vars(parser.parse_args(argv))))
