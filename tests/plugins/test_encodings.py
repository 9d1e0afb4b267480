import math

import pytest
import torch

from hosc_plugins.encodings.fourier import Fourier
from hosc_plugins.encodings.positional import Positional


def test_positional_uses_powers_of_two_without_pi():
    expected = [0.3, *(f(0.3 * k) for f in (math.sin, math.cos) for k in (1, 2, 4))]
    assert Positional(3)(torch.tensor([[0.3]]))[0].tolist() == pytest.approx(expected)


def test_fourier_features_approximate_gaussian_kernel():
    encoding = Fourier(frequencies=20000, sigma=2)
    encoding.build((64, 64))
    a, b = encoding(torch.tensor([[0.5, 0.1], [0.56, 0.18]]))
    assert (a @ b / 20000).item() == pytest.approx(math.exp(-2 * (math.pi * 0.2) ** 2), abs=0.02)
