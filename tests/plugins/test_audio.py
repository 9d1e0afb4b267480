from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from hosc_lightning.io.media import write_audio
from hosc_plugins.datasets.audio import read_audio
from hosc_plugins.datasets.bach import Bach
from hosc_plugins.datasets.counting import Counting

NOISE = np.random.default_rng(0).uniform(-0.9, 0.9, (66150, 3))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_wav_sample_format_round_trips_exactly(subtype):
    soundfile.write("in.wav", NOISE, 22050, subtype)
    write_audio(read_audio(Path("in.wav")), Path("out.wav"))
    info = soundfile.info("out.wav")
    assert (info.subtype, info.samplerate) == (subtype, 22050)
    np.testing.assert_array_equal(soundfile.read("out.wav")[0], soundfile.read("in.wav")[0])


def test_read_audio_matches_libsndfile_for_mp3():
    soundfile.write("a.mp3", NOISE[:, :2] / 2, 22050)
    np.testing.assert_allclose(
        read_audio(Path("a.mp3")).values, soundfile.read("a.mp3")[0], atol=1e-4
    )


def test_read_audio_decodes_aac_in_m4a():
    waveform = 0.5 * np.sin(np.arange(22050, dtype=np.float32) / 10)
    frame = av.AudioFrame.from_ndarray(waveform[None], "fltp", "mono")
    frame.rate, frame.pts = 22050, 0
    with av.open("a.m4a", "w") as container:
        stream = container.add_stream("aac", 22050, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode()])
    audio = read_audio(Path("a.m4a"))
    assert audio.sample_rate == 22050
    assert np.abs(audio.values[:22050, 0] - waveform).mean() < 0.01


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3"])
def test_fit_rejects_truncated_audio(run_expecting_user_error, suffix):
    soundfile.write(path := Path(f"truncated.{suffix}"), NOISE[:, :2], 22050)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert path.name in run_expecting_user_error("fit", path, "--trainer.max_steps=1")


def test_read_audio_accepts_wav_with_placeholder_size(audio_path):
    content = bytearray(audio_path.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    audio_path.write_bytes(content)
    assert read_audio(audio_path).values.shape == (2000, 2)


@pytest.mark.parametrize(("values", "cause"), [([], "no samples"), ([0, np.nan], "NaN")])
def test_fit_rejects_empty_or_nan_audio(run_expecting_user_error, values, cause):
    soundfile.write("a.wav", np.array(values), 8000, "FLOAT")
    line = run_expecting_user_error("fit", "a.wav")
    assert "a.wav" in line
    assert cause in line


def test_real_audio_files_have_expected_samples(data_directory):
    assert (Bach().load(None).count, Counting().load(None).count) == (308207, 537936)
    for path in (data_directory / "formats/audio").iterdir():
        audio = read_audio(path)
        if path.suffix != ".m4a":
            expected, sample_rate = soundfile.read(path, always_2d=True)
            assert audio.sample_rate == sample_rate
            np.testing.assert_allclose(audio.values, expected, atol=1e-4)
