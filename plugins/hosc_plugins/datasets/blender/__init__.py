from pathlib import Path

from hosc_lightning import Dataset, Scene, UserError, find_data, require_positive
from hosc_plugins.datasets.blender.frames import read_views
from hosc_plugins.datasets.blender.spheres import generate_sphere_scene
from hosc_plugins.datasets.blender.transforms import read_splits

_PAPER_VIEW_COUNT = 25


class Blender(Dataset):
    """A directory with ``transforms*.json``: NeRF-Synthetic, instant-ngp or nerfstudio.

    Without a path or a name, it generates a scene of spheres.

    Args:
        name: A NeRF-Synthetic scene under ``HOSC_DATA_DIR``, such as ``lego``.
        every: Stride over the training views. The default selects the paper's 25 views of a
            NeRF-Synthetic scene, and all views of a real capture.
        test_every: Stride over the test split, by default 1. Without a test split, the stride of
            the held-out views, by default 8.
        downscale: Factor by which to downscale the images. Defaults to the integer that gives the
            size nearest to the paper's 200 x 200 pixels.
    """

    task = "nerf"

    def __init__(
        self,
        name: str | None = None,
        every: int | None = None,
        test_every: int | None = None,
        downscale: float | None = None,
    ) -> None:
        require_positive(every=every, test_every=test_every, downscale=downscale)
        self.name, self.every, self.test_every, self.downscale = name, every, test_every, downscale

    def load(self, path: Path | None) -> Scene:
        if path is None and self.name is None:
            return generate_sphere_scene()
        source = f"the NeRF-Synthetic directory {self.name} (matthewtancik.com/nerf)"
        train_frames, test_frames = read_splits(path or find_data(f"blender/{self.name}", source))
        train_stride = self.every or 1
        if test_frames:
            test_frames = test_frames[:: self.test_every or 1]
            if self.every is None and train_frames[0].is_synthetic:
                train_stride = max(1, len(train_frames) // _PAPER_VIEW_COUNT)
        else:
            test_frames = train_frames[:: self.test_every or 8]
            train_frames = [frame for frame in train_frames if frame not in test_frames]
        if len(train_frames := train_frames[::train_stride]) < 2:
            raise UserError(f"a scene needs at least 2 training views, got {len(train_frames)}")
        return Scene(
            read_views(train_frames, self.downscale), read_views(test_frames, self.downscale)
        )
