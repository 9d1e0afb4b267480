from pathlib import Path

from hosc_lightning import Dataset, Image, UserError, find_data
from hosc_plugins.datasets.image import read_image


class Div2k(Dataset):
    """One of the paper's sixteen 512 x 512 crops of DIV2K. The path may be their directory.

    Args:
        index: Index of the crop, from 0 to 15.
    """

    task = "image"

    def __init__(self, index: int = 0) -> None:
        if index not in range(16):
            raise UserError(f"index must be from 0 to 15, got {index}")
        self.name = f"{index:02}.png"

    def load(self, path: Path | None) -> Image:
        source = f"data/div2k/test_data/{self.name} of github.com/liuzhen0212/FINER"
        path = path or find_data(f"div2k/{self.name}", source)
        return read_image(path / self.name if path.is_dir() else path)
