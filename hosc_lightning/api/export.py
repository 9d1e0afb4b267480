"""Writing a stored field as ONNX, or quantised."""

import logging
import math
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from hosc_lightning.api.output_policy import OutputPolicy, find_run
from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.radiance import RadianceField
from hosc_lightning.io import storage
from hosc_lightning.io.atomic import translate_write_errors, write_bytes
from hosc_lightning.io.onnx import run_onnx, write_onnx
from hosc_lightning.io.quantization import quantize_field
from hosc_lightning.io.run import Run

log = logging.getLogger(__name__)

_EXAMPLE_COUNT, _CHUNK_SIZE = 2**16, 2**12
_SIGNAL_METRICS = ("psnr", "snr", "iou")


def export(
    run: str | PathLike[str],
    out: str | PathLike[str],
    *,
    bits: int | None = None,
    overwrite: bool = False,
) -> dict[str, float]:
    """Write a field as an ONNX graph, or quantised, and measure the file.

    Args:
        run: A run, its directory, or a ``field.safetensors``.
        out: An ``.onnx`` file; or with ``bits``, a ``.safetensors`` file that ``load`` opens.
        bits: Bits per weight.
        overwrite: Replace an existing file outside the run directory.

    Returns:
        The file's ``bytes``, and its ``bits_per_sample`` of a grid signal. Its ``psnr``, ``snr``
        or ``iou`` against the signal, if the run's signal is available. Its ``rms_error`` and
        ``max_error`` against the original field at random points, in the field's units, and for
        values in [0, 1] that error as ``psnr_vs_field``.
    """
    source, path, field = Path(run), Path(out), storage.load(run)
    if path.suffix.lower() != (".onnx" if bits is None else ".safetensors"):
        raise UserError(
            f"cannot write {path}: give an .onnx file, or --bits and a .safetensors one"
        )
    OutputPolicy(source, overwrite).check(path)
    quantized = None
    with translate_write_errors(path):
        if bits is None:
            write_onnx(field, path)
        else:
            write_bytes(
                storage.serialize_field(field, field.signal, quantize_field(field, bits)), path
            )
            quantized = storage.load(path)
    exported = partial(run_onnx, path) if quantized is None else partial(_evaluate, quantized)
    inputs = field.make_example_inputs(_EXAMPLE_COUNT)
    errors = (exported(*inputs) - _evaluate(field, *inputs)).double()
    rms_error = errors.square().mean().sqrt().item()
    results: dict[str, float] = {"bytes": path.stat().st_size}
    if "shape" in field.signal:
        results["bits_per_sample"] = 8 * results["bytes"] / math.prod(field.signal["shape"])
    results |= _score_against_signal(source, quantized)
    results |= {"rms_error": rms_error, "max_error": errors.abs().max().item()}
    if isinstance(field, RadianceField) or list(getattr(field, "limits", None) or []) == [0, 1]:
        results["psnr_vs_field"] = -20 * math.log10(max(rms_error, 1e-10))
    return results


def _score_against_signal(source: Path, quantized: Field | None) -> dict[str, float]:
    """An ONNX graph is the field's own function, so it has the field's score."""
    run = find_run(source)
    if run is None or not (source.is_dir() or source.name == storage.FILE_NAME):
        return {}
    try:
        is_known = quantized is None and run.metrics_path.exists()
        metrics = run.metrics if is_known else _evaluate_in_run(run, quantized)
    except ValueError as error:
        log.warning("The file is not scored against the signal: %s", error)
        return {}
    return {name: metrics[name] for name in _SIGNAL_METRICS if name in metrics}


def _evaluate_in_run(run: Run, field: Field | None) -> dict[str, float]:
    from hosc_lightning.api.evaluate import restore_task  # It imports Lightning.

    return restore_task(run, field=field).evaluate().metrics


@torch.no_grad()
def _evaluate(field: Field, *inputs: Tensor) -> Tensor:
    """Return the field's output, or a radiance field's colours."""
    outputs = [field(*chunk) for chunk in zip(*(x.split(_CHUNK_SIZE) for x in inputs), strict=True)]
    return torch.cat([output[-1] if isinstance(output, tuple) else output for output in outputs])
