from pathlib import Path

from hosc_lightning import Audio, Dataset, find_data
from hosc_plugins.datasets.audio import read_audio


class Bach(Dataset):
    """The first seven seconds of Bach's first cello suite, from SIREN's data."""

    task = "audio"

    def load(self, path: Path | None) -> Audio:
        source = "data/gt_bach.wav of github.com/vsitzmann/siren"
        return read_audio(path or find_data("audio/bach.wav", source))
