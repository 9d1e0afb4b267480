from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from hosc_lightning import Video, find_data
from hosc_plugins.datasets.video import VideoFile


class Cat(VideoFile):
    """The paper's cat video, 300 frames of 512 x 512, from SIREN's data.

    Args:
        decoder: The decoding library. Defaults to decord if it is installed.
    """

    def __init__(self, decoder: Literal["pyav", "decord"] | None = None, **kwargs: Any) -> None:
        super().__init__(decoder=decoder or ("decord" if find_spec("decord") else "pyav"), **kwargs)

    def load(self, path: Path | None) -> Video:
        source = "the cat video that github.com/vsitzmann/siren links to"
        return super().load(path or find_data("video/cat.mp4", source))
