"""Audio channel orders. Speakers have FFmpeg's names, such as FL for front left."""

import numpy as np

# The index of each speaker is its bit in WAV's dwChannelMask.
_WAV_ORDER = (
    *("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR"),
    *("TC", "TFL", "TFC", "TFR", "TBL", "TBC", "TBR"),
)
# Each layout of Vorbis, and of Opus's channel mapping family 1, is a subsequence of this.
_VORBIS_ORDER = ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "BC", "LFE")


def get_vorbis_order(speakers: list[str]) -> list[str]:
    """Sort ``speakers`` as an Ogg file stores them, which is how libsndfile returns them."""
    is_vorbis_layout = set(speakers) <= set(_VORBIS_ORDER)
    return sorted(speakers, key=_VORBIS_ORDER.index) if is_vorbis_layout else speakers


def reorder_channels(values: np.ndarray, speakers: list[str]) -> tuple[np.ndarray, int | None]:
    """Return ``values`` (samples, channels) in WAV order, and their channel mask.

    Unless ``speakers`` names a distinct WAV speaker for each channel, the order is unchanged and
    the mask is ``None``.
    """
    if len(set(speakers) & set(_WAV_ORDER)) != values.shape[1]:
        return values, None
    bit_indices = [_WAV_ORDER.index(speaker) for speaker in speakers]
    return values.take(np.argsort(bit_indices), axis=1), sum(1 << bit for bit in bit_indices)
