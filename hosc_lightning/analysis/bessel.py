"""The amplitudes of a sine network's terms: products of Bessel functions."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import ArrayLike

from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.sine_networks import SineNetwork, check_entry_limit

_LOG_NEGLIGIBLE = math.log(1e-18)
_ENTRIES_PER_CHUNK = 2**20


def amplitude_bound(weights: ArrayLike, orders: ArrayLike) -> np.ndarray:
    """Return the bound ``prod_j (|a_j| / 2)**|k_j| / |k_j|!`` on a sine neuron's ``|alpha_k|``.

    Args:
        weights: ``a``, ``(..., inputs)``.
        orders: ``k``, ``(..., inputs)``. It broadcasts with ``weights``; the result is ``(...)``.

    Example:
        >>> amplitude_bound([1.0, 0.5], [[0, 0], [2, -1]]).round(6).tolist()
        [1.0, 0.03125]
    """
    return np.exp(_compute_log_bound(np.asarray(weights), np.asarray(orders)).sum(-1))


def _compute_log_bound(weights: np.ndarray | float, orders: np.ndarray | int) -> np.ndarray:
    abs_orders = np.abs(orders).astype(float)
    log_powers = scipy.special.xlogy(abs_orders, np.abs(weights) / 2)
    return log_powers - scipy.special.gammaln(abs_orders + 1)


def _iter_bessel_values(weights: np.ndarray) -> Iterator[np.ndarray]:
    """Yield ``J_0(weights), J_1(weights), ...``, with negligible values flushed to 0.

    SciPy is slow at large arguments ``a``. The upward recurrence is stable there, up to order
    ``|a|``.
    """
    second_last = last = np.zeros(weights.shape)
    for order in itertools.count():
        values, is_stable = np.zeros(weights.shape), (order >= 2) & (order <= np.abs(weights))
        factors = 2 * (order - 1) / weights[is_stable]
        values[is_stable] = factors * last[is_stable] - second_last[is_stable]
        needs_scipy = ~is_stable & (_compute_log_bound(weights, order) > _LOG_NEGLIGIBLE)
        values[needs_scipy] = scipy.special.jv(order, weights[needs_scipy])
        yield values
        second_last, last = last, values


class BesselTable:
    """``J_k(a)`` for each weight ``a`` of a network, at every order that is significant in float64.

    Args:
        network: Provides the weights.
        required_order: The table reaches at least this order.

    Attributes:
        log_magnitudes: ``(orders, inputs, neurons)``, ``log |J_k(a)|`` for ``k >= 0``.
    """

    def __init__(self, network: SineNetwork, required_order: int = 1) -> None:
        self.network, weights = network, network.weights.T
        max_weight = float(np.abs(weights).max())
        for order_count in itertools.count(max(required_order, int(max_weight)) + 1):
            hint = "use a narrower network, or raise the tolerance"
            check_entry_limit(order_count * weights.size, "the Bessel table", hint)
            if _compute_log_bound(max_weight, order_count) < _LOG_NEGLIGIBLE:
                break
        self.log_magnitudes = np.empty((order_count, *weights.shape))
        self._is_negative = np.empty(self.log_magnitudes.shape, bool)
        for order, values in enumerate(itertools.islice(_iter_bessel_values(weights), order_count)):
            self.log_magnitudes[order] = np.log(np.abs(values).clip(min=1e-300))
            self._is_negative[order] = values < 0

    def compute_tail_sums(self, order: int) -> np.ndarray:
        """Return ``sum |J_k(a)|`` over ``|k| > order``, ``(inputs, neurons)``."""
        zeros = np.zeros(self.log_magnitudes.shape[1:])
        return 2 * sum(map(np.exp, self.log_magnitudes[order + 1 :]), zeros)

    def iter_product_chunks(self, orders: np.ndarray) -> Iterator[np.ndarray]:
        """Yield ``prod_j J_{k_j}(a_j)``, ``(chunk, neurons)``, for ``orders`` ``(terms, inputs)``.

        The order vector of a high-amplitude term is sparse, so only non-zero orders are looked up.
        """
        logs, is_negative = self.log_magnitudes, self._is_negative
        _, input_count, neuron_count = logs.shape
        chunk_size = 1 + _ENTRIES_PER_CHUNK // max(input_count, neuron_count)
        base_logs, base_sign_flips = logs[0].sum(0), is_negative[0].sum(0)
        for start in range(0, len(orders), chunk_size):
            chunk = orders[start : start + chunk_size]
            term_indices, j = chunk.nonzero()
            flat_indices = np.abs(chunk[term_indices, j]).astype(np.int64) * input_count + j
            unique_indices, columns = np.unique(flat_indices, return_inverse=True)
            entries = np.ones(len(term_indices)), (term_indices, columns)
            selection = scipy.sparse.csr_array(entries, shape=(len(chunk), len(unique_indices)))
            k, j = np.divmod(unique_indices, input_count)
            log_products = base_logs + selection @ (logs[k, j] - logs[0, j])
            sign_flips = base_sign_flips + selection @ (is_negative[k, j] ^ is_negative[0, j])
            sign_flips += chunk.clip(max=0).sum(1, keepdims=True)  # J_{-k} = (-1)^k J_k
            yield np.exp(log_products) * (1 - 2 * (sign_flips.astype(np.int64) & 1))

    def compute_coefficients(self, orders: np.ndarray) -> np.ndarray:
        """Return ``sum_i output_i exp(1j * b_i) alpha_k(a_i)``, ``(terms, channels)``."""
        output_weights = (self.network.output * np.exp(1j * self.network.biases)).T
        return np.vstack([chunk @ output_weights for chunk in self.iter_product_chunks(orders)])

    def build_series(self, orders: np.ndarray, neuron_errors: np.ndarray) -> Series:
        """Return the series of the terms ``orders``, ``(terms, inputs)``.

        ``neuron_errors``, ``(neurons,)``, bounds each neuron's truncation error.
        """
        network, sparse_orders = self.network, scipy.sparse.csr_array(orders)
        phase_factors = np.exp(1j * (sparse_orders @ network.phases))[:, None]
        coefficients = self.compute_coefficients(orders) * phase_factors
        error = network.error + float((np.abs(network.output) @ neuron_errors).max())
        frequencies = sparse_orders @ network.frequencies
        return Series(frequencies, coefficients, network.offset, error, orders)
