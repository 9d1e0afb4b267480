"""Write failures of the PyAV writers."""

from pathlib import Path

import numpy as np
import pytest

from hosc_lightning import Audio
from hosc_lightning.io.media import write_audio
from hosc_lightning.io.video import open_video_writer

NOISE = np.random.default_rng(0).random((200, 64, 64, 3), np.float32)


def write_noise(path):
    if path.suffix == ".mp4":
        with open_video_writer(path, (64, 64), 10) as append_frame:
            for frame in NOISE:
                append_frame(frame)
    else:
        write_audio(Audio(NOISE.reshape(-1, 2)), path)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp4"])
def test_failed_write_raises_oserror_and_prints_nothing(name, capsys):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            write_noise(Path(name))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert capsys.readouterr().err == ""
    assert not list(Path().iterdir())
