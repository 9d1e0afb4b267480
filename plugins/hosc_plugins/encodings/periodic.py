import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hosc_lightning import Encoding, UserError, require_at_most, require_positive

_MAX_FREQUENCIES = 2**16


class Periodic(Encoding):
    """Fixed harmonics of a period: ``[sin(w . x), cos(w . x)]``. The field is exactly periodic.

    Each ``w`` is an integer vector times ``2 pi / period``. The first are the unit vectors, from
    which the network can generate every other harmonic. The others are uniform in direction and
    in norm, so most are low frequencies.

    Args:
        period: In coordinate units, one value or one per axis. Defaults to the signal's length,
            ``2 N / (N - 1)`` on an axis of ``N`` samples, so that the signal wraps around.
        count: Number of frequencies.
        reach: Maximum frequency, as a multiple of the signal's median frequency.
        low_bound: Bound on ``|omega * weight|`` for the first-layer weights of frequencies up to
            half the maximum, where omega is the activation's. Small bounds narrow the spectrum.
        high_bound: The same bound for frequencies above half the maximum.
    """

    is_stretched = False
    periods: Tensor
    frequencies: Tensor
    draws: Tensor

    def __init__(
        self,
        period: float | list[float] | None = None,
        count: int = 128,
        reach: float = 2.0,
        low_bound: float | None = None,
        high_bound: float | None = None,
    ) -> None:
        super().__init__()
        require_positive(count=count, reach=reach, low_bound=low_bound, high_bound=high_bound)
        require_at_most(_MAX_FREQUENCIES, count=count)
        self.period, self.count, self.reach = period, count, reach
        self.low_bound, self.high_bound = low_bound, high_bound

    def build(self, shape: Sequence[int]) -> None:
        signal_periods = [2 * length / max(length - 1, 1) for length in shape]
        periods = torch.tensor(
            signal_periods if self.period is None else self.period, dtype=torch.float64
        )
        if periods.numel() not in (1, len(shape)):
            raise UserError(f"period must have 1 or {len(shape)} values, got {self.period}")
        require_positive(period=float(periods.min()))
        self.register_buffer("periods", periods.expand(len(shape)).clone())
        directions = nn.functional.normalize(torch.randn(self.count, len(shape)), dim=1)
        norms = torch.linspace(0, 1, self.count)[:, None]
        self.register_buffer("draws", norms * directions, persistent=False)
        self.register_buffer("frequencies", self.draws.double())
        # A typical photograph's median frequency is an eighth of its Nyquist frequency.
        self.calibrate(torch.tensor(shape) * math.pi / 16)

    def calibrate(self, medians: Tensor) -> None:
        fundamentals = math.tau / self.periods
        harmonics = (self.reach * medians.to(self.draws) * self.draws / fundamentals).round()
        harmonics[: len(medians)] = torch.eye(len(medians))[: self.count]
        self.frequencies.copy_(harmonics * fundamentals)

    def weight_bounds(self) -> Tensor | None:
        if self.low_bound is None and self.high_bound is None:
            return None
        is_low = self.draws.norm(dim=1) <= 0.5
        bounds = torch.where(is_low, self.low_bound or math.inf, self.high_bound or math.inf)
        return bounds.repeat(2)

    def forward(self, coords: Tensor) -> Tensor:
        phases = coords @ self.frequencies.T.to(coords.dtype)
        return torch.cat([phases.sin(), phases.cos()], dim=1)
