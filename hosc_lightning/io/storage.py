"""``field.safetensors``: weights, and a JSON description that names plugins by entry point."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from hosc_lightning import registry
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.coordinate import CoordinateField
from hosc_lightning.fields.distance import DistanceField
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.io.allocation_limit import AllocationLimit
from hosc_lightning.io.quantized_tensor import QuantizedTensor

FILE_NAME = "field.safetensors"
# Version 2 adds quantized tensors. A field without any is written as 1, which all releases load.
FORMAT_VERSION = 2
# Constructors also allocate temporary and non-persistent tensors.
_ALLOCATION_FACTOR, _ALLOCATION_MARGIN = 8, 2**24
_METADATA_KEY = "hosc_lightning"
_FIELD_CLASSES = {field.kind: field for field in (CoordinateField, DistanceField, RadianceField)}


def serialize_field(
    field: Field,
    signal_metadata: dict[str, Any],
    quantized_tensors: dict[str, QuantizedTensor] | None = None,
) -> bytes:
    """Return the file's content. ``quantized_tensors`` replaces entries of the ``state_dict``."""
    arguments = field.get_init_args()
    for kind in arguments.keys() & registry.GROUPS.keys():
        plugin = arguments[kind]
        arguments[kind] = {
            "name": registry.get_plugin_name(kind, type(plugin)),
            "args": plugin.get_init_args(),
        }
    description: dict[str, Any] = {
        "format_version": FORMAT_VERSION if quantized_tensors else 1,
        "field": field.kind,
        "args": arguments,
        "signal": signal_metadata,
    }
    tensors = {
        name: tensor.to("cpu", copy=True).contiguous()
        for name, tensor in field.state_dict().items()
    }
    for name, tensor in (quantized_tensors or {}).items():
        serialized_tensors, description.setdefault("packed", {})[name] = tensor.serialize(name)
        tensors |= serialized_tensors
    return safetensors.torch.save(tensors, {_METADATA_KEY: json.dumps(description)})


def load(run: str | PathLike[str]) -> Field:
    """Load a fitted field, on the CPU and in eval mode.

    Args:
        run: A run directory, or a ``field.safetensors`` file.
    """
    path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise UserError(f"{path} does not exist: pass a run directory of `hosc-train fit`")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})[_METADATA_KEY])
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} has format {description['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade hosc-lightning"
            )
        return _rebuild_field(description, safetensors.torch.load(path.read_bytes()))
    except UserError:
        raise
    except Exception as error:  # Metadata of the wrong type can raise any exception.
        cause = " ".join(repr(error).replace("\\n", " ").split())[:200]
        raise UserError(f"{path} is damaged, or is not a stored field: {cause}") from error


def _rebuild_field(description: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Field:
    arguments, dequantized = description["args"], {}
    for name, layout in description.get("packed", {}).items():
        dequantized[name] = QuantizedTensor.deserialize(tensors, name, layout).dequantize()
    element_count = sum(tensor.numel() for tensor in (*tensors.values(), *dequantized.values()))
    limit = AllocationLimit(_ALLOCATION_FACTOR * element_count + _ALLOCATION_MARGIN)
    # Constructors sample initial weights, which must not advance the caller's RNG state.
    with torch.random.fork_rng(devices=[]), limit:
        for kind in arguments.keys() & registry.GROUPS.keys():
            plugin = arguments[kind]
            arguments[kind] = registry.load_plugin(kind, plugin["name"])(**plugin["args"])
        try:
            field = _FIELD_CLASSES[description["field"]](**arguments)
        except UserError as error:
            raise ValueError(str(error)) from error
    for name, values in dequantized.items():
        is_boolean = field.state_dict()[name].dtype == torch.bool
        tensors[name] = values > 0 if is_boolean else values.to(_get_training_dtype(tensors))
    field.load_state_dict(tensors, assign=True)
    field.signal = description["signal"]
    return field.eval()


def _get_training_dtype(tensors: dict[str, torch.Tensor]) -> torch.dtype:
    """Return the dtype that the field was trained in, which its calibration ``scale`` has."""
    return next(tensor.dtype for name, tensor in tensors.items() if name.endswith(".scale"))
