"""A grid field's gradient or Laplacian, as raw values or scaled for display."""

from collections.abc import Callable

import torch
from torch import Tensor

from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.derivatives import gradient, laplacian

_CHUNK_SIZE = 1024
_SCALE_SAMPLE_COUNT = 4096


def build_derivative_map(
    field: CoordinateField, name: str, is_raw: bool
) -> Callable[[Tensor], Tensor]:
    """Return a function from coordinates (N, axes) to a derivative of ``field``.

    Derivatives are along the rows and columns of an image or video, or along the time of audio.

    Args:
        field: The field to differentiate.
        name: ``gradient`` or ``laplacian``.
        is_raw: Return the gradient (N, channels, 1 or 2) or the Laplacian (N, channels), per
            coordinate unit. Otherwise an image or video gives greyscale (N, 1) in [0, 1]: the
            gradient's norm from black, or the Laplacian about mid-grey, with the whole field's 99th
            percentile at full scale. Audio gives (N, channels), with its peak near 0.5.
    """
    is_audio, axes = field.in_features == 1, list(range(field.in_features))[-2:]

    def compute_derivatives(coords: Tensor) -> Tensor:
        chunks = coords.to(field.gain.device).split(_CHUNK_SIZE)
        if name == "gradient":
            values = [gradient(field, chunk)[..., axes].detach() for chunk in chunks]
        else:
            values = [laplacian(field, chunk, axes).detach() for chunk in chunks]
        return torch.cat(values).float()

    def compute_intensity(coords: Tensor) -> Tensor:
        values = compute_derivatives(coords).flatten(1)
        if is_audio:
            return values
        return values.norm(dim=1, keepdim=True) if name == "gradient" else values.mean(1, True)

    if is_raw:
        return compute_derivatives
    magnitudes = compute_intensity(*field.make_example_inputs(_SCALE_SAMPLE_COUNT)).abs()
    full_scale = (2 * magnitudes.max() if is_audio else magnitudes.quantile(0.99)).clamp(min=1e-20)

    def compute_display_values(coords: Tensor) -> Tensor:
        values = (compute_intensity(coords) / full_scale).clamp(-1, 1)
        return values if is_audio or name == "gradient" else (values + 1) / 2

    return compute_display_values
