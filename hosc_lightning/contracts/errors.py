"""The exceptions that ``hosc-train`` reports in one line, and argument validators."""

import math


class UserError(ValueError):
    """An invalid file, flag or config. The message names the cause and the fix."""


class DataNotFoundError(UserError):
    """A signal's file does not exist. A sweep marks the trial as ``missing``."""


class DivergedError(RuntimeError):
    """The loss or its gradient is not finite. The notes give the last saved field's path."""


class InterruptedRunError(Exception):
    """Ctrl-C or a signal stopped the run after its state was saved."""


def require_positive(**values: float | None) -> None:
    """Raise ``UserError`` unless each of ``values`` is ``None``, or finite and positive."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"{name} must be a number above 0, got {value}")


def require_at_most(maximum: int, **values: float | None) -> None:
    """Raise ``UserError`` unless each of ``values`` is ``None`` or at most ``maximum``."""
    for name, value in values.items():
        if value is not None and value > maximum:
            raise UserError(f"{name} must be at most {maximum}, got {value}")
