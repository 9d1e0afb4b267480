"""Logging a finished run's metrics and preview images to a Lightning logger."""

import io
from collections.abc import Sequence

import numpy as np
from lightning.pytorch.loggers import CometLogger, Logger, MLFlowLogger, TensorBoardLogger
from PIL import Image as Pillow

from hosc_lightning.io.previews import Preview


def log_result(
    logger: Logger, metrics: dict[str, float], previews: Sequence[Preview], step: int
) -> None:
    """Log ``metrics``, and each PNG preview as one image: reference, result and error in a row."""
    logger.log_metrics({f"final/{name}": value for name, value in metrics.items()}, step)
    image_previews = [preview for preview in previews if preview.format == "png"]
    for index, preview in enumerate(image_previews):
        panels = [
            np.asarray(Pillow.open(io.BytesIO(content))) for content in preview.files.values()
        ]
        _log_image(logger, f"preview/{index}", np.hstack(panels), step)


def _log_image(logger: Logger, key: str, image: np.ndarray, step: int) -> None:
    """Log ``image`` (rows, columns, 3). Lightning's loggers have no common method for images."""
    if isinstance(logger, TensorBoardLogger):
        logger.experiment.add_image(key, image, step, dataformats="HWC")
    elif isinstance(logger, MLFlowLogger):
        logger.experiment.log_image(logger.run_id, image, f"{key}.png")
    elif isinstance(logger, CometLogger):
        logger.experiment.log_image(image, name=key, step=step)
    elif hasattr(logger, "log_image"):  # For example, WandbLogger.
        logger.log_image(key, [image], step=step)
