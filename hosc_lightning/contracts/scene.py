"""The signal of a radiance field: images and their cameras."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from hosc_lightning.contracts.signals import Signal


@dataclass(frozen=True, eq=False)
class Cameras:
    """Cameras with a common image size.

    Attributes:
        poses: ``(V, 3, 4)`` camera-to-world. A camera looks along -z, with +y up (OpenGL).
        intrinsics: ``(V, 4)`` as fx, fy, cx, cy in pixels. The first pixel's centre is (0.5, 0.5).
        distortion: ``(V, 5)`` as OpenCV's k1, k2, p1, p2, k3.
        size: The image size in pixels, as (rows, columns).
    """

    poses: Tensor
    intrinsics: Tensor
    distortion: Tensor
    size: tuple[int, int]

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, views: Any) -> Self:
        return type(self)(
            self.poses[views], self.intrinsics[views], self.distortion[views], self.size
        )

    def to(self, device: torch.device) -> Self:
        tensors = (self.poses, self.intrinsics, self.distortion)
        poses, intrinsics, distortion = (tensor.to(device) for tensor in tensors)
        return type(self)(poses, intrinsics, distortion, self.size)

    def resize(self, size: tuple[int, int]) -> Self:
        """Return cameras of image ``size``. A new aspect ratio extends the field of view."""
        old_size, new_size = self.intrinsics.new_tensor([self.size[::-1], size[::-1]])
        scale = (new_size / old_size).min()
        centres = (self.intrinsics[:, 2:] - old_size / 2) * scale + new_size / 2
        intrinsics = torch.cat([self.intrinsics[:, :2] * scale, centres], dim=1)
        return replace(self, intrinsics=intrinsics, size=size)

    def to_json(self) -> dict[str, Any]:
        return {
            name: value.tolist() if isinstance(value, Tensor) else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        names = ("poses", "intrinsics", "distortion")
        poses, intrinsics, distortion = (torch.tensor(stored[name]) for name in names)
        return cls(poses, intrinsics, distortion, tuple(stored["size"]))


@dataclass(frozen=True, eq=False)
class Views:
    """Images with camera poses.

    Attributes:
        cameras: One camera per image.
        pixels: ``(V, rows, columns, 4)`` in [0, 1]: RGB composited over white, then alpha.
        names: The display name of each image.
    """

    cameras: Cameras
    pixels: Tensor
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Scene(Signal):
    """Training views, and test views that are used only for evaluation."""

    train: Views
    test: Views

    @property
    def primary_array(self) -> np.ndarray:
        return self.train.pixels.numpy()

    def get_arrays(self) -> list[np.ndarray]:
        return [
            tensor.numpy()
            for views, cameras in ((self.train, self.train.cameras), (self.test, self.test.cameras))
            for tensor in (views.pixels, cameras.poses, cameras.intrinsics, cameras.distortion)
        ]

    @property
    def raw_bytes(self) -> int:
        return self.train.pixels[..., : 4 if self.is_masked else 3].numel()

    @property
    def is_masked(self) -> bool:
        """Whether alpha masks out a background: some training pixel has alpha 0."""
        return bool((self.train.pixels[..., 3] == 0).any())
