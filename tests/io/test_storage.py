import json
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

from hosc_lightning import CoordinateField, UserError, load, registry
from hosc_lightning.io.storage import serialize_field


def save_field(activation="hosc", encoding="identity", **arguments):
    plugins = (
        registry.load_plugin("activation", activation)(**arguments),
        registry.load_plugin("encoding", encoding)(),
    )
    field = CoordinateField(2, 3, *plugins, width=8, depth=1).eval()
    Path("field.safetensors").write_bytes(serialize_field(field, {}))
    return field


@pytest.mark.parametrize(
    ("activation", "encoding", "arguments"),
    [
        ("hosc", "fourier", {"beta": 3, "first_omega": 50, "learn_beta": True}),
        ("wire", "identity", {}),
        ("relu", "positional", {}),
    ],
)
def test_load_restores_field_and_preserves_rng_state(activation, encoding, arguments):
    field, coords = save_field(activation, encoding, **arguments), torch.rand(4, 5, 2)
    rng_state = torch.get_rng_state()
    loaded = load(".")
    assert torch.equal(rng_state, torch.get_rng_state())
    assert not loaded.training
    assert torch.equal(loaded(coords), field(coords))


def test_loaded_field_passes_gradgradcheck():
    save_field("finer")
    coords = torch.rand(3, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(load(".").double(), coords)


def test_load_does_not_import_lightning():
    save_field()
    code = "import sys, hosc_lightning as h; h.load('.'); sys.exit('lightning' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_load_rejects_damaged_file_and_newer_format():
    save_field()
    path = Path("field.safetensors")
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UserError, match="damaged"):
        load(path)
    safetensors.torch.save_file({}, path, {"hosc_lightning": json.dumps({"format_version": 99})})
    with pytest.raises(UserError, match="upgrade"):
        load(path)
