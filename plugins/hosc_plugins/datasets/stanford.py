from pathlib import Path
from typing import Literal

from hosc_lightning import DataNotFoundError, Dataset, Surface, find_data
from hosc_plugins.datasets.mesh import read_surface

# The official file name comes first, followed by the names of common decimated copies.
_FILE_PATTERNS = {
    "armadillo": ("Armadillo.ply", "armadillo.*"),
    "bunny": ("bun_zipper.ply", "bun_zipper_res?.ply", "bunny.*"),
    "dragon": ("dragon_vrip.ply", "dragon_vrip_res?.ply", "xyzrgb_dragon.ply", "dragon.*"),
    "lucy": ("lucy.ply", "lucy.*"),
    "thai": ("xyzrgb_statuette.ply", "thai*"),
}


class Stanford(Dataset):
    """A Stanford 3D Scanning Repository shape. The path is the file or its directory.

    Args:
        name: Name of the shape.
    """

    task = "sdf"

    def __init__(
        self, name: Literal["armadillo", "bunny", "dragon", "lucy", "thai"] = "armadillo"
    ) -> None:
        self.name = name

    def load(self, path: Path | None) -> Surface:
        if path is not None and path.is_file():
            return read_surface(path)
        patterns = _FILE_PATTERNS[self.name]
        official_name = patterns[0]
        source = f"{official_name} from graphics.stanford.edu/data/3Dscanrep"
        directory = path or find_data("stanford", source)
        for pattern in patterns:
            for file in sorted(directory.glob(pattern)):
                return read_surface(file)
        raise DataNotFoundError(f"{directory / official_name} is missing: put {source} there")
