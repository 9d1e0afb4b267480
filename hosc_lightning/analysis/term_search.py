"""Best-first search for the largest terms of the harmonic expansion."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hosc_lightning.analysis.bessel import BesselTable
from hosc_lightning.analysis.series import Series
from hosc_lightning.analysis.sine_networks import MAX_ENTRIES, SineNetwork, check_entry_limit
from hosc_lightning.contracts.errors import UserError

_MAX_TERMS = 2**17
_MAX_SEARCH_STEPS = 2**16

# An order vector, as the (input position, order rank) pairs at which it differs from the best one.
type _Changes = tuple[tuple[int, int], ...]


def largest_terms(network: SineNetwork, count: int) -> Series:
    """Return the ``count`` terms of largest amplitude, descending, without enumerating the rest.

    Each neuron yields its terms in descending order of ``|alpha_k|``. The sum of all neurons' next
    amplitudes bounds every unvisited term, so the search terminates once ``count`` terms reach that
    sum. For one neuron that is immediate. A wide network may reach the step limit first, and then
    ``ceiling`` exceeds the last amplitude. An amplitude is the norm over the channels.

    Example:
        >>> from hosc_lightning.analysis import sine_neuron
        >>> series = largest_terms(sine_neuron([0.1, 1.0, 0.3], frequencies=[2, 7, 9]), 5)
        >>> series.frequencies.ravel().tolist()
        [0.0, 7.0, -7.0, 9.0, -9.0]
    """
    validate_term_count(count)
    check_entry_limit(count * len(network.phases), f"{count:,} terms", "request fewer terms")
    table = BesselTable(network)
    abs_orders, amplitudes, unvisited_bound = _search_abs_orders(table, count)
    signed_terms = (
        (k, amplitude)
        for abs_k, amplitude in zip(abs_orders, amplitudes, strict=True)
        for k in _iter_sign_combinations(abs_k)
    )
    orders = np.array([k for k, _ in itertools.islice(signed_terms, count)])
    _, next_amplitude = next(signed_terms, (None, 0.0))
    included_sums = sum(np.abs(chunk).sum(0) for chunk in table.iter_product_chunks(orders))
    log_total_sums = np.log(np.exp(table.log_magnitudes[0]) + table.compute_tail_sums(0)).sum(0)
    omitted_sums = np.exp(log_total_sums.clip(max=50)) * (1 + 1e-13) - included_sums
    # A neuron's error is at most its omitted amplitudes' sum, and at most |sin| + included_sums.
    series = table.build_series(orders, np.minimum(omitted_sums, 1 + included_sums))
    return replace(series, ceiling=float(max(unvisited_bound, next_amplitude)))


def validate_term_count(count: int) -> None:
    if not 1 <= count <= _MAX_TERMS:
        raise UserError(f"the number of terms must be from 1 to {_MAX_TERMS:,}, got {count}")


def _search_abs_orders(table: BesselTable, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return vectors ``|k|`` by descending amplitude, the amplitudes, and a bound on the rest.

    An amplitude is independent of the signs of ``k``, so ``|k|`` represents every sign combination.
    """
    _, input_count, neuron_count = table.log_magnitudes.shape
    neuron_terms = [
        _iter_terms_descending(table.log_magnitudes[:, :, neuron], gain)
        for neuron, gain in enumerate(np.linalg.norm(table.network.output, axis=0))
    ]
    first_terms = enumerate(map(next, neuron_terms))
    heap = [(-amplitude, neuron, key) for neuron, (amplitude, key) in first_terms]
    heapq.heapify(heap)
    visited: dict[bytes, None] = {}  # An insertion-ordered set.
    amplitudes, step_count = np.zeros(0), 0
    max_steps = min(_MAX_SEARCH_STEPS, MAX_ENTRIES // max(input_count, neuron_count))
    while True:
        for _ in range(batch_size := max(64, step_count)):
            if heap:
                _, neuron, key = heapq.heappop(heap)
                visited[key] = None
                for amplitude, next_key in itertools.islice(neuron_terms[neuron], 1):
                    heapq.heappush(heap, (-amplitude, neuron, next_key))
        step_count += batch_size
        abs_orders = np.frombuffer(b"".join(visited), np.int32).reshape(-1, input_count)
        if len(new_orders := abs_orders[len(amplitudes) :]):
            new_amplitudes = np.linalg.norm(table.compute_coefficients(new_orders), axis=1)
            amplitudes = np.append(amplitudes, new_amplitudes)
        unvisited_bound = -sum(entry[0] for entry in heap)
        multiplicities = 2.0 ** np.count_nonzero(abs_orders, axis=1).clip(max=62)
        is_proven = multiplicities[amplitudes >= unvisited_bound * (1 - 1e-12)].sum() >= count
        if is_proven or not heap or (2 * step_count > max_steps and multiplicities.sum() >= count):
            top_indices = np.argsort(-amplitudes, kind="stable")[: count + 1]
            return abs_orders[top_indices], amplitudes[top_indices], unvisited_bound


def _iter_terms_descending(
    log_magnitudes: np.ndarray, gain: float
) -> Iterator[tuple[float, bytes]]:
    """Yield one neuron's ``gain * |alpha_k|``, descending, with ``|k|`` as int32 bytes.

    ``log_magnitudes`` is ``(orders, inputs)``. Each input's orders are ranked by magnitude, and the
    inputs are sorted by the cost of rank 1: its loss of log magnitude against rank 0. A vector is
    then a list of (input position, rank). It has exactly one parent, whose amplitude is no smaller,
    and is generated by incrementing the last rank, by appending the next input, or by moving a last
    rank of 1 to the next input.
    """
    order_count, input_count = log_magnitudes.shape
    best_orders, max_logs = log_magnitudes.argmax(0).astype(np.int32), log_magnitudes.max(0)
    max_log_amplitude = max_logs.sum()
    yield gain * np.exp(max_log_amplitude), best_orders.tobytes()
    rank_dtype = np.min_scalar_type(order_count)
    orders_by_rank = np.argsort(-log_magnitudes, axis=0, kind="stable").astype(rank_dtype)
    sorted_inputs = np.argsort(max_logs - log_magnitudes[orders_by_rank[1], np.arange(input_count)])
    heap: list[tuple[float, float, _Changes]] = []

    def push_candidate(prefix_cost: float, prefix: _Changes, position: int, rank: int) -> None:
        if position < input_count and rank < order_count:
            j = sorted_inputs[position]
            cost = prefix_cost + float(max_logs[j] - log_magnitudes[orders_by_rank[rank, j], j])
            heapq.heappush(heap, (cost, prefix_cost, (*prefix, (position, rank))))

    push_candidate(0.0, (), 0, 1)
    while heap:
        cost, prefix_cost, changes = heapq.heappop(heap)
        abs_k = best_orders.copy()
        for position, rank in changes:
            abs_k[sorted_inputs[position]] = orders_by_rank[rank, sorted_inputs[position]]
        yield gain * np.exp(max_log_amplitude - cost), abs_k.tobytes()
        position, rank = changes[-1]
        push_candidate(prefix_cost, changes[:-1], position, rank + 1)
        push_candidate(cost, changes, position + 1, 1)
        if rank == 1:
            push_candidate(prefix_cost, changes[:-1], position + 1, 1)


def _iter_sign_combinations(abs_k: np.ndarray) -> Iterator[np.ndarray]:
    """Yield every ``k`` with ``|k| = abs_k``, each next to ``-k``, which has its frequency."""
    (nonzero_indices,) = abs_k.nonzero()
    for signs in itertools.product((1, -1), repeat=max(0, len(nonzero_indices) - 1)):
        k = abs_k.copy()
        k[nonzero_indices[1:]] *= np.array(signs, k.dtype)
        yield from (k, -k) if len(nonzero_indices) else (k,)
