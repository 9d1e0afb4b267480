"""Writers for the rendered views of a radiance field."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from hosc_lightning.contracts.signals import Image
from hosc_lightning.io.csv_tables import write_table
from hosc_lightning.io.media import write_image, write_tiff
from hosc_lightning.io.video import open_video_writer

TEST_VIEW_FRAME_RATE = 4


@dataclass(frozen=True)
class RenderedViews:
    """A run's test views ``(rows, columns, 3)``, their names, and the per-view metrics."""

    images: Sequence[Tensor]
    names: Sequence[str]
    metrics: dict[str, list[float]]

    def write(self, directory: Path) -> Path:
        """Write ``views.csv`` and ``reconstruction.mp4``, and return the video's path."""
        metrics = {
            name.replace("lpips", "lpips_vgg"): values for name, values in self.metrics.items()
        }
        write_table({"view": self.names, **metrics}, directory / "views.csv")
        path, (rows, columns, _) = directory / "reconstruction.mp4", self.images[0].shape
        with open_video_writer(path, (rows, columns), TEST_VIEW_FRAME_RATE) as append_frame:
            for image in self.images:
                append_frame(image.numpy())
        return path


def get_depth_video_path(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-depth")


def get_frame_paths(directory: Path, index: int) -> tuple[Path, Path]:
    """Return the paths of a view's colour image and depth image."""
    return directory / f"{index:04}.png", directory / f"{index:04}-depth.tif"


def write_videos(
    views: Iterable[Tensor],
    path: Path,
    size: tuple[int, int],
    frame_rate: int,
    depth_range: tuple[float, float],
) -> None:
    """Write a colour video to ``path``, and a disparity video to ``get_depth_video_path(path)``.

    Each view is ``(rows, columns, 5)``: RGB, opacity and depth. ``depth_range`` is the (near, far)
    depths in scene units, which map to white and black.
    """
    depth_path, (near, far) = get_depth_video_path(path), depth_range
    with (
        open_video_writer(path, size, frame_rate) as append_colour_frame,
        open_video_writer(depth_path, size, frame_rate) as append_depth_frame,
    ):
        for view in views:
            append_colour_frame(view[..., :3].numpy())
            disparity = (1 / view[..., 4:].clamp(near, far) - 1 / far) / (1 / near - 1 / far)
            append_depth_frame((disparity * view[..., 3:4]).clamp(0, 1).expand(-1, -1, 3).numpy())


def write_frames(views: Iterable[Tensor], directory: Path) -> None:
    """Write each view ``(rows, columns, 5)`` as a PNG and a float depth TIFF in scene units."""
    directory.mkdir(exist_ok=True)
    for index, view in enumerate(views):
        colour_path, depth_path = get_frame_paths(directory, index)
        write_image(Image(view[..., :3].numpy()), colour_path)
        depth = view[..., 4:].where(view[..., 3:4] > 0.5, 0)
        write_tiff(depth.numpy(), depth_path)
