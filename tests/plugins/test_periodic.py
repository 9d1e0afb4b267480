import pytest
import torch

from hosc_lightning import fit


@pytest.mark.parametrize(
    ("period", "expected"), [(None, [2 * 24 / 23, 2 * 32 / 31]), ([3.0, 2.5], [3.0, 2.5])]
)
def test_periodic_field_fits_and_is_periodic_to_rounding_error(image_path, period, expected):
    settings = {"model.encoding.period": period}
    run = fit(image_path, encoding="periodic", width=32, depth=1, lr=1e-3, max_steps=80, **settings)
    assert run.metrics["psnr"] > 25
    field, coords = run.field.double(), torch.rand(200, 2, dtype=torch.float64) * 2 - 1
    shifts = torch.randint(-5, 6, (200, 2)) * torch.tensor(expected, dtype=torch.float64)
    torch.testing.assert_close(field(coords + shifts), field(coords), atol=1e-10, rtol=0)
    assert (field(coords + shifts / 2) - field(coords)).abs().max() > 0.05


def test_weight_bounds_reduce_spectral_leakage(audio_path):
    def fit_and_measure_leakage(**bounds):
        settings = {f"model.encoding.{name}": value for name, value in bounds.items()}
        field = fit(
            audio_path, encoding="periodic", width=16, depth=0, max_steps=40, **settings
        ).field
        times = torch.arange(8000.0)[:, None] / 8000 * field.network.encoding.periods - 1
        power = torch.fft.rfft(field(times)[:, 0].detach()).abs().square()[1:]
        max_frequency = field.network.encoding.frequencies.abs().max() / torch.pi
        leakage = power[int(1.5 * max_frequency) :].sum() / power.sum()
        return field.network.mlp.layers[0].weight * 30, leakage

    weights, leakage = fit_and_measure_leakage(low_bound=0.1, high_bound=0.01)
    assert weights[:, :64].abs().max().item() == pytest.approx(0.1)
    assert weights[:, 64:128].abs().max().item() == pytest.approx(0.01)
    assert leakage < fit_and_measure_leakage()[1] / 10
