"""The reader of ``--data.mask``."""

from pathlib import Path

import numpy as np

from hosc_lightning import registry
from hosc_lightning.config.files import find_packaged_config, read_config
from hosc_lightning.config.formats import infer_config_name
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Image
from hosc_lightning.tasks.specs import get_task_spec


def read_mask(path: Path) -> np.ndarray:
    """Return a boolean array that is true at each missing sample, with no channel axis.

    Missing samples are white in an image or video, and non-zero in an ``.npy`` array.
    """
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path, allow_pickle=False) != 0
        except (ValueError, EOFError) as error:
            raise UserError(f"{path} is not a numeric array") from error
    spec = get_task_spec(read_config(find_packaged_config(infer_config_name(path)))["task"])
    if not spec.is_mask_source:
        raise UserError("a mask must be an image, video, audio or .npy file")
    mask = registry.load_plugin("dataset", spec.name)().load(path)
    has_alpha = isinstance(mask, Image) and mask.channels in (2, 4)
    intensities = np.abs(mask.decode(mask.values[..., : mask.channels - has_alpha].max(-1)))
    if has_alpha:
        alpha = mask.decode(mask.values[..., -1])
        intensities *= alpha
        if alpha.min() < 0.5 and not intensities.any():
            raise UserError(
                f"{path} is black on a transparent background: mark missing samples in white"
            )
    # Thresholds relative to the peak accept 0/1 masks and masks blurred by lossy compression.
    peak = intensities.max()
    if ((intensities > peak / 4) & (intensities < peak * 3 / 4)).mean() > 0.2:
        raise UserError(f"{path} is not black and white: a mask is white where samples are missing")
    return intensities > peak / 2
