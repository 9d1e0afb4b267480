"""A finite sum of sinusoids, in amplitude-phase, sine-cosine and exponential form."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

_ENTRIES_PER_CHUNK = 2**20


@dataclass(frozen=True)
class Series:
    """``offset + sum_t Im(coefficients[t] * exp(1j * frequencies[t] @ x))``.

    Attributes:
        frequencies: ``(terms, axes)``, in radians per unit of coordinate.
        coefficients: ``(terms, channels)``, complex.
        offset: ``(channels,)``.
        error: A bound on the absolute error against the network, in each channel at every point.
        orders: ``(terms, inputs)``, each term's integer vector ``k``. ``None`` after ``merged``.
        ceiling: Set by ``largest_terms``: an upper bound on the amplitude of every omitted term.
    """

    frequencies: np.ndarray
    coefficients: np.ndarray
    offset: np.ndarray
    error: float
    orders: np.ndarray | None = None
    ceiling: float | None = None

    def __len__(self) -> int:
        return len(self.frequencies)

    def __call__(self, points: ArrayLike) -> np.ndarray:
        """Return the values ``(N, channels)`` at ``points`` ``(N, axes)``."""
        x = np.asarray(points, dtype=float).reshape(-1, self.frequencies.shape[1])
        values = self.offset + np.zeros((len(x), 1))
        chunk_size = 1 + _ENTRIES_PER_CHUNK // max(1, len(x))
        for start in range(0, len(self), chunk_size):
            phasors = np.exp(1j * (x @ self.frequencies[start : start + chunk_size].T))
            values += (phasors @ self.coefficients[start : start + chunk_size]).imag
        return values

    def amplitude_phase(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``A >= 0`` and ``phi`` of ``A sin(w @ x + phi)``, each ``(terms, channels)``."""
        return np.abs(self.coefficients), np.angle(self.coefficients)

    def sine_cosine(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``S`` and ``C`` of ``S sin(w @ x) + C cos(w @ x)``, each ``(terms, channels)``."""
        return self.coefficients.real, self.coefficients.imag

    def exponential(self) -> tuple[np.ndarray, np.ndarray]:
        """Return ``w`` ``(2 * terms, axes)`` and ``c`` ``(2 * terms, channels)``.

        Each term is ``c exp(1j * w @ x)``. The second half holds the conjugates of the first.
        """
        halves = self.coefficients / 2j
        return np.vstack([self.frequencies, -self.frequencies]), np.vstack([halves, halves.conj()])

    def merged(self) -> Self:
        """Return a series with one term per frequency up to sign, by descending amplitude.

        Zero-frequency terms are added to ``offset``. For a periodic network, the result is the
        Fourier series.
        """
        resolution = 1e-10 * (np.abs(self.frequencies).max(initial=0) or 1)
        keys = np.rint(self.frequencies / resolution).astype(np.int64)
        signs = np.sign(np.take_along_axis(keys, (keys != 0).argmax(1)[:, None], axis=1))
        offset = self.offset + self.coefficients[signs[:, 0] == 0].imag.sum(0)
        _, first_indices, group_indices = np.unique(
            keys * signs, axis=0, return_index=True, return_inverse=True
        )
        sums = np.zeros((len(first_indices), len(offset)), complex)
        coefficients = signs * self.coefficients.real + 1j * self.coefficients.imag
        np.add.at(sums, group_indices.ravel(), coefficients)
        sorted_groups = np.argsort(-np.linalg.norm(sums, axis=1), kind="stable")
        nonzero_groups = sorted_groups[signs[first_indices[sorted_groups], 0] != 0]
        return replace(
            self,
            frequencies=(signs * self.frequencies)[first_indices[nonzero_groups]],
            coefficients=sums[nonzero_groups],
            offset=offset,
            orders=None,
            ceiling=None,
        )
