"""The text summary that ``hosc-train analyze`` prints."""

from collections.abc import Iterator
from typing import Any

from hosc_lightning.analysis.network_bounds import NetworkBound
from hosc_lightning.analysis.pipeline import (
    ActivationAnalysis,
    ActivationProperties,
    Expansion,
    FieldAnalysis,
    Skipped,
)
from hosc_lightning.analysis.tangent_kernel import Kernel


def format_summary(results: ActivationAnalysis | FieldAnalysis) -> Iterator[str]:
    """Return one line for each result."""
    if isinstance(results, ActivationAnalysis):
        by_label: dict[str, Any] = {"Activation": results.activation, "NTK": results.ntk}
        if isinstance(sweep := results.against_beta, list):
            by_label |= {f"NTK at beta {result.beta:g}": result.ntk for result in sweep}
        by_label["NTK of siren"] = results.siren_ntk
    else:
        by_label = {f"Jacobian of the {name}": bound for name, bound in results.bounds.items()}
        by_label |= {"NTK": results.ntk, "Expansion": results.expansion}
        if isinstance(results.signal, Skipped):
            by_label["Signal's spectrum"] = results.signal
    return (f"{label}: {_format_result(result)}" for label, result in by_label.items())


def _format_result(
    result: ActivationProperties | Kernel | NetworkBound | Expansion | Skipped,
) -> str:
    match result:
        case ActivationProperties(lipschitz=lipschitz, gating=gate):
            source = "closed form"
            if lipschitz.closed_form is None:
                source = f"measured for |x| <= {lipschitz.radius:.3g}"
                source += ", and growing" if lipschitz.grows else ""
            width = f"{gate.width:.4g} of {gate.window:.4g}"
            width += f" (bound {gate.bound:.4g})" if gate.bound else ""
            return f"Lipschitz constant {lipschitz.constant:.6g} ({source}), gating width {width}"
        case Kernel():
            return f"mean diagonal {result.mean_diagonal:.4g}, dominance {result.dominance:.3g}"
        case NetworkBound():
            scope = "" if result.proven else " at the sampled points"
            return f"largest norm found {result.largest:.4g}, bound {result.bound:.4g}{scope}"
        case Expansion():
            variance = f"{result.explained_variance:.1%} of the variance"
            terms = f"the {result.terms:,} largest terms{'' if result.proven_largest else ' found'}"
            return f"{terms}, at {len(result.series):,} frequencies, explain {variance}"
        case Skipped():
            return f"skipped, because {result.not_applicable}"
