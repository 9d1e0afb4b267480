"""Speaker layouts, and the codecs of Ogg, CAF and M4A files."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from hosc_lightning import Audio, UserError, fit, render
from hosc_lightning.io.media import write_audio
from hosc_plugins.datasets.audio import read_audio

SAMPLE_RATE = 48000
NOISE = np.random.default_rng(0).integers(-(2**23), 2**23, (SAMPLE_RATE + 77, 2), np.int32) << 8
# The channel order of each Vorbis layout (Vorbis I specification, 4.3.9), as indices in WAV order.
VORBIS_LAYOUTS = {
    0x7: [0, 2, 1],
    0x33: [0, 1, 2, 3],
    0x37: [0, 2, 1, 3, 4],
    0x3F: [0, 2, 1, 4, 5, 3],
    0x70F: [0, 2, 1, 5, 6, 4, 3],
    0x63F: [0, 2, 1, 6, 7, 4, 5, 3],
}


def make_tones(channel_count):
    """Return one second of audio in which channel ``i`` is a sine of ``50 * (i + 1)`` Hz."""
    time = np.arange(SAMPLE_RATE)[:, None] / SAMPLE_RATE
    return (0.3 * np.sin(2 * np.pi * time * 50 * np.arange(1, channel_count + 1))).astype("f")


def identify_tones(values):
    return (np.abs(np.fft.rfft(values, SAMPLE_RATE, axis=0)).argmax(0) // 50 - 1).tolist()


def encode_audio(name, codec, values, layout, sample_format=None):
    packed_format = {"float32": "flt", "int32": "s32"}[values.dtype.name]
    frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), packed_format, layout)
    frame.rate, frame.pts = SAMPLE_RATE, 0
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout=layout)
        if sample_format:
            stream.codec_context.format = sample_format
        container.mux([*stream.encode(frame), *stream.encode()])
    return Path(name)


def read_wav_channel_mask(path):
    content = path.read_bytes()
    format_tag, channel_mask = struct.unpack_from("<H18xI", content, content.index(b"fmt ") + 8)
    return channel_mask if format_tag == 0xFFFE else None


def read_layout_name(path):
    with av.open(path) as container:
        return container.streams.audio[0].codec_context.layout.name


@pytest.mark.parametrize("channel_mask", VORBIS_LAYOUTS, ids=hex)
def test_vorbis_channels_are_reordered_to_wav_order(channel_mask):
    order = VORBIS_LAYOUTS[channel_mask]
    soundfile.write("a.ogg", make_tones(len(order))[:, order], SAMPLE_RATE)
    audio = read_audio(Path("a.ogg"))
    assert identify_tones(audio.values) == sorted(order)
    assert (audio.channel_mask, audio.count) == (channel_mask, SAMPLE_RATE)


@pytest.mark.parametrize(
    ("name", "codec", "channel_mask"),
    [
        *[("a.opus", "libopus", mask) for mask in (0x7, 0x33, 0x3F, 0x63F)],
        *[("a.wav", "pcm_s16le", mask) for mask in (0x8, 0xC, 0xB, 0x3F, 0x60F, 0x2D63F)],
        *[("a.flac", "flac", mask) for mask in (0xB, 0x3F, 0x60F)],
        ("a.ogg", "libopus", 0x3F),
        ("a.webm", "libopus", 0x63F),
        ("a.oga", "flac", 0x60F),
        ("a.m4a", "aac", 0x3F),
        ("a.m4a", "alac", 0xFF),
        ("a.caf", "alac", 0x3F),
        ("a.caf", "pcm_s16le", 0x107),
        ("a.aiff", "pcm_s16be", 0x107),
    ],
)
def test_speaker_assignment_round_trips(name, codec, channel_mask):
    tones = make_tones(channel_mask.bit_count())
    write_audio(read_audio(encode_audio(name, codec, tones, hex(channel_mask))), Path("out.wav"))
    assert identify_tones(soundfile.read("out.wav", always_2d=True)[0]) == identify_tones(tones)
    assert read_wav_channel_mask(Path("out.wav")) == channel_mask


def test_caf_with_custom_channel_order_is_reordered():
    content = bytearray(
        (path := encode_audio("a.caf", "pcm_s16le", make_tones(6), "5.1")).read_bytes()
    )
    # kCAFChannelLayoutTag_MPEG_5_1_C: L C R Ls Rs LFE.
    struct.pack_into(">HH", content, content.index(b"chan") + 12, 123, 6)
    path.write_bytes(content)
    audio = read_audio(path)
    assert (identify_tones(audio.values), audio.channel_mask) == ([0, 2, 1, 5, 3, 4], 0x60F)


@pytest.mark.parametrize(("name", "channel_count"), [("a.wav", 6), ("a.ogg", 9)])
def test_channels_without_a_layout_keep_their_order(name, channel_count):
    soundfile.write(name, make_tones(channel_count), SAMPLE_RATE)
    write_audio(read_audio(Path(name)), Path("out.wav"))
    assert identify_tones(soundfile.read("out.wav")[0]) == list(range(channel_count))
    assert not read_wav_channel_mask(Path("out.wav"))


def test_fit_and_render_preserve_channel_layout():
    run = fit(encode_audio("a.wav", "pcm_s16le", make_tones(3)[:999], "2.1"), width=8, max_steps=1)
    outputs = run.path / "reconstruction.wav", render(run), render(run, "a.flac", sample_rate=8000)
    assert [read_layout_name(path) for path in outputs] == ["2.1"] * 3


def test_field_stored_without_channel_mask_renders(project_root):
    assert soundfile.info(render(project_root / "tests/stored/audio", "a.wav")).frames > 0


def test_channel_mask_must_match_channel_count():
    with pytest.raises(UserError, match="each of 2 channels, got 0x3f"):
        Audio(make_tones(2), channel_mask=0x3F)


def test_flac_output_rejects_more_than_eight_channels():
    with pytest.raises(UserError, match="at most 8 channels, got 9"):
        write_audio(Audio(make_tones(9)), Path("a.flac"))


@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.ogg", "flac"), ("a.oga", "flac"), ("a.caf", "alac"), ("a.m4a", "alac")]
)
def test_lossless_codec_round_trips_exactly(name, codec, bits):
    expected = NOISE >> (32 - bits) << (32 - bits)
    sample_format = {16: "s16", 24: "s32"}[bits] + "p" * (codec == "alac")
    path = encode_audio(name, codec, expected, "stereo", sample_format)
    write_audio(read_audio(path), Path("out.wav"))
    assert soundfile.info("out.wav").subtype == f"PCM_{bits}"
    np.testing.assert_array_equal(soundfile.read("out.wav", dtype="int32")[0], expected)


def test_caf_alac_with_remainder_frames_keeps_every_sample():
    soundfile.write("a.caf", expected := make_tones(1)[:8000], SAMPLE_RATE, "ALAC_20")
    audio = read_audio(Path("a.caf"))
    np.testing.assert_allclose(audio.values, expected, atol=2**-19)
    assert audio.bits == 24


def test_gsm_wav_is_read():
    soundfile.write("a.wav", make_tones(1), SAMPLE_RATE, "GSM610")
    assert identify_tones(read_audio(Path("a.wav")).values) == [0]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.oga", "flac"), ("a.opus", "libopus"), ("a.caf", "alac"), ("a.caf", "pcm_s16le")],
)
@pytest.mark.parametrize("fraction", [0.6, 0.99])
def test_truncated_ogg_and_caf_are_rejected(name, codec, fraction):
    content = (path := encode_audio(name, codec, NOISE, "stereo")).read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(UserError, match=f"{name} is (truncated|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("fraction", [0.6, 0.99])
def test_truncated_caf_with_leading_packet_table_is_rejected(fraction):
    soundfile.write(path := Path("a.caf"), NOISE, SAMPLE_RATE, "ALAC_16")
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(UserError, match=r"truncated|damaged"):
        read_audio(path)


def test_ogg_truncated_at_page_boundary_is_rejected():
    content = (path := encode_audio("a.oga", "flac", NOISE, "stereo")).read_bytes()
    path.write_bytes(content[: content.rindex(b"OggS")])
    with pytest.raises(UserError, match="truncated"):
        read_audio(path)
