"""One record for each kind of signal. Importing this imports neither a task nor Lightning."""

import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hosc_lightning.contracts import metadata
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Image

# A larger image has over twenty pixels for each parameter of image.yaml's network.
_MAX_IMAGE_CONFIG_PIXELS = 2**22


@dataclass(frozen=True)
class TaskSpec:
    """Connects a kind of signal to every command.

    Attributes:
        name: The value of ``task``, and the name of its tuned config.
        task_path: Its ``Task``, which samples, evaluates, writes and previews the signal.
        metadata_type: What its stored fields record about the signal.
        suffixes: The file extensions for which ``fit FILE`` selects it, without the dot.
        renderer_path: Its ``Renderer``.
        render_file_name: The default output of ``render``, formatted with ``map`` and ``views``.
        render_options: The fields of ``RenderOptions`` that apply to it.
        report_title: The title of its page in a report.
        matches_directory: Whether ``fit DIRECTORY`` selects it.
        select_config: Returns the packaged config for a file, if that is not always ``name``.
        is_mask_source: Whether its files can be masks, read by the dataset ``name``.
    """

    name: str
    task_path: str
    metadata_type: type[metadata.SignalMetadata]
    suffixes: tuple[str, ...]
    renderer_path: str
    render_file_name: str
    render_options: tuple[str, ...]
    report_title: str
    matches_directory: Callable[[Path], bool] | None = None
    select_config: Callable[[Path], str] | None = None
    is_mask_source: bool = False


_IMAGE_SUFFIXES = ("gif", *Image.file_extensions.split())
_RASTER_OPTIONS = ("scale", "size", "crop", "tile", "map", "align")


def _select_image_config(path: Path) -> str:
    from PIL import Image as Pillow

    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(path) as image:
            if image.format in Image.animation_formats and getattr(image, "is_animated", False):
                return "video"
            is_large = image.width * image.height > _MAX_IMAGE_CONFIG_PIXELS
    except Pillow.DecompressionBombError:
        is_large = True
    except OSError, ValueError, IndexError, struct.error:
        is_large = False  # The dataset will read it, or report why it cannot.
    return "gigapixel" if is_large else "image"


def _is_scene_directory(path: Path) -> bool:
    return any(path.glob("transforms*.json"))


def _is_frame_directory(path: Path) -> bool:
    has_images = any(file.suffix[1:].lower() in _IMAGE_SUFFIXES for file in path.glob("*"))
    return has_images and not _is_scene_directory(path)


_SPECS = (
    TaskSpec(
        name="image",
        task_path="hosc_lightning.tasks.image:ImageTask",
        metadata_type=metadata.ImageMetadata,
        suffixes=_IMAGE_SUFFIXES,
        renderer_path="hosc_lightning.rendering.image:render_image",
        render_file_name="{map}.png",
        render_options=_RASTER_OPTIONS,
        report_title="Images",
        select_config=_select_image_config,
        is_mask_source=True,
    ),
    TaskSpec(
        name="audio",
        task_path="hosc_lightning.tasks.audio:AudioTask",
        metadata_type=metadata.AudioMetadata,
        suffixes=tuple("aac aif aiff au caf flac m4a mp3 oga ogg opus wav wma".split()),  # noqa: SIM905
        renderer_path="hosc_lightning.rendering.audio:render_audio",
        render_file_name="{map}.wav",
        render_options=("sample_rate", "tile", "map"),
        report_title="Audio",
        is_mask_source=True,
    ),
    TaskSpec(
        name="video",
        task_path="hosc_lightning.tasks.video:VideoTask",
        metadata_type=metadata.VideoMetadata,
        suffixes=tuple(
            "3gp apng avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv ts webm wmv y4m".split()  # noqa: SIM905
        ),
        renderer_path="hosc_lightning.rendering.video:render_video",
        render_file_name="{map}.mp4",
        render_options=(*_RASTER_OPTIONS, "frame_rate"),
        report_title="Video",
        matches_directory=_is_frame_directory,
        is_mask_source=True,
    ),
    TaskSpec(
        name="nerf",
        task_path="hosc_lightning.tasks.nerf:NerfTask",
        metadata_type=metadata.SceneMetadata,
        suffixes=("json",),
        renderer_path="hosc_lightning.rendering.scene:render_scene",
        render_file_name="{views}.mp4",
        render_options=("scale", "size", "views", "frames"),
        report_title="NeRF",
        matches_directory=_is_scene_directory,
    ),
    TaskSpec(
        name="sdf",
        task_path="hosc_lightning.tasks.sdf:SdfTask",
        metadata_type=metadata.SurfaceMetadata,
        suffixes=("glb", "gltf", "obj", "off", "ply", "stl", "xyz"),
        renderer_path="hosc_lightning.rendering.shape:render_shape",
        render_file_name="mesh.ply",
        render_options=("scale", "size", "resolution", "azimuth", "elevation"),
        report_title="Shapes",
    ),
)
TASK_SPECS = {spec.name: spec for spec in _SPECS}


def get_task_spec(name: object) -> TaskSpec:
    """Return the spec of the task ``name``."""
    if not isinstance(name, str) or name not in TASK_SPECS:
        raise UserError(f"unknown task {name!r}; choose from {', '.join(TASK_SPECS)}")
    return TASK_SPECS[name]


def get_spec_for_signal_kind(kind: object) -> TaskSpec:
    """Return the spec whose stored fields have this ``signal.kind``."""
    for spec in _SPECS:
        if spec.metadata_type.kind == kind:
            return spec
    raise UserError(f"the field has an unknown signal kind {kind!r}: upgrade hosc-lightning")
