import json
from pathlib import Path

import numpy as np
import pytest
import torch

from hosc_lightning import export, load, registry, render
from hosc_lightning.io import quantization
from hosc_lightning.io.quantized_tensor import QuantizedTensor


def assert_onnx_matches_field(field, path, row_counts=(1, 300)):
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    for row_count in row_counts:
        inputs = field.make_example_inputs(row_count)
        feed = {name: x.numpy() for name, x in zip(field.input_names, inputs, strict=True)}
        expected_outputs = field(*inputs)
        expected_outputs = (
            expected_outputs if isinstance(expected_outputs, tuple) else [expected_outputs]
        )
        for actual, expected in zip(session.run(None, feed), expected_outputs, strict=True):
            np.testing.assert_allclose(actual, expected.detach(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("activation", "encoding"),
    [
        *[(name, "identity") for name in ("siren", "finer", "gauss", "wire", "hosc_finer")],
        ("hosc", "periodic"),
        ("scaled_sine", "fourier"),
        ("relu", "positional"),
    ],
)
def test_onnx_export_matches_pytorch(save_untrained_field, activation, encoding):
    pytest.importorskip("onnxscript")
    plugins = (
        registry.load_plugin("activation", activation)(),
        registry.load_plugin("encoding", encoding)(),
    )
    field = save_untrained_field("image", (9, 9), 3, *plugins)
    assert export(".", "a.onnx")["max_error"] < 1e-4
    assert_onnx_matches_field(field, "a.onnx")
    assert b"site-packages" not in Path("a.onnx").read_bytes()


@pytest.mark.parametrize("task", ["nerf", "sdf"])
def test_radiance_and_distance_fields_export_to_onnx_and_safetensors(project_root, task):
    pytest.importorskip("onnxscript")
    field = load(run := project_root / "tests/stored" / task)
    export(run, "a.onnx")
    assert_onnx_matches_field(field, "a.onnx")
    assert export(run, "a.safetensors", bits=12)["max_error"] < 1e-3
    for name, buffer in field.named_buffers():
        assert torch.equal(load("a.safetensors").get_buffer(name), buffer)


def test_quantized_export_has_reported_size_and_error(save_untrained_field, hosc_train):
    field, coords = save_untrained_field("image", (30, 20), width=128), torch.rand(20000, 2) * 2 - 1
    errors, flags = [], ["--out=a.safetensors", "--overwrite"]
    for bits in (3, 8, 13):
        report = json.loads(hosc_train("export", ".", *flags, f"--bits={bits}").out)
        size = Path("a.safetensors").stat().st_size
        assert (report["bytes"], report["bits_per_sample"]) == (size, 8 * size / 600)
        assert 0 < size - 128 * 128 * bits / 8 < 7000
        errors.append((load("a.safetensors")(coords) - field(coords)).square().mean().sqrt().item())
        assert report["rms_error"] == pytest.approx(errors[-1], rel=0.1)
    assert errors[0] > 16 * errors[1] > 256 * errors[2]
    assert render("a.safetensors").exists()


def test_gptq_halves_rms_error_of_round_to_nearest(save_untrained_field, monkeypatch):
    save_untrained_field("image", (30, 20), width=64)
    gptq_error = export(".", "a.safetensors", bits=4)["rms_error"]
    monkeypatch.setattr(quantization, "_compute_input_moments", lambda _: [])
    assert gptq_error < export(".", "b.safetensors", bits=4)["rms_error"] / 2


def test_quantized_tensor_deserializes_released_bit_layout():
    tensors = {
        "w": torch.tensor([0b0101_0011], dtype=torch.uint8),
        "w:spacing": torch.tensor([[2.0]]),
    }
    quantized = QuantizedTensor.deserialize(tensors, "w", {"bits": 2, "shape": [1, 3], "length": 4})
    assert (quantized.dequantize().tolist(), tensors) == ([[-3, -1, 1]], {})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--out=field.safetensors", "--bits=8"], "would be lost"),
        (["--out=a.safetensors"], "--bits"),
        (["--out=last.ckpt", "--bits=8"], ".safetensors"),
        (["--out=a.onnx", "--bits=8"], "--bits"),
        (["--out=a.safetensors", "--bits=0"], "1 to 16"),
    ],
)
def test_export_rejects_invalid_flags_and_writes_nothing(
    save_untrained_field, run_expecting_user_error, flags, cause
):
    save_untrained_field("image", (9, 9))
    assert cause in run_expecting_user_error("export", ".", *flags)
    assert [path.name for path in Path().iterdir()] == ["field.safetensors"]
