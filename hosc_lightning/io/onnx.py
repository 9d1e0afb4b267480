"""ONNX export of a field."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.field import Field
from hosc_lightning.io.atomic import atomic_write


def write_onnx(field: Field, path: Path) -> None:
    """Export ``field``'s forward pass to ``path``, with a dynamic batch dimension."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise UserError(
            "ONNX export requires the [onnx] extra: pip install onnx onnxruntime onnxscript"
        )
    inputs, batch_dimension = field.make_example_inputs(7), torch.export.Dim("N")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                field,
                inputs,
                input_names=field.input_names,
                output_names=field.output_names,
                dynamic_shapes=tuple({0: batch_dimension} for _ in inputs),
                optimize=False,  # The runtime optimizes the graph for its own kernels.
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(f"cannot export this field to ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Contains stack traces with local file paths.
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())


def run_onnx(path: Path, *inputs: Tensor) -> Tensor:
    """Run the model at ``path`` on ``inputs`` with onnxruntime, and return its last output."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    feed = {
        graph_input.name: x.numpy()
        for graph_input, x in zip(session.get_inputs(), inputs, strict=True)
    }
    return torch.from_numpy(session.run(None, feed)[-1])
