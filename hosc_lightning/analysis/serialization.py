"""Conversion of analysis results to the JSON values of ``analysis.json``."""

import dataclasses
import math
from typing import Any

import numpy as np

from hosc_lightning.analysis.scalar_activation import Lipschitz, ScalarActivation
from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.tangent_kernel import Kernel


def to_json_value(value: Any) -> Any:
    """Convert ``value`` to dicts, lists, strings and numbers. NaN and infinity become ``None``."""
    match value:
        case ScalarActivation():
            return {"period": value.period}
        case Lipschitz():
            return to_json_value({"constant": value.constant} | vars(value))
        case Kernel():
            return to_json_value(
                {"mean_diagonal": value.mean_diagonal, "dominance": value.dominance}
            )
        case Series():
            amplitudes, phases = value.amplitude_phase()
            terms = {"frequencies": value.frequencies, "amplitudes": amplitudes, "phases": phases}
            terms |= zip(("sines", "cosines"), value.sine_cosine(), strict=True)
            return to_json_value({"error_bound": value.error, "offset": value.offset} | terms)
        case dict():
            return {key: to_json_value(item) for key, item in value.items()}
        case np.ndarray():
            return to_json_value(value.tolist())
        case list() | tuple():
            return [to_json_value(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
    return to_json_value(vars(value)) if dataclasses.is_dataclass(value) else value
