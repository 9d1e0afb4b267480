"""Dynamic loss scaling for float16, with all state on the device."""

import torch
from torch import Tensor

_INITIAL_SCALE = 2.0**8
_MIN_SCALE, _MAX_SCALE = 2.0**-16, 2.0**24
_GROWTH_INTERVAL = 500


class LossScaler:
    """Halves the scale when a gradient overflows, and doubles it after 500 steps without that.

    Unlike ``torch.amp.GradScaler`` it does not skip the optimizer step, which only the host can:
    an overflowed gradient is replaced by zero.

    Attributes:
        scale: The scalar that multiplies the loss before the backward pass.
        finite_step_count: Steps since the scale last changed.
    """

    def __init__(self) -> None:
        self.scale = torch.tensor(_INITIAL_SCALE, dtype=torch.float32)
        self.finite_step_count = torch.tensor(0)

    def move_to(self, device: torch.device) -> None:
        self.scale = self.scale.to(device)
        self.finite_step_count = self.finite_step_count.to(device)

    def unscale(self, gradient: Tensor) -> Tensor:
        """Return ``gradient / scale``, and update the scale.

        At the minimum scale a non-finite gradient is kept, so that divergence is detected.
        """
        is_overflow = ~gradient.isfinite().all() & (self.scale > _MIN_SCALE)
        unscaled = torch.where(is_overflow, 0, gradient / self.scale)
        count = (self.finite_step_count + 1) * ~is_overflow
        grown = torch.where(count >= _GROWTH_INTERVAL, 2 * self.scale, self.scale)
        self.scale.copy_(torch.where(is_overflow, self.scale / 2, grown.clamp(max=_MAX_SCALE)))
        self.finite_step_count.copy_(count % _GROWTH_INTERVAL)
        return unscaled

    def state_dict(self) -> dict[str, Tensor]:
        return {"scale": self.scale, "finite_step_count": self.finite_step_count}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
