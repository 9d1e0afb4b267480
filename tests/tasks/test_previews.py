import io

import numpy as np
import pytest
import soundfile
from PIL import Image as Pillow

from hosc_lightning.contracts.signals import Audio, Image
from hosc_lightning.evaluation.previews.audio import preview_audio
from hosc_lightning.evaluation.previews.images import apply_log_colormap, preview_image


def decode_panel(preview, part):
    return np.asarray(Pillow.open(io.BytesIO(preview.files[part])))


def test_image_preview_computes_error_before_downscaling():
    grey = np.full((8, 4096, 1), 100, np.uint8)
    striped = grey + np.tile([10, -10], 2048)[:, None]
    overview, centre_crop = preview_image(Image(grey), Image(striped.astype(np.uint8)))
    assert decode_panel(overview, "result").shape == (2, 1024, 3)
    assert (decode_panel(overview, "result") == 100).all()
    assert (decode_panel(overview, "error") == apply_log_colormap(np.array(10 / 255))).all()
    assert (decode_panel(centre_crop, "result") == striped[:, :512]).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3000, 2), (5, 3, 4)])
def test_error_map_of_exact_fit_is_black(shape):
    image = Image(np.random.default_rng(0).integers(0, 2**16, shape, np.uint16))
    assert decode_panel(preview_image(image, image)[0], "error").max() < 5


def test_audio_preview_truncates_excerpt_and_plots_tone_at_its_frequency():
    tone = 0.5 * np.sin(np.pi / 4 * np.arange(2**21))[:, None].astype("f")
    playback, _, spectrogram = preview_audio(Audio(tone, 8000, 16), Audio(0.75 * tone, 8000, 16))
    difference, _ = soundfile.read(io.BytesIO(playback.files["error"]))
    np.testing.assert_allclose(difference, -0.25 * tone[: 2**20, 0], atol=1e-4)
    assert decode_panel(spectrogram, "reference")[::-1].sum((1, 2)).argmax() == 512 // 8


@pytest.mark.filterwarnings("error")
def test_audio_preview_of_short_silence_raises_no_warning():
    silence = Audio(np.zeros((3, 6), "f"), 100, 16)
    assert len(preview_audio(silence, silence)) == 3
