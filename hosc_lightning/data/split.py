"""Splitting a grid's samples into training, holdout and masked groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.contracts.signals import Grid
from hosc_lightning.data.inpainting import inpaint_with_spline
from hosc_lightning.data.permutation import FeistelPermutation


@dataclass(frozen=True)
class SampleSplit:
    """A partition of a grid signal's samples.

    Attributes:
        groups: A flat boolean mask (samples,) for each non-empty group: ``train``, ``holdout`` and
            ``masked``. The key names the group's PSNR. It is empty if no sample is excluded.
    """

    groups: dict[str, np.ndarray]

    @classmethod
    def from_mask_and_holdout(cls, signal: Grid, mask: np.ndarray | None, holdout: float) -> Self:
        """Exclude the samples where ``mask`` is nonzero, and the fraction ``holdout`` of all.

        The holdout does not depend on the run's seed, so that runs can be compared on it.
        """
        if not 0 <= holdout < 1:
            raise UserError(f"--data.holdout must be at least 0 and below 1, got {holdout}")
        if mask is None and not holdout:
            return cls({})
        if mask is not None and mask.shape != signal.shape[-mask.ndim :]:
            raise UserError(
                f"--data.mask has shape {mask.shape}, which does not match the last axes of the "
                f"signal's shape {signal.shape}"
            )
        is_masked = np.broadcast_to(False if mask is None else mask != 0, signal.shape).flatten()
        is_holdout = np.zeros_like(is_masked)
        if holdout:
            permutation, count = FeistelPermutation(signal.count), round(holdout * signal.count)
            keys = permutation.make_keys(seed=0, epochs=[0])
            for indices in np.array_split(np.arange(max(1, count)), 1 + count // 2**20):
                is_holdout[permutation.permute(indices, keys, 0)] = True
        groups = {
            "train": ~(is_masked | is_holdout),
            "holdout": is_holdout & ~is_masked,
            "masked": is_masked,
        }
        if not groups["train"].any():
            raise UserError(
                "no sample is left to fit after --data.mask and --data.holdout: a mask must be "
                "white only where samples are missing"
            )
        return cls({name: group_mask for name, group_mask in groups.items() if group_mask.any()})

    @property
    def train_mask(self) -> np.ndarray | None:
        return self.groups.get("train")

    def select_train_samples(self, signal: Grid) -> Grid:
        """Return the training samples along the first axis; ``signal`` if none is excluded."""
        if self.train_mask is None:
            return signal
        rows = signal.values.reshape(-1, *[1] * (len(signal.shape) - 1), signal.channels)
        return signal.with_values(rows[self.train_mask])

    def inpaint_signal(self, signal: Grid, value_range: tuple[float, float]) -> Grid:
        """Return ``signal`` with the excluded samples inpainted from the training samples.

        The spline is clamped to ``value_range``.
        """
        if self.train_mask is None:
            return signal
        is_known = torch.from_numpy(self.train_mask.reshape(signal.shape))
        encoded = np.empty_like(signal.values)
        for channel in range(signal.channels):
            values = torch.from_numpy(signal.decode(signal.values[..., channel])) * is_known
            inpainted = inpaint_with_spline(values, is_known).clamp_(*value_range)
            encoded[..., channel] = Grid.encode(signal, inpainted.numpy())
        return signal.with_values(encoded)
