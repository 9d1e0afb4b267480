"""The error of an analysis method whose preconditions do not hold."""

from hosc_lightning.contracts.errors import UserError


class NotApplicableError(UserError):
    """The method does not apply to this field or activation. ``analysis.json`` records why."""
