"""Rendering the views of a radiance field."""

from tqdm import trange

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.metadata import SceneMetadata
from hosc_lightning.contracts.scene import Cameras
from hosc_lightning.fields.inference import inference_context
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.geometry.cameras import build_orbit_cameras
from hosc_lightning.io.views import (
    TEST_VIEW_FRAME_RATE,
    get_depth_video_path,
    get_frame_paths,
    write_frames,
    write_videos,
)
from hosc_lightning.rendering.marching import render_view
from hosc_lightning.rendering.options import RenderOptions, RenderTarget

_POINTS_PER_RAY = 16
_ORBIT_FRAME_RATE = 24


def render_scene(
    field: RadianceField, metadata: SceneMetadata, target: RenderTarget, options: RenderOptions
) -> None:
    path, is_video = target.path, target.path.suffix.lower() == ".mp4"
    if path.suffix and not is_video and not path.is_dir():
        raise UserError(f"cannot write {path}: give an .mp4 file, or a directory for frames")
    cameras = Cameras.from_json(metadata.test if options.views == "test" else metadata.train)
    if options.views == "orbit":
        cameras = build_orbit_cameras(cameras, options.frames)
    cameras = cameras.resize(options.get_image_size(*cameras.size))
    frame_paths = (file for index in range(len(cameras)) for file in get_frame_paths(path, index))
    for output_path in [get_depth_video_path(path)] if is_video else frame_paths:
        target.check_path(output_path)
    ray_count = len(cameras) * cameras.size[0] * cameras.size[1]
    with inference_context(field, ray_count * _POINTS_PER_RAY):
        indices = trange(len(cameras), unit="view", disable=None)
        views = (render_view(field, cameras, index) for index in indices)
        if is_video:
            rate = _ORBIT_FRAME_RATE if options.views == "orbit" else TEST_VIEW_FRAME_RATE
            write_videos(views, path, cameras.size, rate, _compute_depth_range(field, cameras))
        else:
            write_frames(views, path)


def _compute_depth_range(field: RadianceField, cameras: Cameras) -> tuple[float, float]:
    distances = (cameras.poses[:, :, 3] - field.bounds.mean(0).cpu()).norm(dim=1)
    margin = float(field.radius) * (4 if field.unbounded else 1.3)
    return max(float(field.near), float(distances.min()) - margin), float(distances.max()) + margin
