"""Lipschitz bounds, gating, the tangent kernel, the harmonic expansion and measured spectra.

Each function operates on a float64 copy, and modifies neither its argument nor the RNG state.
"""

from hosc_lightning.analysis.bessel import amplitude_bound
from hosc_lightning.analysis.errors import NotApplicableError
from hosc_lightning.analysis.fourier_series import harmonics
from hosc_lightning.analysis.gates import gating
from hosc_lightning.analysis.network_bounds import lipschitz_bounds
from hosc_lightning.analysis.scalar_activation import lipschitz
from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.sine_networks import SineNetwork, sine_network, sine_neuron
from hosc_lightning.analysis.spectra import spectrum
from hosc_lightning.analysis.tangent_kernel import initial_ntk, ntk
from hosc_lightning.analysis.term_search import largest_terms
from hosc_lightning.analysis.truncation import expand, frequency_count

__all__ = [
    "NotApplicableError",
    "Series",
    "SineNetwork",
    "amplitude_bound",
    "expand",
    "frequency_count",
    "gating",
    "harmonics",
    "initial_ntk",
    "largest_terms",
    "lipschitz",
    "lipschitz_bounds",
    "ntk",
    "sine_network",
    "sine_neuron",
    "spectrum",
]
