"""Post-training quantization of a field's weights, minimising the change in its output."""

from collections.abc import Iterator
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from hosc_lightning.contracts.errors import UserError
from hosc_lightning.fields.coordinate import get_table_parameters
from hosc_lightning.fields.field import Field
from hosc_lightning.fields.mlp import find_mlps
from hosc_lightning.io.quantized_tensor import QuantizedTensor

_CALIBRATION_SAMPLE_COUNT = 2**14
_TABLE_BLOCK_SIZE = 256
# A matrix with a dimension of at most this size holds input frequencies or is the output layer.
# It has few parameters and is the most sensitive to rounding, so it keeps full precision.
_MAX_UNQUANTIZED_DIMENSION = 4


@torch.no_grad()
def quantize_field(field: Field, bits: int) -> dict[str, QuantizedTensor]:
    """Return the quantized tables, large matrices and boolean buffers, by ``state_dict`` key."""
    if not 1 <= bits <= 16:
        raise UserError(f"bits must be from 1 to 16, got {bits}")
    moments, table_parameters = (
        dict(_compute_input_moments(field)),
        set(get_table_parameters(field)),
    )
    quantized = {}
    for name, weight in field.named_parameters():
        if weight in table_parameters:
            padded = nn.functional.pad(weight.flatten(), (0, -weight.numel() % _TABLE_BLOCK_SIZE))
            blocks = padded.view(-1, _TABLE_BLOCK_SIZE)
        elif weight.ndim == 2 and min(weight.shape) > _MAX_UNQUANTIZED_DIMENSION:
            blocks = weight
        else:
            continue
        blocks = blocks.float()
        spacing = _search_spacing(blocks, bits)
        if weight in moments:
            levels = _quantize_gptq(blocks, spacing, bits, moments[weight])
        else:
            levels = _round_to_nearest(blocks, spacing, bits)
        quantized[name] = QuantizedTensor(levels.int(), spacing, bits, tuple(weight.shape))
    for name, buffer in field.named_buffers():
        if buffer.dtype == torch.bool:
            quantized[name] = QuantizedTensor(
                buffer.int().view(1, -1), torch.ones(1, 1), 1, tuple(buffer.shape)
            )
    return quantized


def _round_to_nearest(values: Tensor, spacing: Tensor, bits: int) -> Tensor:
    return (values / spacing + (2**bits - 1) / 2).round().clamp(0, 2**bits - 1)


def _compute_quantization_error(
    values: Tensor, levels: Tensor, spacing: Tensor, bits: int
) -> Tensor:
    return values - (levels - (2**bits - 1) / 2) * spacing


def _search_spacing(blocks: Tensor, bits: int) -> Tensor:
    """Return the ``(blocks, 1)`` level spacing that minimises each block's rounding error.

    With few levels, clipping a block's largest values reduces its total error.
    """
    max_spacing = blocks.abs().amax(1, keepdim=True).clamp(min=1e-20) * 2 / (2**bits - 1)
    fractions = torch.linspace(1, 0.25, 16)
    errors = [
        _compute_quantization_error(
            blocks, _round_to_nearest(blocks, spacing, bits), spacing, bits
        ).norm(dim=1, keepdim=True)
        for spacing in max_spacing * fractions[:, None, None]
    ]
    return max_spacing * fractions[torch.stack(errors).argmin(0)]


def _quantize_gptq(weight: Tensor, spacing: Tensor, bits: int, moments: Tensor) -> Tensor:
    """Quantize by column, propagating each error to later columns (GPTQ, arXiv 2210.17323)."""
    damped_moments = moments + (0.01 * moments.diagonal().mean() + 1e-12) * torch.eye(len(moments))
    cholesky_factor = torch.linalg.cholesky(
        torch.linalg.inv(damped_moments.double()), upper=True
    ).float()
    weight, levels = weight.clone(), torch.empty_like(weight)
    for index, factor_row in enumerate(cholesky_factor):
        column = weight[:, index, None]
        levels[:, index, None] = level = _round_to_nearest(column, spacing, bits)
        weight -= (
            _compute_quantization_error(column, level, spacing, bits)
            * factor_row
            / factor_row[index]
        )
    return levels


def _compute_input_moments(field: Field) -> Iterator[tuple[Tensor, Tensor]]:
    """Return each linear layer's weight and its input's second moments over the whole domain."""
    moment_sums: dict[nn.Module, Tensor] = {}

    def accumulate_moments(layer: nn.Module, x: Tensor) -> None:
        moment_sums[layer] = moment_sums.get(layer, 0) + x.T.float() @ x.float()

    with ExitStack() as hooks:
        for mlp in find_mlps(field):
            first_layer, *later_layers = *mlp.layers, mlp.output
            hooks.enter_context(
                mlp.register_forward_pre_hook(
                    lambda _, x, consumer=first_layer: accumulate_moments(consumer, x[0])
                )
            )
            for activation, layer in zip(mlp.activations, later_layers, strict=True):
                hooks.enter_context(
                    activation.register_forward_hook(
                        lambda _, __, y, consumer=layer: accumulate_moments(consumer, y)
                    )
                )
        field(*field.make_example_inputs(_CALIBRATION_SAMPLE_COUNT))
    return (
        (layer.weight, total) for layer, total in moment_sums.items() if type(layer) is nn.Linear
    )
