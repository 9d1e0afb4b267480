"""The image task."""

import base64
from pathlib import Path

from hosc_lightning.contracts.metadata import ImageMetadata
from hosc_lightning.contracts.signals import Image
from hosc_lightning.evaluation.previews.images import preview_image
from hosc_lightning.io.media import write_image
from hosc_lightning.io.previews import Preview
from hosc_lightning.tasks.grid import GridTask


class ImageTask(GridTask):
    """Fits a field of (row, column) to an image."""

    signal_type = Image
    signal: Image

    def write_reconstruction(self, reconstruction: Image, directory: Path) -> Path:
        write_image(reconstruction, path := directory / "reconstruction.png")
        return path

    def make_previews(self, reconstruction: Image) -> list[Preview]:
        return preview_image(self.signal, reconstruction)

    def describe_signal(self) -> ImageMetadata:
        profile = base64.b64encode(self.signal.profile).decode() if self.signal.profile else None
        return ImageMetadata(self.signal.shape, self.signal.bits, profile)
