"""Importance sampling of training pixels by their error."""

import math

import torch
from torch import Tensor

_MAX_CELL_COUNT = 2**21
_INITIAL_ERROR = 0.01
_NEW_ERROR_WEIGHT = 0.7


class ErrorMap:
    """Draws pixels in proportion to the root of their squared error, and a fraction uniformly.

    Args:
        alpha: (pixels,). Transparent pixels start with no error.
        uniform_fraction: The fraction of the probability that is uniform.

    Attributes:
        errors: The latest squared error of each cell: ``cell_size`` consecutive pixels.
        cdf: The cells' unnormalised cumulative probability, as of the last ``update_cdf``.
    """

    def __init__(self, alpha: Tensor, uniform_fraction: float) -> None:
        self.pixel_count, self.uniform_fraction = len(alpha), uniform_fraction
        self.cell_size = math.ceil(self.pixel_count / _MAX_CELL_COUNT)
        self.errors = _INITIAL_ERROR * (alpha[:: self.cell_size] > 0).float()
        self.cdf = torch.empty(len(self.errors), dtype=torch.float64)
        self.update_cdf()

    def move_to(self, device: torch.device) -> None:
        self.errors, self.cdf = self.errors.to(device), self.cdf.to(device)

    def update_cdf(self) -> None:
        weights = self.errors.double().sqrt() + 1e-12
        weights = weights / weights.mean() * (1 - self.uniform_fraction) + self.uniform_fraction
        self.cdf.copy_(weights.cumsum(0))

    def sample_pixels(self, draws: Tensor) -> Tensor:
        """Return stratified, ascending pixel indices (N,) for uniform ``draws`` (N, 2)."""
        quantiles = (torch.arange(len(draws), device=draws.device) + draws[:, 0]) / len(draws)
        cells = torch.searchsorted(self.cdf, quantiles * self.cdf[-1])
        pixels = cells * self.cell_size + (draws[:, 1] * self.cell_size).long()
        return pixels.clamp(max=self.pixel_count - 1)

    def record_errors(self, pixels: Tensor, errors: Tensor) -> Tensor:
        """Store the ``errors`` (N,) of drawn ``pixels``, and estimate the mean over all pixels."""
        cells = pixels // self.cell_size
        blended = self.errors[cells].lerp(errors.float(), _NEW_ERROR_WEIGHT)
        self.errors.scatter_reduce_(0, cells, blended, "amax", include_self=False)
        weights = self.cdf[cells] - self.cdf[(cells - 1).clamp(min=0)] * (cells > 0)
        inverse_weights = 1 / weights.clamp(min=1e-12)
        return (errors * inverse_weights).sum() / inverse_weights.sum()
