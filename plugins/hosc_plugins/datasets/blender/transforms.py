"""The parser of ``transforms*.json``."""

import json
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hosc_lightning import DataNotFoundError, UserError

log = logging.getLogger(__name__)

_IMAGE_SUFFIXES = ("", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG")
_CAMERA_MODELS = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")


@dataclass(frozen=True, eq=False)
class Frame:
    """One entry of ``frames``.

    Attributes:
        label: Identifies the file and the frame in error messages.
        name: The normalised ``file_path``.
        image_path: The image file, or ``None`` if it does not exist.
        pose: ``(3, 4)`` camera-to-world.
        properties: The file's top-level keys, overridden by the frame's.
    """

    label: str
    name: str
    image_path: Path | None
    pose: np.ndarray
    properties: dict[str, Any]

    @property
    def is_synthetic(self) -> bool:
        return "fl_x" not in self.properties

    def get_number(self, key: str, default: float = math.nan) -> float:
        try:
            value = float(self.properties.get(key, default))
        except TypeError, ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise UserError(
                f"{self.label}: {key} must be a number, got {self.properties.get(key)!r}"
            )
        return value

    def get_intrinsics(self, rows: int, columns: int) -> list[float]:
        """Return fx, fy, cx, cy in pixels, for an image of the stored size."""
        focal_x, focal_y = self._get_focal_length("x", columns), self._get_focal_length("y", rows)
        if not (fx := focal_x or focal_y):
            raise UserError(f"{self.label} has no focal length: set fl_x or camera_angle_x")
        return [
            fx,
            focal_y or fx,
            self.get_number("cx", columns / 2),
            self.get_number("cy", rows / 2),
        ]

    def get_distortion(self) -> list[float]:
        model = self.properties.get("camera_model", "OPENCV")
        if (
            model not in _CAMERA_MODELS
            or self.properties.get("is_fisheye")
            or self.get_number("k4", 0)
        ):
            raise UserError(
                f"{self.label}: only pinhole cameras with k1, k2, k3, p1 and p2 are supported, "
                "not fisheye or panoramic ones; undistort the images first"
            )
        return [self.get_number(key, 0) for key in ("k1", "k2", "p1", "p2", "k3")]

    def _get_focal_length(self, axis: str, pixel_count: int) -> float | None:
        length_key, angle_key = f"fl_{axis}", f"camera_angle_{axis}"
        if length_key in self.properties:
            if self.get_number(length_key) <= 0:
                raise UserError(f"{self.label}: {length_key} must be above 0")
            return self.get_number(length_key)
        if angle_key in self.properties:
            if not 0 < self.get_number(angle_key) < math.pi:
                raise UserError(f"{self.label}: {angle_key} must be in radians, between 0 and pi")
            return pixel_count / 2 / math.tan(self.get_number(angle_key) / 2)
        return None


def read_splits(path: Path) -> tuple[list[Frame], list[Frame]]:
    """Return the training frames and any test frames of ``path``, a directory or a JSON file."""
    directory = path if path.is_dir() else path.parent
    if path.is_dir():
        preferred_paths = [directory / "transforms_train.json", directory / "transforms.json"]
        json_paths = [file for file in preferred_paths if file.exists()][:1] or list(
            path.glob("transforms*.json")
        )
        if len(json_paths) != 1:
            raise UserError(f"{path} needs a transforms.json or a transforms_train.json")
        path = json_paths[0]
    frames = _read_frames(path)
    if path.name == "transforms_train.json":
        for split in ("test", "val"):
            if (test_path := directory / f"transforms_{split}.json").exists():
                return frames, _read_frames(test_path)
    test_frames = _select_split(frames, "test") or _select_split(frames, "val")
    train_frames = _select_split(frames, "train") or frames
    return [frame for frame in train_frames if frame not in test_frames], test_frames


def _select_split(frames: list[Frame], split: str) -> list[Frame]:
    """Return the frames in nerfstudio's ``<split>_filenames`` list."""
    names = {_normalize_path(name) for name in frames[0].properties.get(f"{split}_filenames") or []}
    return [frame for frame in frames if frame.name in names]


def _normalize_path(name: object) -> str:
    return Path(str(name).replace("\\", "/")).as_posix()


def _read_frames(path: Path) -> list[Frame]:
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    entries = document.pop("frames", None) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise UserError(f"{path} lists no frames")
    frames = [_parse_frame(path, index, entry, document) for index, entry in enumerate(entries)]
    if missing_names := [frame.name for frame in frames if frame.image_path is None]:
        if len(missing_names) == len(frames):
            raise DataNotFoundError(
                f"{path} lists {missing_names[0]}, which is missing, as are all its images"
            )
        log.warning(
            "%s: skipping %d frames whose image is missing, such as %s",
            *(path, len(missing_names), missing_names[0]),
        )
    return [frame for frame in frames if frame.image_path is not None]


def _parse_frame(path: Path, index: int, entry: Any, file_properties: dict[str, Any]) -> Frame:
    if not isinstance(entry, dict) or not isinstance(entry.get("file_path"), str):
        raise UserError(f"{path}, frame {index} has no file_path")
    name = _normalize_path(entry["file_path"])
    label = f"{path}, frame {index} ({name})"
    try:
        matrix = np.array(entry.get("transform_matrix"), dtype=np.float64)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)) or not np.isfinite(matrix).all():
        raise UserError(f"{label}: transform_matrix must be 4 rows of 4 numbers")
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3 or np.abs(matrix[3:, :3]).sum() > 1e-4:
        raise UserError(f"{label}: transform_matrix is not a camera pose; is it transposed?")
    candidates = (path.parent / f"{name}{suffix}" for suffix in _IMAGE_SUFFIXES)
    image_path = next((file for file in candidates if file.is_file()), None)
    return Frame(label, name, image_path, matrix[:3], file_properties | entry)
