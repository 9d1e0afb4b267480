import numpy as np
import pytest

from hosc_lightning import Audio, Image
from hosc_lightning.data.calibration import compute_median_frequencies, compute_output_scale


def test_median_frequency_is_estimated_per_axis():
    rows, columns = np.meshgrid(np.linspace(-1, 1, 200), np.linspace(-1, 1, 300), indexing="ij")
    values = 0.5 + 0.4 * np.sin(40 * rows) * np.sin(150 * columns)
    assert compute_median_frequencies(Image(values[..., None]), 10**6) == pytest.approx(
        [40, 150], rel=0.05
    )


def test_median_frequency_is_limited_by_parameter_count():
    noise = np.random.default_rng(0).normal(size=50000)
    signal = Audio((np.sin(300 * np.linspace(-1, 1, 50000)) + 0.05 * noise)[:, None])
    assert compute_median_frequencies(signal, 50) == pytest.approx([10])
    assert compute_median_frequencies(signal, 2000)[0] == pytest.approx(300, rel=0.1)
    assert compute_median_frequencies(signal, 10**6)[0] > 5000


def test_standard_scale_subtracts_mean_and_gives_constant_channel_zero_gain():
    values = np.random.default_rng(0).integers(300, 700, (20, 20, 2), np.uint16)
    values[..., 1] = 65535
    offset, gain = compute_output_scale(Image(values), "standard")
    np.testing.assert_allclose(offset, values.mean((0, 1)) / 65535, rtol=1e-6)
    assert gain[0] == pytest.approx(4 * values[..., 0].std() / 65535, rel=1e-4)
    assert gain[1] == 0
