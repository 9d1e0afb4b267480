from pathlib import Path

from hosc_lightning import Audio, Dataset, find_data
from hosc_plugins.datasets.audio import read_audio


class Counting(Dataset):
    """Twelve seconds of a voice counting from 0 to 9, from SIREN's data."""

    task = "audio"

    def load(self, path: Path | None) -> Audio:
        source = "data/gt_counting.wav of github.com/vsitzmann/siren"
        return read_audio(path or find_data("audio/counting.wav", source))
