import pytest
import torch

from hosc_lightning import CoordinateField, registry


@pytest.fixture(scope="session")
def make_plugin():
    def build_plugin(name, kind="activation", **arguments):
        return registry.load_plugin(kind, name)(**arguments)

    return build_plugin


@pytest.fixture(scope="session")
def make_small_field(make_plugin):
    """Builds a float64 field of 12 samples per axis, with random calibration, gain and offset."""

    def build_field(
        activation, encoding="identity", axis_count=2, channel_count=2, width=4, depth=1
    ):
        if isinstance(activation, str):
            activation = make_plugin(activation)
        if isinstance(encoding, str):
            encoding = make_plugin(encoding, "encoding")
        field = CoordinateField(
            axis_count, channel_count, activation, encoding, width, depth, shape=[12] * axis_count
        )
        if encoding.is_stretched:
            field.network.scale.uniform_(0.5, 2)
        field.gain.uniform_(0.5, 2)
        field.offset.normal_()
        return field.double().eval().requires_grad_(False)

    return build_field


@pytest.fixture
def points():
    return 2 * torch.rand(24, 2, dtype=torch.float64) - 1
