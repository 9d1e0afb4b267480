"""The base of callbacks that let many steps run between their hooks."""

from lightning.pytorch import Callback


class BlockCallback(Callback):
    """A callback whose per-step hooks need to be called only for the last step of each block."""

    def get_step_intervals(self) -> list[int]:
        """Return the step intervals at whose multiples a block must end."""
        return []
