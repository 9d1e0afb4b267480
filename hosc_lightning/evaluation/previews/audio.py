"""Previews of audio: playable excerpts, waveforms and spectrograms."""

import math
import tempfile
from pathlib import Path

import numpy as np

from hosc_lightning.contracts.signals import Audio
from hosc_lightning.evaluation.previews.images import apply_log_colormap, make_image_preview
from hosc_lightning.io.media import write_audio
from hosc_lightning.io.previews import Preview

_IMAGE_WIDTH, _WAVEFORM_HEIGHT, _FFT_SIZE = 900, 180, 512
_SAMPLES_PER_BLOCK = 2**20
_MAX_EXCERPT_VALUES = 2**20
_MIN_PLAYBACK_SAMPLE_RATE = 8000
_DYNAMIC_RANGE_DB = 100
_WAVEFORM_COLOURS = np.array([(60, 70, 85), (0, 114, 178), (213, 94, 0)], np.uint8)


def preview_audio(reference: Audio, result: Audio) -> list[Preview]:
    """Return the playback, waveform and spectrogram previews of the first two channels."""
    return [
        _make_playback_preview(reference, result),
        _make_waveform_preview(reference, result),
        _make_spectrogram_preview(reference, result),
    ]


def _stack_with_difference(
    reference: Audio, result: Audio, indices: slice | np.ndarray
) -> np.ndarray:
    """Return the reference, result and difference at ``indices``: (3, ..., 1 or 2 channels)."""
    target, prediction = reference.values[indices, :2], result.values[indices, :2]
    return np.stack([target, prediction, prediction - target])


def _make_playback_preview(reference: Audio, result: Audio) -> Preview:
    sample_rate, files = reference.sample_rate, {}
    repeat_count = math.ceil(_MIN_PLAYBACK_SAMPLE_RATE / sample_rate)
    count = min(reference.count, _MAX_EXCERPT_VALUES // min(2, reference.channels) // repeat_count)
    peak = max(1.0, reference.value_range[1])
    waves = _stack_with_difference(reference, result, slice(count)) / peak
    with tempfile.TemporaryDirectory() as directory:
        for part, wave in zip(("reference", "result", "error"), waves, strict=True):
            excerpt = Audio(wave.repeat(repeat_count, axis=0), sample_rate * repeat_count, 16)
            write_audio(excerpt, path := Path(directory, "excerpt.wav"))
            files[part] = path.read_bytes()
    seconds, total_seconds = count / sample_rate, reference.count / sample_rate
    caption = f"{seconds:.1f} of {total_seconds:.1f} s, in 16 bits, all at the same gain."
    return Preview("Audio", "wav", files, caption)


def _make_waveform_preview(reference: Audio, result: Audio) -> Preview:
    """Plot the range from the min to the max sample in each pixel column."""
    edges = np.linspace(0, reference.count - 1, _IMAGE_WIDTH + 1).astype(int)
    minima, maxima = np.full((3, _IMAGE_WIDTH), np.inf), np.full((3, _IMAGE_WIDTH), -np.inf)
    for column in range(_IMAGE_WIDTH):
        stop = edges[column + 1] + 1
        for start in range(edges[column], stop, _SAMPLES_PER_BLOCK):
            block = slice(start, min(start + _SAMPLES_PER_BLOCK, stop))
            waves = _stack_with_difference(reference, result, block)
            minima[:, column] = np.minimum(minima[:, column], waves.min((1, 2)))
            maxima[:, column] = np.maximum(maxima[:, column], waves.max((1, 2)))
    peak, error_peak = reference.value_range[1], max(maxima[2].max(), -minima[2].min())
    amplitudes, panels = np.linspace(1.05, -1.05, _WAVEFORM_HEIGHT)[:, None], []
    scales = peak, peak, error_peak or 1
    for low, high, scale, colour in zip(minima, maxima, scales, _WAVEFORM_COLOURS, strict=True):
        margin = 1.1 / _WAVEFORM_HEIGHT
        is_drawn = (amplitudes >= low / scale - margin) & (amplitudes <= high / scale + margin)
        panels.append(np.where(is_drawn[..., None], colour, np.uint8(255)))
    caption = (
        f"The difference is scaled to its peak, {100 * error_peak / peak:.3g}% of the reference's."
    )
    return make_image_preview("Waveform", panels, caption)


def _make_spectrogram_preview(reference: Audio, result: Audio) -> Preview:
    """Transform one window per pixel column, so that the cost is independent of the duration."""
    starts = np.linspace(0, max(0, reference.count - _FFT_SIZE), _IMAGE_WIDTH).astype(int)
    indices = np.minimum(starts[:, None] + np.arange(_FFT_SIZE), reference.count - 1)
    window = np.hanning(_FFT_SIZE)[:, None]
    spectra = np.fft.rfft(_stack_with_difference(reference, result, indices) * window, axis=2)
    magnitudes = np.abs(spectra).mean(3) / (window.sum() / 2 * reference.value_range[1])
    value_range = 10 ** (-_DYNAMIC_RANGE_DB / 20), 1
    panels = [apply_log_colormap(spectrogram.T[::-1], value_range) for spectrogram in magnitudes]
    caption = (
        f"From 0 to {reference.sample_rate / 2000:g} kHz upwards. The reference, the result and "
        f"their difference share a scale, from -{_DYNAMIC_RANGE_DB} dB (black) to the peak."
    )
    return make_image_preview("Spectrogram", panels, caption)
