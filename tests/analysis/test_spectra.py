import math

import numpy as np
import pytest
import torch

from hosc_lightning import Audio, CoordinateField, Image, UserError, analysis


def test_spectrum_recovers_frequency_and_power_of_sinusoid_and_error(make_plugin):
    sample_count, identity = 5000, make_plugin("identity", "encoding")
    field = CoordinateField(
        1, 1, make_plugin("siren", omega=1), identity, 1, 0, shape=[sample_count]
    )
    mlp = field.requires_grad_(False).network.mlp
    mlp.layers[0].weight.fill_(math.pi * (sample_count - 1) / 8)
    mlp.output.weight.fill_(0.5)
    fundamental = field.double()(torch.linspace(-1, 1, sample_count, dtype=float)[:, None]).numpy()
    harmonic = 0.1 * np.sin(np.pi / 2 * np.arange(sample_count))[:, None]
    (result,) = analysis.spectrum(field, Audio(fundamental + harmonic))
    peak_indices = [result.field.argmax(), result.error.argmax()]
    assert result.frequencies[peak_indices].tolist() == [1 / 8, 1 / 4]
    total_powers = [power.sum() for power in (result.field, result.error, result.signal)]
    assert total_powers == pytest.approx([0.125, 0.005, 0.13], rel=1e-4)


def test_spectrum_samples_image_and_field_at_same_coordinates(make_plugin):
    plugins = make_plugin("hosc"), make_plugin("identity", "encoding")
    field = CoordinateField(2, 3, *plugins, 8, 1, limits=(0, 1), shape=(9, 14))
    field.requires_grad_(False)
    grid = torch.cartesian_prod(torch.linspace(-1, 1, 9), torch.linspace(-1, 1, 14))
    image = field(grid).view(9, 14, 3).numpy()
    spectra = analysis.spectrum(field, Image(image))
    assert [axis_spectrum.axis for axis_spectrum in spectra] == [0, 1]
    for axis_spectrum in spectra:
        assert axis_spectrum.error.sum() < 1e-8 * axis_spectrum.signal.sum()
    with pytest.raises(UserError, match="was fitted to shape"):
        analysis.spectrum(field, Image(image[:8]))
