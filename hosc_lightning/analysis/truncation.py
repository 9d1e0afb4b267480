"""The harmonic expansion, truncated at a maximum order."""

import numpy as np

from hosc_lightning.analysis.bessel import BesselTable
from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.sine_networks import SineNetwork, check_entry_limit
from hosc_lightning.contracts.errors import UserError


def frequency_count(inputs: int, order: int) -> int:
    """Return the maximum number of non-zero frequencies, up to sign, that ``expand`` gives.

    For ``inputs`` sine inputs it is ``((2 * order + 1)**inputs - 1) / 2``.

    Example:
        >>> frequency_count(inputs=4, order=2)
        312
    """
    if inputs < 0 or order < 0:
        raise UserError(f"inputs and order must be at least 0, got {inputs} and {order}")
    return ((2 * int(order) + 1) ** int(inputs) - 1) // 2


def expand(network: SineNetwork, order: int) -> Series:
    """Return every term ``alpha_k sin(<k, w> x + <k, phi> + b)`` with all ``|k_j| <= order``.

    A neuron has ``alpha_k = prod_j J_{k_j}(a_j)``, and a network sums its neurons' terms.
    A neuron is a product of factors of unit modulus, so its truncation error is at most
    ``prod_j (1 + t_j) - 1``, where ``t_j`` is the sum of ``|J_k(a_j)|`` over ``|k| > order``.

    Example:
        >>> from hosc_lightning.analysis import sine_neuron
        >>> series = expand(sine_neuron([0.8, 0.3], frequencies=[2, 7]), order=6)
        >>> exact = np.sin(0.8 * np.sin(2) + 0.3 * np.sin(7))
        >>> len(series), bool(abs(series([[1.0]])[0, 0] - exact) < series.error < 1e-6)
        (169, True)
    """
    input_count = len(network.phases)
    term_count = 2 * frequency_count(input_count, order) + 1
    entries_per_term = input_count + network.frequencies.shape[1] + 2 * len(network.offset)
    description = f"order {order} on {input_count} inputs"
    check_entry_limit(term_count * entries_per_term, description, "use largest_terms")
    table, radix = BesselTable(network, order), 2 * order + 1
    strides = radix ** np.arange(input_count)[::-1]
    orders = (np.arange(term_count)[:, None] // strides) % radix - order
    return table.build_series(orders, np.expm1(np.log1p(table.compute_tail_sums(order)).sum(0)))
